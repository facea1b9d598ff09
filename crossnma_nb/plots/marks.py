"""The warning that every figure of an unconverged fit carries."""

from matplotlib.figure import Figure


def mark_not_converged(figure: Figure) -> None:
    figure.text(
        0.5,
        0.5,
        "NOT CONVERGED",
        color="#b2182b",
        alpha=0.4,
        size=28,
        weight="bold",
        ha="center",
        va="center",
        rotation=10,
    )
