"""The tables of how far a crowd agrees, which lattices and networks share."""

from collections.abc import Iterable, Mapping, Sequence

from llm_lattice_tui.analysis.agreement import majority
from llm_lattice_tui.analysis.ended import Ended, most_agreed, of_size, temperatures_text
from llm_lattice_tui.analysis.lattice.points import Point
from llm_lattice_tui.report.listings import NONE, Listing, cell, percent, place_cells
from llm_lattice_tui.studies.lattice.findings import LatticeFindings
from llm_lattice_tui.studies.network.findings import NetworkFindings
from llm_lattice_tui.text import shortened

MAJORITY_KEY = (
    "majority: the share of agents at the commonest label. uncoupled: if they ignored each other."
)
POINT_HEADINGS = {"abs_m": "⟨|m|⟩", "chi_abs": "χ|m|", "binder": "Binder", "tau": "τ"}
POINTS_KEY = (
    "⟨|m|⟩: 0 for an even split, and 1 if unanimous. χ|m|: how much that fluctuates.\n"
    "Binder: the Binder cumulant. τ: the sweeps that the crowd takes to forget its state."
)


def majority_cells(ended: Ended, alone: float | None) -> dict[str, str]:
    """Return the share of the majority, and what it would be with the order `alone`."""
    return {
        "majority": ended.majority(),
        "uncoupled": NONE if alone is None else majority(alone, len(ended.labels)),
    }


def agreed_cell(ended: Ended, among: Iterable[Ended]) -> dict[str, str]:
    """Return how many runs agree, for a table in which the runs of some point differ in that."""
    if not any(each.mixed for each in among):
        return {}
    return {"runs agree": f"{len(ended.agreed)}/{len(ended.runs)}"}


def answer_cells(found: LatticeFindings | NetworkFindings, size: int) -> dict[str, str]:
    """Return where all runs of a study agree, how far at best, and which label wins."""
    if not (points := of_size(found.ended, size)):
        return dict.fromkeys(("agree at", "most at", "majority", "uncoupled", "winner"), NONE)
    best, labels = most_agreed(points), len(found.labels)
    top = points[best]
    agreed = [t for t, each in points.items() if not (each.apart or each.opposed)]
    partly = f"{len(top.agreed)}/{len(top.runs)} runs" if top.mixed else "no T"
    if top.opposed and not top.mixed:
        partly = "two camps"
    return {
        "agree at": temperatures_text(agreed, [*points]) or partly,
        "most at": f"{best:.3g}",
        **majority_cells(top, found.uncoupled(size, best)),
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
