from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.analysis.group.majority_force import Force, fit_force
from llm_lattice_tui.analysis.group.verdict import judge_curve
from llm_lattice_tui.analysis.verdict import Verdict
from llm_lattice_tui.engine.dynamics import Stretch
from llm_lattice_tui.live.controls import Controls
from llm_lattice_tui.live.crowd import LiveCrowd, Snapshot
from llm_lattice_tui.live.shown import Status
from llm_lattice_tui.physics.group import observed
from llm_lattice_tui.physics.policy import Policy

# A live model is first judged after so many updates, and again whenever they have grown by a tenth.
FEWEST_JUDGED = 30


class GroupFit(NamedTuple):
    force: Force
    verdict: Verdict | None


@dataclass(frozen=True)
class GroupSnapshot(Snapshot):
    # Fitted to the policy's own curve, or with a live model to the replies so far.
    force: Force | None


class LiveGroup(LiveCrowd):
    def change(self, controls: Controls) -> None:
        super().change(controls)
        self._force: Force | None = None
        self._counts = np.zeros((self.crowd.situations, 2), np.int64)
        self._judge_at: float = FEWEST_JUDGED

    def use(self, policy: Policy, fit: GroupFit) -> None:
        super().use(policy, fit)
        self._force, self._verdict = fit

    def snapshot(self) -> GroupSnapshot:
        return GroupSnapshot(**vars(super().snapshot()), force=self._force)

    def status(self) -> Status | None:
        if not self.crowd.finished:
            return None
        return Status(busy=f"Consensus after {self.sweeps:.1f} sweeps. Press r for a new group.")

    def _seen_by_rule(self, shown: list[int]) -> tuple[str, str]:
        listing = f"{shown.count(1)} of the {len(shown)} others"
        return listing, f"{listing} hold +1"

    def _record(self, stretch: Stretch, *, every_update: bool) -> None:
        self._m_trace.add([self.sweeps], [self.crowd.m])
        if every_update:
            self._counts += stretch.counts.sum(axis=1)
            size, temperature = self.crowd.size, self.controls.temperature
            self._force = fit_force(size, temperature, observed(self._counts), weighted=True)
            if (updates := self._counts.sum()) >= self._judge_at:
                self._verdict = judge_curve(self._force, self._protocol)
                self._judge_at = 1.1 * updates
