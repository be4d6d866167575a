"""Measuring one member's policy: from its odds, or by sampling its replies."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.agent import Agent, View, shares, tallies_of
from llm_lattice_tui.agents.recording import NotRecorded
from llm_lattice_tui.agents.usable import give_up, refuse, tries, why_too_few
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.threads import mapped
from llm_lattice_tui.kinds.network.policy import NetworkPolicy, normalised
from llm_lattice_tui.kinds.network.prompts import NetworkPrompts, ask
from llm_lattice_tui.llm.server import Reply

# Takes the index of one sample of each prompt that has no usable reply. Gives the label that
# asking it again ends with, or None where it cannot be asked.
AskAgain = Callable[[Sequence[int]], list[int | None]]


class Retried(NamedTuple):
    # Each label's chance, by [situation, own, label].
    odds: Floats
    # The largest share of a situation's lists that were left out for lack of a usable reply.
    unanswered: float


def retried(prompts: Sequence[str], said: Ints, ask_again: AskAgain) -> Retried:
    """Return the odds after retries, from each sample's prompt and its tally.

    `said` goes by [situation, own, sample, label or, last, unusable], and `prompts` in that order.
    The usable replies to a prompt stand in for its unusable ones, which costs no call and adds no
    bias. Only a prompt that has none is asked again.
    """
    *shape, samples, outcomes = said.shape
    numbers: dict[tuple[int, str], int] = {}
    distinct = [
        numbers.setdefault((index // samples, prompt), len(numbers))
        for index, prompt in enumerate(prompts)
    ]
    first = np.unique(distinct, return_index=True)[1]
    tallies = np.zeros((len(numbers), outcomes))
    np.add.at(tallies, distinct, said.reshape(-1, outcomes))
    drawn, usable = tallies.sum(axis=1), tallies[:, :-1]
    silent = np.flatnonzero(usable.sum(axis=1) == 0)
    for number, label in zip(silent, ask_again(first[silent].tolist()), strict=True):
        if label is not None:
            usable[number, label] = 1

    weights = np.zeros((np.prod(shape), outcomes - 1))
    np.add.at(weights, first // samples, drawn[:, None] * normalised(usable))
    unanswered = 1 - weights.sum(axis=-1).min() / samples
    return Retried(normalised(weights).reshape(*shape, -1), round(abs(float(unanswered)), 6))


class NetworkMeasurement:
    """Measures one member, and refuses a policy that rests on the few replies that parse."""

    def __init__(self, prompts: NetworkPrompts, agent: Agent, progress: Progress) -> None:
        self._prompts, self._agent, self._progress = prompts, agent, progress
        self._preset, self._labels = prompts.preset, prompts.situations.labels
        # The largest `Retried.unanswered` so far.
        self.unanswered = 0.0

    def from_odds(self, temperature: float) -> NetworkPolicy:
        """Return the policy by the agent's odds, or raise NoOdds."""
        prompts, asked = self._prompts, self._prompts.asked
        is_function = bool(self._preset.agent.function)
        phase = "Asking for the odds" if is_function else "Reading log-probabilities"
        self._progress.begin(phase, prompts.view_count)
        odds = shares(self._agent.odds([*prompts.views()], temperature, self._progress))
        chances = np.zeros((len(asked), prompts.wording.owns, asked.max(), self._labels + 1))
        situations, owns, arrangements = np.array([each[:3] for each in prompts.listed]).T
        chances[situations, owns, arrangements] = odds
        if is_function and np.allclose(odds, chances[situations, owns, 0], rtol=1e-9, atol=0):
            # The order of the list means nothing to it, so the arrangements add no error.
            return NetworkPolicy.of(chances[:, :, 0])
        weights = (np.arange(asked.max()) < asked[:, None]) / asked[:, None]
        policy = NetworkPolicy(chances, weights, 1 - asked / prompts.situations.arrangements)
        self._require_usable(policy, temperature, [])
        return policy

    def by_sampling(self, temperature: float, samples: int) -> NetworkPolicy:
        """Return the policy in so many replies to each situation, after any retries."""
        prompts = self._prompts
        asks = [*prompts.sample_asks(temperature, samples)]
        self._progress.begin(f"Sampling at T = {temperature:g}", len(asks))
        answers = self._agent.answers(asks, self._progress)
        shape = (len(prompts.situations), prompts.wording.owns, samples, self._labels + 1)
        said = tallies_of(answers, self._labels).reshape(shape)
        chances = said.sum(axis=2) / samples
        unusable = [reply for option, reply in answers if option is None]
        self._require_usable(NetworkPolicy.of(chances), temperature, unusable)
        is_retried = self._preset.prompt.on_invalid == "retry"
        if unusable and is_retried and prompts.member.can_vary(temperature):

            def ask_again(indices: Sequence[int]) -> list[int | None]:
                return self._ask_again([asks[index].view for index in indices], temperature)

            found = retried([each.view.prompt for each in asks], said, ask_again)
            self.unanswered = max(self.unanswered, found.unanswered)
            chances[..., :-1] = found.odds * (1 - chances[..., -1:])
        return NetworkPolicy.of(chances, samples)

    def _require_usable(
        self, policy: NetworkPolicy, temperature: float, unusable: Sequence[Reply]
    ) -> None:
        def prompt_of(index: int) -> str:
            situation, own = divmod(index, self._labels)
            counts = self._prompts.situations.counts[situation]
            return self._prompts.wording.write(own, np.repeat(range(len(counts)), counts).tolist())

        if cause := why_too_few(self._preset, 1 - policy.unusable, temperature, prompt_of):
            raise refuse(self._preset, cause, unusable)

    def _ask_again(self, views: Sequence[View], temperature: float) -> list[int | None]:
        """Return each view's first usable reply, or None where a recording has no more."""

        def until_usable(view: View) -> int | None:
            unusable = []
            for attempt in range(1, tries("retry")):
                again = ask(view, temperature, seeds.seed("again", attempt, bits=48))
                try:
                    option, reply = self._agent.answer(*again, self._progress)
                except NotRecorded:
                    return None
                if option is not None:
                    self._progress.advance()
                    return option
                unusable.append(reply)
            raise give_up(self._preset, temperature, view.prompt, unusable)

        if views:
            self._progress.begin("Asking again after unusable replies", len(views))
        return mapped(until_usable, views, self._agent.threads, self._progress)
