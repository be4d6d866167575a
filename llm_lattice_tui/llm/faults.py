"""Telling a failing server's text from its model's own, by what the server does.

A reply that answers its question is never doubted. Any other is held back until a control question
has shown that the server works, so that no cache, journal or run ever needs mending.
"""

import math
import re
import threading
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from difflib import SequenceMatcher
from functools import partial
from itertools import cycle, islice
from weakref import WeakValueDictionary

from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.base.turns import TURNS
from llm_lattice_tui.errors import Blocked, RetryableError, TemperatureRefused
from llm_lattice_tui.llm.exchanges import text_change
from llm_lattice_tui.llm.server import Question, Reply, Request, Server

GREETING = Question("Say hello.", 0.0, 0)
# So many of the questions that were last answered serve as controls.
CONTROLS = 3
# If they all fail, they are asked so many times more.
FURTHER_DRAWS = 12
# For so many seconds after a failure, a server is avoided and the text that it sent is doubted.
LATELY = 30
# How often that text must then come again before it stands.
REPEATS_IN_DOUBT = 3
# How often a question must get something else before its first reply is put down to the server.
CONFIRMATIONS = 8
# A text that no seed can confirm is the model's own once it has stood so often.
FAMILIAR = 3
# Even the model's own texts are checked after so many unusable replies in a row.
STREAK = 16
# Two texts are one if they share so much of their first words, or an opening of so many, after
# which a notice may quote the prompt.
LIKENESS, FIRST_WORDS, OPENING = 0.6, 40, 4

# A text's first words, with "#" for each that holds a digit, as an id or a countdown does.
Gist = tuple[str, ...]


def gist_of(reply: Reply) -> Gist:
    words = reply.text.casefold().split(maxsplit=FIRST_WORDS)[:FIRST_WORDS]
    return tuple("#" if re.search(r"\d", word) else word for word in words)


def alike(one: Gist, other: Gist) -> bool:
    return one[:OPENING] == other[:OPENING] or SequenceMatcher(None, one, other).ratio() >= LIKENESS


class Watch:
    """Asks one server, and passes an unusable reply on only if the model meant it."""

    def __init__(
        self, server: Server, request: Request, call: Callable[[Request, Question], Reply]
    ) -> None:
        self._server = server
        self._request = request
        self._send = call
        self._lock = threading.Lock()
        # A lock for each text that is being checked, so that threads share the finding.
        self._turns: WeakValueDictionary[Gist, threading.Lock] = WeakValueDictionary()
        self._answered: deque[Question] = deque(maxlen=CONTROLS)
        # The texts that proved to be the model's own, and the last that merely stood.
        self._own: set[Gist] = set()
        self._stood: deque[Gist] = deque(maxlen=50)
        # The last unusable texts that the study's own questions got, whoever wrote them.
        self._unusable: deque[Gist] = deque(maxlen=STREAK)
        # The hashes of the texts that were cut off.
        self._cut_off: set[int] = set()
        # The last unusable reply with its time, and how many were unusable in a row.
        self._previous: tuple[Question, Gist, float] | None = None
        self._streak = 0
        # The last text that two questions in a row got, and the last that the controls got too.
        self._shared: tuple[Gist, float] = ((), -math.inf)
        self._notice: tuple[Gist, float] = ((), -math.inf)
        # Whether one question with one seed was seen to get different replies.
        self._varies = False

    def ask(self, question: Question) -> Reply:
        """Return the model's reply. Raise RetryableError if the server sends a text of its own."""
        started = time.monotonic()
        reply = self._call(question)
        while not _is_sound(question, reply):
            self._unusable.append(gist_of(reply))
            with TURNS.waiting(), self._turn(gist_of(reply)):
                suspect = self._is_suspect(reply)
                kept = self._examined(question, reply, started) if suspect else reply
            if kept is reply:
                if self._streak >= STREAK:
                    self._require_working(question, reply)
                return reply
            reply = kept  # the server may have failed since the control
        if _answers(question, reply):
            with self._lock:
                self._answered.append(question)
        elif self._answered:
            self._require_working(question, reply)
        return reply

    def _turn(self, gist: Gist) -> threading.Lock:
        with self._lock:
            return self._turns.setdefault(gist, threading.Lock())

    def _call(self, question: Question, request: Request | None = None) -> Reply:
        sent = time.monotonic()
        reply = self._send(request or self._request, question)
        gist = None if _is_sound(question, reply) else gist_of(reply)
        with self._lock:
            if gist is None:
                self._streak = 0
                return reply
            if self._previous:
                other, text, came = self._previous
                # Calls that are in flight together come back in any order.
                if (self._streak or came >= sent) and other != question and alike(text, gist):
                    self._shared = gist, time.monotonic()
            self._previous, self._streak = (question, gist, time.monotonic()), self._streak + 1
        return reply

    def _is_suspect(self, reply: Reply) -> bool:
        gist = gist_of(reply)
        # A broken engine sends blanks, or one character over and over, and so may any model.
        if re.fullmatch(r"|(.)\1{7,}", reply.text.strip()):
            return True
        if gist in self._own:
            return False
        # A hot model rambles up to its limit of tokens in new words each time, as no server does.
        if reply.cut_off and self._cut_off and hash(gist) not in self._cut_off:
            self._cut_off.add(hash(gist))
            return False
        return True

    def _examined(self, question: Question, first: Reply, started: float) -> Reply:
        """Return the suspect reply or, if that was the server's, the one that takes its place.

        Another draw in place of a model's own unusable reply would make those look rarer, so the
        first stands unless there is evidence against it.
        """
        self._require_working(question, first)
        gist = gist_of(first)
        # The server works now, but may have recovered only just.
        if _came(gist, self._notice, since=time.monotonic() - LATELY):
            return self._after_failure(question, first)
        if self._seed_fixes(question):
            reply = self._by_seed(question, first)
        elif _came(gist, self._shared, since=started) and not self._is_familiar(gist):
            reply = self._unless_passing(question, first)
        else:
            reply = first
        if reply is first:
            self._note_standing(first)
        return reply

    def _seed_fixes(self, question: Question) -> bool:
        return not self._varies and (self._server.obeys_seed() or not question.temperature)

    def _is_familiar(self, gist: Gist) -> bool:
        return gist in self._own or sum(alike(gist, each) for each in [*self._stood]) >= FAMILIAR

    def _note_standing(self, reply: Reply) -> None:
        with self._lock:
            self._stood.append(gist := gist_of(reply))
            if self._stood.count(gist) >= FAMILIAR:
                self._own.add(gist)
        if reply.cut_off:
            self._cut_off.add(hash(gist))

    def _after_failure(self, question: Question, first: Reply) -> Reply:
        """Return the first reply that is unlike the text with which the server has just failed."""
        for _ in range(REPEATS_IN_DOUBT):
            reply = self._call(question)
            if not _repeats(question, reply, first):
                return reply
        self._require_working(question, first)
        return first

    def _by_seed(self, question: Question, first: Reply) -> Reply:
        """Return the reply that the question's seed fixes, or the first where it fixes none."""
        second = self._call(question)
        if not text_change(first, second):
            self._own.add(gist_of(first))
            return first
        for _ in range(CONFIRMATIONS):
            if text_change(second, again := self._call(question)):
                if not _is_sound(question, again):
                    self._require_working(question, again)
                self._varies = True
                return first
        return second

    def _unless_passing(self, question: Question, first: Reply) -> Reply:
        """Return a text that came to several questions at once only if it ever comes again."""
        others = []
        for _ in range(CONFIRMATIONS):
            others.append(self._call(question))
            if _repeats(question, others[-1], first):
                self._require_working(question, first)
                self._own.add(gist_of(first))
                return first
        return others[0]

    def _require_working(self, question: Question, suspect: Reply) -> None:
        """Raise unless the server answers a question that it has answered before, or a greeting."""
        with suppress(Blocked):  # a server that filters prompts does read them
            if not self._passes_controls(question, suspect):
                self._notice = gist_of(suspect), time.monotonic()
                sent = quoted(suspect.text, 100) if suspect.text.strip() else "blank replies"
                raise RetryableError(
                    f"the server at {self._server.address} sends {sent} whatever it is asked. None "
                    "of that is kept; see its log or restart it, and run the same command again"
                )

    def _passes_controls(self, question: Question, suspect: Reply) -> bool:
        with self._lock:
            controls, self._streak = [*reversed(self._answered)], 0
        seeded = self._server.obeys_seed() and not self._varies
        for control in controls:
            reply = self._call(control) if seeded else self._coldest(control, self._request)
            if _answers(control, reply):
                return True
        # A seed promises these answers, so a server that changes its words is caught too.
        if seeded and len(controls) == CONTROLS:
            return False
        if controls and not self._is_familiar(gist_of(suspect)):
            # A short greeting may pass a gateway that stops the rest, so the controls, which may
            # have been answered by luck, get further draws instead.
            draws = islice(cycle(controls), FURTHER_DRAWS)
            return any(_answers(control, self._call(control)) for control in draws)
        return self._greets(question, suspect)

    def _greets(self, question: Question, suspect: Reply) -> bool:
        """Return whether the greeting gets a reply that no question of the study has had."""
        greeting = replace(GREETING, temperature=question.temperature)
        ask = partial(self._coldest, greeting, replace(self._request, system=""))
        reply = ask()
        gist, unusable = gist_of(reply), [gist_of(suspect), *self._unusable]
        if not _is_sound(GREETING, reply) or any(alike(gist, each) for each in unusable):
            return False
        if len(gist) < OPENING or "hello" in reply.text.casefold() or _answers(question, reply):
            return True
        # This may be another wording of the notice. A model's own would come each time.
        return not any(text_change(reply, ask()) for _ in range(CONFIRMATIONS))

    def _coldest(self, question: Question, request: Request) -> Reply:
        """Return the reply at T = 0 if the model takes that, or else at the question's own."""
        with suppress(TemperatureRefused):
            return self._call(replace(question, temperature=0.0), request)
        return self._call(question, request)


def _is_sound(question: Question, reply: Reply) -> bool:
    """Return whether a reply answers, or has no text yet because its model was still thinking."""
    if not reply.text.strip():
        # Thinking can use up all the tokens, and some servers hide it.
        return bool(reply.thinking or reply.cut_off)
    return question.is_answer is None or question.is_answer(reply)


def _answers(question: Question, reply: Reply) -> bool:
    """Return whether a reply is sound and shows it. A broken server can cut off a blank too."""
    return bool(reply.text.strip() or reply.thinking) and _is_sound(question, reply)


def _repeats(question: Question, reply: Reply, suspect: Reply) -> bool:
    return not _is_sound(question, reply) and alike(gist_of(reply), gist_of(suspect))


def _came(gist: Gist, sighting: tuple[Gist, float], *, since: float) -> bool:
    return sighting[1] >= since and alike(gist, sighting[0])
