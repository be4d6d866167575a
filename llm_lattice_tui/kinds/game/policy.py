"""What one member says with each memory, which is found out when that memory is first met."""

import math
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.agents.agent import Agent, Answer, NoOdds, View, shares, tallies_of
from llm_lattice_tui.agents.deciding import label_weights
from llm_lattice_tui.agents.models import UNDECIDED_SHARE, RecordedAgent, ReplyingAgent, greedy
from llm_lattice_tui.agents.recording import is_slight, logit_jitter
from llm_lattice_tui.agents.usable import NEVER, give_up, refuse, tries
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.kinds.game.memory import Memory, memory_key, parsed_memory, shifted
from llm_lattice_tui.kinds.game.prompts import GamePrompts, ask

# A policy with noise gets so many copies, each redrawn within that noise.
COPIES = 128
# Where no one token decides the reply, so many memories can be sampled, or a tenth of all.
FEW_MEMORIES = 10
# Repeats meet new memories. In a game with more than these, they would multiply the calls.
MOST_REPEATED_MEMORIES = 10_000
# In place of a meeting that no longer matters.
FORGOTTEN = (-1, -1)


def chance_jitter(temperature: float) -> float:
    """Return how much the logarithm of a chance varies between calls."""
    return logit_jitter(temperature) / math.sqrt(2)


def repeats_for_jitter(memories: int, temperature: float) -> bool:
    """Return whether the jitter of a game takes repeats. Otherwise `sway.py` bounds its effect."""
    jitter = logit_jitter(temperature)
    return bool(jitter) and not (is_slight(jitter) and memories > MOST_REPEATED_MEMORIES)


class Odds(NamedTuple):
    """What a member says with one memory, as the words are printed."""

    # Each word's chance among the usable replies.
    chances: Floats
    unusable: float = 0.0
    # The usable replies behind the chances, or 0 if those were not counted.
    replies: int = 0
    # The latest meetings that stand in for a memory which a log lacks.
    stand_in: Memory | None = None


class Said(NamedTuple):
    """What becomes of an agent's turn, with unusable replies and the shuffle of labels."""

    # By [copy, word]. The first row is as measured.
    chances: Floats
    # The share of such turns that fall back on the latest meetings.
    fallback: float


class GamePolicy(ABC):
    """One member's odds at one temperature. Any thread may ask it."""

    # How far the logarithm of a chance varies between calls.
    jitter = 0.0

    def __init__(self, prompts: GamePrompts, temperature: float) -> None:
        self.prompts, self.temperature = prompts, temperature
        self.known: dict[Memory, Odds] = {}
        # How many of those were asked for.
        self.measured = 0
        self._drawn: dict[tuple[Memory, bool], Floats] = {}
        self._lock = threading.Lock()
        self._words = len(prompts.labels)
        self._seed = seeds.seed(prompts.preset.seed, prompts.member.name)

    @property
    @abstractmethod
    def needs_repeats(self) -> bool:
        """Whether runs must be repeated under copies of the odds, to show what their noise does."""

    @abstractmethod
    def _find(self, memories: Sequence[Memory], progress: Progress) -> list[Odds]: ...

    def essence(self, memory: Memory) -> Memory:
        """Return the memory without the meetings that can never sway this member again."""
        return memory

    def odds(self, memories: Sequence[Memory], progress: Progress) -> list[Odds]:
        """Return the odds with these memories, asking for all that are new at once."""
        # The screen reads known odds, and must not wait for a thread that asks for others.
        if not all(memory in self.known for memory in memories):
            with self._lock:
                if new := [each for each in dict.fromkeys(memories) if each not in self.known]:
                    found = self._find(new, progress)
                    self.known.update(zip(new, found, strict=True))
                    self.measured += sum(each.stand_in is None for each in found)
        return [self.known[memory] for memory in memories]

    def printed(self, memory: Memory) -> list[Memory]:
        """Return the memory as each shuffle of the words shows it, from none on."""
        shifts = range(1, self._words) if self.prompts.preset.prompt.shuffle_labels else ()
        return [memory, *(shifted(memory, each, self._words) for each in shifts)]

    def said(self, memories: Sequence[Memory], copies: int, progress: Progress) -> list[Said]:
        """Return what an agent with each memory says: as measured, and in so many copies."""
        printed = [*map(self.printed, memories)]
        self.odds([each for own in printed for each in own], progress)
        found = []
        for own in printed:
            chances = self._chances(own[0], copies)
            for shift in range(1, len(own)):
                chances = chances + np.roll(self._chances(own[shift], copies), -shift, axis=1)
            fallbacks = sum(self.known[memory].stand_in is not None for memory in own)
            found.append(Said(chances / len(own), fallbacks / len(own)))
        return found

    def _chances(self, memory: Memory, copies: int) -> Floats:
        odds = self.known[memory]
        chances = odds.chances[None]
        if copies:
            # Memories with one stand-in share its noise.
            behind = (memory, False) if odds.stand_in is None else (odds.stand_in, True)
            chances = self._with_copies(odds, copies, behind)
        on_invalid = self.prompts.preset.prompt.on_invalid
        if on_invalid == "retry" or not odds.unusable:
            return chances
        instead = instead_of_unusable(memory, self._words, on_invalid)
        return (1 - odds.unusable) * chances + odds.unusable * instead

    def _with_copies(self, odds: Odds, copies: int, behind: tuple[Memory, bool]) -> Floats:
        """Return the chances, and below them their copies, which `behind` seeds."""
        chances = np.empty((1 + copies, self._words))
        chances[:] = odds.chances
        if not (odds.replies or self.jitter):
            return chances
        if (drawn := self._drawn.get(behind)) is not None:
            return drawn
        rng = np.random.default_rng(seeds.seed(self._seed, memory_key(behind[0]), behind[1]))
        if odds.replies:
            # One imagined reply, shared among the words. With two, that is Jeffreys's prior.
            tally = odds.chances * odds.replies + 1 / self._words
            rng.standard_gamma(tally, out=chances[1:])
        else:
            chances[1:] *= np.exp(rng.normal(0, self.jitter, chances[1:].shape))
        chances[1:] /= (chances[1:] @ np.ones(self._words))[:, None]
        if odds.stand_in is not None:
            self._drawn[behind] = chances
        return chances


def instead_of_unusable(memory: Memory, words: int, on_invalid: str) -> Floats:
    """Return the chances of the words that an unusable reply counts as, if it is not retried."""
    if on_invalid == "keep" and not memory:
        return np.full(words, 1 / words)
    return np.asarray(np.eye(words)[memory[-1][0] if on_invalid == "keep" else 1])


class LoggedPolicy(GamePolicy):
    """The tallies of a log. A memory that it lacks falls back on its latest meetings."""

    def __init__(
        self, prompts: GamePrompts, temperature: float, tallies: Mapping[str, Sequence[int]]
    ) -> None:
        super().__init__(prompts, temperature)
        # By its latest meetings: the words said with any memory that ends in those.
        self._pooled = defaultdict[Memory, Floats](lambda: np.zeros(self._words))
        for key, tally in tallies.items():
            memory, counts = parsed_memory(key), np.array(tally, float)
            self.known[memory] = Odds(counts / sum(tally), replies=sum(tally))
            for start in range(max(1, len(memory))):
                self._pooled[memory[start:]] += counts
        self._parts = {each[:end] for each in self._pooled for end in range(len(each) + 1)}

    def essence(self, memory: Memory) -> Memory:
        """Only meetings that follow each other somewhere in the log can be fallen back on."""
        if self.prompts.preset.prompt.shuffle_labels:
            return memory
        start = 0
        # The latest meeting stays, since agreement is judged by it.
        while start < len(memory) - 1 and memory[start:] not in self._parts:
            start += 1
        return (FORGOTTEN,) * start + memory[start:]

    @property
    def needs_repeats(self) -> bool:
        return True

    def _find(self, memories: Sequence[Memory], progress: Progress) -> list[Odds]:
        found = []
        for memory in memories:
            latest = memory
            while latest not in self._pooled:
                latest = latest[1:]
            counts = self._pooled[latest]
            found.append(Odds(counts / counts.sum(), replies=int(counts.sum()), stand_in=latest))
        return found


class AskedPolicy(GamePolicy):
    """An agent's odds, or its sampled replies, as a mean over the orders of the listed words."""

    def __init__(
        self, prompts: GamePrompts, temperature: float, agent: Agent, mode: str | None
    ) -> None:
        """A rule has no `mode`."""
        super().__init__(prompts, temperature)
        self._agent, self._mode, self._preset = agent, mode, prompts.preset
        self._is_retried = self._preset.prompt.on_invalid == "retry"
        self._undecided = 0
        self._samples = prompts.member.agent.samples
        if isinstance(agent, RecordedAgent):
            self._samples = agent.recorded.samples or self._samples
        if mode == "logprobs":
            self.jitter = chance_jitter(temperature)

    @property
    def needs_repeats(self) -> bool:
        if self._mode == "sampled":
            return self.prompts.member.can_vary(self.temperature)
        return bool(self.jitter) and repeats_for_jitter(len(self.prompts), self.temperature)

    def _find(self, memories: Sequence[Memory], progress: Progress) -> list[Odds]:
        views = [self.prompts.views_of(memory) for memory in memories]
        if self._mode == "sampled":
            return self._sampled(views, progress)
        flat = [view for own in views for view in own]
        try:
            if isinstance(agent := self._agent, ReplyingAgent):
                agent.answers(map(greedy, flat), progress)
                return [self._read(agent, own, progress) for own in views]
            outcomes = shares(agent.odds(flat, self.temperature, progress))
        except NoOdds as obstacle:
            raise type(obstacle)(f"{obstacle}; use --set agent.mode=sampled") from None
        return [*map(self._mean, views, np.split(outcomes, len(views)))]

    def _read(self, agent: ReplyingAgent, views: list[View], progress: Progress) -> Odds:
        """Return one memory's odds from log-probabilities or, for a few memories, by sampling."""
        try:
            # Replies that are read together bear on each other, so no other memory is there.
            decisions = agent.decisions(views, progress, undecided_share=1)
        except NoOdds:
            self._undecided += 1
            most = max(FEW_MEMORIES, UNDECIDED_SHARE * len(self.known))
            if self.prompts.member.agent.mode == "logprobs" or self._undecided > most:
                raise
            return self._sampled([views], progress)[0]
        weights = [label_weights(each, self._words, self.temperature) for each in decisions]
        return self._mean(views, shares(np.array(weights)))

    def _mean(self, views: Sequence[View], outcomes: Floats, replies: int = 0) -> Odds:
        """Return the odds from chances by [order, word or, last, an unusable reply]."""
        said = outcomes[:, :-1]
        if self._is_retried:
            usable = said.sum(axis=1, keepdims=True)
            if usable.min() < NEVER:
                prompt = quoted(views[int(usable.argmin())].prompt[-200:], 200)
                cause = f"at T = {self.temperature:g} it has no usable reply to …{prompt}"
                raise refuse(self._preset, cause)
            said = said / usable
        total = said.sum(axis=0) if said.any() else np.ones(self._words)
        return Odds(total / total.sum(), float(outcomes[:, -1].mean()), replies)

    def _sampled(self, views: Sequence[list[View]], progress: Progress) -> list[Odds]:
        prompts, temperature = self.prompts, self.temperature
        samples = self._samples * len(prompts.orders) // len(views[0])
        asks = [[prompts.samples_of(v, temperature, samples) for v in own] for own in views]
        flat = [each for own in asks for of_view in own for each in of_view]
        answers, found = iter(self._agent.answers(flat, progress)), []
        for own, own_asks in zip(views, asks, strict=True):
            tallies = np.zeros((len(own), self._words + 1))
            for index, of_view in enumerate(own_asks):
                heard = [next(answers) for _ in of_view]
                self._ask_until_usable(own[index], heard, progress)
                tallies[index] = tallies_of(heard, self._words).sum(axis=0)
            replies = int(tallies[:, :-1].sum()) if prompts.member.can_vary(temperature) else 0
            found.append(self._mean(own, tallies / tallies.sum(axis=1, keepdims=True), replies))
        return found

    def _ask_until_usable(self, view: View, heard: list[Answer], progress: Progress) -> None:
        """Add to the answers until one is usable. Usable ones stand in for the others."""
        can_vary = self.prompts.member.can_vary(self.temperature)
        while self._is_retried and can_vary and all(each.option is None for each in heard):
            if len(heard) >= tries("retry"):
                unusable = [each.reply for each in heard]
                raise give_up(self._preset, self.temperature, view.prompt, unusable)
            heard.append(self._agent.answer(*ask(view, self.temperature, len(heard)), progress))
