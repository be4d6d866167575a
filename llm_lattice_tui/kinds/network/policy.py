"""One member's odds in each situation, measured or by a rule, and the table for the kernel."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from llm_lattice_tui.agents.policy import BOUND
from llm_lattice_tui.agents.recording import is_slight
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.preset.prompt import Protocol

# Runs are repeated under so many plausible variants of a policy that was measured with noise.
SHIFTED_COPIES = 8


def normalised(weights: Floats) -> Floats:
    """Return weights as shares along their last axis, or as zeros where they add up to none."""
    total = weights.sum(axis=-1, keepdims=True)
    return np.asarray(np.divide(weights, total, out=np.zeros_like(weights), where=total > 0))


@dataclass(frozen=True)
class NetworkPolicy:
    """The odds of each answer at one temperature, for the labels as they are printed."""

    # By [situation, own label, arrangement, label or, last, unusable]. The second axis has length
    # 1 for an agent who is not shown its own label.
    chances: Floats
    # Each arrangement's share, by [situation, arrangement]. Unused places have 0.
    weights: Floats
    # The share of each situation's arrangements that were not asked.
    unasked: Floats
    # The replies behind each situation, if they were sampled.
    samples: int | None = None
    # How much the log-odds of two answers vary between calls.
    jitter: float = 0.0

    @classmethod
    def of(cls, chances: Floats, samples: int | None = None) -> "NetworkPolicy":
        """Return a policy without arrangements, from chances by [situation, own, answer]."""
        count = len(chances)
        return cls(chances[:, :, None], np.ones((count, 1)), np.zeros(count), samples)

    @classmethod
    def of_usable(cls, chances: Floats) -> "NetworkPolicy":
        """Return the same for an agent who always answers, whose chances go by label alone."""
        return cls.of(np.pad(chances, [(0, 0), (0, 0), (0, 1)]))

    @property
    def unusable(self) -> Floats:
        """The share of replies that give no label, by [situation, own]."""
        return self._mean(self.chances[..., -1:])[..., 0]

    @property
    def is_noisy(self) -> bool:
        """Whether another measurement would differ, by its samples, jitter or arrangements."""
        return bool(self.samples or self.jitter or self.unasked.any())

    @property
    def only_jitters_slightly(self) -> bool:
        """Whether brief repeats of a run can show all the noise."""
        return is_slight(self.jitter) and not (self.samples or self.unasked.any())

    def _mean(self, by_arrangement: Floats) -> Floats:
        """Return the mean over arrangements, by [situation, own, label], for every own label."""
        labels = self.chances.shape[-1] - 1
        mean = np.einsum("sa,soal->sol", self.weights, by_arrangement)
        return np.broadcast_to(mean, (len(mean), labels, mean.shape[-1]))

    def among_usable(self, on_invalid: str) -> Floats:
        """Return each label's share of the usable replies in a run, by [situation, own, label]."""
        said = self.chances[..., :-1]
        # With retries, an arrangement counts as often as it is drawn, and else as it is answered.
        if on_invalid == "retry":
            said = normalised(said)
        # A shifted copy can have weights below 0.
        return normalised(self._mean(said).clip(0))

    def outcomes(self, on_invalid: str = "retry", pushed: int = 0, field: float = 0) -> Floats:
        """Return P(after) by [situation, own, after], with a field added to one label.

        The field acts on a situation's odds over all its arrangements. Those are what h̃ is fitted
        to, and all that samples can tell.
        """
        labels = self.chances.shape[-1] - 1
        push = np.exp(2 * field * (np.arange(labels) == pushed))
        said = normalised(self.among_usable(on_invalid) * push)
        if on_invalid == "retry":
            return said
        default = np.eye(labels) if on_invalid == "keep" else np.eye(labels)[1]
        unusable = self.unusable[..., None].clip(0, 1)
        return normalised((1 - unusable) * said + unusable * default)

    def table(self, situations: Situations, protocol: Protocol) -> Floats:
        """Return P(after) by [situation, own, after], as the agents act in a run."""
        on_invalid, field = protocol.on_invalid, protocol.outside_field
        if not protocol.shuffle_labels:
            return self.outcomes(on_invalid, 0, field)
        labels = range(situations.labels)
        # The field acts on whichever word stands for the first label.
        pushed = [self.outcomes(on_invalid, word, field) for word in labels]
        orders, total = np.array([*permutations(labels)]), np.zeros_like(pushed[0])
        for words in orders:
            printed = situations.numbers(situations.counts[:, np.argsort(words)])
            total += pushed[words[0]][np.ix_(printed, words, words)]
        return total / len(orders)

    def evened(self) -> "NetworkPolicy":
        """Return the policy with the least bias, if unusable replies may mean other labels."""
        said, lost = self.chances[..., :-1], self.chances[..., -1:]
        one = np.eye(said.shape[-1])
        # Some of the unusable replies go to one label, or evenly to all but one.
        takers = np.vstack([one, (1 - one) / (len(one) - 1)])
        given = [share * taker for share in np.linspace(0, 1, 21) for taker in takers]
        mean_said, mean_lost = self._mean(said), self._mean(lost)

        def bias(gained: Floats) -> float:
            logs = np.log((mean_said + mean_lost * gained).clip(BOUND))
            return float(np.ptp(logs.mean(axis=(0, 1))))

        best = min(given, key=bias)
        kept = lost * max(0, 1 - best.sum())
        return replace(self, chances=np.concatenate([said + lost * best, kept], axis=-1))

    def shifted(self, rng: np.random.Generator) -> list["NetworkPolicy"]:
        """Return copies that scatter as repeats of the measurement would, or none if it is exact.

        Samples are redrawn from their posterior. Arrangements are reweighted by random signs (the
        wild bootstrap), scaled for the share of them that was not asked. Log-probabilities move by
        their jitter.
        """
        copies = range(SHIFTED_COPIES)
        if self.samples:
            prior = 1 / self.chances.shape[-1]
            drawn = [rng.gamma(self.samples * self.chances + prior) for _ in copies]
            return [replace(self, chances=d / d.sum(axis=-1, keepdims=True)) for d in drawn]
        if not self.is_noisy:
            return []
        asked = (self.weights > 0).sum(axis=1, keepdims=True)
        scale = np.sqrt(self.unasked[:, None] * asked / np.maximum(asked - 1, 1))
        signs = rng.choice([-1.0, 1.0], (SHIFTED_COPIES, *self.weights.shape))
        signs -= (signs * self.weights).sum(axis=-1, keepdims=True)
        return [
            replace(self, weights=self.weights * (1 + scale * each), chances=self._jittered(rng))
            for each in signs
        ]

    def _jittered(self, rng: np.random.Generator) -> Floats:
        """Return the chances with each answer's log-probability moved 1σ up or down."""
        if not self.jitter:
            return self.chances
        # The scatter among arrangements holds the jitter too, for the share that was not asked.
        sigma = self.jitter * np.sqrt((1 - self.unasked) / 2)[:, None, None, None]
        with np.errstate(divide="ignore"):
            logs = np.log(self.chances) + sigma * rng.choice([-1.0, 1.0], self.chances.shape)
        # An unused place has no answer with any chance.
        largest = np.nan_to_num(logs.max(axis=-1, keepdims=True), neginf=0)
        return normalised(np.exp(logs - largest))


def repeats_are_brief(policies: Iterable[NetworkPolicy | None]) -> bool:
    """Return whether some of the members' policies are noisy, and all of those only slightly."""
    noisy = [each for each in policies if each and each.is_noisy]
    return bool(noisy) and all(each.only_jitters_slightly for each in noisy)
