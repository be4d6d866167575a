"""Measuring the policy of a lattice or a group: from odds if they are known, else by sampling."""

import math
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import partial

import numpy as np

from llm_lattice_tui import __version__
from llm_lattice_tui.agents.agent import Agent, Ask, shares, tallies_of
from llm_lattice_tui.agents.calls import Meter
from llm_lattice_tui.agents.logprobs import check_logprobs, why_trusted
from llm_lattice_tui.agents.models import ModelAgent, Undecisive, greedy
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.recording import Check, Measured, RecordedMember, Recording, Sample
from llm_lattice_tui.agents.situations import SpinPrompts, situations_of
from llm_lattice_tui.agents.source import Source, provenance_of
from llm_lattice_tui.agents.usable import USABLE_SHARE, refuse, require_usable
from llm_lattice_tui.agents.wording import CommonReply, Wording, commonest
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset.prompt import WORDING_KEYS, PromptSettings

# Replies per situation that show whether sampling in full is worth its cost.
# They double for as long as too few are usable, but not clearly so.
PILOT_SAMPLES, PILOT_SIGMAS = 4, 3
# The settings under [agent] that shape a model's replies.
SHAPING_KEYS = {"api", "sampler", "max_tokens", "think", "options"}


class Measurement:
    """Measures a source's only member, at more temperatures and sizes as they are needed."""

    def __init__(self, source: Source) -> None:
        self._source, self._preset = source, source.preset
        (self._member,) = source.members
        self._agent = source.agents[self._member.name]
        self._checks: list[Check] = []
        self._notice_given = False

    def commonest_replies(self) -> list[CommonReply]:
        """Return the commonest of the replies that have been used so far."""
        return commonest([*self._agent.heard.values()], Wording(self._preset.prompt))

    def covering(
        self,
        temperatures: Sequence[float],
        sizes: Sequence[int | None],
        known: Recording | None,
        progress: Progress,
    ) -> Recording:
        """Return a recording that covers these temperatures and sizes, and keeps `known`."""
        held = {part.size: part for part in known.first.measured} if known else {}

        def with_odds(mode: str) -> str:
            measure = self._read if mode == "logprobs" else partial(self._ask_odds, temperatures)
            found = {
                size: measure(situations_of(self._preset, size), held.get(size), progress)
                for size in sizes
            }
            reason = self._check(sizes[0], progress) if not known else ""
            held.update(found)
            return reason

        self._source.with_odds(self._member, with_odds)
        if self._source.mode != "sampled":
            return self._record(known, [*held.values()])
        for size in sizes:
            situations = situations_of(self._preset, size)
            part = held.get(size) or situations.unmeasured()
            missing = _missing(temperatures, part)
            if missing and size == sizes[0]:
                self._try_out(situations, missing[0], progress)
            if missing:
                self._give_notice(temperatures, sizes, known, progress)
            samples = part.samples + self._sample(situations, missing, progress)
            held[size] = part.model_copy(update={"samples": samples})
        return self._record(known, [*held.values()])

    def _read(self, situations: SpinPrompts, held: Measured | None, progress: Progress) -> Measured:
        """Return a model's log-probabilities in these situations, or raise NoOdds."""
        if held:
            return held
        assert isinstance(self._agent, ModelAgent)
        progress.begin(f"Reading log-probabilities{situations.where}", situations.view_count)
        try:
            views = [*situations.views()]
            decisions = self._agent.decisions(views, progress, situations.UNUSABLE_ALLOWED)
        except Undecisive as error:
            if self._preset.agent.mode == "logprobs" and error.is_unusable:
                self._refuse_chatter(situations, progress)
            raise
        return situations.unmeasured().model_copy(update={"decisions": decisions})

    def _refuse_chatter(self, situations: SpinPrompts, progress: Progress) -> None:
        """Refuse a model whose likeliest replies are unusable, since sampling would not help."""
        policy, unusable = tally(self._agent, map(greedy, situations.check_views), 1, progress)
        if (share := 1 - policy.p_invalid.mean()) < USABLE_SHARE:
            raise refuse(self._preset, f"{share:.0%} of its likeliest replies are usable", unusable)

    def _ask_odds(
        self,
        temperatures: Sequence[float],
        situations: SpinPrompts,
        held: Measured | None,
        progress: Progress,
    ) -> Measured:
        """Return a function's odds in these situations, or raise NoOdds."""
        situations = situations.for_function()
        part = held or situations.unmeasured()
        missing = _missing(temperatures, part)
        views, samples = [*situations.views()] if missing else [], [*part.samples]
        progress.begin(f"Asking for the odds{situations.where}", len(missing) * len(views))
        for temperature in missing:
            chances = shares(self._agent.odds(views, temperature, progress))[:, :2]
            samples.append(Sample(temperature=temperature, chances=chances.tolist()))
        return part.model_copy(update={"samples": samples})

    def _check(self, size: int | None, progress: Progress) -> str:
        """Return why `auto` can trust a model's log-probabilities, or raise NoOdds."""
        if not isinstance(self._agent, ModelAgent) or self._preset.agent.mode != "auto":
            return ""
        hottest = self._agent.model.temperatures()[1]
        situations = situations_of(self._preset, size)
        self._checks = check_logprobs(self._agent, situations, hottest, progress)
        return why_trusted(self._checks)

    def _give_notice(
        self,
        temperatures: Sequence[float],
        sizes: Sequence[int | None],
        known: Recording | None,
        progress: Progress,
    ) -> None:
        """Say what sampling will take, once, if `auto` chose it and it takes many calls."""
        preset, meter = self._preset, Meter(self._agent)
        if preset.agent.mode != "auto" or self._notice_given:
            return
        # A probe asks for one temperature at a time, so the whole grid is counted.
        grid, needed = sorted({*temperatures, *preset.run.temperatures}), []
        for size in dict.fromkeys([*sizes, *preset.policy_sizes]):
            situations = situations_of(preset, size)
            missing = [each for each in grid if not (known and known.covers(each, size))]
            needed.append((situations, meter.to_sample(situations, missing)))
        meter.give_notice(needed, self._source.reason, "agent.samples", progress)
        self._notice_given = True

    def _try_out(self, situations: SpinPrompts, temperature: float, progress: Progress) -> None:
        """Refuse after a few calls an agent that clearly gives too few usable replies."""
        preset, tried = self._preset, PILOT_SAMPLES
        while preset.prompt.on_invalid == "retry" and tried < preset.agent.samples:
            count = len(situations) * tried
            progress.begin(f"Trying the {preset.agent.source}", count)
            asks = situations.sample_asks(temperature, tried)
            policy, unusable = tally(self._agent, asks, tried, progress)
            share = 1 - policy.p_invalid.mean()
            sigma = math.sqrt(USABLE_SHARE * (1 - USABLE_SHARE) / count)
            if share < USABLE_SHARE - PILOT_SIGMAS * sigma:
                cause = f"{share:.0%} of its replies at T = {temperature:g} are usable"
                raise refuse(preset, cause, unusable, policy)
            if share > USABLE_SHARE:
                return
            tried *= 2

    def _sample(
        self, situations: SpinPrompts, temperatures: list[float], progress: Progress
    ) -> list[Sample]:
        count, samples = self._preset.agent.samples, []
        total = len(temperatures) * len(situations) * count
        progress.begin(f"Sampling the policy{situations.where}", total)
        for temperature in temperatures:
            asks = situations.sample_asks(temperature, count)
            policy, unusable = tally(self._agent, asks, count, progress)
            require_usable(self._preset, situations, policy, temperature, unusable)
            tallies = np.asarray(policy.tallies).tolist()
            samples.append(Sample(temperature=temperature, tallies=tallies))
        return samples

    def _record(self, known: Recording | None, measured: list[Measured]) -> Recording:
        if known:
            return known.with_measured(measured)
        source, preset = self._source, self._preset
        member = {
            "name": self._member.name,
            "model": source.name,
            "is_function": not source.model,
            "mode": source.mode,
            "reason": source.reason,
            "agent": preset.agent.model_dump(include=SHAPING_KEYS) if source.model else {},
            "system": preset.prompt.system,
            "checks": self._checks,
            "measured": measured,
            "commonest_replies": self.commonest_replies(),
        }
        facts = source.identity()
        if source.model:
            lengths = [n for reply in self._agent.heard.values() if (n := reply.prompt_tokens)]
            extremes = sorted({min(lengths), max(lengths)}) if lengths else []
            facts = provenance_of(source.model) | {"prompt_tokens": extremes}
        today = datetime.now(UTC).date().isoformat()
        return Recording(
            prompt=PromptSettings(**preset.prompt.model_dump(include=set(WORDING_KEYS))),
            provenance=facts | {"date": today, "llm_lattice": __version__},
            points=getattr(preset.crowd, "points", None),
            members=[RecordedMember.model_validate(member)],
        )


def _missing(temperatures: Sequence[float], part: Measured) -> list[float]:
    return sorted(set(temperatures) - {sample.temperature for sample in part.samples})


def tally(
    agent: Agent, asks: Iterable[Ask], samples: int, progress: Progress
) -> tuple[Policy, list[Reply]]:
    """Return the policy in so many replies to each situation, and the unusable ones among them."""
    answers = agent.answers(asks, progress)
    tallies = tallies_of(answers, 2).reshape(-1, samples, 3).sum(axis=1)
    return Policy.from_tallies(tallies), [reply for option, reply in answers if option is None]
