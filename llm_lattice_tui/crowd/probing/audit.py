"""`--audit`: what small changes of the prompt do to a policy, and the distance of two policies."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from llm_lattice_tui.agents.agent import NoOdds
from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.measure import tally
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.agents.situations import situations_of
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.probing.result import ProbeResult
from llm_lattice_tui.crowd.probing.targets import after_calls, with_its_model
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.stats.estimate import Estimate, columns
from llm_lattice_tui.study.sources import open_source

# Replies per prompt and temperature where a change must be sampled, unless agent.samples is set.
SAMPLES = 10
SYSTEM = "You are a helpful assistant."
# An effect counts when it is this many errors large, and not so small that nobody would care.
SIGMAS, SMALLEST = 4, 0.02
# Few replies may leave a prompt without a usable one by chance, unless their share fell this much.
BREAKING = 0.2


def variances(curve: AdoptionCurve) -> Floats:
    """Return the unbiased variance of each probability, or NaN where there is only one reply."""
    if (tallies := curve.policy.tallies) is None:
        return np.zeros(len(curve.m)) if curve.p_err is None else curve.p_err**2
    p, n = curve.policy.p_up, tallies[:, :2].sum(axis=1)
    return np.asarray(p * (1 - p) / np.where(n > 1, n - 1, np.nan))


def doubt(one: AdoptionCurve, other: AdoptionCurve) -> Floats:
    """Return a cautious variance of the curves' difference, as few replies often agree by luck."""
    spread = np.fmax(*(each.policy.p_up * (1 - each.policy.p_up) for each in (one, other)))
    tallies = [each.policy.tallies for each in (one, other) if each.policy.tallies is not None]
    return np.asarray(spread * sum(1 / np.maximum(1, each[:, :2].sum(axis=1)) for each in tallies))


def distance(gaps: Floats, noise: Floats, cautious: Floats, fitted: int = 0) -> Estimate | None:
    """Return the root mean square of differences in probability, less what noise adds to it.

    `noise` is the variance of each difference, and `cautious` a larger one that gives the error.
    """
    known = np.isfinite(gaps + noise)
    gaps, noise, cautious = gaps[known], noise[known], np.fmax(noise, cautious)[known]
    count = len(gaps)
    if count <= fitted:
        return None
    square = max(0.0, float(np.mean(gaps**2) - noise.mean() * (1 - fitted / count)))
    spread = math.sqrt(4 * gaps**2 @ cautious + 2 * cautious @ cautious) / count
    return Estimate(round(math.sqrt(square), 6), math.sqrt(square + spread) - math.sqrt(square))


@dataclass(frozen=True)
class Effect:
    """How far one change of the settings moves the policy."""

    factor: str
    change: str
    # The root mean square change of P(first label), over the prompts and temperatures.
    shift: Estimate | None
    # After the change.
    results: list[ProbeResult]
    # The option behind the effect, where that was found.
    cause: str = ""
    # It makes the model unusable.
    breaks: bool = False

    @property
    def clear(self) -> bool:
        return self.breaks or bool(self.shift and self.shift.is_clear(SIGMAS, SMALLEST))

    def row(self) -> dict[str, Any]:
        return {
            "factor": self.factor,
            "change": self.change,
            **columns("shift", self.shift),
            "significant": self.clear,
            "cause": self.cause or None,
            "temperatures": [result.brief() for result in self.results],
        }


def audit_changes(source: PolicySource) -> list[dict[str, Any]]:
    """Return the two changes that an audit must measure: of the sampler and the system prompt."""
    preset = with_its_model(source, {})
    sampler = "server" if preset.agent.sampler == "pinned" else "pinned"
    samples = _samples(source)
    return [
        {"agent.sampler": sampler, "agent.mode": "sampled", **samples},
        {"prompt.system": "" if preset.prompt.system else SYSTEM, **samples},
    ]


def _samples(source: PolicySource) -> dict[str, Any]:
    agent = source.preset.agent
    return {"agent.samples": agent.samples if "samples" in agent.model_fields_set else SAMPLES}


class Audit:
    """Measures the usable results of a probe again, with one change at a time."""

    def __init__(
        self,
        source: PolicySource,
        results: Sequence[ProbeResult],
        access: Access,
        progress: Progress,
    ) -> None:
        self._source = source
        self._results = [result for result in results if result.curve]
        self._access = access
        self._progress = progress
        self._opened: list[PolicySource] = []

    @property
    def calls(self) -> int:
        return sum(source.calls for source in self._opened)

    def effects(self) -> list[Effect]:
        """Return the effect of each change, the largest first."""
        preset = with_its_model(self._source, {})
        other_sampler, other_system = audit_changes(self._source)
        pinned, system = preset.agent.sampler == "pinned", other_system["prompt.system"]
        change = "the server's default sampler" if pinned else "the pinned sampler"
        sampler = self._measured("sampler", change, other_sampler)
        if sampler.clear and preset.agent.api == "ollama" and self._penalised():
            sampler = replace(sampler, cause="repeat_penalty")
        change = f'the system prompt "{system}"' if system else "no system prompt"
        found = [
            sampler,
            self._measured("system", change, other_system),
            self._rearranged("labels", "swapped labels", lambda n: np.arange(n)[::-1], swap=True),
        ]
        if (backwards := self._results[0].REVERSED) is not None:
            found.append(self._rearranged("order", "the list in reverse", lambda _: backwards))
        return sorted(
            found, key=lambda e: (not e.breaks, not e.clear, -(e.shift.value if e.shift else 0))
        )

    def _open(self, changes: Mapping[str, Any]) -> PolicySource:
        samples = _samples(self._source)
        if changes.get("agent.mode") == "logprobs" and self._source.recording:
            samples["agent.samples"] = self._source.recording.arrangements
        source = open_source(
            with_its_model(self._source, {**changes, **samples}),
            after_calls(self._access, self.calls),
        )
        self._opened.append(source)
        return source

    def _measured(self, factor: str, change: str, changes: Mapping[str, Any]) -> Effect:
        def measure(mode: str | None) -> tuple[PolicySource, list[ProbeResult]]:
            source = self._open({"agent.mode": mode, **changes})
            return source, [
                r.measure(source, r.temperature, r.size, self._progress) for r in self._results
            ]

        try:
            source, results = measure(self._source.mode)
        except NoOdds:
            source, results = measure("sampled")
        parts, breaks = [np.empty((3, 0))], False
        for old, new in zip(self._results, results, strict=True):
            if old.curve and new.curve:
                noise = variances(new.curve) + variances(old.curve)
                if old.AVERAGED and source.mode == self._source.mode == "logprobs":
                    noise = _paired_noise(self._source, source, old)
                gaps = new.curve.policy.p_up - old.curve.policy.p_up
                parts.append(np.stack([gaps, noise, doubt(old.curve, new.curve)]))
            else:
                breaks = breaks or (new.unusable or 1) - (old.unusable or 0) > BREAKING
        gaps, noise, most = np.concatenate(parts, axis=1)
        return Effect(factor, change, distance(gaps, noise, most), results, breaks=breaks)

    def _rearranged(
        self, factor: str, change: str, order: Callable[[int], Ints], *, swap: bool = False
    ) -> Effect:
        """Return the effect of a change that only permutes the prompts, and so needs no call."""
        results, parts = [], []
        for result in self._results:
            assert result.curve
            index, places = order(len(result.curve.m)), np.arange(len(result.curve.m))
            moved = _permuted(result.curve, index, swap=swap)
            results.append(result.judge(moved, result.temperature, result.size))
            gaps = moved.policy.p_up - result.curve.policy.p_up
            # A prompt that keeps its place is compared with the very same replies.
            alike = np.where(index == places, 2 if swap else 0, 1)
            noise = alike * (variances(moved) + variances(result.curve))
            parts.append(np.stack([gaps, noise, alike * doubt(result.curve, moved)]))
        gaps, noise, most = np.concatenate(parts, axis=1)
        shift = distance(gaps, noise, most)
        # Each gap occurs twice.
        shift = shift and Estimate(shift.value, math.sqrt(2) * (shift.err or 0))
        return Effect(factor, change, shift, results)

    def _penalised(self) -> bool:
        """Return whether the server's sampler changes greedy replies by its repeat penalty."""

        def greedy(name: str, **options: float) -> Ints:
            changes = {f"agent.options.{key}": value for key, value in options.items()}
            source = self._open({"agent.sampler": name, "agent.mode": "sampled", **changes})
            situations = situations_of(source.preset, self._results[0].size)
            self._progress.begin("Looking for a penalty", len(situations))
            policy, _ = tally(source.agent, situations.sample_asks(0.0, 1), 1, self._progress)
            return np.asarray(policy.tallies)

        pinned = greedy("pinned")
        if not (changed := (greedy("server") != pinned).any(axis=1).sum()):
            return False
        return bool(
            (greedy("server", repeat_penalty=1.0) != pinned).any(axis=1).sum() < changed / 2
        )


def _paired_noise(old: PolicySource, new: PolicySource, result: ProbeResult) -> Floats:
    """Return the variances of the change, in which the shared arrangements' scatter cancels."""
    assert old.recording
    assert new.recording
    one, other = (
        each.policy(result.temperature, result.size) for each in (old.recording, new.recording)
    )
    count = old.recording.arrangements
    gaps = np.nan_to_num(one.p_up - other.p_up).reshape(-1, count)
    return np.asarray((gaps.var(axis=1, ddof=1) + 2 * (one.jitter / 4) ** 2) / count)


def _permuted(curve: AdoptionCurve, index: Ints, *, swap: bool) -> AdoptionCurve:
    old = curve.policy
    tallies = (
        None if old.tallies is None else old.tallies[index][:, [1, 0, 2] if swap else [0, 1, 2]]
    )
    policy = Policy(
        old.logit[index] * (-1 if swap else 1), old.p_invalid[index], tallies, old.jitter
    )
    errors = None if curve.logit_err is None else curve.logit_err[index]
    return AdoptionCurve(curve.m[index] * (-1 if swap else 1), policy, errors)
