"""The reply cache, through which each distinct question is paid for once."""

from collections import defaultdict
from dataclasses import asdict
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from llm_lattice_tui import paths, seeds
from llm_lattice_tui.apis import without_context
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.progress import Progress

if TYPE_CHECKING:
    from llm_lattice_tui.llm.model import Model


class Draw(NamedTuple):
    """What tells apart the cached replies to one prompt."""

    temperature: float
    want_tokens: bool
    number: int


class ReplyCache:
    """The replies of one model to one request, in one journal. Any thread may use it.

    A reply's key is its prompt and its `Draw`. The seed is left out, so that studies with
    different seeds share replies; the draw's number keeps independent replies apart.
    """

    def __init__(self, model: "Model") -> None:
        self._model = model
        # The digest names the weights, whatever the model is called.
        sent = asdict(model.request) | {"model": None, "options": without_context(model.options())}
        name = seeds.digest(asdict(model.identify()), sent)[:32]
        self._journal = Journal(paths.cache_dir() / "replies" / f"{name}.journal")
        self._by_prompt: dict[str, dict[Draw, Reply]] = defaultdict(dict)
        for key, reply in self._journal.replies.items():
            self._index(key, reply)

    def replies_to(self, prompt: str) -> dict[Draw, Reply]:
        """Return all cached replies to this prompt."""
        return dict(self._by_prompt.get(_digest(prompt), {}))

    def find(self, question: Question, number: int) -> Reply | None:
        """Return the cached reply with this number, or None. No call is made."""
        return self._journal.replies.get(_key(question, number))

    def reply(self, question: Question, number: int, progress: Progress) -> Reply:
        """Return the reply with this number, asking the model if it is not cached."""
        key = _key(question, number)
        reply = self._journal.recall(key, partial(self._model.ask, question, progress))
        self._index(key, reply)
        return reply

    def _index(self, key: str, reply: Reply) -> None:
        digest, temperature, wanted, number = key.split()
        self._by_prompt[digest][Draw(float(temperature), wanted == "tokens", int(number))] = reply


def _digest(prompt: str) -> str:
    return seeds.digest(prompt)[:32]


def _key(question: Question, number: int) -> str:
    wanted = "tokens" if question.want_tokens else "text"
    return f"{_digest(question.prompt)} {float(question.temperature)!r} {wanted} {number}"
