"""One watched crowd and what has been seen of it. It has no thread and no clock."""

import random
from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.analysis.majority_force import Force, fit_force
from llm_lattice_tui.engine.dynamics import Compiled, RunId, Stretch, new_crowd
from llm_lattice_tui.engine.live import Conversation
from llm_lattice_tui.physics.group import observed
from llm_lattice_tui.physics.patterns import Floats
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.physics.table import Table
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.studies.recent import Adoption, Recent, Trace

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
class Picture:
    # [row, column], 1 for +1.
    spins: NDArray[np.uint8]
    updates: int
    m: float
    # Each is [x or y, point].
    m_trace: Floats
    chi_trace: Floats
    chi_curve: Floats
    chi: float | None
    adoption: Adoption
    exchange: Exchange | None


@dataclass(frozen=True)
class GroupPicture:
    spins: NDArray[np.uint8]
    updates: int
    m: float
    m_trace: Floats
    # The policy's own curve, or with a live model the replies so far.
    force: Force | None
    exchange: Exchange | None


class Scene(ABC):
    def __init__(self, preset: Preset, run: RunId, sector: int) -> None:
        self._preset = preset
        self.crowd = new_crowd(preset, run)
        self._rng = random.Random(self.crowd.key)
        self._m_trace = Trace(600)
        self._m_trace.add([0], [self.crowd.m])
        self._sector = sector
        self.change(run.temperature, sector)

    def change(self, temperature: float, sector: int) -> None:
        """Go on from the same spins, but forget what was measured under the old settings."""
        self._temperature, self._sector = temperature, sector
        self._protocol = self._preset.protocol(sector)
        self._exchange: Exchange | None = None
        self._force: Force | None = None
        self.policy: Policy | None = None
        self._start_conversation()

    def _start_conversation(self) -> None:
        self.conversation = Conversation(self.crowd, self._preset, self._sector, self._temperature)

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
            situation = self.crowd.situation(np.array(self.conversation.turn.shown))
            p_up = float(self.policy.p_up[situation])
            said: int | None = 1 if self._rng.random() < p_up else -1
            retried = self._protocol.on_invalid == "retry"
            if not retried and self._rng.random() < self.policy.p_invalid[situation]:
                said = None
            reply = self.conversation.wording.label(said) if said else ""
            self._note(self._hear(reply, said, p_up), every_update=False)

    def hear(self, reply: str) -> bool:
        """From the live model. False if the agent must be asked again."""
        stretch = self._hear(reply, self.conversation.wording.read(reply), None)
        self._note(stretch, every_update=stretch.log is not None)
        return stretch.log is not None

    def _hear(self, reply: str, said: int | None, p_up: float | None) -> Stretch:
        turn = self.conversation.turn
        agent = str(turn.site if self._preset.group else divmod(turn.site, self.crowd.size))
        prompt = self.conversation.wording.around(turn.listing)
        self._exchange = Exchange(agent, turn.shown, turn.listing, prompt, reply, said, p_up)
        return self.conversation.hear(reply, said)

    @abstractmethod
    def _note(self, stretch: Stretch, *, every_update: bool) -> None: ...

    @abstractmethod
    def picture(self) -> Picture | GroupPicture: ...


class LatticeScene(Scene):
    def __init__(self, preset: Preset, run: RunId, sector: int) -> None:
        self._chi_curve: dict[float, float] = {}
        super().__init__(preset, run, sector)

    def change(self, temperature: float, sector: int) -> None:
        if sector != self._sector:
            self._chi_curve = {}
        super().change(temperature, sector)
        self._recent = Recent(self.crowd.sites, temperature, self._protocol)

    def _note(self, stretch: Stretch, *, every_update: bool) -> None:
        sites, time = self.crowd.sites, self.crowd.step / self.crowd.sites
        m, times = stretch.m, int(time) - np.arange(len(stretch.m), dtype=np.float64)[::-1]
        if every_update:
            m, times = np.array([self.crowd.m]), np.array([time])
        self._m_trace.add(times, m)
        self._recent.add(stretch, m, time)
        if self._recent.chi is not None and self._recent.updates >= SETTLED_SWEEPS * sites:
            self._chi_curve[self._temperature] = self._recent.chi

    def picture(self) -> Picture:
        return Picture(
            spins=self.crowd.spins.reshape(self.crowd.size, -1).copy(),
            updates=self.crowd.step,
            m=self.crowd.m,
            m_trace=self._m_trace.points,
            chi_trace=self._recent.chi_trace.points,
            chi_curve=np.array(sorted(self._chi_curve.items())).reshape(-1, 2).T,
            chi=self._recent.chi,
            adoption=self._recent.adoption(self.policy),
            exchange=self._exchange,
        )


class GroupScene(Scene):
    def change(self, temperature: float, sector: int) -> None:
        super().change(temperature, sector)
        self._heard = np.zeros((self.crowd.situations, 2), np.int64)

    def _note(self, stretch: Stretch, *, every_update: bool) -> None:
        self._m_trace.add([self.crowd.step / self.crowd.sites], [self.crowd.m])
        if every_update:
            self._heard += stretch.counts.sum(axis=1)
            curve = observed(self._heard)
            self._force = fit_force(self.crowd.size, self._temperature, curve, weighted=True)

    def picture(self) -> GroupPicture:
        crowd, trace = self.crowd, self._m_trace.points
        return GroupPicture(
            crowd.spins.copy(), crowd.step, crowd.m, trace, self._force, self._exchange
        )
