"""The intervals of a committee's figures, in words."""

from llm_lattice_tui.base.text import percentage
from llm_lattice_tui.report.document import NONE
from llm_lattice_tui.stats.shares import Bounded


def interval(estimate: Bounded) -> str:
    return f"{min(99, 100 * estimate.low):.0f} to {upper_end(estimate)}"


def upper_end(estimate: Bounded) -> str:
    """Return the upper end of a share's interval, which is never rounded down to nothing."""
    return f"{100 * estimate.high:.1g}%" if 0 < estimate.high < 0.005 else f"{estimate.high:.0%}"


def ranged(estimate: Bounded | None) -> str:
    return f"{percentage(estimate.value)} ({interval(estimate)})" if estimate else NONE


def ranged_kappa(kappa: Bounded | None) -> str:
    if not kappa:
        return NONE
    return f"{kappa.value:z.2f} ({kappa.low:z.2f} to {kappa.high:z.2f})".replace("-", "−")


def points(gain: Bounded | None, unit: str = "") -> str:
    """Return a difference of accuracies in percentage points, with its 95% interval."""
    if not gain:
        return NONE
    value, low, high = (
        f"{100 * each:+z.1f}".replace("-", "−") for each in (gain.value, gain.low, gain.high)
    )
    return f"{value}{unit} ({low} to {high})"
