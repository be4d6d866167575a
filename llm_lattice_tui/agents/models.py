"""Agents whose replies are a language model's: from its server, or from a recording."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from llm_lattice_tui.agents.agent import Agent, Answer, Ask, Draw, NoOdds, View
from llm_lattice_tui.agents.deciding import Decider, Decision, label_weights
from llm_lattice_tui.agents.reader import Reader
from llm_lattice_tui.agents.recording import NotRecorded, RecordedMember, reply_key
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable, quoted
from llm_lattice_tui.base.threads import Threads
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.llm.model import Model
from llm_lattice_tui.llm.server import LOGPROBS_SINCE, Place, Reply

# The share of prompts whose greedy reply may lack a deciding token. Their first token counts.
UNDECIDED_SHARE = 0.1
# The first prompt is asked alone, so that a model which will not do costs little. Each batch then
# has so many times the prompts before it, since a server idles while a batch ends.
BATCH_GROWTH = 3


class Undecisive(NoOdds):
    """The reason lies in the replies to this prompt, and not in the server or the sampler."""

    def __init__(self, message: str, *, is_unusable: bool = False) -> None:
        super().__init__(message)
        # Whether the reply at fault gave no label at all.
        self.is_unusable = is_unusable


def greedy(view: View, room: int | None = None) -> Ask:
    """Return the call that reads log-probabilities.

    It is made at T = 0, since a sampled end of text comes without them.
    """
    return Ask(view, Draw(0.0, seeds.seed(view.prompt, bits=31), view.number, True, room))


class ReplyingAgent(Agent):
    """An agent who replies in text, and whose odds are read from log-probabilities."""

    def __init__(self, name: str, threads: Threads = 1) -> None:
        super().__init__(name, threads)
        self._decided: dict[tuple[str, int], Decision] = {}

    @abstractmethod
    def reply(self, ask: Ask, progress: Progress) -> Reply: ...

    def answer(self, view: View, draw: Draw, progress: Progress) -> Answer:
        reply = self.reply(Ask(view, draw), progress)
        return Answer(view.read(reply), reply)

    def odds(self, views: Sequence[View], temperature: float, progress: Progress) -> Floats:
        keys, options = [(view.prompt, view.number) for view in views], len(views[0].options)
        if not all(key in self._decided for key in keys):
            self.decisions([*dict(zip(keys, views, strict=True)).values()], progress)
        return np.array([label_weights(self._decided[key], options, temperature) for key in keys])

    def obstacle(self) -> str:
        """Return why the server's log-probabilities cannot stand for its replies, or ""."""
        return ""

    def require_logprobs(self, reply: Reply) -> None:
        """Raise NoOdds if a reply came without the log-probabilities that were asked for."""
        if reply.text and not reply.places:
            raise NoOdds(
                self.obstacle()
                or "the server returns no log-probabilities for this model "
                f"(Ollama does from {LOGPROBS_SINCE}, for local models)"
            )

    def decisions(
        self, views: Sequence[View], progress: Progress, undecided_share: float = UNDECIDED_SHARE
    ) -> list[Decision]:
        """Return the log-probabilities at each greedy reply's deciding token, or raise NoOdds."""
        reader = Reader(views[0].options)
        decider = Decider(reader)
        paths: list[list[Place]] = []
        lead_ins = Counter[tuple[str, ...]]()
        while len(paths) < len(views):
            batch = views[len(paths) : len(paths) * (1 + BATCH_GROWTH) or 1]
            answers = self.answers(map(greedy, batch), progress)
            for option, reply in answers:
                self.require_logprobs(reply)
                first = (reply.places or [])[:1]
                if path := decider.path(reply):
                    lead_ins[decider.lead_in(reply.text)] += 1
                paths.append(path or first)
                # Words that differ from prompt to prompt may hold the decision themselves.
                odd = len(paths) - max(lead_ins.values(), default=0)
                # A first token that looks like a label, as in "No idea", would be misread.
                is_misleading = not path and (not first or reader.mentioned(first[0].token))
                if is_misleading or odd > undecided_share * len(views):
                    cause = "no one token decides the reply"
                    if path:
                        cause = "replies lead in with different words, as in"
                    raise Undecisive(f"{cause} {quoted(reply.text)}", is_unusable=option is None)
        if decider.is_ambiguous(paths):
            raise Undecisive("one label is the start of another, so no one token parts them")
        split = decider.split_labels(paths)
        decisions = [decider.decision(path, split) for path in paths]
        for view, decision in zip(views, decisions, strict=True):
            self._decided[view.prompt, view.number] = decision
        return decisions


class ModelAgent(ReplyingAgent):
    """A model, whose every numbered reply is cached before it is used."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.request.model, model.threads)
        self.model = model
        # A results folder's own copy of the replies, from which it is mended if the cache is gone.
        self.journal: Journal | None = None

    @property
    def calls(self) -> int:
        return self.model.calls

    def obstacle(self) -> str:
        return self.model.logprobs_obstacle()

    def reply(self, ask: Ask, progress: Progress) -> Reply:
        question, number = ask.question, ask.draw.number
        if number is None:
            return self.model.ask(question, progress)
        if not self.journal:
            return self.model.cache.reply(question, number, progress)
        return self.journal.recall(
            reply_key(question, number),
            lambda: _trimmed(self.model.cache.reply(question, number, progress)),
        )

    def holds(self, ask: Ask) -> bool:
        number = ask.draw.number
        return number is not None and self.model.cache.find(ask.question, number) is not None

    def known_replies(self, views: Sequence[View]) -> list[Reply]:
        return [each for view in views for each in self.model.cache.replies_to(view.prompt)]


def _trimmed(reply: Reply) -> Reply:
    """Return the reply without the thoughts, tokens and digits that no reading of it needs."""
    places = [
        Place(place.token, [(token, round(logprob, 6)) for token, logprob in place.top])
        for place in reply.places or ()
    ]
    return replace(reply, tokens=None, places=places or None, thinking=reply.thinking[:100])


class RecordedAgent(ReplyingAgent):
    """A model that is replayed from a recording. `design` says in words what that covers."""

    def __init__(self, recorded: RecordedMember, design: str) -> None:
        super().__init__(recorded.model)
        self.recorded = recorded
        self._design = design

    def reply(self, ask: Ask, progress: Progress) -> Reply:
        if reply := self.recorded.reply(reply_key(ask.question, ask.draw.number or 0)):
            return reply
        raise NotRecorded(
            f"the recording of {printable(self.name)} holds no reply to one of these prompts. It "
            f"was made for {printable(self._design)}; keep to that, or ask a model with --model"
        )
