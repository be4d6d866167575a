from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from llm_lattice_tui.agents.curve import AdoptionCurve, observed, opinion
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.app.crowd_session import LiveKind, LiveSession
from llm_lattice_tui.crowd.controls import Controls, altered
from llm_lattice_tui.crowd.dynamics import Stretch
from llm_lattice_tui.crowd.live import LiveCrowd, Snapshot
from llm_lattice_tui.crowd.shown import Status
from llm_lattice_tui.crowd.verdict import Verdict
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.group.crowd import Group
from llm_lattice_tui.kinds.group.force import Force, fit_force, judge_curve
from llm_lattice_tui.kinds.group.tipping import Tipping, tipping_of

# A live model is first judged after so many updates, and again whenever they have grown by a tenth.
FEWEST_JUDGED = 30
# One key turns this share of a large group stubborn, and else one agent.
STUBBORN_STEP = 0.01


class GroupFit(NamedTuple):
    force: Force
    verdict: Verdict | None
    tipping: Tipping | None


@dataclass(frozen=True)
class GroupSnapshot(Snapshot):
    # Fitted to the policy's own curve, or with a live model to the replies so far.
    force: Force | None
    # None with a live model, whose whole curve is not known.
    tipping: Tipping | None
    # The stubborn agents' label as an index, and the chance that they flip a unanimous group.
    stubborn_side: int
    flip_chance: float | None


class LiveGroup(LiveCrowd):
    crowd: Group

    def change(self, controls: Controls) -> None:
        super().change(controls)
        self._force: Force | None = None
        self._tipping: Tipping | None = None
        self._chances: dict[tuple[int, int], float] = {}
        self._counts = np.zeros((self.crowd.situations, 2), np.int64)
        self._judge_at: float = FEWEST_JUDGED

    def use(self, policy: Policy, fit: GroupFit) -> None:
        super().use(policy, fit)
        self._force, self._verdict, self._tipping = fit

    def turn_stubborn(self, direction: int) -> None:
        """Make more agents stubborn, or free some. The first go against the majority."""
        crowd, pinned = self.crowd, self.crowd.pinned
        count, spin = max(1, round(STUBBORN_STEP * crowd.size)), 1 - self._stubborn_side()
        if direction < 0:
            pinned[np.flatnonzero(pinned)[:count]] = False
        elif (free := np.flatnonzero(~pinned)).size <= count:
            raise InputError("One agent at least must stay free.")
        else:
            pinned[free[-count:]], crowd.spins[free[-count:]] = True, spin
        self._pin(pinned)

    def free_all(self) -> None:
        """Free the stubborn agents, who keep their label until they are next asked."""
        self._pin(np.zeros(self.crowd.size, bool))

    def _pin(self, pinned: NDArray[np.bool_]) -> None:
        if np.array_equal(pinned, self.crowd.pinned):
            return
        self.crowd.pin(pinned)
        self.crowd.stops = False
        self._steered = self.painted = True
        self._undisturbed, self.replies = False, None
        self._start_conversation()

    def _stubborn_side(self) -> int:
        """Return the index of the label that the stubborn hold, or that the first would take."""
        held = self.crowd.spins[self.crowd.pinned]
        return 1 - int(held[0]) if len(held) else int(self.crowd.m >= 0)

    def _flip_chance(self, side: int, stubborn: int) -> float | None:
        if not (stubborn and self._tipping and self._tipping.exact):
            return None
        if (side, stubborn) not in self._chances:
            (self._chances[side, stubborn],) = self._tipping.chances(side, np.array([stubborn]))
        return self._chances[side, stubborn]

    def snapshot(self) -> GroupSnapshot:
        plain, side = super().snapshot(), self._stubborn_side()
        return GroupSnapshot(
            **vars(plain),
            force=self._force,
            tipping=self._tipping,
            stubborn_side=side,
            flip_chance=self._flip_chance(side, plain.pins),
        )

    def status(self) -> Status | None:
        if not self.crowd.finished:
            return None
        if not self.crowd.step:
            return Status(busy="All agree from the start. Press x to make an agent stubborn.")
        if len(self.crowd.free):
            return Status(
                busy=f"All won over after {self.sweeps:.1f} sweeps. Backspace frees the stubborn."
            )
        return Status(busy=f"Consensus after {self.sweeps:.1f} sweeps. Press r for a new group.")

    def _seen_by_rule(self, shown: list[int]) -> tuple[str, str]:
        listing = f"{shown.count(1)} of the {len(shown)} others"
        return listing, f"{listing} hold +1"

    def _record(self, stretch: Stretch, *, every_update: bool) -> None:
        self._m_trace.add([self.sweeps], [self.free_m])
        if every_update:
            self._counts += stretch.counts.sum(axis=1)
            size, temperature = self.crowd.size, self.controls.temperature
            self._force = fit_force(size, temperature, observed(self._counts), weighted=True)
            if (updates := self._counts.sum()) >= self._judge_at:
                self._verdict = judge_curve(self._force, self._protocol)
                self._judge_at = 1.1 * updates


class LiveGroupKind(LiveKind):
    """Each size of a group needs a policy of its own, so only the preset's sizes are offered."""

    crowd = LiveGroup
    speed = 2

    def warm_up(self) -> None:
        Group(2, "up", 0).advance(np.ones((2, 2)), 1)

    def fit(self, source: PolicySource, controls: Controls) -> GroupFit:
        size, temperature = controls.size, controls.temperature
        curve = source.curve(temperature, size)
        if controls.altered:
            policy = altered(source.policy(temperature, size), controls)
            curve = AdoptionCurve(opinion(np.arange(size), size), policy, np.zeros(size))
        force = fit_force(size, temperature, curve)
        protocol = source.preset.protocol(controls.sector)
        tipping = tipping_of(size, temperature, curve, protocol, int(source.preset.run.sweeps))
        return GroupFit(force, judge_curve(force, protocol), tipping)


SESSION = partial(LiveSession, LiveGroupKind())
