"""What a probe finds about the adoption curve of a group: β and the bias."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from llm_lattice_tui.analysis.estimate import Estimate, columns
from llm_lattice_tui.analysis.group.majority_force import fit_force
from llm_lattice_tui.analysis.lattice.fingerprint import bounded_logits, verdict
from llm_lattice_tui.physics.group import AdoptionCurve
from llm_lattice_tui.probing.result import ProbeResult


@dataclass(frozen=True)
class GroupResult(ProbeResult):
    """The adoption curve of a group of one size at one temperature."""

    AVERAGED = True

    # β in the fit that gave the bias. `coupling` is the paper's β, from a fit without one.
    beta_with_bias: Estimate | None = None

    def fitted(self, curve: AdoptionCurve) -> Self:
        force = fit_force(self.size, self.temperature, curve)
        beta, joint, bias, saturated = force.beta, force.beta_with_bias, force.bias, False
        if not (beta and joint and bias):
            joint, bias = _bounds(curve)
            beta, saturated = beta or joint, True
        result = replace(self, curve=curve, coupling=beta, beta_with_bias=joint, bias=bias)
        return replace(result, saturated=saturated, verdict=verdict(joint, bias, beta))

    @property
    def place(self) -> dict[str, str]:
        return {"N": str(self.size)} | super().place

    def estimates(self) -> dict[str, Any]:
        return {
            "size": self.size,
            **columns("beta", self.coupling),
            **columns("bias", self.bias),
            **columns("beta_with_bias", self.beta_with_bias),
        }


def _bounds(curve: AdoptionCurve) -> tuple[Estimate, Estimate]:
    """Return β and the bias of a step, which has no tanh fit, from a line through its ½ logits."""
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
