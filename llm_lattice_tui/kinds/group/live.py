"""A group on the Live screen, with its majority force and its stubborn agents."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.curve import AdoptionCurve, observed, opinion
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.app.crowd_session import SpinSession
from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.crowd.controls import Controls, altered
from llm_lattice_tui.crowd.live_spins import LiveSpins, SpinSnapshot
from llm_lattice_tui.crowd.shown import Status
from llm_lattice_tui.crowd.verdict import Verdict
from llm_lattice_tui.kinds.group.crowd import Group
from llm_lattice_tui.kinds.group.force import Force, fit_force
from llm_lattice_tui.kinds.group.tipping import Tipping, tipping_of
from llm_lattice_tui.kinds.group.verdict import judge_curve
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.study.simulation import Stretch

# A live model is first judged after so many updates, and again whenever they have grown by a tenth.
FEWEST_JUDGED = 30


class GroupFit(NamedTuple):
    force: Force
    verdict: Verdict | None
    tipping: Tipping | None


@dataclass(frozen=True)
class GroupSnapshot(SpinSnapshot):
    # Fitted to the policy's own curve, or with a live model to the replies so far.
    force: Force | None
    # None with a live model, whose whole curve is not known.
    tipping: Tipping | None
    # The stubborn agents' label as an index, and the chance that they flip a unanimous group.
    stubborn_side: int
    flip_chance: float | None


class LiveGroup(LiveSpins):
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
        if not self.withheld:
            self._force, self._verdict, self._tipping = fit

    def _stubborn_order(self) -> Ints:
        return np.arange(self.crowd.size)[::-1]

    def _minority(self) -> int:
        return int(self.crowd.m < 0)

    def steer(self, agents: Ints, index: int | None, *, pin: bool | None = None) -> None:
        super().steer(agents, index, pin=pin)
        self.crowd.stops = False

    def _flip_chance(self, side: int, stubborn: int) -> float | None:
        if not (stubborn and self._tipping and self._tipping.exact):
            return None
        if (side, stubborn) not in self._chances:
            (self._chances[side, stubborn],) = self._tipping.chances(side, np.array([stubborn]))
        return self._chances[side, stubborn]

    def snapshot(self) -> GroupSnapshot:
        plain, side = super().snapshot(), 1 - self._stubborn_index()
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
        after = f"after {self.crowd.sweeps:.1f} sweeps"
        if not self.crowd.step:
            news = "All agree from the start. Press x to make an agent stubborn."
        elif len(self.crowd.free):
            news = f"All won over {after}. Backspace frees the stubborn."
        else:
            news = f"Consensus {after}. Press r for a new group."
        return Status(busy=news, doing="finished")

    def _seen_by_rule(self, shown: list[int]) -> tuple[str, str]:
        listing = f"{shown.count(1)} of the {len(shown)} others"
        return listing, f"{listing} hold +1"

    def _mark_now(self) -> None:
        """Trace the mean answer of the free agents."""
        self._trace.add([self.crowd.sweeps], 2 * self.crowd.free_shares[1] - 1)

    def _record(self, stretch: Stretch, *, every_update: bool) -> None:
        self._mark_now()
        if every_update:
            self._counts += stretch.counts.sum(axis=1)
            size, temperature = self.crowd.size, self.controls.temperature
            self._force = fit_force(size, temperature, observed(self._counts), weighted=True)
            if (updates := self._counts.sum()) >= self._judge_at:
                self._verdict = judge_curve(self._force, self._protocol)
                self._judge_at = 1.1 * updates


class GroupSession(SpinSession):
    """Each size of a group needs a policy of its own, so only the preset's sizes are offered."""

    CROWD = LiveGroup
    SPEED = 2

    def _warm_up(self) -> None:
        Group(2, "up", 0).follow(Table.of(Policy.from_logits(np.zeros(2)), Protocol())).advance(1)

    def _fit(self, controls: Controls) -> GroupFit:
        source, size, temperature = self.source, controls.size, controls.temperature
        curve = source.curve(temperature, size)
        if controls.altered:
            policy = altered(source.policy(temperature, size), controls)
            curve = AdoptionCurve(opinion(np.arange(size), size), policy, np.zeros(size))
        force = fit_force(size, temperature, curve)
        protocol = source.preset.protocol(controls.sector)
        tipping = tipping_of(size, temperature, curve, protocol, int(source.preset.run.sweeps))
        return GroupFit(force, judge_curve(force, protocol), tipping)


SESSION = GroupSession
