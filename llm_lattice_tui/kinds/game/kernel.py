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


@register_jitable(_nrt=False)
def _pair(key: Any, step: Any, agents: Any, starts: Any, neighbours: Any, askers: Any) -> Any:
    bits = random_bits(key, TWO * step)
    high, low = bits >> HALF, bits & LOW_HALF
    if len(askers):
        agent = uint64(askers[(high * uint64(len(askers))) >> HALF])
        first = uint64(starts[agent])
        degree = uint64(starts[agent + ONE]) - first
        partner = uint64(neighbours[first + ((low * degree) >> HALF)])
    else:
        agent, partner = (high * agents) >> HALF, (low * (agents - ONE)) >> HALF
        partner += uint64(partner >= agent)
    return agent, partner


@compiled
def pair(key: Any, step: Any, agents: Any, ties: Any) -> Any:
    """Return the two agents who meet at this step."""
    return _pair(key, uint64(step), uint64(agents), ties.starts, ties.neighbours, ties.askers)


@compiled
def _note_lacking(
    key: Any, steps: Any, states: Any, ties: Any, row_of: Any, wanted: Any, count: int
) -> int:
    """Put the states that lack a row at these steps after `count` others. Return the new count."""
    for step in steps:
        for agent in pair(key, step, len(states), ties):
            if row_of[states[agent]] < 0:
                wanted[count] = states[agent]
                count += 1
    return count


@compiled
def verdict(window: Any, agents: int, on_graph: bool, latest: Any) -> int:
    """Return the word that the last sweeps agreed on, or `UNDECIDED`.

    Among words that were said equally often, the `latest` one wins, so that none is favoured.
    """
    words, meetings = window.shape[1] - 1, WINDOW * agents
    if 100 * window[:, words].sum() < MATCHED_PERCENT * meetings:
        return UNDECIDED
    winner: int = latest
    for word in range(words):
        if window[:, word].sum() > window[:, winner].sum():
            winner = word
    if on_graph and 100 * window[:, winner].sum() < WINNER_PERCENT * 2 * meetings:
        return UNDECIDED
    return winner


@compiled
def play(runs: Any, ties: Any, table: Any, goal: int, end: int, budget: int, wanted: Any) -> Any:
    """Play each run until it agrees on the goal, reaches the step `end`, or lacks a row.

    Return the meetings that were made, about `budget` at most, and the number of states in
    `wanted`: those without a row that will surely speak before their sweep ends.
    """
    starts, neighbours, askers = ties
    row_of, kept, log = table.row_of, runs.kept, runs.log
    size, words = runs.states.shape[1], table.thresholds.shape[2] + 1
    agents, width, last = uint64(size), uint64(words), uint64(words - 1)
    made = count = 0
    for run in range(len(runs.keys)):
        key, states, step = runs.keys[run], runs.states[run], runs.steps[run]
        thresholds, fallbacks = table.thresholds[runs.copies[run]].ravel(), runs.fallbacks[run]
        while step < end and runs.winners[run] == UNDECIDED and made < budget:
            sweep, begun, latest, matches = step // size, step, uint64(0), 0
            tally, stop = runs.windows[run, sweep % WINDOW], min(end, (sweep + 1) * size)
            if step == sweep * size:
                tally[:] = 0
            while step < stop:
                agent, partner = _pair(key, uint64(step), agents, starts, neighbours, askers)
                own_row, other_row = row_of[states[agent]], row_of[states[partner]]
                if (own_row | other_row) < 0:
                    break
                own_at, other_at = uint64(own_row), uint64(other_row)
                bits = random_bits(key, TWO * uint64(step) + ONE)
                own_bits, other_bits = bits & LOW_BITS, (bits >> HALF) & LOW_BITS
                if words == 2:
                    own = uint64(own_bits >= thresholds[own_at])
                    other = uint64(other_bits >= thresholds[other_at])
                else:
                    own = other = uint64(0)
                    for word in range(last):
                        own += uint64(own_bits >= thresholds[own_at * last + word])
                        other += uint64(other_bits >= thresholds[other_at * last + word])
                states[agent] = uint32((own_at * width + own) * width + other)
                states[partner] = uint32((other_at * width + other) * width + own)
                tally[own] += 1
                tally[other] += 1
                matches += own == other
                fallbacks += table.fallback[own_at] + table.fallback[other_at]
                if len(log):
                    entry = log[step - sweep * size]
                    entry[0], entry[1], entry[2], entry[3] = agent, partner, own, other
                latest = own
                step += 1
            tally[words] += matches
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
                winner = verdict(runs.windows[run], size, len(askers) > 0, int64(latest))
                if goal in (ANY_WORD, winner) or (goal >= 0 and step == runs.limit):
                    runs.winners[run] = winner
        runs.steps[run], runs.fallbacks[run] = step, fallbacks
    return made, count
