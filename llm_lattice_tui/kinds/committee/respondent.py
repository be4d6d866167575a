"""One member's answers to a committee's prompts: from its odds where they serve, or else live."""

import re
import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from llm_lattice_tui.agents.deciding import LEADS_ON, UNUSABLE, Decider, Decision, label_weights
from llm_lattice_tui.agents.recording import Asker
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.errors import (
    Blocked,
    RetryableError,
    ServerError,
    TemperatureRefused,
    UnusableReplies,
)
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.questions import LETTERS, Item
from llm_lattice_tui.llm.server import Question, Reply

# In words, as in "The correct answer is".
MAX_LEAD_IN = 5
# A prompt whose odds leave more than this on other words is asked live. The rest counts as
# unusable, which moves an accuracy by no more than the margin within which two are "the same".
OTHER_WORDS = 0.02

_FIRST_WORD = re.compile(r"[^\W_]+")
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


def decision_of(ballot: Ballot, greedy: Reply) -> Decision | None:
    """Return the log-probabilities up to the reply's letter, or None if no one token decides it."""
    decider = Decider(ballot.reader)
    # A long lead-in may hold reasons, after which the letter is a foregone conclusion.
    if len(decider.lead_in(greedy.text)) > MAX_LEAD_IN or ballot.choice_named(greedy) is not None:
        return None
    path = decider.path(greedy)
    return decider.decision(path, set()) if path else None


def tempered(decision: Decision, ballot: Ballot, temperature: float) -> Floats:
    """Return the chance that one reply gives each choice and, last, that it has other words."""
    weights = label_weights(decision, len(ballot.order), temperature)
    by_letter = np.exp(weights - np.logaddexp.reduce(weights))
    return np.append(by_letter[np.argsort(ballot.order)], by_letter[-1])


def weight_of_other_words(decision: Decision, ballot: Ballot, temperature: float) -> float:
    """Return the chance of a reply whose answer the odds do not show.

    Such a reply leaves the greedy lead-in, or has a token that can begin another choice's text,
    as "b" begins "billing". Only live replies show whether a capital does that.
    """
    certain: Decision = []
    for place in decision:
        greedy = max(place, key=lambda each: each[1])[0].strip()
        certain.append([])
        for token, logprob, meaning in place:
            leaves_lead_in = meaning == LEADS_ON and token.strip() != greedy
            is_small_letter = meaning >= 0 and token.islower()
            if leaves_lead_in or (is_small_letter and _can_begin_words(token, meaning, ballot)):
                meaning = UNUSABLE
            certain[-1].append((token, logprob, meaning))
    return float(tempered(certain, ballot, temperature)[-1])


def _can_begin_words(token: str, letter: int, ballot: Ballot) -> bool:
    if token.strip() in ("a", "i"):
        return True
    others = [choice for choice in ballot.order if choice != ballot.order[letter]]
    texts = (ballot.item.choices[choice].casefold() for choice in others)
    return any(text.startswith(token.strip()) for text in texts)


def belies_its_start(ballot: Ballot, reply: Reply) -> bool:
    """Return whether a reply starts with a letter, as odds would see it, but gives another answer.

    "Billing" does so if that is not choice B, and so does "A. No, on second thought C".
    """
    word = _FIRST_WORD.search(reply.text)
    if not word or (letter := LETTERS.find(word[0][0].upper())) not in range(len(ballot.order)):
        return False
    spelled = (_FIRST_WORD.match(choice.casefold()) for choice in ballot.item.choices)
    if len(word[0]) > 1 and word[0].casefold() not in (each[0] for each in spelled if each):
        return False  # a word such as "Answer", which has a token of its own
    return ballot.read(reply) != ballot.order[letter]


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
