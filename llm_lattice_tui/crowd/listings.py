"""The tables that crowds share: how far they agree, their verdicts and their exponents."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Protocol

from llm_lattice_tui.base.text import shortened
from llm_lattice_tui.crowd.ended import Ended, most_agreed, of_size, temperatures_text
from llm_lattice_tui.crowd.scaling.points import Point
from llm_lattice_tui.crowd.scaling.summary import Scaling
from llm_lattice_tui.crowd.scaling.universality import CLASSES, SYMBOLS
from llm_lattice_tui.crowd.verdict import Verdict, shared_clause
from llm_lattice_tui.report.document import NONE, Listing, cell, percent, place_cells
from llm_lattice_tui.stats.agreement import PlainAnswer, majority

MAJORITY_KEY = (
    "majority: the share of agents at the commonest label. uncoupled: if they ignored each other."
)
POINT_HEADINGS = {"abs_m": "⟨|m|⟩", "chi_abs": "χ|m|", "binder": "Binder", "tau": "τ"}
POINTS_KEY = (
    "⟨|m|⟩: 0 for an even split, and 1 if unanimous. χ|m|: how much that fluctuates.\n"
    "Binder: the Binder cumulant. τ: the sweeps that the crowd takes to forget its state."
)
KEY = (
    "At T_c the agreement falls as L^(−β/ν), the Binder curve steepens as L^(1/ν), N⟨m²⟩ grows as "
    "L^(γ/ν) and τ as L^z.\n≠ marks what rules a class out. z and the Binder cumulant cannot."
)


def ratio_cell(verdict: Verdict | None, *, bound: bool = False) -> str:
    """Return the bias over the coupling as text. A ratio of bounds says nothing."""
    ratio = verdict.ratio if verdict and not bound else None
    return f"{ratio.value:.2f}" if ratio else NONE


def verdict_key(
    verdicts: Sequence[Verdict], labels: Sequence[str], who: str = "the agents"
) -> list[str]:
    """Return a line that explains each of the verdicts in a table."""
    names = dict.fromkeys(each.name for each in verdicts)
    return [
        f"{name}: {shared_clause([v for v in verdicts if v.name == name], labels, who)}."
        for name in names
    ]


class Judged(Protocol):
    """The findings of a crowd whose runs were each judged for agreement."""

    @property
    def ended(self) -> Mapping[tuple[int, float], Ended]: ...

    @property
    def labels(self) -> Sequence[str]: ...

    @property
    def answer(self) -> PlainAnswer: ...

    def uncoupled(self, size: int, temperature: float) -> float | None: ...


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


def answer_cells(found: Judged, size: int) -> dict[str, str]:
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


def exponent_listings(scaling: Scaling | None) -> list[Listing]:
    """Return the measured exponents beside those of the known classes, unless withheld."""
    if not (scaling and (found := scaling.universality).estimates):
        return []

    def known(name: str, key: str) -> str:
        if (value := found.known(name).get(key)) is None:
            return NONE
        return f"{'≠ ' if key in found.objections[name] else ''}{value:.4g}"

    rows = [
        [symbol, cell(found.estimates.get(key)), *(known(name, key) for name in CLASSES)]
        for key, symbol in SYMBOLS.items()
    ]
    rows.append(["compatible", "", *("no" if why else "yes" for why in found.objections.values())])
    title = f"Critical exponents, L = {', '.join(map(str, found.sizes))}, T = {found.temperature}"
    return [Listing(title, ["", "measured", *CLASSES], rows, key=KEY)]
