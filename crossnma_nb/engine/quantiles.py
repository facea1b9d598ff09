"""Shared nodes sampled by their quantiles, where each value that JAGS tries costs a pass over many studies.

On an unbounded node, the slice sampler tries about six. On a narrow range it needs none to find the slice's ends, and
if the posterior is nearly flat there it mostly takes the first (Heiner, Johnson, Christensen and Dahl 2024).
The quantiles are those of a t distribution with 2 degrees of freedom, whose tails reach far beyond any pilot.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from crossnma_nb.engine.nodes import Nodes
from crossnma_nb.engine.program_data import Data, ragged
from crossnma_nb.model.families import Array

HALF_RANGE = 1 / 128  # of a quantile node; far less than the sampler's step of 1
WIDENING = 1.5  # SDs to a unit of that distribution, at which it is close to a normal one
FARTHEST = 1e6  # units, short of where a quantile is rounded to the end of its range


class Curve(NamedTuple):
    """Nodes are `centre` + `scale` * t, with t at most `reach` from 0."""

    centre: Array
    scale: Array
    reach: Array

    @classmethod
    def through(cls, draws: Array, bound: Array | float = np.inf) -> Self:
        lower, centre, upper = np.quantile(draws, [0.16, 0.5, 0.84], axis=1)
        scale = WIDENING * (upper - lower) / 2
        return cls(centre, scale, np.minimum((bound - np.abs(centre)) / scale, FARTHEST))

    def quantile(self, values: Array) -> Array:
        return quantile_of(np.clip((values - self.centre) / self.scale, -0.9 * self.reach, 0.9 * self.reach))


def quantile_of(t: Array) -> Array:
    return HALF_RANGE * t / np.hypot(1, t)


@dataclass(frozen=True, eq=False)
class Quantiles:
    """`curves` are by the nodes' name. `tethers` are rows in the coefficients and the shifts, each a standard normal.

    These stop the shifts and their coefficients from wandering, and leave the distribution of theta as it is.
    """

    curves: dict[str, Curve]
    tethers: Array

    @classmethod
    def of(cls, draws: Array, spreads: Curve, shifted: Array, precision: Array, rng: np.random.Generator) -> Self:
        """From a pilot's `draws` of the coefficients, their `precision`, and the (coefficients, shifts) `shifted`."""
        count, shifts = shifted.shape
        basis, idle = np.hstack([np.eye(count), shifted]), np.vstack([-shifted, np.eye(shifts)])
        firmness = np.sqrt(np.sum(basis * (precision @ basis), axis=0))
        # Held at right angles to the idle directions, the nodes are nearly independent.
        tethers = np.linalg.qr(firmness[:, None] * idle)[0].T * firmness
        given = np.vstack([draws, rng.standard_normal((shifts, draws.shape[1]))])
        coefficient, shift = map(Curve.through, np.split(np.linalg.solve(np.vstack([basis, tethers]), given), [count]))
        return cls({"coefficient": coefficient, "shift": shift, "raw_spread": spreads}, tethers)

    def data(self) -> Data:
        data = {"half_range": HALF_RANGE, "tether_zero": np.zeros(len(self.tethers))}
        for name, curve in self.curves.items():
            parts = {"centre": curve.centre, "scale": curve.scale, "limit": quantile_of(curve.reach)}
            parts |= dict.fromkeys(("prior", "jacobian"), np.zeros(len(curve.centre)))
            data |= {f"{name}_{part}": values for part, values in parts.items()}
        return data | ragged("tether", sparse.csr_array(self.tethers))

    def state(self, plain: Nodes) -> Nodes:
        """The same state as these values of the plain nodes."""
        found = {f"{name}_quantile": self.curves[name].quantile(plain[name]) for name in plain if name in self.curves}
        return found | {name: values for name, values in plain.items() if name not in self.curves}
