"""Measuring one member's policy: from log-probabilities, or by sampling its replies."""

import random
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.deciding import Decider, Decision, label_weights
from llm_lattice_tui.agents.logprobs import (
    CHECK_SAMPLES,
    LATE_SHARE,
    NoLogprobs,
    against_rest,
    closer_samples,
    is_reached,
    require_agreement,
)
from llm_lattice_tui.agents.recording import Asker, NotRecorded
from llm_lattice_tui.agents.usable import MAX_TRIES
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress, for_each
from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.kinds.network.policy import NetworkPolicy, normalised
from llm_lattice_tui.kinds.network.prompts import Ask, Prompts, question
from llm_lattice_tui.llm.server import Reply

# Takes one call of each prompt that has no usable reply. Gives the label that asking it again
# ends with, or None where it cannot be asked.
AskAgain = Callable[[Sequence[Ask]], list[int | None]]
# The check against live replies takes so many prompts.
CHECK_PROMPTS = 16
# The share of prompts whose greedy reply may lack a deciding token. Their first token counts.
UNDECIDED_SHARE = 0.1


class Retried(NamedTuple):
    # Each label's chance, by [situation, own, label].
    odds: Floats
    # The largest share of a situation's lists that were left out for lack of a usable reply.
    unanswered: float


def retried(asks: Sequence[Ask], said: Ints, shape: Sequence[int], ask_again: AskAgain) -> Retried:
    """Return the odds after retries. `shape` has the numbers of situations, owns and labels.

    The usable replies to a prompt stand in for its unusable ones, which costs no call and adds no
    bias. Only a prompt that has none is asked again.
    """
    labels, numbers = shape[-1], dict[tuple[int, int, str], int]()
    prompts = [
        numbers.setdefault((ask.situation, ask.own, ask.question.prompt), len(numbers))
        for ask in asks
    ]
    first_asks = [asks[index] for index in np.unique(prompts, return_index=True)[1]]
    tallies = np.zeros((len(numbers), labels + 1))
    np.add.at(tallies, (np.array(prompts), said), 1)
    drawn, usable = tallies.sum(axis=1), tallies[:, :labels]
    silent = np.flatnonzero(usable.sum(axis=1) == 0)
    for number, label in zip(silent, ask_again([first_asks[n] for n in silent]), strict=True):
        if label is not None:
            usable[number, label] = 1

    places = np.array([ask[:2] for ask in first_asks]).T
    weights, lists = np.zeros(shape), np.zeros(shape[:2])
    np.add.at(weights, tuple(places), drawn[:, None] * normalised(usable))
    np.add.at(lists, tuple(places), drawn)
    unanswered = 1 - (weights.sum(axis=-1) / lists).min()
    return Retried(normalised(weights), round(abs(float(unanswered)), 6))


def check_asks(
    prompts: Prompts, temperatures: Sequence[float], *, closer: bool = False
) -> tuple[list[Ask], list[Ask]]:
    """Return the greedy calls of the check, and its live calls by [T, prompt, sample]."""
    every = prompts.greedy_asks
    greedy = random.Random(0).sample(every, min(CHECK_PROMPTS, len(every)))
    # A few prompts are asked more often, so that the check keeps its power.
    usual = CHECK_SAMPLES * CHECK_PROMPTS // len(greedy)
    samples = closer_samples(len(greedy)) if closer else usual
    live = [
        ask._replace(question=question(ask.question.prompt, temperature, number), number=number)
        for temperature in temperatures
        for ask in greedy
        for number in range(samples)
    ]
    return greedy, live


class Measurement:
    """Asks one member, through an asker that pays for each reply once."""

    def __init__(self, prompts: Prompts, ask: Asker, threads: int, progress: Progress) -> None:
        self._prompts = prompts
        self._labels = prompts.situations.labels
        self._ask = ask
        self._threads = threads
        self._progress = progress
        self._decisions: list[Decision] = []
        # The replies so far that gave no label.
        self.unusable: list[Reply] = []
        # The calls of the latest sampling, and the label that each gave.
        self._sampled: tuple[list[Ask], Ints] = ([], np.empty(0, np.int64))
        # The largest `Retried.unanswered` so far.
        self.unanswered = 0.0

    def _replies(self, asks: Sequence[Ask], phase: str) -> list[Reply]:
        replies: dict[int, Reply] = {}

        def fetch(index: int) -> None:
            replies[index] = self._ask(asks[index].question, asks[index].number)
            self._progress.advance()

        self._progress.begin(phase, len(asks))
        for_each(fetch, range(len(asks)), self._threads, self._progress)
        return [replies[index] for index in range(len(asks))]

    def _answers(self, replies: Sequence[Reply]) -> Ints:
        """Return each reply's label, or the number of labels for one that is unusable."""
        said = [self._prompts.wording.read(reply) for reply in replies]
        self.unusable += [r for r, label in zip(replies, said, strict=True) if label is None]
        return np.array([self._labels if label is None else label for label in said])

    def _decide(self, asks: Sequence[Ask], phase: str) -> list[Decision]:
        """Return the log-probabilities at each greedy reply's deciding token, or raise."""
        replies, reader = self._replies(asks, phase), self._prompts.wording.reader
        if any(reply.text and not reply.places for reply in replies):
            raise NoLogprobs("the server returns no log-probabilities for this model")
        decider = Decider(reader)
        paths = [decider.path(reply) for reply in replies]
        leads = [path and decider.lead_in(r.text) for r, path in zip(replies, paths, strict=True)]
        # Words that differ from prompt to prompt may hold the decision themselves.
        usual = Counter(leads).most_common(1)[0][0]
        odd = [r for r, lead in zip(replies, leads, strict=True) if lead is None or lead != usual]
        # A first token that looks like a label, as in "No idea", would be misread.
        misleading = [
            reply
            for reply, path in zip(replies, paths, strict=True)
            if not path and (not reply.places or reader.mentioned(reply.places[0].token))
        ]
        if misleading or len(odd) > UNDECIDED_SHARE * len(asks):
            raise NoLogprobs(
                f"no one token decides the reply {quoted((misleading or odd)[0].text)}"
            )
        found = [path or (r.places or [])[:1] for r, path in zip(replies, paths, strict=True)]
        if decider.is_ambiguous(found):
            raise NoLogprobs("one label is the start of another, so no one token parts them")
        split = decider.split_labels(found)
        return [decider.decision(path, split) for path in found]

    def _tempered(self, decisions: Sequence[Decision], temperature: float) -> Floats:
        logs = np.array([label_weights(each, self._labels, temperature) for each in decisions])
        return np.asarray(np.exp(logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)))

    def check(self, temperatures: Sequence[float], grid: Sequence[float]) -> str:
        """Return what live replies say of the log-probabilities, or raise NoLogprobs."""
        greedy, _ = check_asks(self._prompts, ())
        decisions = self._decide(greedy, "Trying the model")
        comparisons, count = [], 0
        for temperature in temperatures:
            replies = self._live_replies(temperature, closer=False)
            if is_reached(temperature, grid) and self._come_late(replies, greedy):
                replies = self._live_replies(temperature, closer=True)
            said = np.eye(self._labels + 1, dtype=np.int64)[self._answers(replies)]
            seen = said.reshape(len(greedy), -1, self._labels + 1).sum(axis=1)
            chances = self._tempered(decisions, temperature)
            comparisons += [
                (against_rest(chances, label), against_rest(seen, label), temperature)
                for label in range(self._labels if self._labels > 2 else 1)
            ]
            count += len(replies)
        strict = self._prompts.wording.prompt.on_invalid != "retry"
        p_value = require_agreement(comparisons, strict=strict)
        return f"one token decides the reply, and {count} live replies agree (p = {p_value:.2g})"

    def _live_replies(self, temperature: float, *, closer: bool) -> list[Reply]:
        _, live = check_asks(self._prompts, [temperature], closer=closer)
        return self._replies(live, "Checking against live replies")

    def _come_late(self, replies: Sequence[Reply], greedy: Sequence[Ask]) -> bool:
        """Return whether many labels come after other words than in the greedy replies."""
        wording = self._prompts.wording
        decider = Decider(wording.reader)
        likeliest = [self._ask(ask.question, ask.number) for ask in greedy]
        usable = [reply for reply in replies if wording.read(reply) is not None]
        return decider.count_late(usable, likeliest) > LATE_SHARE * len(usable)

    def read_logprobs(self) -> None:
        """Ask every prompt once, or raise NoLogprobs."""
        if not self._decisions:
            self._decisions = self._decide(self._prompts.greedy_asks, "Reading log-probabilities")

    def from_logprobs(self, temperature: float) -> NetworkPolicy:
        self.read_logprobs()
        prompts, asked = self._prompts, self._prompts.asked
        chances = np.zeros((len(asked), prompts.wording.owns, asked.max(), self._labels + 1))
        places = np.array([ask[:3] for ask in prompts.greedy_asks])
        chances[*places.T] = self._tempered(self._decisions, temperature)
        weights = (np.arange(asked.max()) < asked[:, None]) / asked[:, None]
        return NetworkPolicy(chances, weights, 1 - asked / prompts.situations.arrangements)

    def by_sampling(self, temperature: float, samples: int) -> NetworkPolicy:
        prompts = self._prompts
        asks = [*prompts.sample_asks(temperature, samples)]
        said = self._answers(self._replies(asks, f"Sampling at T = {temperature:g}"))
        tallies = np.zeros((len(prompts.situations), prompts.wording.owns, self._labels + 1))
        np.add.at(tallies, (*np.array([ask[:2] for ask in asks]).T, said), 1)
        self._sampled = asks, said
        return NetworkPolicy.of(tallies / samples, samples)

    def with_retries(
        self, sampled: NetworkPolicy, refusal: Callable[[str], Exception]
    ) -> NetworkPolicy:
        """Return the policy that was just sampled, for agents who are asked until they answer."""
        if not sampled.unusable.any():
            return sampled
        chances = sampled.chances[:, :, 0].copy()
        labelled, unusable = chances[..., :-1], chances[..., -1:]
        found = retried(*self._sampled, labelled.shape, partial(self._ask_again, refusal))
        self.unanswered = max(self.unanswered, found.unanswered)
        labelled[:] = found.odds * (1 - unusable)
        return NetworkPolicy.of(chances, sampled.samples)

    def _ask_again(
        self, refusal: Callable[[str], Exception], asks: Sequence[Ask]
    ) -> list[int | None]:
        """Return each prompt's first usable reply, or None where a recording has no more."""
        labels: list[int | None] = [None] * len(asks)

        def until_usable(index: int) -> None:
            prompt, temperature = asks[index].question.prompt, asks[index].question.temperature
            for attempt in range(1, MAX_TRIES):
                number = seeds.seed("again", attempt, bits=48)
                try:
                    reply = self._ask(question(prompt, temperature, number), number)
                except NotRecorded:
                    return
                labels[index] = self._prompts.wording.read(reply)
                if labels[index] is not None:
                    self._progress.advance()
                    return
            raise refusal(
                f"{MAX_TRIES} replies in a row at T = {temperature:g} to {quoted(prompt, 200)} "
                'were unusable, which only another prompt.on_invalid than "retry" allows'
            )

        if asks:
            self._progress.begin("Asking again after unusable replies", len(asks))
            for_each(until_usable, range(len(asks)), self._threads, self._progress)
        return labels
