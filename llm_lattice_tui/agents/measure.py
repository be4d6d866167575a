"""Measuring a model's policy, from log-probabilities or by sampling, through a cache."""

import statistics
from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from llm_lattice_tui import __version__, paths, seeds
from llm_lattice_tui.agents.journal import Journal
from llm_lattice_tui.agents.model import Model
from llm_lattice_tui.agents.recording import Check, Recording, Sample, temper
from llm_lattice_tui.agents.server import LOGPROBS_SINCE, Question, Reply, Tokens
from llm_lattice_tui.agents.usable import USABLE_SHARE, refuse, require_usable
from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.analysis.agreement import agreement
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.physics.patterns import PATTERNS, Ints
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.preset import WORDING_KEYS, Preset, Prompt
from llm_lattice_tui.progress import Progress, for_each
from llm_lattice_tui.text import quoted

# Live replies per prompt and temperature in the check of `auto`.
CHECK_SAMPLES = 2
# A faithful table fails the check about once in a thousand times.
CHECK_LEVEL = 1e-3
# Replies per prompt that show whether sampling in full is worth its cost.
PILOT_SAMPLES = 4
# Options that change where a model runs, but not how a token is drawn.
NEUTRAL_OPTIONS = {"num_ctx", "num_gpu", "num_thread", "num_batch", "main_gpu", "use_mmap"}


def check_temperatures(preset: Preset) -> list[float]:
    """Fixed ones, so that a finer grid reuses the check. Hot replies ramble, and cost most."""
    return [0.3, 1.0, 3.0] if preset.run.temperatures[-1] > 1.5 else [0.3, 1.0]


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


class Ask(NamedTuple):
    pattern: int
    temperature: float
    # Which sample this is; None for the call that reads log-probabilities.
    sample: int | None


def token_asks() -> list[Ask]:
    # At T = 0, because a sampled end-of-sequence token comes without log-probabilities.
    return [Ask(pattern, 0.0, None) for pattern in range(PATTERNS)]


def sample_asks(temperature: float, samples: int) -> list[Ask]:
    # One prompt's samples go together, since the server answers a repeated prompt faster.
    return [Ask(pattern, temperature, n) for pattern in range(PATTERNS) for n in range(samples)]


class Meter:
    """Measures one model under one prompt. Every reply is cached before it is used."""

    def __init__(self, preset: Preset, model: Model) -> None:
        self._preset = preset
        self._model = model
        self._wording = Wording(preset.prompt)
        self._prompts = self._wording.all_prompts()
        request = {**asdict(model.request), "model": None}  # the digest names the weights
        key = seeds.digest(asdict(model.identify()), request, self._prompts)
        self._cache = Journal(paths.cache_dir() / "replies" / f"{key[:32]}.journal")
        self._obstacle = logprobs_obstacle(preset)
        self._checks: list[Check] = []

    def measure(
        self, temperatures: Sequence[float], progress: Progress, known: Recording | None = None
    ) -> Recording:
        """A recording that covers the temperatures. What `known` holds is kept as it is."""
        recording = known or self._try_logprobs(progress)
        if recording and recording.mode == "logprobs":
            return recording
        samples = list(recording.samples) if recording else []
        missing = sorted(set(temperatures) - {sample.temperature for sample in samples})
        samples += self._sample(missing, progress)
        if recording:
            return recording.model_copy(update={"samples": samples})
        return self._record("sampled", self._obstacle, samples=samples)

    def uncached(self, asks: Sequence[Ask]) -> int:
        return sum(self._key(ask) not in self._cache.replies for ask in asks)

    def seconds_per_call(self) -> float | None:
        """From the cached calls, if there are any."""
        times = [reply.seconds for reply in self._cache.replies.values()]
        return statistics.median(times) if times else None

    def _try_logprobs(self, progress: Progress) -> Recording | None:
        mode = self._preset.agent.mode
        if mode == "sampled":
            return None
        tokens = None if self._obstacle else self._tokens(progress)
        if mode == "logprobs" and not tokens:
            raise LatticeError(f'{self._obstacle}; use --set agent.mode="sampled" or "auto"')
        if not tokens:
            return None
        if mode == "logprobs":
            return self._record("logprobs", "", tokens=tokens)
        self._checks = self._check(tokens, check_temperatures(self._preset), progress)
        worst = min(self._checks, key=lambda check: check.p_value)
        if worst.p_value < CHECK_LEVEL / len(self._checks):
            self._obstacle = (
                f"live replies at T = {worst.temperature:g} disagree with the log-probabilities "
                f"(p = {worst.p_value:.1g})"
            )
            return None
        replies = sum(check.replies for check in self._checks)
        reason = f"the first token decides the reply, and {replies} live replies agree"
        return self._record("logprobs", reason, tokens=tokens)

    def _tokens(self, progress: Progress) -> list[Tokens] | None:
        progress.begin("Reading log-probabilities", PATTERNS)
        found = []
        for ask in token_asks():
            reply = self._reply(ask, progress)
            if not reply.tokens and reply.text:
                self._obstacle = (
                    "the server returns no log-probabilities for this model "
                    f"(Ollama does from {LOGPROBS_SINCE}, for local models)"
                )
                return None
            first = max(reply.tokens or [("", 0.0)], key=lambda token: token[1])[0]
            said = self._wording.read(reply.text)
            if not reply.tokens or said is None or said != self._wording.read(first):
                self._obstacle = f"the first token does not decide the reply {quoted(reply.text)}"
                return None
            found.append(reply.tokens)
        return found

    def _check(
        self, tokens: list[Tokens], temperatures: list[float], progress: Progress
    ) -> list[Check]:
        progress.begin(
            "Checking against live replies", len(temperatures) * PATTERNS * CHECK_SAMPLES
        )
        # The share of unusable replies changes the dynamics only when they are not asked again.
        strict = self._preset.prompt.on_invalid != "retry"
        checks = []
        for temperature in temperatures:
            tallies, replies = self._tally(temperature, CHECK_SAMPLES, progress)
            usable = [text for text in replies if self._wording.read(text)]
            policy = temper(tokens, self._wording, temperature)
            checks.append(
                Check(
                    temperature=temperature,
                    replies=len(replies),
                    usable=len(usable),
                    late=sum(not self._wording.read(text.split()[0]) for text in usable),
                    p_value=agreement(policy, tallies, strict=strict),
                )
            )
        return checks

    def _sample(self, temperatures: list[float], progress: Progress) -> list[Sample]:
        count, retries = self._preset.agent.samples, self._preset.prompt.on_invalid == "retry"
        if temperatures and retries and count > PILOT_SAMPLES:
            progress.begin("Trying the model", PATTERNS * PILOT_SAMPLES)
            tallies, replies = self._tally(temperatures[0], PILOT_SAMPLES, progress)
            # Half the share that is needed: a model near the limit gets the full sample.
            if (share := tallies[:, :2].sum() / tallies.sum()) < USABLE_SHARE / 2:
                cause = f"{share:.0%} of its replies at T = {temperatures[0]:g} are usable"
                raise refuse(self._preset, cause, self._unusable(replies))
        progress.begin("Sampling the policy", len(temperatures) * PATTERNS * count)
        samples = []
        for temperature in temperatures:
            tallies, replies = self._tally(temperature, count, progress)
            policy = Policy.from_tallies(tallies)
            require_usable(self._preset, policy, temperature, self._unusable(replies))
            samples.append(Sample(temperature=temperature, tallies=tallies.tolist()))
        return samples

    def _unusable(self, replies: list[str]) -> list[str]:
        return [text for text in replies if self._wording.read(text) is None]

    def _tally(self, temperature: float, count: int, progress: Progress) -> tuple[Ints, list[str]]:
        asks = sample_asks(temperature, count)
        for_each(partial(self._reply, progress=progress), asks, self._model.threads, progress)
        replies = [self._cache.replies[self._key(ask)].text for ask in asks]
        tallies = np.zeros((PATTERNS, 3), dtype=np.int64)
        for ask, text in zip(asks, replies, strict=True):
            tallies[ask.pattern, (1, -1, None).index(self._wording.read(text))] += 1
        return tallies, replies

    def _key(self, ask: Ask) -> str:
        return f"{ask.pattern} {ask.temperature!r} {ask.sample}"

    def _reply(self, ask: Ask, progress: Progress) -> Reply:
        key, prompt = self._key(ask), self._prompts[ask.pattern]
        # The server restarts its generator at each call, so a shared seed would correlate them.
        seed = seeds.seed(self._preset.seed, prompt, key, bits=31)
        question = Question(prompt, ask.temperature, seed, want_tokens=ask.sample is None)
        reply = self._cache.recall(key, partial(self._model.ask, question, progress))
        progress.advance()
        return reply

    def _record(self, mode: Any, reason: str, **measured: Any) -> Recording:
        agent = self._preset.agent
        lengths = {reply.prompt_tokens for reply in self._cache.replies.values()}
        return Recording(
            model=self._model.request.model,
            mode=mode,
            reason=reason if agent.mode == "auto" else "",
            agent=agent.model_dump(include={"api", "sampler", "max_tokens", "think", "options"}),
            prompt=Prompt(**self._preset.prompt.model_dump(include=set(WORDING_KEYS))),
            provenance={
                **self._model.provenance(),
                "prompt_tokens": sorted(length for length in lengths if length),
                "date": datetime.now(UTC).date().isoformat(),
                "llm_lattice": __version__,
            },
            checks=self._checks,
            **measured,
        )
