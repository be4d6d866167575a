"""The compiled loop of a game. Indices are unsigned, since numba checks a signed one."""

from typing import Any

from numba.extending import register_jitable
from numpy import int64, uint32, uint64

from llm_lattice_tui.crowd.compiling import compiled
from llm_lattice_tui.crowd.spins import random_bits
from llm_lattice_tui.kinds.game.crowd import AHEAD, ANY_WORD, UNDECIDED
from llm_lattice_tui.kinds.game.settings import (
    FIRST_VERDICT,
    MATCHED_PERCENT,
    WINDOW,
    WINNER_PERCENT,
)
from llm_lattice_tui.kinds.game.table import BITS

HALF, LOW_HALF, LOW_BITS = uint64(32), uint64(2**32 - 1), uint64(2**BITS - 1)
ONE, TWO = uint64(1), uint64(2)


@register_jitable(inline="always")  # type: ignore[untyped-decorator]
def _pair(key: Any, step: Any, agents: Any, starts: Any, neighbours: Any, askers: Any) -> Any:
    bits = random_bits(key, TWO * step)
    high, low = bits >> HALF, bits & LOW_HALF
    if len(askers):
        agent = uint64(askers[(high * uint64(len(askers))) >> HALF])
        first = uint64(starts[agent])
        degree = uint64(starts[agent + ONE]) - first
        return agent, uint64(neighbours[first + ((low * degree) >> HALF)])
    anyone, other = (high * agents) >> HALF, (low * (agents - ONE)) >> HALF
    return anyone, other + uint64(other >= anyone)


@compiled
def pair(key: Any, step: Any, agents: Any, ties: Any) -> Any:
    """Return the two agents who meet at this step."""
    return _pair(key, uint64(step), uint64(agents), ties.starts, ties.neighbours, ties.askers)


@compiled
def _note_lacking(
    key: Any, steps: Any, states: Any, ties: Any, row_of: Any, wanted: Any, count: int
) -> int:
    """Put the states that lack a row at these steps after `count` others. Return the new count."""
    starts, neighbours, askers = ties
    for step in steps:
        both = _pair(key, uint64(step), uint64(len(states)), starts, neighbours, askers)
        for agent in both:
            if row_of[states[agent]] < 0:
                wanted[count] = states[agent]
                count += 1
    return count


@compiled
def verdict(window: Any, agents: int, on_graph: bool, latest: int) -> int:
    """Return the word that the last sweeps agreed on, or `UNDECIDED`.

    Among words that were said equally often, the `latest` one wins, so that none is favoured.
    """
    words, meetings = window.shape[1] - 1, WINDOW * agents
    if 100 * window[:, words].sum() < MATCHED_PERCENT * meetings:
        return UNDECIDED
    winner = latest
    for word in range(words):
        if window[:, word].sum() > window[:, winner].sum():
            winner = word
    if on_graph and 100 * window[:, winner].sum() < WINNER_PERCENT * 2 * meetings:
        return UNDECIDED
    return winner


@compiled
def is_belied(winner: int, states: Any, missed: Any, words: int, spared: int) -> bool:
    """Return whether the last meetings of the agents in these states speak against an agreement.

    Agents who keep another word, or who never match, are sooner or later seldom picked for some
    sweeps. So many as are `spared` may keep mismatching, however small the crowd.
    """
    others = at_odds = 0
    cells, match = uint32(words**2), uint32(winner * words + winner)
    for state in states:
        if uint32(state) % cells != match:
            others += 1
            at_odds += state // words % words != state % words and missed[state // cells]
    if 100 * others > (100 - WINNER_PERCENT) * len(states):
        return True
    return bool(at_odds > spared and 100 * at_odds > (100 - MATCHED_PERCENT) * len(states))


@compiled
def _meet(runs: Any, run: int, stop: int, tally: Any, ties: Any, table: Any) -> Any:
    """Make a run's meetings within one sweep, up to the step `stop`, or to a missing row.

    Return the last word that was said.
    """
    if len(tally) == 3 and not len(runs.log):
        # With these constants, the compiler makes a leaner loop for the usual game.
        return _meetings(runs, run, stop, tally, ties, table, 2, False)
    return _meetings(runs, run, stop, tally, ties, table, len(tally) - 1, len(runs.log) > 0)


@register_jitable(forceinline=True)  # type: ignore[untyped-decorator]
def _meetings(
    runs: Any, run: int, stop: int, tally: Any, ties: Any, table: Any, words: int, is_logged: bool
) -> Any:
    key, states, begun, log = runs.keys[run], runs.states[run], runs.steps[run], runs.log
    (starts, neighbours, askers), row_of, fallback = ties, table.row_of, table.fallback
    thresholds = table.thresholds[runs.copies[run]].ravel()
    agents, width, last = uint64(len(states)), uint64(words), uint64(words - 1)
    step, first = uint64(begun), uint64(begun - begun % len(states))
    fallbacks, turns = runs.fallbacks[run], runs.turns
    own = matches = seconds = uint64(0)
    while step < uint64(stop):
        agent, partner = _pair(key, step, agents, starts, neighbours, askers)
        own_row, other_row = row_of[states[agent]], row_of[states[partner]]
        if (own_row | other_row) < 0:
            break
        own_at, other_at = uint64(own_row), uint64(other_row)
        bits = random_bits(key, TWO * step + ONE)
        own_bits, other_bits = bits & LOW_BITS, (bits >> HALF) & LOW_BITS
        if words == 2:
            own = uint64(own_bits >= thresholds[own_at])
            other = uint64(other_bits >= thresholds[other_at])
            seconds += own + other
        else:
            own = other = uint64(0)
            for word in range(last):
                own += uint64(own_bits >= thresholds[own_at * last + word])
                other += uint64(other_bits >= thresholds[other_at * last + word])
            tally[own] += 1
            tally[other] += 1
        states[agent] = uint32((own_at * width + own) * width + other)
        states[partner] = uint32((other_at * width + other) * width + own)
        matches += uint64(own == other)
        fallbacks += fallback[own_at] + fallback[other_at]
        if is_logged:
            at = step - first
            log[at, 0], log[at, 1], log[at, 2], log[at, 3] = agent, partner, own, other
            if len(turns):
                turns[own_at] += 1
                turns[other_at] += 1
        step += ONE
    if words == 2:
        tally[0] += 2 * (int64(step) - begun) - int64(seconds)
        tally[1] += int64(seconds)
    tally[words] += int64(matches)
    runs.steps[run], runs.fallbacks[run] = step, fallbacks
    return int64(own)


@compiled
def play(runs: Any, ties: Any, table: Any, goal: int, end: int, budget: int, wanted: Any) -> Any:
    """Play each run until it agrees on the goal, reaches the step `end`, or lacks a row.

    Return the meetings that were made, about `budget` at most, and the number of states in
    `wanted`: those without a row that will surely speak before their sweep ends.
    """
    row_of, kept = table.row_of, runs.kept
    size, words = runs.states.shape[1], table.thresholds.shape[2] + 1
    made = count = 0
    for run in range(len(runs.keys)):
        key, states, step = runs.keys[run], runs.states[run], runs.steps[run]
        while step < end and runs.winners[run] == UNDECIDED and made < budget:
            sweep, begun = step // size, step
            tally, stop = runs.windows[run, sweep % WINDOW], min(end, (sweep + 1) * size)
            if step == sweep * size:
                tally[:] = 0
            latest = _meet(runs, run, stop, tally, ties, table)
            step = runs.steps[run]
            made += step - begun
            if step < stop:
                ahead = range(step, min(stop, step + AHEAD))
                count = _note_lacking(key, ahead, states, ties, row_of, wanted, count)
                break
            if step % size:
                break
            row = runs.lengths[run]
            if row < len(kept) and kept[row] == sweep + 1:
                for column in range(words + 1):
                    runs.series[run, row, column] = tally[column]
                runs.lengths[run] = row + 1
            if sweep + 1 >= FIRST_VERDICT:
                winner = verdict(runs.windows[run], size, len(ties.askers) > 0, latest)
                if winner != UNDECIDED:
                    tied = states[ties.askers] if len(ties.askers) else states
                    if is_belied(winner, tied, table.missed, words, 0):
                        winner = UNDECIDED
                if goal in (ANY_WORD, winner) or (goal >= 0 and step == runs.limit):
                    runs.winners[run] = winner
    return made, count
