"""A few of a function's calls, kept whole, which show whether it still answers as it did."""

import json
import threading
from collections.abc import Callable
from pathlib import Path

from llm_lattice_tui.agents.agent import Draw, View
from llm_lattice_tui.base import seeds
from llm_lattice_tui.llm.exchanges import SPOT_QUESTIONS, change_beyond_chance
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.llm.server import Question, Reply

# Chances that are closer than this differ only by rounding.
ROUNDING = 1e-6
_SHOWN = ("prompt", "options", "peers", "own", "choices", "history", "number")

Call = Callable[[View, Draw], Reply]


def are_alike(one: Reply, other: Reply) -> bool:
    """Return whether two results of a function are the same text, or the same odds."""
    odds, others = dict(one.tokens or ()), dict(other.tokens or ())
    gaps = (abs(odds.get(option, 0) - others.get(option, 0)) for option in odds | others)
    return one.text == other.text and max(gaps, default=0) <= ROUNDING


class CallSample:
    """The calls with the lowest hashes, which lie all over a study."""

    def __init__(self, path: Path) -> None:
        self._journal, self._lock = Journal(path), threading.Lock()
        # Each is a call's hash, and then the call as JSON.
        self._keys = sorted(self._journal.replies)[:SPOT_QUESTIONS]

    def offer(self, name: str, view: View, draw: Draw, result: Reply) -> None:
        """Keep this result if its call is chosen. `name` tells the call from all others."""
        rank = seeds.digest(name)[:20]
        with self._lock:
            if len(self._keys) == SPOT_QUESTIONS and rank > self._keys[-1]:
                return
            shown = {key: getattr(view, key) for key in _SHOWN} | {"choices": dict(view.choices)}
            if (key := f"{rank} {json.dumps([shown, draw])}") not in self._keys:
                self._journal.append(key, result)
                self._keys = sorted([*self._keys, key])[:SPOT_QUESTIONS]

    def has_changed(self, call: Call, is_exact: Callable[[View, Draw], bool]) -> bool:
        """Make the calls again, and return whether their results differ by more than chance.

        Odds that are exact may not differ at all. Other results get a model's spot check, since
        the function may rest on a service that takes no seed.
        """
        results = {key: [self._journal.replies[key]] for key in self._keys}
        for key in self._keys:
            if is_exact(*(asked := _parsed(key))):
                if not are_alike(results.pop(key)[0], call(*asked)):
                    return True

        def ask(question: Question, _: Reply) -> Reply:
            # That check heeds only first words, so a result goes by the first one that is like it.
            seen, new = results[question.prompt], call(*_parsed(question.prompt))
            seen.append(new)
            return Reply(str(next(n for n, each in enumerate(seen) if are_alike(each, new))))

        return bool(change_beyond_chance({Question(key, 0, 0): Reply("0") for key in results}, ask))


def _parsed(key: str) -> tuple[View, Draw]:
    shown, draw = json.loads(key.partition(" ")[2])
    shown["history"] = map(tuple, shown["history"])
    tuples = {name: tuple(shown[name]) for name in ("options", "peers", "history")}
    return View(**shown | tuples), Draw(*draw)
