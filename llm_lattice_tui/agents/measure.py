"""Measuring a model's policy: from log-probabilities where they are valid, else by sampling."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

import numpy as np

from llm_lattice_tui import __version__
from llm_lattice_tui.agents import logprobs
from llm_lattice_tui.agents.calls import ASSUMED_CALL_SECONDS, sampling_calls
from llm_lattice_tui.agents.logprobs import NoLogprobs
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.recording import Check, Measured, RecordedMember, Recording, Sample
from llm_lattice_tui.agents.sampler import Sampler
from llm_lattice_tui.agents.situations import situations_of
from llm_lattice_tui.agents.usable import USABLE_SHARE, refuse, require_usable
from llm_lattice_tui.agents.wording import CommonReply, Wording, commonest
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import duration
from llm_lattice_tui.llm.model import Model
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.study.preset import Preset
from llm_lattice_tui.study.preset.member import ONLY_MEMBER
from llm_lattice_tui.study.preset.prompt import WORDING_KEYS, PromptSettings

# Replies per situation that show whether sampling in full is worth its cost.
# They double for as long as too few are usable, but not clearly so.
PILOT_SAMPLES, PILOT_SIGMAS = 4, 3
# `auto` gives notice before it turns to more calls than this.
MANY_CALLS = 1000


class Measurement:
    """Measures one model under one preset, at more temperatures and sizes as they are needed."""

    def __init__(self, preset: Preset, model: Model) -> None:
        self._preset = preset
        self._model = model
        self._samplers: dict[int | None, Sampler] = {}
        self._checks: list[Check] = []
        self._notice_given = False

    def commonest_replies(self) -> list[CommonReply]:
        """Return the commonest of the replies that have been used so far."""
        replies = [reply for sampler in [*self._samplers.values()] for reply in sampler.replies]
        return commonest(replies, Wording(self._preset.prompt))

    def covering(
        self,
        temperatures: Sequence[float],
        sizes: Sequence[int | None],
        known: Recording | None,
        progress: Progress,
    ) -> Recording:
        """Return a recording that covers these temperatures and sizes.

        What `known` holds is kept as it is, and so is its mode.
        """
        samplers = [*map(self._sampler, sizes)]
        held = {part.size: part for part in known.first.measured} if known else {}
        mode = known.first.mode if known else self._preset.agent.mode
        reason = known.first.reason if known else ""
        if mode != "sampled":
            try:
                new = [self._read(self._sampler(n), progress) for n in sizes if n not in held]
                if mode == "auto":
                    reason = self._check(samplers[0], new[0], progress)
                return self._record(known, "logprobs", reason, [*held.values(), *new])
            except NoLogprobs as obstacle:
                if mode == "logprobs":
                    raise type(obstacle)(f'{obstacle}; use --set agent.mode="sampled"') from None
                reason = str(obstacle)
        for size, sampler in zip(sizes, samplers, strict=True):
            part = held.get(size) or sampler.situations.unmeasured()
            missing = sorted(set(temperatures) - {sample.temperature for sample in part.samples})
            if missing and sampler is samplers[0]:
                self._try_out(sampler, missing[0], progress)
            if missing:
                self._give_notice(reason, temperatures, sizes, known, progress)
            samples = part.samples + self._sample(sampler, missing, progress)
            held[size] = part.model_copy(update={"samples": samples})
        return self._record(known, "sampled", reason, [*held.values()])

    def _sampler(self, size: int | None) -> Sampler:
        if size not in self._samplers:
            situations = situations_of(self._preset, size)
            self._samplers[size] = Sampler(self._model, situations)
        return self._samplers[size]

    def _read(self, sampler: Sampler, progress: Progress) -> Measured:
        if obstacle := logprobs.logprobs_obstacle(self._preset) or self._model.logprobs_obstacle():
            raise NoLogprobs(obstacle)
        return logprobs.read_logprobs(sampler, progress)

    def _check(self, sampler: Sampler, measured: Measured, progress: Progress) -> str:
        """Return why log-probabilities can be trusted, or raise NoLogprobs."""
        temperatures = logprobs.check_temperatures(self._preset, self._model.temperatures()[1])
        total = len(temperatures) * len(sampler.situations) * logprobs.CHECK_SAMPLES
        progress.begin("Checking against live replies", total)
        self._checks = []
        for temperature in temperatures:
            self._checks.append(logprobs.check_logprobs(sampler, measured, temperature, progress))
            if (p_value := self._checks[-1].p_value) < logprobs.CHECK_LEVEL / len(temperatures):
                raise NoLogprobs(
                    f"live replies at T = {temperature:g} disagree with the log-probabilities "
                    f"(p = {p_value:.1g})"
                )
        token = "the first token" if max(map(len, measured.decisions)) == 1 else "one token"
        replies = sum(check.replies for check in self._checks)
        return f"{token} decides the reply, and {replies} live replies agree"

    def _give_notice(
        self,
        reason: str,
        temperatures: Sequence[float],
        sizes: Sequence[int | None],
        known: Recording | None,
        progress: Progress,
    ) -> None:
        """Say what sampling will take, once, if `auto` chose it and it takes many calls."""
        preset = self._preset
        if preset.agent.mode != "auto" or self._notice_given:
            return
        # A probe asks for one temperature at a time, so the whole grid is counted.
        grid = sorted({*temperatures, *preset.run.temperatures})
        samplers = [self._sampler(size) for size in dict.fromkeys([*sizes, *preset.policy_sizes])]
        needed = [sampling_calls(sampler, grid, known) for sampler in samplers]
        if sum(needed) > MANY_CALLS:
            seconds, pace = 0.0, ASSUMED_CALL_SECONDS
            for sampler, calls in zip(samplers, needed, strict=True):
                pace = sampler.seconds_per_call() or pace
                seconds += calls * pace
            where = f" for {len(grid)} temperatures" if len(grid) > 1 else ""
            progress.before_many_calls(
                f"Measuring {self._model.request.model} takes {sum(needed):,} more calls{where}, "
                f"or about {duration(seconds)}. Its replies must be sampled, because {reason}. "
                "Fewer agent.samples would take less."
            )
        self._notice_given = True

    def _try_out(self, sampler: Sampler, temperature: float, progress: Progress) -> None:
        """Refuse after a few calls a model that clearly gives too few usable replies."""
        preset, situations = self._preset, len(sampler.situations)
        tried = PILOT_SAMPLES
        while preset.prompt.on_invalid == "retry" and tried < preset.agent.samples:
            progress.begin("Trying the model", situations * tried)
            policy, unusable = _tally(sampler, temperature, tried, progress)
            share = 1 - policy.p_invalid.mean()
            sigma = math.sqrt(USABLE_SHARE * (1 - USABLE_SHARE) / (situations * tried))
            if share < USABLE_SHARE - PILOT_SIGMAS * sigma:
                cause = f"{share:.0%} of its replies at T = {temperature:g} are usable"
                raise refuse(preset, cause, unusable, policy)
            if share > USABLE_SHARE:
                return
            tried *= 2

    def _sample(
        self, sampler: Sampler, temperatures: list[float], progress: Progress
    ) -> list[Sample]:
        situations, count = sampler.situations, self._preset.agent.samples
        total = len(temperatures) * len(situations) * count
        progress.begin(f"Sampling the policy{situations.where}", total)
        samples = []
        for temperature in temperatures:
            policy, unusable = _tally(sampler, temperature, count, progress)
            require_usable(self._preset, situations, policy, temperature, unusable)
            tallies = np.asarray(policy.tallies).tolist()
            samples.append(Sample(temperature=temperature, tallies=tallies))
        return samples

    def _record(
        self,
        known: Recording | None,
        mode: Literal["logprobs", "sampled"],
        reason: str,
        measured: list[Measured],
    ) -> Recording:
        if known:
            return known.with_measured(measured)
        agent = self._preset.agent
        lengths = [n for sampler in self._samplers.values() for n in sampler.prompt_tokens()]
        member = RecordedMember(
            name=ONLY_MEMBER,
            model=self._model.request.model,
            mode=mode,
            reason=reason,
            agent=agent.model_dump(include={"api", "sampler", "max_tokens", "think", "options"}),
            system=self._preset.prompt.system,
            checks=self._checks,
            measured=measured,
            commonest_replies=self.commonest_replies(),
        )
        return Recording(
            prompt=PromptSettings(**self._preset.prompt.model_dump(include=set(WORDING_KEYS))),
            provenance={
                **self._model.provenance(),
                "prompt_tokens": sorted({min(lengths), max(lengths)}) if lengths else [],
                "date": datetime.now(UTC).date().isoformat(),
                "llm_lattice": __version__,
            },
            points=getattr(self._preset.crowd, "points", None),
            members=[member],
        )


def _tally(
    sampler: Sampler, temperature: float, count: int, progress: Progress
) -> tuple[Policy, list[Reply]]:
    """Return the policy in `count` replies to each situation, and the unusable ones among them."""
    tallies, replies = sampler.tally(sampler.sample_asks(temperature, count), progress)
    unusable = [reply for reply, row in zip(replies, tallies, strict=True) if row[2]]
    return Policy.from_tallies(tallies.reshape(-1, count, 3).sum(axis=1)), unusable
