"""Measuring a model's policy: which mode, what to ask, and what the replies add up to."""

import math
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Literal

import numpy as np

from llm_lattice_tui import __version__
from llm_lattice_tui.agents.kinds import situations_of
from llm_lattice_tui.agents.recording import Check, Measured, Recording, Sample, temper
from llm_lattice_tui.agents.sampler import Sampler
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
    """Log-probabilities cannot stand for the replies, for the reason in the message."""


class Undecisive(NoLogprobs):
    """The reason lies in the replies to this prompt, and not in the server or the sampler."""


def check_temperatures(preset: Preset, hottest: float = 3) -> list[float]:
    """Return the temperatures at which `auto` checks log-probabilities against live replies.

    They are fixed, so that a finer grid reuses the check. Hot replies ramble and cost most, so a
    cold study leaves them out.
    """
    return [0.3, 1.0, min(3.0, hottest)] if preset.run.temperatures[-1] > 1.5 else [0.3, 1.0]


def logprobs_obstacle(preset: Preset) -> str:
    """Return why these settings rule out log-probabilities on any server, or "" if they do not."""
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
        """Return a recording that covers these temperatures and sizes.

        What `known` holds is kept as it is, and so is its mode.
        """
        samplers = [
            Sampler(self._preset, self._model, situations_of(self._preset, n)) for n in sizes
        ]
        held = {part.size: part for part in known.measured} if known else {}
        asked = known.mode if known else self._preset.agent.mode
        reason = ""
        if asked != "sampled":
            try:
                new = [
                    self._read(sampler)
                    for sampler in samplers
                    if sampler.situations.size not in held
                ]
                if asked == "auto":
                    reason = self._check(samplers[0], new[0].tokens or [])
                return self._record(known, "logprobs", reason, samplers, [*held.values(), *new])
            except NoLogprobs as obstacle:
                if asked == "logprobs":
                    raise type(obstacle)(f'{obstacle}; use --set agent.mode="sampled"') from None
                reason = str(obstacle)
        for sampler in samplers:
            part = held.get(sampler.situations.size) or sampler.situations.unmeasured()
            missing = sorted(set(temperatures) - {sample.temperature for sample in part.samples})
            samples = part.samples + self._sample(sampler, missing, pilot=sampler is samplers[0])
            held[part.size] = part.model_copy(update={"samples": samples})
        return self._record(known, "sampled", reason, samplers, [*held.values()])

    def _read(self, sampler: Sampler) -> Measured:
        if obstacle := logprobs_obstacle(self._preset) or self._model.logprobs_obstacle():
            raise NoLogprobs(obstacle)
        asks, read = sampler.token_asks(), sampler.situations.wording.read
        self._progress.begin(f"Reading log-probabilities{sampler.situations.where}", len(asks))
        found: list[Tokens] = []
        unusable = 0
        for ask in asks:
            reply = sampler.reply(ask, self._progress)
            if not reply.tokens and reply.text:
                raise NoLogprobs(
                    "the server returns no log-probabilities for this model "
                    f"(Ollama does from {LOGPROBS_SINCE}, for local models)"
                )
            first = max(reply.tokens or [("", 0.0)], key=lambda token: token[1])[0]
            unusable += read(reply.text) is None
            allowed = int(len(asks) * sampler.situations.UNUSABLE_ALLOWED)
            if not reply.tokens or unusable > allowed or read(reply.text) != read(first):
                if self._preset.agent.mode == "logprobs" and read(reply.text) is None:
                    self._refuse_chatter(sampler)
                raise Undecisive(f"the first token does not decide the reply {quoted(reply.text)}")
            found.append([(token, round(logprob, 6)) for token, logprob in reply.tokens])
        return sampler.situations.unmeasured().model_copy(update={"tokens": found})

    def _refuse_chatter(self, sampler: Sampler) -> None:
        """Refuse a model whose likeliest replies are unusable, since sampling would not help."""
        asks = sampler.token_asks()[:: sampler.situations.arrangements]
        tallies, replies = sampler.tally(asks, self._progress)
        if (share := 1 - tallies[:, 2].mean()) < USABLE_SHARE:
            unusable = [text for text, row in zip(replies, tallies, strict=True) if row[2]]
            raise refuse(self._preset, f"{share:.0%} of its likeliest replies are usable", unusable)

    def _check(self, sampler: Sampler, tokens: list[Tokens]) -> str:
        situations, wording = sampler.situations, sampler.situations.wording
        temperatures = check_temperatures(self._preset, self._model.temperatures()[1])
        total = len(temperatures) * len(situations) * CHECK_SAMPLES
        self._progress.begin("Checking against live replies", total)
        # The share of unusable replies changes the dynamics only when they are not asked again.
        strict = self._preset.prompt.on_invalid != "retry"
        for temperature in temperatures:
            asks = sampler.sample_asks(temperature, CHECK_SAMPLES)
            tallies, replies = sampler.tally(asks, self._progress)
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

    def _sample(self, sampler: Sampler, temperatures: list[float], *, pilot: bool) -> list[Sample]:
        preset, situations = self._preset, sampler.situations

        def sample(temperature: float, count: int) -> tuple[Policy, list[str]]:
            tallies, replies = sampler.tally(
                sampler.sample_asks(temperature, count), self._progress
            )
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
        self._progress.begin(f"Sampling the policy{sampler.situations.where}", total)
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
        samplers: list[Sampler],
        measured: list[Measured],
    ) -> Recording:
        if known:
            return known.model_copy(update={"measured": measured})
        agent = self._preset.agent
        lengths = [length for sampler in samplers for length in sampler.prompt_tokens()]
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
            points=getattr(self._preset.crowd, "points", None),
            measured=measured,
        )
