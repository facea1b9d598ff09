"""The only module that talks to JAGS."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Lock
from types import ModuleType
from typing import Any

import numpy as np
from scipy import sparse

from crossnma_nb.engine.nodes import Nodes
from crossnma_nb.engine.pooling import Pool
from crossnma_nb.errors import SamplingError

ADAPTATION = 75  # iterations: enough for JAGS's slice samplers to find their widths

# The glm module shares one workspace per process, and crashes if two threads use it at once.
_ONE_MODEL_AT_A_TIME = Lock()


@dataclass(frozen=True, eq=False)
class Program:
    code: str
    data: Nodes
    monitors: tuple[str, ...]
    is_tuned: bool  # its nodes are in units that suit the slice sampler, which adaptation would only make worse
    basis: sparse.csr_array  # from the program's theta to the design's
    pool: Pool | None  # which adds to the draws what the program leaves out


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


def compile_model(program: Program, start: Nodes, seed: int) -> Any:
    """One chain, initialised and not yet adapted."""
    if broken := [name for name, values in program.data.items() if not np.isfinite(np.ma.filled(values, 0)).all()]:
        # JAGS would take these for missing values, and carry on.
        raise SamplingError(f"The model's numbers overflowed ({', '.join(broken)}). Rescale the data or the priors.")
    generator = {".RNG.name": "base::Mersenne-Twister", ".RNG.seed": seed}
    return load().Model(program.code, program.data, start | generator, chains=1, adapt=0, progress_bar=False)


def run_chain(program: Program, start: Nodes, *, seed: int, warm_up: int, draws: int, thin: int) -> tuple[Nodes, Nodes]:
    """The monitored nodes, each shaped (elements, draws), and the state at which the chain stopped."""
    with _ONE_MODEL_AT_A_TIME:
        try:
            model = compile_model(program, start, seed)
            if program.is_tuned:
                model.console.adaptOff()
            model.console.update(warm_up)
            model.console.adaptOff()
            found = model.sample(draws * thin, vars=program.monitors, thin=thin)
        except load().console.JagsError as error:
            raise SamplingError(f"JAGS stopped: {str(error).strip()}") from None
        state = {name: values for name, values in model.parameters[0].items() if not name.startswith(".RNG")}
    nodes = {name: np.ascontiguousarray(values[..., 0]) for name, values in found.items()}
    nodes["theta"] = program.basis @ nodes["theta"][:-1]
    return program.pool.restored(nodes, seed) if program.pool else nodes, state
