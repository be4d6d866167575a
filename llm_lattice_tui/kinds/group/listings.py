"""The tables of a report on groups."""

from collections.abc import Sequence

from llm_lattice_tui.crowd.answer import Place
from llm_lattice_tui.crowd.listings import verdict_key
from llm_lattice_tui.kinds.group.analysis import GroupFocus
from llm_lattice_tui.kinds.group.consensus import Consensus, Groups
from llm_lattice_tui.kinds.group.tipping_report import (
    FLIPS_KEY,
    flip_cells,
    share_cells,
    tipping_key,
)
from llm_lattice_tui.report.document import NONE, Listing, cell, filled_key, place_cells, short_cell

KEY = (
    "β: how much an agent follows the others. "
    "bias: how much it prefers {first} (+) or {second} (−)."
)


def summary(groups: Groups, labels: Sequence[str]) -> Listing:
    """Return β, the bias and the verdict at each place, and how the runs there ended."""
    points: dict[Place, Consensus] = {(each.size, each.temperature): each for each in groups.points}
    rows, tippings = [], [*groups.tippings.values()]
    for force in groups.forces:
        place = force.size, force.temperature
        point = None if groups.flips else points.get(place)
        rows.append(
            {
                **dict(zip("NT", place_cells(*place), strict=True)),
                "β": short_cell(force.beta),
                "bias": short_cell(force.bias),
                "unanimous": _agreed(point) if point else NONE,
                "sweeps": _time(point) if point else NONE,
                **flip_cells(groups.flips.get(place)),
                **share_cells(groups.tippings.get(place), tippings, labels),
                "verdict": NONE if groups.flips else groups.verdict_name(*place) or NONE,
            }
        )
    key = [filled_key(KEY, labels), *tipping_key(tippings)]
    if any(each.flipped is not None for each in groups.flips.values()):
        key.append(FLIPS_KEY)
    # The answer on a study is about its runs, and so does not explain the verdicts.
    if any(each.runs for each in groups.points) and not groups.flips:
        verdicts = [*groups.verdicts.values()]
        # Agents who do prefer a label are independent only because the shuffle hides that.
        hidden = groups.shuffled and any(each.name == "independent" for each in verdicts)
        key += verdict_key(verdicts, labels, "under the shuffle, they" if hidden else "the agents")
    return Listing.of("Groups by size", rows, "\n".join(key))


def _agreed(point: Consensus) -> str:
    return f"{point.runs - point.censored}/{point.runs}" if point.runs else NONE


def _time(point: Consensus) -> str:
    return f"over {point.time_lower:.3g}" if point.time_lower else cell(point.time)


def consensus(groups: Groups) -> Listing:
    betas = {(each.size, each.temperature): each.beta for each in groups.forces}
    rows = [
        [
            *place_cells(each.size, each.temperature),
            cell(betas.get((each.size, each.temperature))),
            _agreed(each),
            _time(each),
            "never" if each.never else cell(each.log10_exact),
        ]
        for each in groups.points
    ]
    headings = ["N", "T", "β", "unanimous", "time (sweeps)", "log₁₀ exact time"]
    key = "unanimous: the runs that reached consensus. The exact time follows from the curve alone."
    return Listing("Consensus", headings, rows, key=key)


def forces(groups: Groups) -> Listing:
    rows = [
        [
            *place_cells(each.size, each.temperature),
            cell(each.beta),
            NONE if each.rms is None else f"{each.rms:.3f}",
            cell(each.beta_with_bias),
            cell(each.bias),
        ]
        for each in groups.forces
    ]
    headings = ["N", "T", "β", "rms", "β with a bias", "bias"]
    key = "rms: how far the curve lies from the fit of β. The last two columns are a second fit."
    return Listing("Majority force", headings, rows, key=key)


def comparison(studies: Sequence[GroupFocus]) -> Listing:
    rows = [
        [
            each.label,
            *place_cells(each.size, each.temperature),
            cell(each.force.beta if each.force else None),
            cell(each.force.bias if each.force else None),
            str(each.groups.by_force(each.temperature)),
            str(each.groups.by_time(each.temperature)),
            each.groups.verdict_name(each.size, each.temperature) or NONE,
        ]
        for each in studies
    ]
    headings = ["", "N", "T", "β", "bias", "critical N by β", "by time", "verdict"]
    return Listing("Side by side", headings, rows)
