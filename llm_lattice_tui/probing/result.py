"""One policy, at one temperature and for a group at one size, and the verdict on it."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from llm_lattice_tui.agents.sources import Source
from llm_lattice_tui.agents.usable import Refusal
from llm_lattice_tui.analysis.distance import Nearest, nearest_rules
from llm_lattice_tui.analysis.estimate import Estimate, columns
from llm_lattice_tui.analysis.group.majority_force import fit_force
from llm_lattice_tui.analysis.lattice.balance import Balance, detailed_balance
from llm_lattice_tui.analysis.lattice.fingerprint import (
    Fingerprint,
    bounded_logits,
    fingerprint,
    verdict,
)
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.group import AdoptionCurve
from llm_lattice_tui.physics.patterns import PATTERNS, K
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.progress import Progress

# Stands for the limit T → 0.
COLD = 1e-3


@dataclass(frozen=True)
class ProbeResult:
    temperature: float
    # None for a lattice.
    size: int | None
    verdict: str = "unusable"
    # By situation; a lattice's m is k/4. An unusable case has no curve and no estimate.
    curve: AdoptionCurve | None = None
    invalid: Floats | None = None
    # J̃ and h̃, or β and the bias.
    coupling: Estimate | None = None
    bias: Estimate | None = None
    # A group's β in the fit that gave the bias. The other is the paper's.
    beside_bias: Estimate | None = None
    # Some probability is 0 or 1, so they are only bounds.
    saturated: bool = False
    own: Fingerprint | None = None
    # Why it is unusable and what to try, and some of its replies.
    trouble: str = ""
    examples: list[str] = field(default_factory=list)

    @property
    def unusable(self) -> float | None:
        return None if self.invalid is None else float(self.invalid.mean())

    @cached_property
    def balance(self) -> Balance:
        if not (self.curve and self.own):
            return Balance(None, [])
        return detailed_balance(self.curve.policy, self.own)

    @cached_property
    def nearest(self) -> dict[str, Nearest]:
        return nearest_rules(self.curve) if self.curve and self.own else {}

    def brief(self) -> dict[str, Any]:
        names = ("beta", "bias") if self.size else ("J", "h")
        return {
            "temperature": self.temperature,
            **({"size": self.size} if self.size else {}),
            **columns(names[0], self.coupling),
            **columns(names[1], self.bias),
            **(columns("beta_with_bias", self.beside_bias) if self.size else {}),
            "saturated": self.saturated,
            "unusable": self.unusable,
            "verdict": self.verdict,
        }

    def row(self) -> dict[str, Any]:
        row = self.brief() | {"examples": self.examples}
        if self.size:
            return row
        pulls = self.own.by_position if self.own else [None] * 4
        return row | {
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


def lattice_curve(policy: Policy) -> AdoptionCurve:
    return AdoptionCurve(K / 4, policy, np.full(PATTERNS, policy.jitter))


def measure_case(
    source: Source, temperature: float, size: int | None, progress: Progress
) -> ProbeResult:
    try:
        source.prepare([temperature], [size], progress)
    except Refusal as refusal:
        invalid = refusal.policy.p_invalid if refusal.policy else None
        trouble, examples = str(refusal), refusal.examples
        return ProbeResult(temperature, size, invalid=invalid, trouble=trouble, examples=examples)
    curve = source.curve(temperature, size) if size else lattice_curve(source.policy(temperature))
    case = judge(curve, temperature, size)
    if not (temperature or size or source.mode == "sampled") and case.curve:
        # Greedy replies are all bounds, but the odds behind them tell which pull is the larger.
        behind = source.recording.policy(COLD) if source.recording else source.policy(COLD)
        return replace(case, verdict=judge(lattice_curve(behind), COLD, None).verdict)
    return case


def judge(curve: AdoptionCurve, temperature: float, size: int | None) -> ProbeResult:
    case = ProbeResult(temperature, size, invalid=curve.policy.p_invalid)
    if np.isnan(curve.policy.logit).any():
        return case
    case = replace(case, curve=curve)
    if own := None if size else fingerprint(curve.policy):
        case = replace(
            case, coupling=own.coupling, bias=own.field, saturated=own.saturated, own=own
        )
        return replace(case, verdict=verdict(own.coupling, own.field))
    force = fit_force(size, temperature, curve)
    beta, joint, bias = force.beta, force.beta_with_bias, force.bias
    if not (beta and joint and bias):
        joint, bias = _bounds(curve)
        case, beta = replace(case, saturated=True), beta or joint
    found = verdict(joint, bias, beta)
    return replace(case, verdict=found, coupling=beta, beside_bias=joint, bias=bias)


def _bounds(curve: AdoptionCurve) -> tuple[Estimate, Estimate]:
    """A step has no tanh fit, so a line through its bounded ½ logits has to stand for one."""
    logit, variance = bounded_logits(curve.policy)
    response = np.linalg.pinv(np.column_stack([curve.m, np.ones(len(curve.m))])) / 2
    slope, bias = map(
        Estimate, (response @ logit).round(9).tolist(), np.sqrt(response**2 @ variance).tolist()
    )
    if logit.min() < 0 < logit.max():
        # Where the step stands gives bias/β, to within the gap between two points.
        place = float(np.trapezoid(2 * curve.policy.p_up - 1, curve.m)) / 2
        gap = float(np.diff(curve.m).max()) / np.sqrt(12)
        bias = Estimate(round(place * abs(slope.value), 9), gap * abs(slope.value))
    return slope, bias
