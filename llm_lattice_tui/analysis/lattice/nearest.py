"""Which reference rule a lattice policy is nearest to."""

from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.analysis.distance import distance, doubt, variances
from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.group import AdoptionCurve
from llm_lattice_tui.physics.patterns import PATTERNS
from llm_lattice_tui.physics.rules import RULES

# Where a fit starts, and how far it may go. A coupling of 20 is a step to 17 digits.
STARTS = {"coupling": (0.1, -0.5, 1.5), "field": (0.0, 0.0, 0.0), "noise": (0.5, 0.5, 0.5)}
BOUNDS = {"coupling": (-20, 20), "field": (-20, 20), "noise": (0, 1)}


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
        for name, rule in RULES.items()
        if "lattice" in rule.kinds and rule.parameters.keys() <= STARTS.keys()
    }


def _nearest(name: str, curve: AdoptionCurve) -> Nearest:
    from scipy.optimize import least_squares

    rule, keys = RULES[name], list(RULES[name].parameters)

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
