"""The only module that talks to JAGS."""

from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from threading import Lock
from types import ModuleType

import numpy as np

from crossnma_nb.errors import SamplingError

Nodes = dict[str, np.ndarray]

# The glm module shares one workspace per process, and crashes if two threads use it at once.
_ONE_MODEL_AT_A_TIME = Lock()


@cache
def load() -> ModuleType:
    """Import pyjags, which takes seconds, and so happens in worker processes only."""
    import pyjags

    bundled = Path(pyjags.__file__).with_name("jags_modules")
    if bundled.is_dir():  # pyjags does not find its own modules on macOS
        pyjags.set_modules_dir(str(bundled))
    for module in ("basemod", "bugs", "lecuyer", "glm"):  # the last one loaded has first pick of the nodes
        pyjags.load_module(module)
    return pyjags


def version() -> str:
    return ".".join(map(str, load().version()))


def compile_model(code: str, data: Mapping[str, np.ndarray], start: Nodes, seed: int):  # type: ignore[no-untyped-def]
    """One chain, initialised and not yet adapted."""
    if broken := [name for name, values in data.items() if not np.isfinite(values).all()]:
        # JAGS would take these for missing values, and carry on.
        raise SamplingError(
            f"The model's numbers overflowed ({', '.join(broken)}). Rescale the data or the priors."
        )
    generator = {".RNG.name": "base::Mersenne-Twister", ".RNG.seed": seed}
    return load().Model(code, data=dict(data), init=start | generator, chains=1, adapt=0, progress_bar=False)


def run_chain(
    code: str,
    data: Mapping[str, np.ndarray],
    start: Nodes,
    monitors: Sequence[str],
    *,
    seed: int,
    warm_up: int,
    draws: int,
    thin: int,
) -> tuple[Nodes, Nodes]:
    """The monitored nodes, each shaped (elements, draws), and the state at which the chain stopped."""
    with _ONE_MODEL_AT_A_TIME:
        try:
            model = compile_model(code, data, start, seed)
            model.console.update(warm_up)
            model.console.adaptOff()
            found = model.sample(draws * thin, vars=monitors, thin=thin)
        except load().console.JagsError as error:
            raise SamplingError(f"JAGS stopped: {str(error).strip()}") from None
        state = {name: values for name, values in model.parameters[0].items() if not name.startswith(".RNG")}
    return {name: np.ascontiguousarray(values[..., 0]) for name, values in found.items()}, state
