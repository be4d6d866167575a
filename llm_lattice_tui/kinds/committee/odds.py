"""What an agent may answer to one prompt, and how log-probabilities tell that."""

import re
from dataclasses import dataclass
from operator import itemgetter

import numpy as np

from llm_lattice_tui.agents.agent import shares
from llm_lattice_tui.agents.deciding import LEADS_ON, UNUSABLE, Decider, Decision, label_weights
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.questions import LETTERS
from llm_lattice_tui.kinds.committee.spending import Cost
from llm_lattice_tui.llm.server import Reply

# In words, as in "The correct answer is".
MAX_LEAD_IN = 5
# A prompt whose odds leave more than this on other words is asked live. The rest counts as
# unusable, which moves an accuracy by no more than the margin within which two are "the same".
OTHER_WORDS = 0.02

_FIRST_WORD = re.compile(r"[^\W_]+")


@dataclass(frozen=True)
class Odds:
    """What an agent may answer to one prompt."""

    # By choice in the question's order and, last, for no answer.
    chances: Floats
    # The replies that this takes, and the unusable ones among them. Both are means if it is exact.
    replies: float
    unusable: float
    # It has more calls than there are replies where one was cut off.
    cost: Cost
    # The live reply, or None where the odds come from log-probabilities.
    reply: Reply | None = None

    @property
    def text(self) -> str | None:
        return self.reply.text if self.reply else None

    @property
    def choice(self) -> int | None:
        """The likeliest choice, or None if no answer is likelier."""
        likeliest = int(self.chances.argmax())
        return None if likeliest == len(self.chances) - 1 else likeliest


def decision_of(ballot: Ballot, likeliest: Reply) -> Decision | None:
    """Return the log-probabilities up to the reply's letter, or None if no one token decides it."""
    decider = Decider(ballot.reader)
    # A long lead-in may hold reasons, after which the letter is a foregone conclusion.
    if (
        len(decider.lead_in(likeliest.text)) > MAX_LEAD_IN
        or ballot.choice_named(likeliest) is not None
    ):
        return None
    path = decider.path(likeliest)
    return decider.decision(path, set()) if path else None


def tempered(decision: Decision, ballot: Ballot, temperature: float) -> Floats:
    """Return the chance that one reply gives each choice and, last, that it has other words."""
    return by_choice(label_weights(decision, len(ballot.order), temperature), ballot)


def greedy_choice(decision: Decision, ballot: Ballot) -> int:
    """Return the choice that the likeliest tokens give, or UNUSABLE."""
    meanings = (max(place, key=itemgetter(1))[2] for place in decision)
    letter = next((each for each in meanings if each != LEADS_ON), UNUSABLE)
    return UNUSABLE if letter == UNUSABLE else ballot.order[letter]


def by_choice(log_weights: Floats, ballot: Ballot) -> Floats:
    """Return the log-weights of a ballot's letters as chances, in the order of the question."""
    chances = np.empty(len(log_weights))
    chances[[*ballot.order, -1]] = shares(log_weights)
    return chances


def weight_of_other_words(decision: Decision, ballot: Ballot, temperature: float) -> float:
    """Return the chance of a reply whose answer the odds do not show.

    Such a reply leaves the greedy lead-in, or has a token that can begin another choice's text,
    as "b" begins "billing". Only live replies show whether a capital does that.
    """
    certain: Decision = []
    for place in decision:
        chosen = max(place, key=itemgetter(1))[0].strip()
        certain.append([])
        for token, logprob, meaning in place:
            leaves_lead_in = meaning == LEADS_ON and token.strip() != chosen
            is_small_letter = meaning >= 0 and token.islower()
            if leaves_lead_in or (is_small_letter and _can_begin_words(token, meaning, ballot)):
                meaning = UNUSABLE
            certain[-1].append((token, logprob, meaning))
    return float(tempered(certain, ballot, temperature)[-1])


def _can_begin_words(token: str, letter: int, ballot: Ballot) -> bool:
    if token.strip() in ("a", "i"):
        return True
    others = [choice for choice in ballot.order if choice != ballot.order[letter]]
    texts = (ballot.names[choice].casefold() for choice in others)
    return any(text.startswith(token.strip()) for text in texts)


def belies_its_start(ballot: Ballot, reply: Reply) -> bool:
    """Return whether a reply starts with a letter, as odds would see it, but gives another answer.

    "Billing" does so if that is not choice B, and so does "A. No, on second thought C".
    """
    word = _FIRST_WORD.search(reply.text)
    if not word or (letter := LETTERS.find(word[0][0].upper())) not in range(len(ballot.order)):
        return False
    spelled = (_FIRST_WORD.match(choice.casefold()) for choice in ballot.names)
    if len(word[0]) > 1 and word[0].casefold() not in (each[0] for each in spelled if each):
        return False  # a word such as "Answer", which has a token of its own
    return ballot.read(reply) != ballot.order[letter]


def certain(choice: int | None, ballot: Ballot) -> Floats:
    """Return the chances of an answer that was given, by choice and, last, for no answer."""
    chances = np.zeros(len(ballot.names) + 1)
    chances[-1 if choice is None else choice] = 1
    return chances
