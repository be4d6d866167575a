"""Painting, pinning and freeing the agents of a network."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from llm_lattice_tui.arrays import Floats, Ints

if TYPE_CHECKING:
    from llm_lattice_tui.live.network.crowd import LiveNetwork

# On a grid, the brush reaches about this share of the agents. In a laid-out graph it takes one.
REACH = 0.025


def paint_for(shares: Floats) -> int:
    """Return the label to paint with: the last, which the stubborn hold, unless that leads."""
    last = len(shares) - 1
    return 0 if shares.argmax() == last else last


def _around(crowd: "LiveNetwork", agents: Sequence[int]) -> Ints:
    """Return these agents, with whole rings of their neighbours until the brush is full."""
    assert crowd.network
    lists, ring, reached = crowd.network.graph.neighbours, {*agents}, {*agents}
    wanted = 0 if crowd.layout.grid is None else min(REACH * crowd.network.agents, 20_000)
    while ring and len(reached) < wanted:
        ring = {other for agent in ring for other in lists.of_agent(agent).tolist()} - reached
        if len(reached) + len(ring) > 2 * wanted:
            break
        reached |= ring
    return np.array([*reached])


def paint(
    crowd: "LiveNetwork", agents: Sequence[int], label: int, *, pin: bool | None = None
) -> None:
    # The size may have changed since the agents were drawn.
    if crowd.network and agents and max(agents) < crowd.network.agents:
        crowd.steer(_around(crowd, agents), label, pin=pin)


def toggle_pins(crowd: "LiveNetwork", agent: int, label: int) -> None:
    if crowd.network and crowd.network.seating.stubborn[agent : agent + 1].any():
        crowd.steer(_around(crowd, [agent]), None, pin=False)
    else:
        paint(crowd, [agent], label, pin=True)


def free_all(crowd: "LiveNetwork") -> None:
    if crowd.network and crowd.network.seating.stubborn.any():
        crowd.steer(np.arange(crowd.network.agents), None, pin=False)
