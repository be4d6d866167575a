"""Whether fresh replies could have come from a measured policy, given that policy's own errors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from llm_lattice_tui.analysis.agreement import FLOOR, UNUSABLE_SLACK
from llm_lattice_tui.physics.group import AdoptionCurve
from llm_lattice_tui.physics.patterns import Floats, Ints

# A faithful policy fails about this often.
LEVEL = 1e-3
# The p-value is how many simulated sets of replies look as bad. They reuse each redrawn policy.
POLICIES, REPEATS = 500, 60
# Jitter is much the same in all replies to one prompt, and at all temperatures.
JITTERS = 2
SIGMAS = 3.7


@dataclass(frozen=True)
class Verification:
    replies: int
    usable: int
    p_value: float
    # What differs, if anything does.
    mismatch: str
    # About the least shift of all probabilities that so many replies would show.
    resolution: float

    @property
    def passed(self) -> bool:
        return not self.mismatch


def verify(curves: Sequence[AdoptionCurve], tallies: Sequence[Ints]) -> Verification:
    """For each curve, fresh replies by [situation, (first label, second label, unusable)]."""
    up, down, unusable = np.concatenate(tallies).T
    n, rng = up + down, np.random.default_rng(0)
    wide = [
        replace(c, logit_err=None if c.logit_err is None else JITTERS * c.logit_err) for c in curves
    ]
    drawn = np.array(
        [np.concatenate([c.redrawn(rng).policy.p_up for c in wide]) for _ in range(POLICIES)]
    )
    drawn = FLOOR + (1 - 2 * FLOOR) * np.nan_to_num(drawn, nan=0.5)
    p, m = drawn.mean(axis=0), np.concatenate([curve.m for curve in curves])
    # The same prompt at different temperatures.
    prompts = np.concatenate([np.arange(len(curve.m)) for curve in curves])
    same = (prompts[:, None] == np.unique(prompts)).astype(np.float64)

    def faults(ups: Ints) -> dict[str, Floats]:
        excess = ups - n * p
        return {
            "the model prefers another label": np.abs(excess.sum(axis=-1)),
            "the model follows the others more, or less": np.abs(excess @ m),
            "the model is more sure of its answers, or less": np.abs(excess @ np.log(p / (1 - p))),
            "the model answers some prompt differently": np.max(
                (excess @ same) ** 2 / ((n * p * (1 - p)) @ same + 0.25), axis=-1
            ),
        }

    simulated = [faults(rng.binomial(n, drawn)) for _ in range(REPEATS)]
    p_values = {
        cause: (1 + sum(int((each[cause] >= seen - 1e-9).sum()) for each in simulated))
        / (1 + POLICIES * REPEATS)
        for cause, seen in faults(up).items()
    }
    expected = np.concatenate([curve.policy.p_invalid for curve in curves])
    p_values["the share of unusable replies differs"] = _unusable(unusable, n + unusable, expected)
    cause = min(p_values, key=p_values.__getitem__)
    p_value = min(1.0, len(p_values) * p_values[cause])
    noise = np.sqrt(n @ (p * (1 - p)) + (drawn @ n).var() + 1)
    resolution = min(1.0, float(SIGMAS * noise / max(1, n.sum())))
    replies, usable = int((n + unusable).sum()), int(n.sum())
    return Verification(replies, usable, p_value, cause if p_value < LEVEL else "", resolution)


def _unusable(seen: Ints, asked: Ints, expected: Floats) -> float:
    from scipy.special import bdtr, bdtrc

    count, total = int(seen.sum()), int(asked.sum())
    low, high = np.clip(asked @ expected / total + np.array([-1, 1]) * UNUSABLE_SLACK, 0, 1)
    return 2 * float(min(bdtr(count, total, low), bdtrc(count - 1, total, high)))
