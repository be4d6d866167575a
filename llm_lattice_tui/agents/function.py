"""A user's Python function as an agent, which gives replies in text or odds."""

import math
import pickle
import random
import reprlib
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Mapping, MutableMapping, Sequence
from dataclasses import replace
from inspect import iscoroutine
from numbers import Real
from pathlib import Path
from typing import TypeVar

import numpy as np

from llm_lattice_tui.agents.agent import (
    Agent,
    Answer,
    Ask,
    Draw,
    NoOdds,
    View,
    drawn,
    log_weights_of,
)
from llm_lattice_tui.agents.function_code import FunctionCode, own_traceback
from llm_lattice_tui.agents.function_sample import CallSample, are_alike
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import listed, printable, quoted, without_surrogates
from llm_lattice_tui.base.threads import OneAtATime, mapped
from llm_lattice_tui.base.turns import TURNS
from llm_lattice_tui.errors import CallsSpent, FunctionFailed
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.llm.model import Budget
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset.member import Member

# In characters.
MAX_REPLY = 1_000_000
# At each temperature, the odds of so many views are asked for twice, to see that they are exact.
ASKED_TWICE = 16
# In the journal: the start of the keys of those second results, and the mark that one differed.
AGAIN, AT_RANDOM = "again", "at random"

Item = TypeVar("Item")
Found = TypeVar("Found")


class FunctionAgent(Agent):
    """Calls a function. Its results serve one study only, since nobody knows what it calls.

    A result is kept as a Reply, whose `tokens` hold each option's chance if it was odds.
    """

    def __init__(self, code: FunctionCode, member: Member, seed: int, budget: Budget) -> None:
        super().__init__(code.name, member.agent.threads)
        self.code = code
        # A results folder's journal. Without one, results are kept in memory.
        self._journal: Journal | None = None
        self._sample: CallSample | None = None
        # By temperature, the keys of the second results.
        self._again = defaultdict[str, set[str]](set)
        # By a journal's path, whether the function has changed since that was written.
        self._changes: dict[Path, bool] = {}
        self._results: dict[str, Reply] = {}
        self._member, self._seed, self._budget = member, seed, budget
        self._calls, self._latest = 0, list[Reply]()
        self._lock, self._finding = threading.Lock(), OneAtATime()
        # Other members may bring more threads than this function was written for.
        self._turns = threading.Semaphore(member.agent.threads)

    @property
    def calls(self) -> int:
        return self._calls

    def keep_results_in(self, path: Path) -> None:
        self._journal, self._sample = Journal(path), CallSample(_sample_file(path))
        self._again.clear()
        for key in (each for each in self._held if each.startswith(AGAIN)):
            self._again[key.split()[1]].add(key)

    def has_changed(self, path: Path, progress: Progress) -> bool:
        """Return whether a few of the calls in this journal now give other results."""

        def check(sample: CallSample) -> bool:
            held = Journal(path).replies
            is_proven = AT_RANDOM not in held and any(key.startswith(AGAIN) for key in held)
            return sample.has_changed(
                lambda view, draw: self._call(view, draw, progress)[0],
                lambda *ask: is_proven and _is_for_odds(ask[1]) and _keys(*ask)[0] in held,
            )

        if path not in self._changes:
            try:
                # On a thread, as its other calls are.
                (self._changes[path],) = mapped(
                    check, [CallSample(_sample_file(path))], 1, progress
                )
            except CallsSpent:
                raise CallsSpent(
                    "stopped at --max-calls before the stored results were checked against the "
                    "function, as they are each time that its study goes on; allow more"
                ) from None
        return self._changes[path]

    def answer(self, view: View, draw: Draw, progress: Progress) -> Answer:
        result, _ = self._result(view, draw, progress)
        if result.tokens:
            # A view of a free answer has no options, so the odds bring their own.
            offered = replace(view, options=tuple(option for option, _ in result.tokens))
            return drawn(offered, _chances(result), seeds.seed("odds", self._seed_of(view, draw)))
        return Answer(view.read(result), result)

    def odds(self, views: Sequence[View], temperature: float, progress: Progress) -> Floats:
        others: list[Reply] = []
        draw = Draw(temperature, -1, -1)

        def chances_of(view: View) -> Floats | None:
            if others or AT_RANDOM in self._held:  # no more calls are spent on it
                return None
            result, is_exact = self._result(view, draw, progress)
            if not is_exact:
                others.append(result)
            return _chances(result)

        chances = self._each(chances_of, views, progress)
        if others and not others[0].tokens:
            raise NoOdds("the function gives replies, and not odds")
        if others:
            raise NoOdds("the function, or a library that it calls, draws random numbers")
        twice = self._to_ask_twice(views, draw)
        self._each(lambda key: self._ask_again(key, twice[key], draw, progress), [*twice], progress)
        if AT_RANDOM in self._held:
            raise NoOdds("the function gives other odds when it is asked again")
        if len(views) > 1:
            progress.advance(len(views))
        return log_weights_of(np.array(chances))

    def _each(
        self, work: Callable[[Item], Found], items: Sequence[Item], progress: Progress
    ) -> list[Found]:
        return mapped(work, items, self.threads, progress) if items[1:] else [*map(work, items)]

    def _to_ask_twice(self, views: Sequence[View], draw: Draw) -> dict[str, View]:
        """Return some views from all over these, by the keys of their second results."""
        temperature, count = repr(float(draw.temperature)), min(len(views), ASKED_TWICE)
        chosen = {}
        for view in (views[n * len(views) // count] for n in range(count)):
            key = f"{AGAIN} {temperature} {_keys(view, draw)[0]}"
            with self._lock:
                if key in (keys := self._again[temperature]) or len(keys) < ASKED_TWICE:
                    keys.add(key)
                    chosen[key] = view
        return chosen

    def _ask_again(self, key: str, view: View, draw: Draw, progress: Progress) -> None:
        """Mark the function if its odds vary, as with a service or a generator of its own."""
        if AT_RANDOM in self._held:
            return
        if key not in self._held:
            self._keep(key, self._call(view, draw, progress)[0])
        if not are_alike(self._held[key], self._result(view, draw, progress)[0]):
            self._keep(AT_RANDOM, self._held[key])

    def holds(self, ask: Ask) -> bool:
        return _keys(*ask)[1] in self._held

    def known_replies(self, views: Sequence[View]) -> list[Reply]:
        return self._latest

    @property
    def _held(self) -> MutableMapping[str, Reply]:
        return self._journal.replies if self._journal else self._results

    def _keep(self, key: str, result: Reply) -> None:
        if self._journal:
            self._journal.append(key, result)
        self._held[key] = result

    def _result(self, view: View, draw: Draw, progress: Progress) -> tuple[Reply, bool]:
        """Return the function's result, and whether that is odds which hold for any draw."""
        of_view, of_draw = _keys(view, draw)
        # Only `odds` goes on to check that, so no answer rests on the result of another draw.
        is_for_odds = _is_for_odds(draw)
        with self._finding.on(of_draw, progress):
            if is_for_odds and of_view in self._held:
                return self._held[of_view], True
            if draw.number is not None and of_draw in self._held:
                return self._held[of_draw], False
            if is_for_odds:
                result, is_exact = self._odds_call(view, draw, progress)
            else:
                result, is_exact = self._call(view, draw, progress)[0], False
            if draw.number is not None:
                self._keep(of_view if is_exact else of_draw, result)
        if self._sample:
            self._sample.offer(of_draw, view, draw, result)
        return result, is_exact

    def _odds_call(self, view: View, draw: Draw, progress: Progress) -> tuple[Reply, bool]:
        """Make a call, whose odds are not exact if it draws from `random` or `numpy.random`."""
        # Once may be a library that waits a random time before it tries a request again.
        for _ in range(2):
            before = _global_states()
            result, is_exact = self._call(view, draw, progress)
            if not is_exact or _global_states() == before:
                return result, is_exact
        return result, False

    def _seed_of(self, view: View, draw: Draw) -> int:
        return seeds.seed(self._seed, self._member.name, _keys(view, draw)[1])

    def _call(self, view: View, draw: Draw, progress: Progress) -> tuple[Reply, bool]:
        """Return a new result, and whether that is odds which took nothing from `view.rng`."""
        # A function may wait for a server of its own, which must not hold up the models' calls.
        with TURNS.waiting(), self._turns:
            progress.check()
            return self._invoke(view, draw)

    def _invoke(self, view: View, draw: Draw) -> tuple[Reply, bool]:
        function = self.code.load()
        self._budget.spend(1)
        rng, system = np.random.default_rng(self._seed_of(view, draw)), self._member.system
        untouched = _state_of(rng)
        # The function gets a copy of its own, which it cannot spoil for later calls.
        shown = replace(
            view, choices=dict(view.choices), system=system, temperature=draw.temperature, rng=rng
        )
        started = time.perf_counter()
        try:
            with self.code.watched():
                value = function(shown)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # even sys.exit() must not pass for the end of the work
            cause = f"raised {traceback.format_exception_only(error)[-1].strip()}"
            raise self._failure(cause, shown, own_traceback(error)) from error
        try:
            result = replace(_as_reply(value, view.options), seconds=time.perf_counter() - started)
        except (ValueError, OverflowError) as error:
            raise self._failure(f"returned {error}", shown) from None
        with self._lock:
            self._calls, self._latest = self._calls + 1, [result, *self._latest[:4]]
        # Odds that rest on chance hold for this draw only.
        return result, bool(result.tokens) and _state_of(rng) == untouched

    def _failure(self, cause: str, view: View, trace: Sequence[str] = ()) -> FunctionFailed:
        facts = {
            "prompt": quoted(view.prompt, 2000),
            **{key: reprlib.repr(getattr(view, key)) for key in ("options", "own")},
            "peers": f"{view.peers[:50]}{' …' * (len(view.peers) > 50)}",
            **({"history": reprlib.repr(view.history)} if view.history else {}),
            "temperature": f"{view.temperature:g}",
        }
        lines = ["It was given this view:", *(f"  {key} = {text}" for key, text in facts.items())]
        return FunctionFailed(f"the function {printable(self.name)} {cause}", [*trace, *lines])


def calls_for_odds(views: int) -> int:
    """Return the calls that the odds of so many views take at one temperature."""
    return views + min(views, ASKED_TWICE)


def _state_of(rng: np.random.Generator) -> object:
    """Return what changes when a generator is drawn from, or when others are spawned from it."""
    return rng.bit_generator.state, getattr(rng.bit_generator.seed_seq, "n_children_spawned", 0)


def _global_states() -> object:
    return random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002


def _is_for_odds(draw: Draw) -> bool:
    return draw.number == -1


def _sample_file(journal: Path) -> Path:
    return journal.with_name(f"{journal.name}-sample")


def _keys(view: View, draw: Draw) -> tuple[str, str]:
    """Return the key of a view's exact odds, and that of one draw's result."""
    shown = (view.prompt, view.own, view.peers, [*view.choices.values()], draw.temperature)
    of_view = seeds.digest(*shown, *view.history)[:20]
    return of_view, f"{of_view} {draw.seed} {draw.number}"


def _chances(result: Reply) -> Floats:
    return np.array([chance for _, chance in result.tokens or ()])


def _as_reply(value: object, options: Sequence[str]) -> Reply:
    """Return a function's value as it is kept, or raise ValueError with what it is."""
    if isinstance(value, str):
        if len(value) > MAX_REPLY:
            raise ValueError(f"{len(value):,} characters, and the limit is {MAX_REPLY:,}")
        return Reply(without_surrogates(str(value)), cut_off=False)
    if iscoroutine(value):
        value.close()
        raise ValueError("a coroutine; call it from a plain function, with asyncio.run")
    if not isinstance(value, Mapping):
        options = options or ("18", "20")
        example = f"{{{options[0]!r}: 3, {options[1]!r}: 1}}"
        raise ValueError(
            f"{reprlib.repr(value)}, but must return a reply's text, such as {options[0]!r}, or "
            f"odds, such as {example}"
        )
    if not options:
        value = {without_surrogates(str(answer)): weight for answer, weight in value.items()}
        options = [*value]
    for option, weight in value.items():
        if option not in options:
            known = listed(map(repr, options))
            raise ValueError(f"odds for {reprlib.repr(option)}, but the options are {known}")
        if not (isinstance(weight, Real | np.bool_) and 0 <= float(weight) < math.inf):
            raise ValueError(
                f"the weight {reprlib.repr(weight)} for {option!r}, but a weight must be a finite "
                "number of 0 or more"
            )
    if not any(value.values()):
        raise ValueError("odds in which no option has any weight")
    # Scaled first, since the sum of large weights could overflow.
    weights = np.array([value.get(option, 0) for option in options], float)
    weights /= weights.max()
    chances = (weights / weights.sum()).tolist()
    return Reply("", [*zip(options, chances, strict=True)], cut_off=False)
