"""What the simulated groups did, in plain words."""

import math
from collections.abc import Mapping, Sequence

from llm_lattice_tui.agents.rules import curie_weiss
from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.crowd.answer import OWN_BIAS, Ending, Place, allowing_loss, where, who_picks
from llm_lattice_tui.crowd.ended import Ended, describe_mixed, has_winner
from llm_lattice_tui.kinds.group.chains import first_label_wins, log10_mean_time
from llm_lattice_tui.kinds.group.consensus import UNCERTAIN, Consensus, Groups
from llm_lattice_tui.kinds.group.force import is_whole
from llm_lattice_tui.preset.grid import Start, starting_spin
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.stats.agreement import PlainAnswer

# The coupling does little if uncoupled agents take no more than this many times as long.
LITTLE_SLOWER = 3
# A label is favoured if it wins so much more than half of the runs.
CLEAR_LEAD = 0.02
# Times whose log₁₀ are this close are the same to two digits.
SAME = 0.004


def answer(
    groups: Groups, ended: Mapping[tuple[int, float], Ended], labels: Sequence[str], start: Start
) -> PlainAnswer:
    """Return which groups agree, how long they would take uncoupled, and who picks."""
    if starting_spin(start):
        why = "Every group starts unanimous, and so stops at once: these runs show nothing."
        return PlainAnswer(
            [why, 'To see whether they agree by themselves, set run.start = "random".']
        )
    grid = [(each.size, each.temperature) for each in groups.points]
    agreed = [each for each in groups.points if 2 * each.censored <= each.runs]
    chosen = [(each.size, each.temperature) for each in agreed]
    limit = f"within {groups.limit:,g} sweeps"
    most = (
        "Half or more of the" if any(2 * each.censored == each.runs for each in agreed) else "Most"
    )
    if not agreed:
        opening = f"Most groups do not reach consensus {limit} at {where(grid, grid)}."
    elif chosen == grid:
        opening = f"{most} groups reach consensus {limit} at {where(grid, grid)}."
    else:
        others = where([place for place in grid if place not in chosen], grid)
        within = where(chosen, grid)
        # A list of places with semicolons in it is hard to read.
        places = f", except at {others}" if ";" in within else f" at {within}, but not at {others}"
        opening = f"{most} groups reach consensus {limit}{places}."
    # The largest group that agrees leaves the least to chance.
    point = max(agreed, key=lambda each: each.size) if agreed else groups.points[0]
    short = {place: each for place, each in ended.items() if place not in chosen}
    sentences = [opening, *_short_of_consensus(short), *_uncoupled(groups, point, start)]
    endings = [
        Ending(place, 0, -1 if run.label else 1)
        for place, each in ended.items()
        for run in each.agreed
    ]
    if not endings:
        return PlainAnswer([*sentences, "No label wins."])
    favoured = {place: verdict.favoured for place, verdict in groups.verdicts.items()}
    if groups.shuffled:
        favoured = dict.fromkeys(grid, 0)
    causes: Mapping[int, str] = OWN_BIAS
    if start == "split":
        odd = _favoured_in_odd_groups(groups)
        if -1 in odd.values() and -1 not in favoured.values():
            causes = OWN_BIAS | {-1: "the extra agent at the start of an odd group"}
        favoured |= {at: spin for at, spin in odd.items() if spin in (-1, 0, favoured.get(at))}
    if not groups.shuffled:
        judged = {each.place for each in endings}
        causes = allowing_loss(causes, [v for at, v in groups.verdicts.items() if at in judged])
    picked = who_picks(endings, favoured, labels, causes, shuffled=groups.shuffled)
    return PlainAnswer(
        sentences + picked.sentences, picked.winner if has_winner([*ended.values()]) else None
    )


def _favoured_in_odd_groups(groups: Groups) -> dict[Place, int]:
    """Return the likelier spin, or 0, for groups whose split start has one more agent at −1."""
    found: dict[Place, int] = {}
    for force in groups.forces:
        if force.size and force.size % 2 and is_whole(force.curve):
            lead = first_label_wins(force.curve, force.size, groups.protocol) - 0.5
            found[force.size, force.temperature] = (lead > CLEAR_LEAD) - (lead < -CLEAR_LEAD)
    return found


def _short_of_consensus(points: Mapping[tuple[int, float], Ended]) -> list[str]:
    """Return a sentence on groups that mostly agree although they are not unanimous, if any do."""
    if not (places := [place for place, each in points.items() if each.mostly_agreed]):
        return []
    shown = max(places, key=lambda place: (points[place].rank[0], place[0]))
    return [describe_group(points, shown, "Yet at")]


def describe_group(
    points: Mapping[tuple[int, float], Ended], place: tuple[int, float], opening: str = "At"
) -> str:
    """Return how far the agents agree at one size and temperature."""
    point, at = points[place], f"{opening} N = {place[0]:,} and T = {place[1]:.3g}"
    if point.mixed:
        return f"{at}, {describe_mixed(point)}."
    return f"{at}, the {point.crowd} {point.words()}: {point.majority()} hold the same label."


def _uncoupled(groups: Groups, point: Consensus, start: Start) -> list[str]:
    """Return a sentence on the time to consensus with and without the coupling, if it is known."""
    place = point.size, point.temperature
    verdict = groups.verdicts.get(place)
    # The time without the coupling is exact, so a few runs' noise would pass for a difference.
    time = point.log10_exact or point.log10_time
    if not (time and verdict and verdict.field) or verdict.field_is_loose:
        return []
    deaf = Table.of(curie_weiss(point.size, 0, verdict.field.value), Protocol())
    if not math.isfinite(alone := log10_mean_time(deaf, start)):
        return []
    sweeps = _sweeps(time.value)
    if time.err and time.err > UNCERTAIN:
        sweeps = f"from {_sweeps(time.value - time.err)} to {_sweeps(time.value + time.err)}"
    need = f"At T = {point.temperature:.3g}, {point.size:,} agents need {sweeps}"
    if time.err is not None and abs(alone - time.value) <= max(2 * time.err, SAME):
        same = "which cannot be told from agents who ignore each other"
        return [f"{need} sweeps on average, {same}."]
    text = f"{need} sweeps on average, and would need {_sweeps(alone)} if they ignored each other"
    if abs(alone - time.value) <= math.log10(LITTLE_SLOWER):
        text += ", so little of their agreement is cooperation"
    return [text + "."]


def _sweeps(log10: float) -> str:
    if log10 >= 6:
        return f"about 10^{log10:,.0f}"
    return f"about {float(f'{10**log10:.2g}'):,g}"
