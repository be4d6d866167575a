"""What a probe finds of a lattice's policy, with its detailed balance and its nearest rule."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.policy import PATTERNS, SPINS, Policy, pattern_of
from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.agents.rules import RULES
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.probing.audit import distance, doubt, variances
from llm_lattice_tui.crowd.probing.result import ProbeResult
from llm_lattice_tui.crowd.verdict import NEGLIGIBLE
from llm_lattice_tui.kinds.lattice.settings import LatticeSettings
from llm_lattice_tui.kinds.lattice.verdict import Fingerprint, fingerprint, judge_policy
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.agent import RULE_PARAMETERS
from llm_lattice_tui.stats.estimate import Estimate, columns

# A policy in balance is found out of it about this often, for each condition.
LEVEL = 1e-3
# A logit is taken as known to this at best, so that a table typed with four digits can pass.
PRECISION = 0.002
LINEAR = np.column_stack([np.ones(PATTERNS), SPINS])
# The columns of LINEAR that must have equal couplings.
PAIRS = {"right and left": (1, 2), "down and up": (3, 4)}
# Where a fit starts, and how far it may go. A coupling of 20 is a step to 17 digits.
STARTS = {"coupling": (0.1, -0.5, 1.5), "field": (0.0, 0.0, 0.0), "noise": (0.5, 0.5, 0.5)}
BOUNDS = {"coupling": (-20, 20), "field": (-20, 20), "noise": (0, 1)}
# This temperature stands for the limit T → 0.
COLD = 1e-3


@dataclass(frozen=True)
class Balance:
    # None when the policy is too noisy or too saturated to tell.
    holds: bool | None
    broken_by: list[str]


def detailed_balance(policy: Policy, own: Fingerprint) -> Balance:
    from scipy.special import chdtri

    if policy.by_k:
        return Balance(None, [])
    sampled = policy.tallies is not None
    finite = np.isfinite(policy.logit) | sampled
    if np.linalg.matrix_rank(LINEAR[finite]) < LINEAR.shape[1]:
        return Balance(None, [])

    def misfit(design: Floats) -> float:
        if policy.tallies is not None:
            return _deviance(design, policy.tallies)
        logit, design = policy.logit[finite], design[finite]
        residuals = logit - design @ np.linalg.lstsq(design, logit)[0]
        return float(residuals @ residuals / (policy.jitter**2 + PRECISION**2))

    straight, causes = misfit(LINEAR), []
    for name, (one, other) in PAIRS.items():
        tied = np.column_stack(
            [np.delete(LINEAR, [one, other], 1), LINEAR[:, one] + LINEAR[:, other]]
        )
        if misfit(tied) - straight > chdtri(1, LEVEL):
            causes.append(f"{name} pull unequally")
    if not finite.all():
        causes.append("some changes can never be undone")
    elif straight > chdtri(PATTERNS - LINEAR.shape[1], LEVEL):
        causes.append("the neighbours' pulls do not add up")
    if causes:
        return Balance(False, causes)
    sharp = not own.saturated and (own.by_position[0].err or 0) <= NEGLIGIBLE
    return Balance(True if sharp else None, [])


def _deviance(design: Floats, tallies: Ints) -> float:
    """Return twice the log-likelihood that the best logistic fit lacks. Counts may be zero."""
    from scipy.optimize import minimize
    from scipy.special import expit, xlogy

    up, down = tallies[:, :2].T
    best = (xlogy(up, up / (up + down)) + xlogy(down, down / (up + down))).sum()

    def loss(weights: Floats) -> tuple[float, Floats]:
        logit = design @ weights
        value = best + up @ np.logaddexp(0, -logit) + down @ np.logaddexp(0, logit)
        return float(value), design.T @ ((up + down) * expit(logit) - up)

    return 2 * float(minimize(loss, np.zeros(design.shape[1]), jac=True).fun)


@dataclass(frozen=True)
class Nearest:
    distance: Estimate | None
    # The rule's keys, for T = 1.
    parameters: dict[str, float]


def nearest_rules(curve: AdoptionCurve) -> dict[str, Nearest]:
    """Return the best fit to the curve of each lattice rule that has a few free numbers."""
    assert len(curve.m) == PATTERNS
    return {
        name: _nearest(name, curve)
        for name in LatticeSettings.RULES
        if RULE_PARAMETERS[name].keys() <= STARTS.keys()
    }


def _nearest(name: str, curve: AdoptionCurve) -> Nearest:
    from scipy.optimize import least_squares

    rule, keys = RULES[name], list(RULE_PARAMETERS[name])

    def gaps(values: Floats) -> Floats:
        return rule.policy(1.0, **dict(zip(keys, values, strict=True))).p_up - curve.policy.p_up

    low, high = np.array([BOUNDS[key] for key in keys]).T
    starts = dict.fromkeys(zip(*(STARTS[key] for key in keys), strict=True))
    fits = (least_squares(gaps, start, bounds=(low, high), gtol=1e-14) for start in starts)
    best = min(fits, key=lambda fit: fit.cost)
    parameters = dict(zip(keys, best.x.round(6).tolist(), strict=True))
    fitted = AdoptionCurve(curve.m, rule.policy(1.0, **parameters))
    return Nearest(
        distance(best.fun, variances(curve), doubt(curve, fitted), len(keys)), parameters
    )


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

    @property
    def by_position(self) -> list[Estimate]:
        """The coupling to each neighbour in the list, where the policy tells those apart."""
        if not (self.curve and self.fingerprint) or self.curve.policy.by_k:
            return []
        return self.fingerprint.by_position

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
        pulls: Sequence[Estimate | None] = self.by_position or [None] * 4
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


RESULT = LatticeResult
