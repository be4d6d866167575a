"""J̃ and h̃ fitted to the latest updates of a lattice on the Live screen."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.analysis.lattice.adoption import MIN_EACH, fit_line, fittable
from llm_lattice_tui.analysis.lattice.fingerprint import Fingerprint, fingerprint
from llm_lattice_tui.arrays import Ints
from llm_lattice_tui.physics.patterns import HAS_K, K_VALUES
from llm_lattice_tui.physics.policy import Policy, logistic
from llm_lattice_tui.physics.table import Protocol

# With fewer updates than this, a failed fit says nothing about the crowd.
FEW_UPDATES = 100
# A fit with an error above this is withheld. That is over half the coupling that orders a lattice.
NOISY = 0.25


class Fit(NamedTuple):
    coupling: Estimate
    field: Estimate


@dataclass(frozen=True)
class Bin:
    k: int
    n: int
    p_up: float | None
    # The share that the fit predicts.
    fit: float | None


@dataclass(frozen=True)
class Adoption:
    """How often the latest updates gave the first label, as the model saw and said them."""

    bins: list[Bin]
    sweeps: float
    unusable: int
    replies: int
    # None where no fit can be trusted, and then the obstacle says why.
    fit: Fit | None
    obstacle: str
    # The policy's own values, with the outside field. A live model has none.
    own: Fingerprint | None


def adoption_of(
    by_pattern: Ints, unusable: int, sites: int, policy: Policy | None, protocol: Protocol
) -> Adoption:
    """Return the table and the fit of updates that are counted by [pattern, (to −1, to +1)]."""
    own = fingerprint(policy.pushed(protocol.outside_field)) if policy else None
    by_k, updates = HAS_K @ by_pattern, int(by_pattern.sum())
    # A shuffle of the labels, or a default for unusable replies, rightly moves the fit.
    follows_policy = not protocol.shuffle_labels and (
        protocol.on_invalid == "retry" or not unusable
    )
    found = _fit_patterns(by_pattern) or _fit_k(by_k, own if follows_policy else None)
    fit, obstacle = (None, found) if isinstance(found, str) else (found, "")
    bins = []
    for k, (down, up) in zip(K_VALUES.tolist(), by_k.tolist(), strict=True):
        seen = up / (down + up) if down + up else None
        bins.append(Bin(k, down + up, seen, _predicted(fit, k) if fit else None))
    replies = updates + unusable if protocol.on_invalid == "retry" else updates
    return Adoption(bins, updates / sites, unusable, replies, fit, obstacle, own)


def _predicted(fit: Fit, k: int) -> float:
    return float(logistic(np.array(2 * (fit.coupling.value * k + fit.field.value))))


def _fit_patterns(by_pattern: Ints) -> Fit | None:
    """Return the fit that weighs all 16 patterns alike, if each has had both answers often enough.

    That is how a policy's own values are defined, so it holds whichever patterns are common.
    """
    if by_pattern.min() < MIN_EACH:
        return None
    down, up = by_pattern.T
    found = fingerprint(Policy.from_tallies(np.column_stack([up, down, np.zeros_like(up)])))
    assert found
    return Fit(found.coupling, found.field)


def _fit_k(by_k: Ints, own: Fingerprint | None) -> Fit | str:
    """Return the line through the values of k that were met, or why it cannot be trusted."""
    if not (line := fit_line(by_k, fittable(by_k))):
        return "too few updates" if by_k.sum() < FEW_UPDATES else "answers too alike"
    fit = Fit(*map(Estimate, line.value.tolist(), line.err.tolist()))
    if max(line.err) > NOISY:
        return "too noisy"
    if line.curved or (own and own.contradicts(*fit)):
        return "some patterns too rare"
    return fit
