"""A network on the Live screen, and what has been seen of it. There is no thread or clock here."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.agents.table import Protocol
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.crowd.controls import Controls
from llm_lattice_tui.crowd.live import TALLY_SWEEPS
from llm_lattice_tui.crowd.shown import Exchange, Moment
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.network.crowd import Bytes, Network, Seating
from llm_lattice_tui.kinds.network.dynamics import Turn, new_network, turn_of
from llm_lattice_tui.kinds.network.live.adoption import Adoption, uncoupled_shares
from llm_lattice_tui.kinds.network.live.layout import Layout
from llm_lattice_tui.kinds.network.parts import Parts
from llm_lattice_tui.kinds.network.prompts import NetworkWording
from llm_lattice_tui.kinds.network.settings import NetworkSettings
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.stats.agreement import agrees
from llm_lattice_tui.study.preset import Preset
from llm_lattice_tui.study.preset.grid import RunId

# The shares are plotted for so many of the latest sweeps, or of a live model's updates.
PLOTTED = 600


class Places(NamedTuple):
    """Who sits where at one size, and where each is drawn."""

    seating: Seating
    layout: Layout
    # The graph's pieces or communities, if it has any.
    parts: Parts | None


@dataclass(frozen=True)
class Picture:
    layout: Layout
    held: Bytes
    pinned: NDArray[np.bool_]


@dataclass(frozen=True)
class NetworkSnapshot(Moment):
    # None until the graph is made.
    picture: Picture | None
    updates: int
    # The sweeps since the start, or since the last change or steering.
    settled: float
    shares: Floats
    # The shares without the stubborn agents.
    free_shares: Floats
    # By [time and then each label's share, point].
    history: Floats
    parts: Parts | None
    adoption: Sequence[Adoption]
    # Each label's share of the free agents if they ignored each other.
    uncoupled: Floats | None
    # How many earlier runs under these settings each label has won; None stands for no label.
    wins: Counter[int | None]

    @property
    def pins(self) -> int:
        return int(self.picture.pinned.sum()) if self.picture else 0


class LiveNetwork:
    """A crowd that gets its graph, and then its odds, once the session's thread has them."""

    def __init__(self, preset: Preset, controls: Controls, replica: int) -> None:
        self._preset, self._members = preset, preset.members()
        self._wording, self._labels = NetworkWording(preset.prompt), preset.prompt.labels
        self.controls, self.replica = controls, replica
        self.network: Network | None = None
        self._parts: Parts | None = None
        self.painted = self._steered = False
        # Whether this run has had the same settings from its start, and no painting.
        self.undisturbed = True
        # The length of a recorded live run, beyond which no reply is at hand.
        self.last_sweep: int | None = None
        self._wins = Counter[int | None]()
        self._history: Floats = np.empty((1 + len(self._labels), 0))
        self.change(controls)

    @property
    def sweeps(self) -> float:
        return self.network.step / self.network.agents if self.network else 0.0

    @property
    def finished(self) -> bool:
        return self.last_sweep is not None and self.sweeps >= self.last_sweep

    @property
    def free_shares(self) -> Floats:
        """Each label's share of the agents who are not stubborn."""
        if not (network := self.network):
            return np.zeros(len(self._labels))
        free = network.held[~network.seating.stubborn]
        return np.bincount(free, minlength=len(self._labels)) / len(free)

    @property
    def protocol(self) -> Protocol:
        protocol = NetworkSettings.of(self._preset).protocol(self._preset)
        return replace(protocol, outside_field=self.controls.outside_field)

    def seat(self, places: Places) -> Network:
        """Return the network, which is started on these places if there is none yet."""
        if not self.network:
            run = RunId(self.controls.size, self.controls.temperature, self.replica)
            self.network, self.layout = (
                new_network(self._preset, run, places.seating),
                places.layout,
            )
            self._parts = places.parts
            self.note_shares()
        return self.network

    def change(self, controls: Controls) -> None:
        """Go on from the same labels, but forget what was measured under the old settings."""
        old, self.controls = self.controls, controls
        if not controls.same_dynamics(old):
            self._wins, self.undisturbed = Counter(), not (self.sweeps or self.painted)
            self._steered |= bool(old.outside_field and self.sweeps)
            if self.undisturbed:
                # Started anew, it is the run that a study makes at this temperature.
                self.network, self._history = None, self._history[:, :0]
        self._changed_at = self.sweeps
        self.exchange: Exchange | None = None
        self.adoption: Sequence[Adoption] = ()
        # Live replies by (member, situation, own, label or None).
        self.replies = Counter[tuple[int, int, int, int | None]]()
        self.situations: Situations | None = None
        self._tables: Sequence[Floats | None] = ()

    def use(self, situations: Situations, tables: Sequence[Floats | None]) -> None:
        """Take each member's P(after) by [situation, own, after], or None for a live one."""
        self.situations, self._tables = situations, tables

    def take_tally(self, last: Self) -> None:
        """Carry on the tally of the run that this one replaces, with that run's outcome added."""
        if self.controls.same_dynamics(last.controls):
            self._wins = last._wins.copy()
            if last.network and last.undisturbed and last.sweeps >= TALLY_SWEEPS:
                shares = last.free_shares
                agreed = agrees(shares.max(), len(shares))
                self._wins[int(shares.argmax()) if agreed else None] += 1

    def note_shares(self, by_sweep: Floats | None = None) -> None:
        """Add the shares after each of the latest sweeps to the plot, or else the present ones."""
        assert self.network
        if by_sweep is None:
            points = np.array([[self.sweeps, *self.network.shares]])
        else:
            points = np.column_stack([int(self.sweeps) - np.arange(len(by_sweep))[::-1], by_sweep])
        self._history = np.hstack([self._history, points.T])[:, -PLOTTED:]

    def update(self, turn: Turn, after: int, reply: Reply | None) -> None:
        """Make one update, which becomes the exchange on show."""
        assert self.network
        said: int | None = turn.printed[after]
        if reply:
            said = self._wording.read(reply)
        self.exchange = self._exchange(turn, said, reply.text if reply else self._labels[after])
        self.network.held[turn.agent] = after
        self.network.step += 1

    def steer(self, agents: Ints, label: int | None, *, pin: bool | None = None) -> None:
        """Give these agents a label, and pin or free them. None leaves either as it is."""
        assert self.network
        pinned = self.network.seating.stubborn.copy()
        if pin is None:
            agents = agents[~pinned[agents]]
        else:
            pinned[agents] = pin
            if pinned.all():
                raise InputError("One agent at least must stay free.")
            self.network.seating = replace(self.network.seating, stubborn=pinned)
        if label is not None:
            self.network.held[agents] = label
        self._steered = self.painted = True
        self.undisturbed, self._changed_at = False, self.sweeps

    def question_to(self, site: int | None) -> Exchange:
        """Return what an agent would be asked now, with the label that it holds for a reply.

        Without a site, return the last exchange, or else the first agent's question.
        """
        if site is None and self.exchange:
            return self.exchange
        if not self.network:
            return Exchange("0", [], "", "The graph is still being made.", "", 0)
        agent = (site or 0) % self.network.agents
        turn = turn_of(self.network, agent, random.Random(agent), shuffle_labels=False)
        return self._exchange(turn, turn.own, self._labels[turn.own])

    def _exchange(self, turn: Turn, said: int | None, reply: str) -> Exchange:
        assert self.network
        member, labels, name = self._members[turn.member], self._labels, self.network.graph.name
        listing, prompt = (
            self._wording.listing(turn.shown),
            self._wording.write(turn.own, turn.shown),
        )
        if member.agent.rule:
            listing = ", ".join(labels[each] for each in turn.shown) or "nobody"
            prompt = f"It holds {labels[turn.own]}, and sees {listing}"
        odds: dict[str, float] = {}
        role = f" ({member.name})" if len(self._members) > 1 else ""
        if self.network.seating.stubborn[turn.agent]:
            role, odds = " (stubborn)", {labels[turn.own]: 1.0}
        elif self.situations and (table := self._tables[turn.member]) is not None:
            situation = self.situations.numbers(np.bincount(turn.shown, minlength=len(labels)))
            ordered = sorted(range(len(labels)), key=lambda label: label != said)
            odds = {labels[each]: float(table[situation, turn.own, each]) for each in ordered}
        shuffled = [] if member.agent.rule else ["order"]
        if self._preset.prompt.shuffle_labels:
            shuffled.append("labels")
        return Exchange(
            *(name(turn.agent) + role, turn.shown, listing, prompt, reply, said),
            odds=odds,
            system=member.system,
            seen_by_rule=listing if member.agent.rule else "",
            labels=labels,
            answer=said,
            shuffled=shuffled,
        )

    def snapshot(self) -> NetworkSnapshot:
        network, picture, uncoupled = self.network, None, None
        if network:
            picture = Picture(self.layout, network.held.copy(), network.seating.stubborn)
        if network and self.adoption:
            uncoupled = uncoupled_shares(self.adoption, network.tally(), self.protocol)
        return NetworkSnapshot(
            exchange=self.exchange,
            steered=self._steered,
            picture=picture,
            updates=network.step if network else 0,
            settled=self.sweeps - self._changed_at,
            shares=network.shares if network else np.zeros(len(self._labels)),
            free_shares=self.free_shares,
            history=self._history,
            parts=self._parts,
            adoption=self.adoption,
            uncoupled=uncoupled,
            wins=self._wins,
        )
