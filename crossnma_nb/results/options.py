"""The `[target]` and `[survival]` tables of an analysis. They work from a fit's draws, so need no refit."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from crossnma_nb.options import Options, as_list


class Target(Options):
    """A population that an integrated fit's results are carried to."""

    means: dict[str, float | str] = Field(
        default={},
        description="The target population's mean of every covariate; a proportion for a 0/1 one or a category.",
    )
    sds: dict[str, Annotated[float, Field(ge=0)]] = Field(
        default={}, description="Its SD of every continuous covariate."
    )
    study: str | None = Field(
        default=None,
        coerce_numbers_to_str=True,
        description="The study whose baseline is carried to the target. Otherwise a given baseline is taken as "
        "the target's average outcome under the reference.",
    )


class Survival(Options):
    """What is reported from participants' event times."""

    times: Annotated[tuple[Annotated[float, Field(gt=0)], ...], BeforeValidator(as_list)] = Field(
        default=(),
        max_length=50,
        description="When survival is reported, in the data's units; by default round times within follow-up.",
    )
    horizon: float | None = Field(
        default=None, gt=0, description="The end of restricted mean survival; by default the last of the times."
    )
    extrapolate: bool = Field(
        default=False, description="Go past a study's follow-up, by keeping its last hazard constant."
    )
