"""What a probe finds about the 16 patterns of a lattice: J̃, h̃ and detailed balance."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.analysis.estimate import columns
from llm_lattice_tui.analysis.lattice.balance import Balance, detailed_balance
from llm_lattice_tui.analysis.lattice.fingerprint import Fingerprint, fingerprint
from llm_lattice_tui.analysis.lattice.nearest import Nearest, nearest_rules
from llm_lattice_tui.analysis.lattice.verdict import judge_policy
from llm_lattice_tui.physics.group import AdoptionCurve
from llm_lattice_tui.physics.patterns import PATTERNS, SPINS, pattern_of
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.probing.result import ProbeResult
from llm_lattice_tui.progress import Progress

# This temperature stands for the limit T → 0.
COLD = 1e-3


@dataclass(frozen=True)
class LatticeResult(ProbeResult):
    """The policy of a lattice at one temperature."""

    REVERSED = np.array([pattern_of(spins[::-1]) for spins in SPINS])
    TUNABLE = True

    fingerprint: Fingerprint | None = None

    @classmethod
    def measure(
        cls, source: PolicySource, temperature: float, size: int | None, progress: Progress
    ) -> Self:
        result = super().measure(source, temperature, size, progress)
        if temperature == 0 and source.mode != "sampled" and result.curve:
            # Greedy replies are all bounds, but the odds behind them tell which pull is the larger.
            behind = cls.judge(source.curve(COLD, size), COLD, size)
            return replace(result, verdict=behind.verdict)
        return result

    def fitted(self, curve: AdoptionCurve) -> Self:
        fit = fingerprint(curve.policy)
        assert fit
        return replace(
            self,
            curve=curve,
            fingerprint=fit,
            coupling=fit.coupling,
            bias=fit.field,
            saturated=fit.saturated,
            verdict=judge_policy(curve.policy),
        )

    @staticmethod
    def keys_left_out(preset: Preset) -> list[str]:
        protocol = preset.protocol(1)
        keys = {
            "prompt.order": protocol.shuffle_order,
            "prompt.shuffle_labels": protocol.shuffle_labels,
            "lattice.outside_field": protocol.outside_field,
        }
        return [key for key, acts in keys.items() if acts]

    @cached_property
    def balance(self) -> Balance:
        if not (self.curve and self.fingerprint):
            return Balance(None, [])
        return detailed_balance(self.curve.policy, self.fingerprint)

    @cached_property
    def nearest(self) -> dict[str, Nearest]:
        return nearest_rules(self.curve) if self.curve else {}

    def estimates(self) -> dict[str, Any]:
        return columns("J", self.coupling) | columns("h", self.bias)

    def row(self, labels: Sequence[str]) -> dict[str, Any]:
        pulls = self.fingerprint.by_position if self.fingerprint else [None] * 4
        return super().row(labels) | {
            "table": self.curve.policy.p_up.tolist() if self.curve else [None] * PATTERNS,
            "invalid": [None] * PATTERNS if self.invalid is None else self.invalid.tolist(),
            "J_by_position": [each and each.value for each in pulls],
            "J_by_position_err": [each and each.err for each in pulls],
            "detailed_balance": self.balance.holds,
            "balance_broken_by": self.balance.broken_by,
            "nearest": [
                {"rule": rule, **columns("distance", each.distance), **each.parameters}
                for rule, each in self.nearest.items()
            ],
        }
