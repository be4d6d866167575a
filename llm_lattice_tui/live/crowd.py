"""One watched crowd and what has been seen of it. It has no thread and no clock."""

import random
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.analysis.group.majority_force import Force, fit_force
from llm_lattice_tui.analysis.lattice.fingerprint import Fingerprint, fingerprint
from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.engine.dynamics import Compiled, RunId, Stretch, new_crowd
from llm_lattice_tui.engine.live import Conversation, Turn
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.live.controls import Controls
from llm_lattice_tui.live.running_stats import Adoption, RunningStats, Trace
from llm_lattice_tui.physics.group import observed
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.physics.table import Table
from llm_lattice_tui.preset import Preset

# χ joins the curve over T after this many sweeps at one temperature.
SETTLED_SWEEPS = 20
# Writing out a larger group's prompt would hold up the screen.
MAX_NARRATED = 2000


@dataclass(frozen=True)
class Exchange:
    """What one agent was asked, and what it said."""

    agent: str
    shown: list[int]
    # The part of the prompt that lists the neighbours.
    listing: str
    prompt: str
    reply: str
    # None for an unusable reply.
    said: int | None
    # P(first label), when the reply was drawn from a policy.
    p_up: float | None = None


@dataclass(frozen=True)
class Snapshot:
    # [row, column], 1 for +1.
    spins: NDArray[np.uint8]
    updates: int
    m: float
    # Each is [x or y, point].
    m_trace: Floats
    chi_trace: Floats
    chi_curve: Floats
    chi: float | None
    mean_m: float | None
    adoption: Adoption
    exchange: Exchange | None
    sector: int
    # The policy's own J̃ and h̃, in lattice spins.
    own: Fingerprint | None
    # Like the spins.
    pinned: NDArray[np.bool_]
    # Whether anything but the agents has moved it since it started.
    steered: bool


@dataclass(frozen=True)
class GroupSnapshot:
    spins: NDArray[np.uint8]
    updates: int
    m: float
    m_trace: Floats
    # The policy's own curve, or with a live model the replies so far.
    force: Force | None
    exchange: Exchange | None


class LiveCrowd(ABC):
    def __init__(self, preset: Preset, dials: Controls, replica: int = 0) -> None:
        self._preset = preset
        self.crowd = new_crowd(preset, RunId(dials.size, dials.temperature, replica), dials.sector)
        self._rng = random.Random(self.crowd.key)
        self._m_trace = Trace(600)
        self._m_trace.add([0], [self.crowd.m])
        self._dials = dials
        self.change(dials)

    def change(self, dials: Controls) -> None:
        """Go on from the same spins, but forget what was measured under the old settings."""
        self._dials, self._temperature = dials, dials.temperature
        protocol = self._preset.protocol(dials.sector)
        self._protocol = replace(protocol, outside_field=dials.outside_field)
        self.exchange: Exchange | None = None
        self._force: Force | None = None
        self.policy: Policy | None = None
        self._start_conversation()

    def _start_conversation(self) -> None:
        self.conversation = Conversation(
            self.crowd, self._preset, self._dials.sector, self._temperature
        )

    def use(self, policy: Policy, force: Force | None) -> None:
        self.policy, self._force = policy, force
        self._compiled = Compiled(self.crowd, Table.of(policy, self._protocol))

    def advance(self, updates: int, *, narrate: bool) -> None:
        """From the policy. With `narrate`, the last update is spelled out as an exchange."""
        assert self.policy
        narrate = narrate and not (self._preset.group and self.crowd.sites > MAX_NARRATED)
        if updates > narrate:
            self._note(self._compiled.advance(updates - narrate), every_update=False)
        if narrate and not self.crowd.finished:
            self._start_conversation()
            p_up, p_invalid = self._odds(self.policy, self.conversation.turn)
            said: int | None = 1 if self._rng.random() < p_up else -1
            retried = self._protocol.on_invalid == "retry"
            if not retried and self._rng.random() < p_invalid:
                said = None
            reply = self.conversation.wording.label(said) if said else ""
            self._note(self._hear(reply, said, p_up), every_update=False)

    def _odds(self, policy: Policy, turn: Turn) -> tuple[float, float]:
        """Of the first label among usable replies, and of an unusable one."""
        situation = self.crowd.situation(np.array(turn.shown))
        field = self._protocol.outside_field * turn.meaning * self._protocol.sector
        return float(policy.pushed(field).p_up[situation]), float(policy.p_invalid[situation])

    def question_to(self, site: int) -> Exchange:
        """What this agent would be asked now, with the label that it holds for a reply."""
        turn = self.conversation.turn_of(site, random.Random(site))
        holds = (2 * int(self.crowd.spins[site]) - 1) * turn.meaning
        p_up = self._odds(self.policy, turn)[0] if self.policy else None
        return self._exchanged(turn, self.conversation.wording.label(holds), holds, p_up)

    def hear(self, reply: str) -> bool:
        """From the live model. False if the agent must be asked again."""
        stretch = self._hear(reply, self.conversation.wording.read(reply), None)
        self._note(stretch, every_update=stretch.log is not None)
        return stretch.log is not None

    def _hear(self, reply: str, said: int | None, p_up: float | None) -> Stretch:
        self.exchange = self._exchanged(self.conversation.turn, reply, said, p_up)
        return self.conversation.hear(reply, said)

    def _exchanged(self, turn: Turn, reply: str, said: int | None, p_up: float | None) -> Exchange:
        agent = str(turn.site if self._preset.group else divmod(turn.site, self.crowd.size))
        prompt = self.conversation.wording.around(turn.listing)
        return Exchange(agent, turn.shown, turn.listing, prompt, reply, said, p_up)

    @abstractmethod
    def _note(self, stretch: Stretch, *, every_update: bool) -> None: ...

    @abstractmethod
    def picture(self) -> Snapshot | GroupSnapshot: ...


class LiveLattice(LiveCrowd):
    def __init__(self, preset: Preset, dials: Controls, replica: int = 0) -> None:
        self._chi_curve: dict[float, float] = {}
        self._steered = False
        super().__init__(preset, dials, replica)

    def change(self, dials: Controls) -> None:
        old = self._dials
        if (dials.sector, dials.outside_field) != (old.sector, old.outside_field):
            self._chi_curve = {}
        self._steered |= bool(old.outside_field and self.crowd.step)
        super().change(dials)
        self._own: Fingerprint | None = None
        self._recent = RunningStats(self.crowd.sites, self._temperature, self._protocol)

    def use(self, policy: Policy, force: Force | None) -> None:
        super().use(policy, force)
        protocol, tallies = self._protocol, policy.tallies
        flipped = replace(
            policy,
            logit=protocol.sector * policy.logit[:: protocol.prompt_sign],
            tallies=None if tallies is None else protocol.unflip(tallies[:, :2]),
        )
        self._own = fingerprint(flipped)

    def join(self, other: LiveCrowd) -> None:
        """Go on from the other's spins and time."""
        self.crowd.spins[:], self.crowd.step = other.crowd.spins, other.crowd.step
        self._m_trace = Trace(600)
        self._m_trace.add([self.crowd.step / self.crowd.sites], [self.crowd.m])

    def steer(self, sites: Ints, spin: int | None, *, pin: bool | None = None) -> None:
        """Give these agents a spin, and pin or free them. None leaves either as it is."""
        pinned = self.crowd.pinned
        if pin is None:
            sites = sites[~pinned[sites]]
        else:
            pinned[sites] = pin
            if pinned.all():
                raise InputError("One agent at least must stay free.")
            self.crowd.pin(pinned)
            self._chi_curve = {}
        if spin:
            self.crowd.spins[sites] = spin > 0
        self._steered = True
        self._recent = RunningStats(self.crowd.sites, self._temperature, self._protocol)
        self._start_conversation()

    def _note(self, stretch: Stretch, *, every_update: bool) -> None:
        sites, time = self.crowd.sites, self.crowd.step / self.crowd.sites
        m, times = stretch.m, int(time) - np.arange(len(stretch.m), dtype=np.float64)[::-1]
        if every_update:
            m, times = np.array([self.crowd.m]), np.array([time])
        self._m_trace.add(times, m)
        self._recent.add(stretch, m, time)
        if self._recent.chi is not None and self._recent.updates >= SETTLED_SWEEPS * sites:
            self._chi_curve[self._temperature] = self._recent.chi

    def picture(self) -> Snapshot:
        return Snapshot(
            spins=self.crowd.spins.reshape(self.crowd.size, -1).copy(),
            updates=self.crowd.step,
            m=self.crowd.m,
            m_trace=self._m_trace.points,
            chi_trace=self._recent.chi_trace.points,
            chi_curve=np.array(sorted(self._chi_curve.items())).reshape(-1, 2).T,
            chi=self._recent.chi,
            mean_m=self._recent.mean_m,
            adoption=self._recent.adoption(self.policy),
            exchange=self.exchange,
            sector=self._dials.sector,
            own=self._own,
            pinned=self.crowd.pinned.reshape(self.crowd.size, -1),
            steered=self._steered or bool(self._dials.outside_field or len(self.crowd.free)),
        )


class LiveGroup(LiveCrowd):
    def change(self, dials: Controls) -> None:
        super().change(dials)
        self._heard = np.zeros((self.crowd.situations, 2), np.int64)

    def _note(self, stretch: Stretch, *, every_update: bool) -> None:
        self._m_trace.add([self.crowd.step / self.crowd.sites], [self.crowd.m])
        if every_update:
            self._heard += stretch.counts.sum(axis=1)
            curve = observed(self._heard)
            self._force = fit_force(self.crowd.size, self._temperature, curve, weighted=True)

    def picture(self) -> GroupSnapshot:
        crowd, trace = self.crowd, self._m_trace.points
        return GroupSnapshot(
            crowd.spins.copy(), crowd.step, crowd.m, trace, self._force, self.exchange
        )
