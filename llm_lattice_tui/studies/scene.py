"""One watched lattice and what has been seen of it. It has no thread and no clock."""

import random
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.engine.dynamics import Compiled, RunId, Stretch, new_lattice
from llm_lattice_tui.engine.live import Conversation
from llm_lattice_tui.physics.patterns import Floats, pattern_of
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.physics.table import Table
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.studies.recent import Adoption, Recent, Trace

# χ joins the curve over T after this many sweeps at one temperature.
SETTLED_SWEEPS = 20


@dataclass(frozen=True)
class Exchange:
    """What one agent was asked, and what it said."""

    row: int
    column: int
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


class Scene:
    def __init__(self, preset: Preset, run: RunId, sector: int) -> None:
        self._preset = preset
        self._wording = Wording(preset.prompt)
        self.lattice = new_lattice(preset, run)
        self._rng = random.Random(self.lattice.key)
        self._m_trace = Trace(600)
        self._m_trace.add([0], [self.lattice.m])
        self._chi_curve: dict[float, float] = {}
        self._sector = sector
        self.change(run.temperature, sector)

    def change(self, temperature: float, sector: int) -> None:
        """Go on from the same spins, but forget what was measured under the old settings."""
        if sector != self._sector:
            self._chi_curve = {}
        self._temperature, self._sector = temperature, sector
        self._protocol = self._preset.protocol(sector)
        self._recent = Recent(self.lattice.sites, temperature, self._protocol)
        self._exchange: Exchange | None = None
        self.policy: Policy | None = None
        self.start_conversation()

    def start_conversation(self) -> None:
        self.conversation = Conversation(
            self.lattice, self._preset, self._sector, self._temperature
        )

    def use(self, policy: Policy) -> None:
        self.policy = policy
        self._compiled = Compiled(self.lattice, Table.of(policy, self._protocol))

    def advance(self, updates: int, *, narrate: bool) -> None:
        """From the policy. With `narrate`, the last update is spelled out as an exchange."""
        assert self.policy
        if updates > narrate:
            self._note(self._compiled.advance(updates - narrate))
        if narrate:
            self.start_conversation()
            pattern = pattern_of(np.array(self.conversation.turn.shown))
            p_up = float(self.policy.p_up[pattern])
            said: int | None = 1 if self._rng.random() < p_up else -1
            retried = self._protocol.on_invalid == "retry"
            if not retried and self._rng.random() < self.policy.p_invalid[pattern]:
                said = None
            self._note(self._hear(self._wording.label(said) if said else "", said, p_up))

    def hear(self, reply: str) -> bool:
        """From the live model. False if the agent must be asked again."""
        stretch = self._hear(reply, self._wording.read(reply), None)
        self._note(stretch, every_update=True)
        return stretch.log is not None

    def _hear(self, reply: str, said: int | None, p_up: float | None) -> Stretch:
        turn = self.conversation.turn
        row, column = divmod(turn.site, self.lattice.size)
        listing, prompt = self._wording.listing(turn.shown), self._wording.write(turn.shown)
        self._exchange = Exchange(row, column, turn.shown, listing, prompt, reply, said, p_up)
        return self.conversation.hear(reply, said)

    def _note(self, stretch: Stretch, *, every_update: bool = False) -> None:
        sites, time = self.lattice.sites, self.lattice.step / self.lattice.sites
        m, times = stretch.m, int(time) - np.arange(len(stretch.m), dtype=np.float64)[::-1]
        if every_update and stretch.log:
            m, times = np.array([self.lattice.m]), np.array([time])
        self._m_trace.add(times, m)
        self._recent.add(stretch, m, time)
        if self._recent.chi is not None and self._recent.updates >= SETTLED_SWEEPS * sites:
            self._chi_curve[self._temperature] = self._recent.chi

    def picture(self) -> Picture:
        return Picture(
            spins=self.lattice.spins.reshape(self.lattice.size, -1).copy(),
            updates=self.lattice.step,
            m=self.lattice.m,
            m_trace=self._m_trace.points,
            chi_trace=self._recent.chi_trace.points,
            chi_curve=np.array(sorted(self._chi_curve.items())).reshape(-1, 2).T,
            chi=self._recent.chi,
            adoption=self._recent.adoption(self.policy),
            exchange=self._exchange,
        )
