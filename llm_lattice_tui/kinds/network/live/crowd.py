"""A network on the Live screen, with each member's adoption and the brush that steers it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.crowd.controls import Controls
from llm_lattice_tui.crowd.conversation import Heard, Turn
from llm_lattice_tui.crowd.graphs.layout import Positions
from llm_lattice_tui.crowd.graphs.seating import Seating, seating_order
from llm_lattice_tui.crowd.live import Snapshot
from llm_lattice_tui.crowd.live_turns import LiveTurns
from llm_lattice_tui.crowd.shown import Exchange, Status
from llm_lattice_tui.kinds.network.crowd import Network
from llm_lattice_tui.kinds.network.dynamics import NetworkConversation, new_network
from llm_lattice_tui.kinds.network.live.adoption import Adoption, from_replies, uncoupled_shares
from llm_lattice_tui.kinds.network.parts import GraphParts
from llm_lattice_tui.kinds.network.settings import NetworkSettings
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.preset.prompt import Protocol

# On a grid, the brush reaches about this share of the agents. In a laid-out graph it takes one.
REACH, MOST_REACHED = 0.025, 20_000


class Places(NamedTuple):
    """Who sits where at one size, and where each is drawn."""

    seating: Seating
    # None until the graph is made.
    layout: Positions | None = None
    # The graph's pieces or communities, if it has any.
    parts: GraphParts | None = None


@dataclass(frozen=True)
class NetworkSnapshot(Snapshot):
    layout: Positions | None
    parts: GraphParts | None
    # The sweeps since the start, or since the last change or steering.
    settled: float
    adoption: Sequence[Adoption]
    # Each label's share of the free agents if they ignored each other.
    uncoupled: Floats | None


class LiveNetwork(LiveTurns):
    """A crowd that gets its graph, and then its odds, once the session's thread has them."""

    crowd: Network
    conversation: NetworkConversation

    def __init__(self, preset: Preset, controls: Controls, replica: int, places: Places) -> None:
        self.replica, self.places = replica, places
        # The length of a recorded live run, beyond which no reply is at hand.
        self.last_sweep: int | None = None
        run = RunId(controls.size, controls.temperature, replica)
        super().__init__(preset, controls, new_network(preset, run, places.seating))

    @property
    def finished(self) -> bool:
        return self.last_sweep is not None and self.crowd.sweeps >= self.last_sweep

    @property
    def protocol(self) -> Protocol:
        protocol = NetworkSettings.of(self.preset).protocol(self.preset)
        return replace(protocol, outside_field=self.controls.outside_field)

    def seat(self, places: Places) -> None:
        """Start anew in these places, as the run that a study makes under the controls."""
        self.places, controls = places, self.controls
        run = RunId(controls.size, controls.temperature, self.replica)
        self._begin(new_network(self.preset, run, places.seating))
        self.conversation = NetworkConversation(self.crowd, self.preset, controls.temperature)

    def change(self, controls: Controls) -> None:
        old = self.controls
        super().change(controls)
        self._changed_at = self.crowd.sweeps
        self.adoption: Sequence[Adoption] = ()
        self.conversation = NetworkConversation(self.crowd, self.preset, controls.temperature)
        if self.undisturbed and controls.temperature != old.temperature:
            self.seat(self.places)

    def use(
        self, situations: Situations, tables: Sequence[Floats | None], adoption: Sequence[Adoption]
    ) -> None:
        """Take each member's P(after) by [situation, own, after], or None for a live one."""
        self.conversation.situations, self.conversation.tables = situations, tables
        if all(table is not None for table in tables):
            self.crowd.follow(situations, np.array(tables))
        self.adoption = self.adoption or adoption

    def hear(self, heard: Heard) -> bool:
        crowd, member = self.crowd, self.conversation.turn.member
        updated = super().hear(heard)
        if heard.reply:
            found = from_replies(member, self.conversation.heard, crowd.labels, crowd.seating)
            self.adoption = [*self.adoption[:member], found, *self.adoption[member + 1 :]]
        return updated

    def _drawn(self, turn: Turn) -> Heard:
        heard = self.conversation.drawn(turn)
        assert heard, "only a crowd without live members advances by its odds"
        return heard

    def steer(self, agents: Ints, index: int | None, *, pin: bool | None = None) -> None:
        if self.places.layout:
            super().steer(agents, index, pin=pin)
            self._changed_at = self.crowd.sweeps

    def _stubborn_order(self) -> Ints:
        hubs = NetworkSettings.of(self.preset).placement == "hubs"
        return seating_order(self.crowd.graph, hubs=hubs, seed=self.preset.seed)

    def _brush(self, start: int, end: int) -> Ints:
        """Return the two agents, with whole rings of their neighbours until the brush is full."""
        lists, layout = self.crowd.graph.neighbours, self.places.layout
        ring, reached = {start, end}, {start, end}
        on_grid = layout and layout.grid is not None
        wanted = min(REACH * self.crowd.agents, MOST_REACHED) if on_grid else 0
        while ring and len(reached) < wanted:
            ring = {other for agent in ring for other in lists.of_agent(agent).tolist()} - reached
            if len(reached) + len(ring) > 2 * wanted:
                break
            reached |= ring
        return np.array([*reached])

    def question_to(self, site: int | None) -> Exchange:
        if not self.places.layout:
            return Exchange("0", "", "The graph is still being made.", "", 0)
        return super().question_to(site)

    def _exchange(self, turn: Turn, heard: Heard) -> Exchange:
        exchange, members = super()._exchange(turn, heard), self.preset.members()
        member, labels = members[turn.member], exchange.labels
        if member.agent.rule:
            listing = ", ".join(labels[each] for each in turn.shown) or "nobody"
            prompt = f"It holds {labels[turn.own]}, and sees {listing}"
            exchange = replace(exchange, listing=listing, prompt=prompt, seen_by_rule=listing)
        odds: dict[str, float] = {}
        role = f" ({member.name})" if len(members) > 1 else ""
        if self.crowd.seating.stubborn[turn.agent]:
            role, odds = " (stubborn)", {labels[turn.own]: 1.0}
        elif (chances := self.conversation.odds(turn)) is not None:
            ordered = sorted(range(len(labels)), key=lambda label: label != heard.label)
            odds = {labels[each]: float(chances[each]) for each in ordered}
        return replace(exchange, agent=self.crowd.graph.name(turn.agent) + role, odds=odds)

    def snapshot(self) -> NetworkSnapshot:
        uncoupled = None
        if self.adoption:
            uncoupled = uncoupled_shares(self.adoption, self.crowd.tally(), self.protocol)
        return NetworkSnapshot(
            **vars(super().snapshot()),
            layout=self.places.layout,
            parts=self.places.parts,
            settled=self.crowd.sweeps - self._changed_at,
            adoption=self.adoption,
            uncoupled=uncoupled,
        )

    def status(self) -> Status | None:
        if self.finished:
            return Status(busy="The recorded run ends here. Press r to start again.")
        return None
