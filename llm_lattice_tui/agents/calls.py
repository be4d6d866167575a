"""How many calls an agent still takes, and what those cost, worked out without making one."""

import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import NamedTuple

from llm_lattice_tui.agents.agent import Agent, Ask, View
from llm_lattice_tui.agents.function import FunctionAgent, calls_for_odds
from llm_lattice_tui.agents.logprobs import check_temperatures, closer_samples, is_reached
from llm_lattice_tui.agents.models import greedy
from llm_lattice_tui.agents.situations import Prompts
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted, duration

# Used until the cache holds timed calls of the model.
ASSUMED_CALL_SECONDS = 0.5
# A chat template's own tokens.
TEMPLATE_TOKENS = 12
# A measurement gives notice before it makes more calls than this, unless they are this quick.
MANY_CALLS, QUICK_SECONDS = 1000, 0.005
# Prompts of more characters than this in all are slow to write out, and to look up.
MANY_CHARACTERS = 200_000


class Span(NamedTuple):
    """What an amount will be if all goes as expected, and the most that it can be."""

    least: float = 0
    most: float = 0

    def plus(self, other: "Span") -> "Span":
        return Span(self.least + other.least, self.most + other.most)


@dataclass(frozen=True)
class CallCost:
    """Calls of a model or a function, with the tokens and the time that they take."""

    calls: Span = field(default_factory=Span)
    # The tokens of the prompts, and the most that the replies can take.
    tokens: Span = field(default_factory=Span)
    seconds: Span = field(default_factory=Span)
    notes: Sequence[str] = ()

    def __add__(self, other: "CallCost") -> "CallCost":
        return CallCost(
            self.calls.plus(other.calls),
            self.tokens.plus(other.tokens),
            self.seconds.plus(other.seconds),
            [*dict.fromkeys([*self.notes, *other.notes])],
        )


@dataclass(frozen=True)
class Meter:
    """Counts and prices one agent's calls. Without `cached`, no server is contacted."""

    agent: Agent
    cached: bool = True

    def to_sample(self, prompts: Prompts, temperatures: Sequence[float]) -> int:
        """Return the calls that sampling a policy at these temperatures still takes."""
        samples = prompts.preset.agent.samples
        return sum(
            self._missing(prompts.sample_asks(temperature, samples), len(prompts) * samples)
            for temperature in set(temperatures)
        )

    def to_read(self, prompts: Prompts) -> int:
        """Return the calls that reading a policy's log-probabilities still takes."""
        return self._missing(map(greedy, prompts.views()), prompts.view_count)

    def to_measure(
        self, prompts: Prompts, mode: str, temperatures: Sequence[float], *, checked: bool = True
    ) -> Span:
        """Return the calls of a policy in any mode but live. `auto` has its check if `checked`."""
        if mode == "logprobs":
            return Span(*[self.to_read(prompts)] * 2)
        asking = calls_for_odds(prompts.for_function().view_count) * len(temperatures)
        if mode == "odds":
            return Span(asking, asking)
        sampling = self.to_sample(prompts, temperatures)
        if mode == "sampled":
            return Span(sampling, sampling)
        if isinstance(self.agent, FunctionAgent):
            # A view that stirs `random` is asked twice, and the last one may rule odds out.
            return Span(min(asking, 1 + sampling), 2 * asking + sampling)
        reading, closer = self.to_read(prompts), 0
        for temperature in check_temperatures(prompts.preset) if checked else ():
            first = self._to_check(prompts, temperature, prompts.check_samples)
            reading += first
            if is_reached(temperature, prompts.preset.run.temperatures) or not prompts.KEEPS_CHECKS:
                closer += self._to_check(prompts, temperature, closer_samples(prompts)) - first
        return Span(reading, reading + closer + sampling)

    def _to_check(self, prompts: Prompts, temperature: float, samples: int) -> int:
        count = samples * len(prompts.check_views)
        return self._missing(prompts.check_asks(temperature, samples), count)

    def _missing(self, asks: Iterator[Ask], count: int) -> int:
        """Return how many of `count` asks need a call. Of very many, the first speaks for all."""
        first = next(asks)
        if count * len(first.view.prompt) > MANY_CHARACTERS and not self._holds(first):
            return count
        needed = (ask for ask in chain([first], asks) if not self._holds(ask))
        return len({(view.prompt, view.own, draw) for view, draw in needed})

    def _holds(self, ask: Ask) -> bool:
        return self.cached and self.agent.holds(ask)

    def seconds_per_call(self, views: Sequence[View]) -> float | None:
        """Return the median time of the known calls to these views, if there are any."""
        replies = self.agent.known_replies(views) if self.cached else []
        return statistics.median(reply.seconds for reply in replies) if replies else None

    def prompt_tokens(self, views: Sequence[View]) -> list[int]:
        """Return the lengths of these views' prompts, wherever a server has counted them."""
        replies = self.agent.known_replies(views) if self.cached else []
        return [reply.prompt_tokens for reply in replies if reply.prompt_tokens]

    def priced(self, calls: Span, views: Sequence[View], guess: float, replies: Span) -> CallCost:
        """Return the cost of so many calls, which are like those to `views`.

        A prompt has `guess` tokens unless a server has counted them, and a reply has `replies`.
        """
        whole = Span(*map(round, calls))
        if isinstance(self.agent, FunctionAgent):
            return CallCost(whole, notes=["The function's own time and tokens are not counted."])
        prompt = statistics.mean(self.prompt_tokens(views) or [guess])
        tokens = [
            round(count * (prompt + reply)) for count, reply in zip(calls, replies, strict=True)
        ]
        timed, notes = self.seconds_per_call(views), []
        if timed is None and calls.most:
            notes.append(f"No such call is timed yet, so {ASSUMED_CALL_SECONDS} s is assumed.")
        seconds = [count * (timed or ASSUMED_CALL_SECONDS) for count in calls]
        return CallCost(whole, Span(*tokens), Span(*seconds), notes)

    def of_crowd(self, prompts: Prompts, calls: Span, mode: str) -> CallCost:
        """Return the cost of a crowd's calls in this mode, with what a reader must know of it."""
        preset, notes = prompts.preset, []
        if mode == "auto" and calls.least < calls.most:
            notes.append("The larger figures apply if `auto` finds that it must sample.")
        if mode in prompts.RETRIED_MODES and preset.prompt.on_invalid == "retry":
            notes.append("Asking again after unusable replies can take more calls.")
        replies = Span(preset.agent.max_tokens, preset.agent.max_tokens)
        guess = guess_tokens(f"{preset.prompt.system} {prompts.longest}") + prompts.extra_tokens
        return CallCost(notes=notes) + self.priced(calls, prompts.check_views, guess, replies)

    def give_notice(
        self, needed: Sequence[tuple[Prompts, int]], because: str, key: str, progress: Progress
    ) -> None:
        """Say what a measurement is about to take, if that is many calls. Less of `key` helps."""
        seconds, pace = 0.0, ASSUMED_CALL_SECONDS
        for prompts, count in needed:
            pace = self.seconds_per_call(prompts.check_views) or pace
            seconds += count * pace
        calls = sum(count for _, count in needed)
        is_quick = isinstance(self.agent, FunctionAgent) and pace < QUICK_SECONDS
        if calls > MANY_CALLS and not is_quick:
            progress.before_many_calls(
                f"Measuring {self.agent.name} takes {counted(calls, 'more call')}, or about "
                f"{duration(seconds)}, because {because}. A lower {key} would take fewer."
            )


def guess_tokens(text: str) -> int:
    """Return the tokens of a prompt with this text, as tokenisers commonly count them."""
    return TEMPLATE_TOKENS + len(re.findall(r"\w{1,8}|[^\w ]", text))
