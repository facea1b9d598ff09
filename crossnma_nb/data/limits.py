"""How much data is accepted."""

from types import MappingProxyType

from crossnma_nb.errors import InputError

SIZE_LIMITS = MappingProxyType(
    {
        "participants": 5_000_000,
        "aggregate rows": 100_000,
        "studies": 5_000,
        "treatments": 200,
        "covariates": 50,
        "spreadsheet cells": 50_000_000,
        "unpacked bytes": 2**30,
        "saved bytes": 2**33,
    }
)


def check_limit(what: str, count: int, holder: str, remedy: str) -> None:
    """Refuse at once a count that is past its limit."""
    if count > SIZE_LIMITS[what]:
        raise InputError(f"{holder} has more than {SIZE_LIMITS[what]:,} {what}, which is the limit. {remedy}")
