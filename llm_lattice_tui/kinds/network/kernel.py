"""The compiled inner loop of a network.

Each agent's member, situation and label are kept in one number, its state. Only a change of label
touches the states of others, so most updates read one number and compare it with a few thresholds.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint32, uint64
from numpy.typing import NDArray

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.crowd.compiling import BLOCK, compiled, draw
from llm_lattice_tui.crowd.spins import random_bits
from llm_lattice_tui.kinds.network.crowd import Network
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.study.simulation import Stretch

# From the lowest bit, a state has the label, whether the agent samples its neighbours, and then a
# place in the table of rows: the situation's code, plus the start of the member's part.
LABEL, SAMPLING, CODE_SHIFT = 7, 8, 4
# Keeps the random numbers that pick neighbours apart from those that pick agents.
OTHER_STREAM = 0x5851F42D4C957F2D
# Beyond this, a graph no longer fits in a core's own cache.
CACHED_EDGES = 2**17


@compiled
def _add_neighbours(states: Any, held: Any, starts: Any, lists: Any, weights: Any) -> None:
    for agent in range(states.size):
        if not states[agent] & SAMPLING:
            for place in range(starts[agent], starts[agent + 1]):
                states[agent] += weights[held[lists[place]]]


@compiled
def _fetch(states: Any, watcher_starts: Any, watchers: Any, chosen: Any, sink: Any) -> None:
    """Bring a block's agents into the cache. Here the misses overlap; among the updates not."""
    last = uint64(watchers.size - 1)
    for i in range(BLOCK):
        agent = uint64(chosen[i])
        sink[i] = states[agent] + watchers[min(uint64(watcher_starts[agent]), last)]


@compiled
def _update(
    crowd: Any, graph: Any, table: Any, clock: Any, totals: Any, summed: Any, log: Any
) -> None:
    states, held, groups, free, tally = crowd
    starts, lists, watcher_starts, watchers, sees = graph
    rows, thresholds, weights = table
    key, step, updates = clock
    agents, labels, one = uint64(held.size), uint64(weights.size), uint64(1)
    chosen, uniforms = np.empty(BLOCK, uint32), np.empty(BLOCK, uint32)
    sink = np.empty(BLOCK, uint32)
    left_in_sweep, sweep = agents - step % agents, 0
    for done in range(uint64(0), updates, uint64(BLOCK)):
        draw(key, step + done, uint64(free.size) if free.size else agents, chosen, uniforms)
        if free.size:
            for i in range(BLOCK):
                chosen[i] = free[chosen[i]]
        if watchers.size > CACHED_EDGES:
            _fetch(states, watcher_starts, watchers, chosen, sink)
        for i in range(min(uint64(BLOCK), updates - done)):
            agent = uint64(chosen[i])
            state = uint64(states[agent])
            before = state & uint64(LABEL)
            if state & uint64(SAMPLING):
                # The start of a Fisher-Yates shuffle.
                first, end = uint64(starts[agent]), uint64(starts[agent + one])
                for n in range(sees):
                    bits = random_bits(key ^ uint64(OTHER_STREAM), (step + done + i) * sees + n)
                    place = first + n
                    other = place + (((bits >> uint64(32)) * (end - place)) >> uint64(32))
                    lists[place], lists[other] = lists[other], lists[place]
                    state += weights[held[lists[place]]]
            row = (uint64(rows[state >> uint64(CODE_SHIFT)]) + before) * (labels - one)
            after = uint64(0)
            for cell in range(row, row + labels - one):
                after += uint64(uint64(uniforms[i]) >= thresholds[cell])
            if after != before:
                held[agent] = after
                states[agent] ^= uint32(before ^ after)
                change = uint32(weights[after] - weights[before])
                for entry in range(
                    uint64(watcher_starts[agent]), uint64(watcher_starts[agent + one])
                ):
                    states[watchers[entry]] += change
                tally[groups[agent], before] -= 1
                tally[groups[agent], after] += 1
            if log.size:
                log[done + i, 0], log[done + i, 1], log[done + i, 2] = agent, before, after
            left_in_sweep -= one
            if not left_in_sweep:
                for group, label in np.ndindex(tally.shape):
                    totals[sweep, label] += tally[group, label]
                    summed[group, label] += tally[group, label]
                left_in_sweep, sweep = agents, sweep + 1


class KernelTable(NamedTuple):
    """The members' odds in the form that the kernel reads."""

    # The first row of the thresholds for each member and code. There is a row for each own label.
    rows: NDArray[np.uint32]
    thresholds: NDArray[np.uint64]
    weights: NDArray[np.uint32]

    @classmethod
    def of(cls, situations: Situations, odds: Floats) -> "KernelTable":
        """Return the table of P(after) by [member, situation, own, after]."""
        firsts = len(situations) * np.arange(len(odds), dtype=uint32)[:, None]
        rows = (firsts + situations.by_code) * uint32(situations.labels)
        thresholds = np.rint(odds.cumsum(axis=-1)[..., :-1] * 2.0**32).astype(uint64)
        weights = (situations.weights << CODE_SHIFT).astype(uint32)
        return cls(rows.ravel(), thresholds.ravel(), weights)


def advance(crowd: Network, updates: int, table: KernelTable, *, log: bool = False) -> Stretch:
    """Make the updates of `Crowd.advance`."""
    graph, seating, tally = crowd.graph, crowd.seating, crowd.tally()
    part = uint32(len(table.rows) // seating.members << CODE_SHIFT)
    states = seating.member * part + graph.sampling * uint32(SAMPLING) + crowd.held
    _add_neighbours(states, crowd.held, *graph.neighbours, table.weights)
    sweeps = (crowd.step % crowd.agents + updates) // crowd.agents
    totals, summed = np.zeros((sweeps, crowd.labels), np.int64), np.zeros_like(tally)
    logged = np.empty((updates if log else 0, 3), uint32)
    _update(
        (states, crowd.held, seating.groups, crowd.free, tally),
        (graph.neighbours.starts, crowd.lists, *graph.watchers, uint64(graph.sees)),
        tuple(table),
        (uint64(crowd.key), uint64(crowd.step), uint64(updates)),
        totals,
        summed,
        logged,
    )
    crowd.step += updates
    return Stretch(totals / crowd.agents, summed, logged)
