"""The one way to ask an agent, be it a model, a recording, a rule or a function."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.threads import Threads, mapped
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.llm.server import Question, Reply


@cache
def _shared_rng() -> np.random.Generator:
    return np.random.default_rng(0)


@dataclass(frozen=True)
class View:
    """All that an agent is shown when it is asked once."""

    # The text that a model is sent.
    prompt: str = ""
    # The labels, or a committee's letters. A free answer has none.
    options: tuple[str, ...] = ()
    # The answers of the others, in the order shown.
    peers: tuple[str, ...] = ()
    # The agent's last answer. It has none at first in a committee, or on a lattice or in a group.
    own: str | None = None
    # In a committee, the text at each letter.
    choices: Mapping[str, str] = field(default_factory=dict)
    # In a game, its own answer and its partner's at each remembered meeting, oldest first.
    history: tuple[tuple[str, str], ...] = ()
    system: str = ""
    temperature: float = 1.0
    # A function gets a generator of its own for each call, which the study's seed decides.
    rng: np.random.Generator = field(default_factory=_shared_rng, compare=False)
    # Keeps apart the log-probabilities of views that happen to have the same prompt.
    number: int = field(default=0, repr=False)
    # Gives the index of the option that a reply names, or None if the reply is unusable.
    read: Callable[[Reply], int | None] = field(default=lambda _: None, repr=False, compare=False)


class Draw(NamedTuple):
    """Which of an agent's possible replies to a view is asked for."""

    temperature: float
    seed: int
    # Tells stored replies to one prompt apart. With None, the reply is new and is not stored.
    number: int | None = 0
    want_tokens: bool = False
    # The tokens that the reply may take, in place of `agent.max_tokens`.
    room: int | None = None


class Ask(NamedTuple):
    view: View
    draw: Draw

    @property
    def question(self) -> Question:
        """The call that a server gets."""
        view, draw = self

        def is_answer(reply: Reply) -> bool:
            return view.read(reply) is not None

        return Question(
            view.prompt, draw.temperature, draw.seed, draw.want_tokens, draw.room, is_answer
        )


class Answer(NamedTuple):
    # The index among the view's options, or None if the reply is unusable.
    option: int | None
    reply: Reply


# Gives the answer of the member of this name.
Answerer = Callable[[str, Ask], Answer]


class NoOdds(LatticeError):
    """An agent's odds are not known, for the reason in the message."""


class Agent(ABC):
    """Answers views. Any thread may ask it."""

    def __init__(self, name: str, threads: Threads = 1) -> None:
        self.name = name
        # How many calls it takes at once. For a model, that changes as its servers are learnt.
        self.threads = threads
        # The replies that measurements have used, by the hash of their prompt and draw. Each has
        # only what a summary needs, so that equal ones can be one object.
        self.heard: dict[int, Reply] = {}
        self._distinct: dict[Reply, Reply] = {}

    @property
    def calls(self) -> int:
        """The calls of a model or a function so far."""
        return 0

    @abstractmethod
    def answer(self, view: View, draw: Draw, progress: Progress) -> Answer:
        """Return one answer. The same draw gives the same answer, and is paid for once."""

    @abstractmethod
    def odds(self, views: Sequence[View], temperature: float, progress: Progress) -> Floats:
        """Return log-weights by [view, option or, last, an unusable reply], or raise NoOdds.

        They are logarithms because a probability rounds to 1 at low temperature.
        """

    def answers(self, asks: Iterable[Ask], progress: Progress) -> list[Answer]:
        """Return the answers to a measurement's asks, which are made on the agent's threads."""
        return mapped(partial(self._hear, progress=progress), asks, self.threads, progress)

    def _hear(self, ask: Ask, progress: Progress) -> Answer:
        answer = self.answer(*ask, progress)
        if ask.draw.number is not None:
            reply = answer.reply
            bare = Reply(reply.text, prompt_tokens=reply.prompt_tokens, cut_off=reply.cut_off)
            key = hash((ask.view.prompt, repr(ask.draw)))
            self.heard[key] = self._distinct.setdefault(bare, bare)
        progress.advance()
        return answer

    def holds(self, ask: Ask) -> bool:
        """Return whether the ask can be answered without a call."""
        return True

    def known_replies(self, views: Sequence[View]) -> list[Reply]:
        """Return the replies to these views that are at hand, which tell what a call takes."""
        return []


def shares(log_weights: Floats) -> Floats:
    """Return log-weights as probabilities along their last axis."""
    total = np.logaddexp.reduce(log_weights, axis=-1, keepdims=True)
    return np.asarray(np.exp(log_weights - total))


def log_weights_of(chances: Floats) -> Floats:
    """Return chances by [view, option] as `Agent.odds` gives them, with no unusable reply."""
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(np.pad(chances, [(0, 0), (0, 1)])))


def drawn(view: View, chances: Floats, seed: int) -> Answer:
    """Return an answer that is drawn from the chances of the view's options."""
    option = int(np.random.default_rng(seed).choice(len(chances), p=chances))
    return Answer(option, Reply(view.options[option], cut_off=False))


def tallies_of(answers: Sequence[Answer], options: int) -> Ints:
    """Return a row for each answer, with a 1 at its option or, last, for an unusable reply."""
    said = [options if answer.option is None else answer.option for answer in answers]
    return np.eye(options + 1, dtype=np.int64)[said]
