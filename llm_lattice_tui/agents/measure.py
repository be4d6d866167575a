"""Measuring a model's policy: which mode, what to ask, and what the replies add up to."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

import numpy as np

from llm_lattice_tui import __version__
from llm_lattice_tui.agents.recording import Check, Measured, Recording, Sample, temper
from llm_lattice_tui.agents.sampler import Sampler
from llm_lattice_tui.agents.situations import Situations
from llm_lattice_tui.agents.usable import USABLE_SHARE, refuse, require_usable
from llm_lattice_tui.analysis.logprob_check import agreement
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.llm.model import Model
from llm_lattice_tui.llm.server import LOGPROBS_SINCE, Tokens
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.prompt import WORDING_KEYS, PromptSettings
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.text import quoted

# Live replies per situation and temperature in the check of `auto`.
CHECK_SAMPLES = 2
# A faithful table fails the check about once in a thousand times.
CHECK_LEVEL = 1e-3
# Replies per situation that show whether sampling in full is worth its cost.
# They double for as long as too few are usable, but not clearly so.
PILOT_SAMPLES, PILOT_SIGMAS = 4, 3
# Options that change where a model runs, but not how a token is drawn.
NEUTRAL_OPTIONS = {"num_ctx", "num_gpu", "num_thread", "num_batch", "main_gpu", "use_mmap"}


class NoLogprobs(LatticeError):
    """With the reason why log-probabilities cannot stand for the replies."""


class Undecisive(NoLogprobs):
    """The reason lies in the replies to this prompt, and not in the server or the sampler."""


def check_temperatures(preset: Preset, hottest: float = 3) -> list[float]:
    """Fixed ones, so that a finer grid reuses the check. Hot replies ramble, and cost most."""
    return [0.3, 1.0, min(3.0, hottest)] if preset.run.temperatures[-1] > 1.5 else [0.3, 1.0]


def logprobs_obstacle(preset: Preset) -> str:
    """Why these settings rule out log-probabilities, whatever the server; empty if they don't."""
    agent = preset.agent
    if agent.sampler == "server":
        return "log-probabilities cannot reproduce the server's own sampler"
    if options := sorted(agent.options.keys() - NEUTRAL_OPTIONS):
        return f"log-probabilities cannot reproduce the option {options[0]}"
    if agent.think:
        return "a model that thinks first does not answer with its first token"
    if preset.prompt.answer_pattern:
        return "with answer_pattern, the first token does not decide the reply"
    return ""


class Measurement:
    def __init__(self, preset: Preset, model: Model, progress: Progress) -> None:
        self._preset = preset
        self._model = model
        self._progress = progress
        self._checks: list[Check] = []

    def covering(
        self, temperatures: Sequence[float], sizes: Sequence[int | None], known: Recording | None
    ) -> Recording:
        """A recording of all these. What `known` holds is kept as it is, and so is its mode."""
        meters = [Sampler(self._preset, self._model, Situations.of(self._preset, n)) for n in sizes]
        held = {part.size: part for part in known.measured} if known else {}
        asked = known.mode if known else self._preset.agent.mode
        reason = ""
        if asked != "sampled":
            try:
                new = [self._read(meter) for meter in meters if meter.situations.size not in held]
                if asked == "auto":
                    reason = self._check(meters[0], new[0].tokens or [])
                return self._record(known, "logprobs", reason, meters, [*held.values(), *new])
            except NoLogprobs as obstacle:
                if asked == "logprobs":
                    raise type(obstacle)(f'{obstacle}; use --set agent.mode="sampled"') from None
                reason = str(obstacle)
        for meter in meters:
            part = held.get(meter.situations.size) or _blank(meter.situations)
            missing = sorted(set(temperatures) - {sample.temperature for sample in part.samples})
            samples = part.samples + self._sample(meter, missing, pilot=meter is meters[0])
            held[part.size] = part.model_copy(update={"samples": samples})
        return self._record(known, "sampled", reason, meters, [*held.values()])

    def _read(self, meter: Sampler) -> Measured:
        if obstacle := logprobs_obstacle(self._preset) or self._model.logprobs_obstacle():
            raise NoLogprobs(obstacle)
        asks, read = meter.token_asks(), meter.situations.wording.read
        self._progress.begin(f"Reading log-probabilities{_at(meter)}", len(asks))
        found: list[Tokens] = []
        unusable = 0
        for ask in asks:
            reply = meter.reply(ask, self._progress)
            if not reply.tokens and reply.text:
                raise NoLogprobs(
                    "the server returns no log-probabilities for this model "
                    f"(Ollama does from {LOGPROBS_SINCE}, for local models)"
                )
            first = max(reply.tokens or [("", 0.0)], key=lambda token: token[1])[0]
            unusable += read(reply.text) is None
            # Among a group's many arrangements, a few may fairly have no usable greedy reply.
            allowed = len(asks) // 10 if meter.situations.size else 0
            if not reply.tokens or unusable > allowed or read(reply.text) != read(first):
                if self._preset.agent.mode == "logprobs" and read(reply.text) is None:
                    self._refuse_chatter(meter)
                raise Undecisive(f"the first token does not decide the reply {quoted(reply.text)}")
            found.append([(token, round(logprob, 6)) for token, logprob in reply.tokens])
        return _blank(meter.situations).model_copy(update={"tokens": found})

    def _refuse_chatter(self, meter: Sampler) -> None:
        """Where sampling is no way out, its advice should not be given."""
        asks = meter.token_asks()[:: meter.situations.arrangements]
        tallies, replies = meter.tally(asks, self._progress)
        if (share := 1 - tallies[:, 2].mean()) < USABLE_SHARE:
            unusable = [text for text, row in zip(replies, tallies, strict=True) if row[2]]
            raise refuse(self._preset, f"{share:.0%} of its likeliest replies are usable", unusable)

    def _check(self, meter: Sampler, tokens: list[Tokens]) -> str:
        situations, wording = meter.situations, meter.situations.wording
        temperatures = check_temperatures(self._preset, self._model.temperatures()[1])
        total = len(temperatures) * len(situations) * CHECK_SAMPLES
        self._progress.begin("Checking against live replies", total)
        # The share of unusable replies changes the dynamics only when they are not asked again.
        strict = self._preset.prompt.on_invalid != "retry"
        for temperature in temperatures:
            asks = meter.sample_asks(temperature, CHECK_SAMPLES)
            tallies, replies = meter.tally(asks, self._progress)
            # Each reply is set against the log-probabilities of its very prompt.
            each = situations.arrangements
            own = [tokens[ask.situation * each + (ask.sample or 0) % each] for ask in asks]
            usable = [text for text in replies if wording.read(text)]
            check = Check(
                temperature=temperature,
                replies=len(replies),
                usable=len(usable),
                late=sum(not wording.read(text.split()[0]) for text in usable),
                p_value=agreement(temper(own, wording, temperature), tallies, strict=strict),
            )
            self._checks.append(check)
            if check.p_value < CHECK_LEVEL / len(temperatures):
                raise NoLogprobs(
                    f"live replies at T = {temperature:g} disagree with the log-probabilities "
                    f"(p = {check.p_value:.1g})"
                )
        return f"the first token decides the reply, and {total} live replies agree"

    def _sample(self, meter: Sampler, temperatures: list[float], *, pilot: bool) -> list[Sample]:
        preset, situations = self._preset, meter.situations

        def sample(temperature: float, count: int) -> tuple[Policy, list[str]]:
            tallies, replies = meter.tally(meter.sample_asks(temperature, count), self._progress)
            unusable = [text for text in replies if situations.wording.read(text) is None]
            return Policy.from_tallies(tallies.reshape(-1, count, 3).sum(axis=1)), unusable

        count, retries = preset.agent.samples, preset.prompt.on_invalid == "retry"
        tried = PILOT_SAMPLES
        while pilot and temperatures and retries and tried < count:
            self._progress.begin("Trying the model", len(situations) * tried)
            policy, unusable = sample(temperatures[0], tried)
            share = 1 - policy.p_invalid.mean()
            sigma = math.sqrt(USABLE_SHARE * (1 - USABLE_SHARE) / (len(situations) * tried))
            if share < USABLE_SHARE - PILOT_SIGMAS * sigma:
                cause = f"{share:.0%} of its replies at T = {temperatures[0]:g} are usable"
                raise refuse(preset, cause, unusable, policy)
            tried = count if share > USABLE_SHARE else 2 * tried

        total = len(temperatures) * len(situations) * count
        self._progress.begin(f"Sampling the policy{_at(meter)}", total)
        samples = []
        for temperature in temperatures:
            policy, unusable = sample(temperature, count)
            require_usable(preset, situations, policy, temperature, unusable)
            tallies = np.asarray(policy.tallies).tolist()
            samples.append(Sample(temperature=temperature, tallies=tallies))
        return samples

    def _record(
        self,
        known: Recording | None,
        mode: Literal["logprobs", "sampled"],
        reason: str,
        meters: list[Sampler],
        measured: list[Measured],
    ) -> Recording:
        if known:
            return known.model_copy(update={"measured": measured})
        agent = self._preset.agent
        lengths = [length for meter in meters for length in meter.prompt_tokens()]
        return Recording(
            model=self._model.request.model,
            mode=mode,
            reason=reason,
            agent=agent.model_dump(include={"api", "sampler", "max_tokens", "think", "options"}),
            prompt=PromptSettings(**self._preset.prompt.model_dump(include=set(WORDING_KEYS))),
            provenance={
                **self._model.provenance(),
                "prompt_tokens": sorted({min(lengths), max(lengths)}) if lengths else [],
                "date": datetime.now(UTC).date().isoformat(),
                "llm_lattice": __version__,
            },
            checks=self._checks,
            points=self._preset.group.points if self._preset.group else None,
            measured=measured,
        )


def _blank(situations: Situations) -> Measured:
    return Measured(size=situations.size, others_up=list(situations.others_up) or None)


def _at(meter: Sampler) -> str:
    return f" at N = {meter.situations.size}" if meter.situations.size else ""
