"""The data that refits start from, which a reopened fit must read again."""

from typing import TYPE_CHECKING

from crossnma_nb.checks.check import NotAssessable
from crossnma_nb.data import Network, read_network
from crossnma_nb.errors import InputError

if TYPE_CHECKING:
    from crossnma_nb.fit import Fit


class DataUnavailable(NotAssessable):
    """The check could be made if the fit's data files were as they were."""


def refit_network(fit: "Fit", all_designs: bool) -> Network:
    """The studies analysed, with their participants; with `all_designs`, any non-randomised ones too."""
    try:
        if not (all_designs and fit.spec.bias.drops_nrs):
            return fit.full_network()
        network = read_network(fit.analysis.data, fit.network.measure, fit.spec.columns)
    except InputError as error:
        raise DataUnavailable(f"the data cannot be read again. {' '.join(error.problems)}") from None
    if network.checksums != fit.network.checksums:
        raise DataUnavailable("the data have changed since this fit was made. Fit the analysis again.")
    return network
