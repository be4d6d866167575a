"""The tables of how far a crowd agrees, which lattices and networks share."""

from collections.abc import Mapping, Sequence

from llm_lattice_tui.analysis.agreement import majority
from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.analysis.lattice.points import Point
from llm_lattice_tui.analysis.uncoupled import agreed_at
from llm_lattice_tui.report.listings import NONE, Listing, cell, percent, place_cells
from llm_lattice_tui.studies.lattice.findings import LatticeFindings
from llm_lattice_tui.studies.network.findings import NetworkFindings
from llm_lattice_tui.text import shortened

# An error of ⟨|m|⟩ from this on is shown beside the share of the majority.
VISIBLE_ERROR = 0.03
MAJORITY_KEY = (
    "majority: the share of agents at the commonest label. uncoupled: if they ignored each other."
)
POINT_HEADINGS = {"abs_m": "⟨|m|⟩", "chi_abs": "χ|m|", "binder": "Binder", "tau": "τ"}
POINTS_KEY = (
    "⟨|m|⟩: 0 for an even split, and 1 if unanimous. χ|m|: how much that fluctuates.\n"
    "Binder: the Binder cumulant. τ: the sweeps that the crowd takes to forget its state."
)


def majority_cells(abs_m: Estimate, alone: float | None, labels: int = 2) -> dict[str, str]:
    """Return the share of the majority, and what it would be with the order `alone`."""
    error = ""
    if abs_m.err and abs_m.err > VISIBLE_ERROR:
        error = f" ± {abs_m.err * (labels - 1) / labels:.0%}"
    return {
        "majority": majority(abs_m.value, labels) + error,
        "uncoupled": NONE if alone is None else majority(alone, labels),
    }


def answer_cells(found: LatticeFindings | NetworkFindings, size: int) -> dict[str, str]:
    """Return where a study's crowd agrees, how far at best, and which label wins."""
    if not (estimates := found.order(size)):
        return dict.fromkeys(("agree at", "most at", "majority", "uncoupled", "winner"), NONE)
    order = {temperature: abs_m.value for temperature, abs_m in estimates.items()}
    best, labels = max(order, key=order.__getitem__), len(found.labels)
    return {
        "agree at": agreed_at(order) or "no T",
        "most at": f"{best:.3g}",
        **majority_cells(estimates[best], found.uncoupled(size, best), labels),
        "winner": shortened(found.answer.winner or ("neither" if labels == 2 else "no label"), 20),
    }


def points_listing(
    points: Sequence[Point],
    symbol: str,
    size: int | None,
    unusable: Mapping[tuple[int, float], float] | None = None,
) -> Listing:
    """Return the estimates at each point of this size, or of every size."""
    chosen = [point for point in points if size in (None, point.size)]
    headings = [symbol, "T", *POINT_HEADINGS.values()]
    rows = [
        [*place_cells(*point.place), *(cell(point.estimates.get(name)) for name in POINT_HEADINGS)]
        for point in chosen
    ]
    if unusable and any(unusable.values()):
        headings.append("unusable")
        for row, point in zip(rows, chosen, strict=True):
            row.append(percent(unusable[point.place]))
    return Listing("Points", headings, rows, key=POINTS_KEY)
