"""An adoption curve: the chance of the first label against the mean of what an agent sees."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui.agents.policy import Policy, log_odds, logistic
from llm_lattice_tui.base.arrays import Floats, Ints


def measured_at(size: int, points: int) -> Ints:
    """Return `points` numbers of others at +1, evenly spread, or all if there are fewer."""
    return np.unique(np.rint(np.linspace(0, size - 1, points)).astype(np.int64))


def opinion(others_up: Ints | Floats, size: int) -> Floats:
    """Return m, the mean spin of the others."""
    return np.asarray(2 * others_up / (size - 1) - 1, dtype=np.float64)


@dataclass(frozen=True)
class AdoptionCurve:
    """P(first label) against m, for the prompt as printed."""

    m: Floats
    policy: Policy
    # The 1σ error of each logit, where the policy has no tallies to tell it.
    logit_err: Floats | None = None

    @property
    def p_err(self) -> Floats | None:
        if self.policy.tallies is not None:
            up, down = self.policy.tallies[:, :2].T + 0.5
            return np.asarray(np.sqrt(up * down / (up + down) ** 3))
        if self.logit_err is None:
            return None
        return self.logit_err * self.policy.p_up * logistic(-self.policy.logit)

    @property
    def has_open_ends(self) -> bool:
        """Whether the curve stops short of m = ±1, as one in a log may."""
        return bool(min(-self.m[0], self.m[-1]) < 1)

    def shuffled(self) -> "AdoptionCurve":
        """Return the curve that agents follow when the labels are swapped half of the time."""
        p_up, p_err = self.policy.p_up, self.p_err
        if not (len(self.m) and self.m[0] < 0 < self.m[-1]):
            return self
        p = (p_up + 1 - np.interp(-self.m, self.m, p_up)) / 2
        err = None if p_err is None else np.hypot(p_err, np.interp(-self.m, self.m, p_err)) / 2
        logit_err = None if err is None else err / np.maximum(p * (1 - p), 1e-300)
        return AdoptionCurve(self.m, Policy.from_probabilities(p), logit_err)

    def everywhere(self, size: int) -> Policy:
        """Return the policy at every number of others at +1."""
        if np.array_equal(opinion(np.arange(size), size), self.m):
            return self.policy
        return everywhere([self], size)

    def straightened(self, size: int) -> "AdoptionCurve":
        """Return the curve at every number of others at +1, with its logit straight between points.

        That is exact for a tanh, and its distance from `everywhere` shows what interpolation does.
        """
        m, usual = opinion(np.arange(size), size), self.everywhere(size)
        logit = np.interp(m, self.m, self.policy.logit)
        # No line leads to a probability of 0 or 1.
        logit = np.where(np.isfinite(logit), logit, usual.logit)
        return AdoptionCurve(m, Policy(logit, usual.p_invalid))

    def redrawn(self, rng: np.random.Generator) -> "AdoptionCurve":
        """Return a random curve that the measurement would equally allow."""
        logit = self.policy.logit
        if self.policy.tallies is not None:
            logit = log_odds(*rng.gamma(self.policy.tallies[:, :2].T + 0.5))
        elif self.logit_err is not None:
            logit = logit + self.logit_err * rng.normal(size=len(logit))
        return AdoptionCurve(self.m, Policy(logit, self.policy.p_invalid))


def everywhere(curves: Sequence[AdoptionCurve], size: int) -> Policy:
    """Return the policies, end to end, of some curves that were measured at the same points.

    Between measured points each is a monotone cubic (PCHIP) through the probabilities, which
    cannot overshoot. Beyond them it stays level.
    """
    m, wanted = curves[0].m, opinion(np.arange(size), size)
    logit = np.array([each.policy.logit for each in curves])
    p_invalid = np.array([each.policy.p_invalid for each in curves])
    if np.array_equal(wanted, m):
        return Policy(logit.ravel(), p_invalid.ravel())
    from scipy.interpolate import PchipInterpolator

    both = np.stack([np.nan_to_num(logistic(logit), nan=0.5), p_invalid])
    with np.errstate(over="ignore"):
        filled = PchipInterpolator(m, both, axis=2)(np.clip(wanted, m[0], m[-1]))
    p_up, p_invalid = np.clip(filled, 0, 1).reshape(2, -1)
    return Policy(log_odds(p_up, 1 - p_up), p_invalid)


def averaged(m: Floats, policy: Policy) -> AdoptionCurve:
    """Return the mean of exact odds over the arrangements at each m, with its error."""
    usable = (1 - policy.p_invalid).reshape(len(m), -1)
    logit = np.where(np.isnan(policy.logit), 0, policy.logit).reshape(usable.shape)
    up, down = usable * logistic(logit), usable * logistic(-logit)
    with np.errstate(divide="ignore", invalid="ignore"):
        relative = up / up.mean(axis=1)[:, None] - down / down.mean(axis=1)[:, None]
    err = np.nan_to_num(relative).std(axis=1, ddof=1) / np.sqrt(usable.shape[1])
    mean = Policy(log_odds(up.sum(axis=1), down.sum(axis=1)), 1 - usable.mean(axis=1))
    return AdoptionCurve(m, mean, err)


def observed(counts: Ints, retried: Ints | None = None) -> AdoptionCurve:
    """Return the curve in a group's counts by [situation, after], with the swaps undone.

    `retried` counts the unusable replies that were asked again, by situation.
    """
    size = len(counts) // 2
    down, up = (counts[:size] + counts[size:][::-1, ::-1]).T
    (seen,) = np.nonzero(up + down)
    unusable = 0 * up if retried is None else retried[:size] + retried[size:][::-1]
    tallies = np.stack([up, down, unusable], axis=1)[seen]
    return AdoptionCurve(opinion(seen, size), Policy.from_tallies(tallies))
