"""Saved results: a zip of one JSON tree and its NumPy arrays. Opening one runs no code."""

import json
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import fields, is_dataclass
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crossnma_nb.data.limits import check_limit
from crossnma_nb.data.network import Network, Source
from crossnma_nb.engine.sampler import SamplingRecord
from crossnma_nb.errors import InputError
from crossnma_nb.model.distributions import Normal
from crossnma_nb.model.effects import Effects
from crossnma_nb.model.integration import Copula
from crossnma_nb.model.settings import Covariate, Settings
from crossnma_nb.results.baseline import BaselineModel

# The format is the names and fields of these classes. A change to any needs a new number and a migration.
FORMAT = 1
RECORDS = (BaselineModel, Copula, Covariate, Effects, Network, Normal, SamplingRecord, Settings, Source)
TREE = "fit.json"


def pack(content: Mapping[str, Any]) -> bytes:
    arrays: list[np.ndarray] = []
    tree = {"format": FORMAT, "content": _encoded(dict(content), arrays)}
    buffer = BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:  # draws hardly compress
        archive.writestr(zipfile.ZipInfo(TREE), json.dumps(tree, ensure_ascii=False), zipfile.ZIP_DEFLATED)
        for number, array in enumerate(arrays):
            with archive.open(zipfile.ZipInfo(f"arrays/{number}.npy"), "w", force_zip64=True) as file:
                np.lib.format.write_array(file, array, allow_pickle=False)
    return buffer.getvalue()


def _encoded(value: Any, arrays: list[np.ndarray]) -> Any:
    def each(values: Iterable[Any]) -> list[Any]:
        return [_encoded(item, arrays) for item in values]

    def column(values: pd.Index | pd.Series) -> dict[str, Any]:
        return {"name": _encoded(values.name, arrays), "dtype": str(values.dtype), "values": each(values.tolist())}

    match value:
        case np.ndarray():
            arrays.append(value)
            return {"array": len(arrays) - 1}
        case pd.Index():
            return {"index": [column(value.get_level_values(level)) for level in range(value.nlevels)]}
        case pd.Series():
            return {"series": column(value), "rows": _encoded(value.index, arrays)}
        case pd.DataFrame():
            rows, names = each([value.index, value.columns])
            return {"table": [column(series) for _, series in value.items()], "rows": rows, "columns": names}
        case Mapping():
            return {"mapping": [each(pair) for pair in value.items()]}
        case tuple():
            return {"tuple": each(value)}
        case list():
            return each(value)
        case np.generic():
            return value.item()
    if is_dataclass(value):
        return {
            "record": type(value).__name__,
            "fields": {f.name: _encoded(getattr(value, f.name), arrays) for f in fields(value)},
        }
    return None if value is pd.NA else value


def unpack(path: str | Path, more_records: Iterable[type] = ()) -> dict[str, Any]:
    records = {record.__name__: record for record in (*RECORDS, *more_records)}
    try:
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
            check_limit("saved bytes", size, str(path), "Fit the analysis again with fewer draws.")
            tree = json.loads(archive.read(TREE))
            if tree["format"] > FORMAT:
                raise InputError(
                    f"{path} has format {tree['format']}, from a later version. Upgrade crossnma_nb to open it."
                )
            return _decoded(tree["content"], archive, records)
    except InputError:
        raise
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        raise InputError(f"Cannot open {path}: {error.strerror}.") from None
    except zipfile.BadZipFile, zlib.error, OSError, EOFError, LookupError, TypeError, ValueError, RuntimeError:
        raise InputError(
            f"{path} is not a whole saved fit: it is cut short or damaged. Fit the analysis again."
        ) from None


def _decoded(value: Any, archive: zipfile.ZipFile, records: Mapping[str, type]) -> Any:
    def read(item: Any) -> Any:
        return _decoded(item, archive, records)

    def column(item: dict[str, Any]) -> pd.Series:
        return pd.Series(read(item["values"]), dtype=item["dtype"], name=read(item["name"]))

    match value:
        case list():
            return [read(item) for item in value]
        case {"array": number}:
            return np.load(BytesIO(archive.read(f"arrays/{number}.npy")), allow_pickle=False)
        case {"index": [level]}:
            return pd.Index(column(level))
        case {"index": levels}:
            return pd.MultiIndex.from_arrays([column(level) for level in levels])
        case {"series": series, "rows": rows}:
            return column(series).set_axis(read(rows))
        case {"table": columns, "rows": rows, "columns": names}:
            index = read(rows)
            table = pd.DataFrame(dict(enumerate(map(column, columns))), pd.RangeIndex(len(index)))
            return table.set_axis(index).set_axis(read(names), axis=1)
        case {"mapping": pairs}:
            return dict(read(pairs))
        case {"tuple": items}:
            return tuple(read(items))
        case {"record": name, "fields": given}:
            return records[name](**{field: read(item) for field, item in given.items()})
    return value
