"""One member of a committee, who gives the odds of each choice for a prompt.

Where log-probabilities stand for a prompt's replies, it is asked once, and the odds are exact.
Otherwise every answer is a live call, and its odds are 1 for the choice that it gave.
"""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from llm_lattice_tui import seeds
from llm_lattice_tui.agents.committee.odds import (
    OTHER_WORDS,
    belies_its_start,
    decision_of,
    tempered,
    weight_of_other_words,
)
from llm_lattice_tui.agents.committee.prompts import Ballot
from llm_lattice_tui.agents.committee.questions import Item
from llm_lattice_tui.agents.deciding import Decision
from llm_lattice_tui.agents.members.recording import Asker
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.errors import (
    Blocked,
    RetryableError,
    ServerError,
    TemperatureRefused,
    UnusableReplies,
)
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.text import quoted

# With on_invalid = "retry", an agent is asked so often before it is left as it was.
MAX_TRIES = 5
# The tokens that a reply may take at first. Room costs nothing until it is used, whereas asking
# again would favour short replies on a server that ignores seeds.
ROOM = 512
# A reply that is cut off all the same is asked again with so many times the room.
MORE_ROOM = (4, 16)
# A reply goes round in circles if its end shrinks to less than this share when compressed.
LOOPING, LOOP_CHARACTERS = 0.15, 2000
# Odds are checked against live replies at a fixed temperature, so that any study reuses them.
CHECK_TEMPERATURE = 1.0
# So many live replies to each question show whether its first letter is the answer.
QUESTION_CHECKS = 6
# The odds of so many prompts are kept at hand. Questions are taken in turn, so that is plenty.
REMEMBERED = 5000


class BlockedQuestion(Blocked):
    """A content filter blocked one of this question's prompts or replies."""

    def __init__(self, item: Item, cause: Blocked) -> None:
        super().__init__(f"the question at {item.where}: {cause}")
        self.item = item


@dataclass(frozen=True)
class Odds:
    """What an agent may answer to one prompt."""

    # By choice in the question's order and, last, for no answer.
    chances: Floats
    # The replies that this takes, and the unusable ones among them. Both are means if it is exact.
    replies: float
    unusable: float
    # The calls behind those replies, which are more where one was cut off.
    calls: float
    # The live reply, or None where the odds come from log-probabilities.
    reply: Reply | None = None

    @property
    def text(self) -> str | None:
        return self.reply.text if self.reply else None


class Respondent:
    """Asks one model under one system prompt. Any thread may use it."""

    def __init__(self, name: str, ask: Asker, seed: int, max_tokens: int, *, exact: bool) -> None:
        self.name = name
        # Whether log-probabilities are read. Even then, some prompts may be asked live.
        self.exact = exact
        # Whether the model can be asked at T = 0.
        self.takes_zero = True
        self._unusable: dict[tuple[str, int], str] = {}
        self._ask = ask
        self._seed = seed
        self._room = max(ROOM, max_tokens)
        self._exact_odds: dict[tuple[str, tuple[int, ...], float], Odds | None] = {}

    @property
    def unusable(self) -> Counter[str]:
        """How often each text came as an unusable live reply."""
        return Counter([*self._unusable.values()])

    def odds(self, ballot: Ballot, prompt: str, temperature: float, occasion: object) -> Odds:
        """Return the odds for a prompt. `occasion` keeps live replies to one prompt apart."""
        if self.exact and (odds := self.exact_odds(ballot, prompt, temperature)):
            return odds
        tries = [temperature] * _tries(ballot, temperature)
        return self._live(ballot, prompt, tries, occasion)

    def baseline(self, ballot: Ballot, temperature: float, occasion: object) -> Odds:
        """Return the answer of one call at T = 0, with as many tries as any other arm has.

        T = 0 would only repeat an unusable reply, so further tries are at the study's temperature.
        So is the first, if the model refuses T = 0.
        """
        first = 0.0 if self.takes_zero else temperature
        tries = [first] + [temperature] * (_tries(ballot, temperature) - 1)
        return self._live(ballot, ballot.alone(), tries, occasion)

    def takes_calls(self, ballot: Ballot, prompts: Sequence[str], temperature: float) -> bool:
        """Return whether any of these prompts needs a live call for each answer."""
        odds = (self.exact_odds(ballot, prompt, temperature) for prompt in prompts)
        return not (self.exact and all(odds))

    def exact_odds(self, ballot: Ballot, prompt: str, temperature: float) -> Odds | None:
        """Return the odds from log-probabilities, or None if they do not stand for the replies."""
        # Questions that differ only in the order of their choices can share a shuffled prompt.
        key = (prompt, ballot.order, temperature)
        remembered = self._exact_odds
        if key in remembered:
            return remembered[key]
        odds, decision = None, self.decision(ballot, prompt)
        if decision and self._stands_for_replies(decision, ballot, prompt, temperature):
            chances = tempered(decision, ballot, temperature)
            unusable, tries = chances[-1], _tries(ballot, temperature)
            replies = float((unusable ** np.arange(tries)).sum())
            chances = np.append(chances[:-1] * replies, unusable**tries)
            odds = Odds(chances, replies, unusable * replies, calls=replies)
        if len(remembered) > REMEMBERED:
            self._exact_odds = {}
        self._exact_odds[key] = odds
        return odds

    def decision(self, ballot: Ballot, prompt: str) -> Decision | None:
        """Return the log-probabilities of the prompt, or None if no one token decides its reply."""
        return decision_of(ballot, self.reply(ballot, prompt, 0.0, None))

    def _stands_for_replies(
        self, decision: Decision, ballot: Ballot, prompt: str, temperature: float
    ) -> bool:
        greedy = self.read(ballot, self.reply(ballot, prompt, 0.0, None))
        if greedy != tempered(decision, ballot, 0.0).argmax():
            return False
        if not temperature:
            return True
        if weight_of_other_words(decision, ballot, temperature) > OTHER_WORDS:
            return False
        # Odds end at the letter, so only live replies show whether the model goes on from there.
        replies = (self.check_reply(ballot, ballot.alone(), n) for n in range(QUESTION_CHECKS))
        return not any(belies_its_start(ballot, reply) for reply in replies)

    def check_reply(self, ballot: Ballot, prompt: str, number: int) -> Reply:
        """Return one of the live replies against which the prompt's odds are checked."""
        return self.reply(ballot, prompt, CHECK_TEMPERATURE, ("check", number))

    def read(self, ballot: Ballot, reply: Reply) -> int | None:
        """Return the choice that a reply gives. One that never ended gives none."""
        return None if reply.cut_off else ballot.read(reply)

    def reply(self, ballot: Ballot, prompt: str, temperature: float, draw: object) -> Reply:
        """Return one whole reply, which is the same whenever the same `draw` is asked for."""
        return self._whole_reply(ballot, *self._question(prompt, temperature, draw))[0]

    def _live(self, ballot: Ballot, prompt: str, tries: Sequence[float], occasion: object) -> Odds:
        """Ask at each temperature of `tries` in turn, until a reply is usable."""
        outcomes, calls = np.eye(len(ballot.order) + 1), 0
        for attempt, temperature in enumerate(tries):
            question, number = self._question(prompt, temperature, (occasion, attempt))
            reply, made = self._whole_reply(ballot, question, number)
            calls += made
            if (choice := self.read(ballot, reply)) is not None:
                return Odds(outcomes[choice], attempt + 1, attempt, calls, reply)
            self._unusable[prompt, number] = reply.text
        return Odds(outcomes[-1], len(tries), len(tries), calls, reply)

    def _question(self, prompt: str, temperature: float, draw: object) -> tuple[Question, int]:
        """Return a call, and the number that tells its reply from others to the same prompt."""
        if self.exact and not temperature:
            return Question(prompt, 0.0, seeds.seed(prompt, bits=31), True, self._room), 0
        number = seeds.seed(self._seed, self.name, draw, bits=48) if temperature else 0
        seed = seeds.seed(prompt, number, bits=31)
        return Question(prompt, temperature, seed, room=self._room), number

    def _whole_reply(self, ballot: Ballot, question: Question, number: int) -> tuple[Reply, int]:
        """Return a reply that our own limit of tokens has not cut short, and the calls it took."""
        reply, calls = self._call(ballot, question, number), 1
        for times in MORE_ROOM:
            if not reply.cut_off or (calls > 1 and _is_looping(reply)):
                return reply, calls
            # The seed stays, so that the same reply goes on. The number keeps it apart when stored.
            longer = replace(question, room=times * self._room)
            reply, calls = self._call(ballot, longer, seeds.seed(number, times, bits=48)), calls + 1
        if reply.cut_off and not _is_looping(reply):
            room = MORE_ROOM[-1] * self._room
            raise UnusableReplies(
                f"the question at {ballot.item.where}: a reply had not ended after {room:,} "
                f"tokens: {quoted(reply.text or reply.thinking)}. Ask for less, lower the "
                f"temperature, or allow more with --set agent.max_tokens={room}"
            )
        return reply, calls

    def _call(self, ballot: Ballot, question: Question, number: int) -> Reply:
        question = replace(question, is_answer=lambda reply: ballot.read(reply) is not None)
        try:
            return self._ask(question, number)
        except (RetryableError, TemperatureRefused):
            raise
        except Blocked as error:
            raise BlockedQuestion(ballot.item, error) from None
        except ServerError as error:
            raise ServerError(f"the question at {ballot.item.where}: {error}") from None


def _tries(ballot: Ballot, temperature: float) -> int:
    return MAX_TRIES if ballot.prompt.on_invalid == "retry" and temperature else 1


def _is_looping(reply: Reply) -> bool:
    """Return whether a reply that was cut off repeats itself, so that no room would end it."""
    end = reply.text[-LOOP_CHARACTERS:]
    packed = zlib.compress(end.encode(errors="replace"))
    # A server may stop a reply of one repeated token by itself, long before our limit.
    return len(packed) < LOOPING * len(end) or bool(re.search(r"(?s)(.{1,30}?)\1{25}\Z", end))
