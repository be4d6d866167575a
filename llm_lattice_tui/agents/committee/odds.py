"""Reading the odds of each choice from a greedy reply, and judging whether they stand for replies.

They do where a reply is sure to reach the deciding token, and where the tokens there are letters.
A reply that starts with other words may end in any choice, or in none.
"""

import re

import numpy as np

from llm_lattice_tui.agents.committee.prompts import Ballot
from llm_lattice_tui.agents.committee.questions import LETTERS
from llm_lattice_tui.agents.deciding import LEADS_ON, UNUSABLE, Decider, Decision, label_weights
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.llm.server import Reply

# In words, as in "The correct answer is".
MAX_LEAD_IN = 5
# A prompt whose odds leave more than this on other words is asked live. The rest counts as
# unusable, which moves an accuracy by no more than the margin within which two are "the same".
OTHER_WORDS = 0.02

_FIRST_WORD = re.compile(r"[^\W_]+")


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
