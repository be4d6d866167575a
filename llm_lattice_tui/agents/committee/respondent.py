"""One member of a committee, who gives the odds of each choice for a prompt.

Where log-probabilities serve, each distinct prompt is asked once, and the odds are exact. Otherwise
every answer is a live call, and its odds are 1 for the choice that it gave.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from llm_lattice_tui import seeds
from llm_lattice_tui.agents.committee.prompts import Ballot
from llm_lattice_tui.agents.deciding import Decider, Decision, label_weights
from llm_lattice_tui.agents.members.recording import Asker
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.errors import RetryableError, ServerError
from llm_lattice_tui.llm.server import Question, Reply

# How often an agent is asked before it casts no vote.
MAX_TRIES = 5
# In words, as in "The correct answer is".
MAX_LEAD_IN = 5
# The odds of so many prompts are kept at hand. Questions are taken in turn, so that is plenty.
REMEMBERED = 5000


@dataclass(frozen=True)
class Odds:
    """What an agent may answer to one prompt."""

    # By choice in the file's order and, last, for no answer.
    chances: Floats
    # The replies that this takes, and the unusable ones among them. Both are means if it is exact.
    replies: float
    unusable: float
    # The live reply, or None where the odds come from log-probabilities.
    reply: Reply | None = None

    @property
    def text(self) -> str | None:
        return self.reply.text if self.reply else None


class Respondent:
    """Asks one model under one system prompt. Any thread may use it."""

    def __init__(self, name: str, ask: Asker, seed: int, *, exact: bool) -> None:
        self.name = name
        # Whether log-probabilities stand for this member's replies.
        self.exact = exact
        self.unusable = Counter[str]()
        self._ask = ask
        self._seed = seed
        self._exact_odds: dict[tuple[str, tuple[int, ...], float], Odds] = {}

    def odds(self, ballot: Ballot, prompt: str, temperature: float, occasion: object) -> Odds:
        """Return the odds for a prompt. `occasion` keeps live replies to one prompt apart."""
        # Questions that differ only in the order of their choices can share a shuffled prompt.
        key = (prompt, ballot.order, temperature)
        if (known := self._exact_odds.get(key)) is not None:
            return known
        decision = self.decision(ballot, prompt) if self.exact else None
        if decision is None:
            return self._live(ballot, prompt, temperature, occasion)
        if len(self._exact_odds) > REMEMBERED:
            self._exact_odds.clear()
        chances = tempered(decision, ballot, temperature)
        unusable, replies = chances[-1], 1.0
        if ballot.prompt.on_invalid == "retry" and temperature:
            replies = float((unusable ** np.arange(MAX_TRIES)).sum())
            chances = np.append(chances[:-1] * replies, unusable**MAX_TRIES)
        self._exact_odds[key] = odds = Odds(chances, replies, unusable * replies)
        return odds

    def greedy_reply(self, ballot: Ballot, prompt: str) -> Reply:
        """Return the reply at T = 0 with its log-probabilities."""
        return self._reply(ballot, Question(prompt, 0.0, seeds.seed(prompt, bits=31), True), 0)

    def decision(self, ballot: Ballot, prompt: str) -> Decision | None:
        """Return the log-probabilities of the prompt, or None if no one token decides its reply."""
        reply, decider = self.greedy_reply(ballot, prompt), Decider(ballot.reader)
        # A long lead-in may hold reasons, after which the letter is a foregone conclusion.
        if len(decider.lead_in(reply.text)) > MAX_LEAD_IN or ballot.choice_named(reply) is not None:
            return None
        path = decider.path(reply)
        return decider.decision(path, set()) if path else None

    def live_reply(self, ballot: Ballot, prompt: str, temperature: float, draw: object) -> Reply:
        """Return one live reply, which is the same whenever the same `draw` is asked for."""
        number = seeds.seed(self._seed, self.name, draw, bits=48) if temperature else 0
        question = Question(prompt, temperature, seeds.seed(prompt, number, bits=31))
        return self._reply(ballot, question, number)

    def _live(self, ballot: Ballot, prompt: str, temperature: float, occasion: object) -> Odds:
        tries = MAX_TRIES if ballot.prompt.on_invalid == "retry" and temperature else 1
        outcomes = np.eye(len(ballot.order) + 1)
        for attempt in range(tries):
            reply = self.live_reply(ballot, prompt, temperature, (occasion, attempt))
            if (choice := ballot.read(reply)) is not None:
                return Odds(outcomes[choice], attempt + 1, attempt, reply)
            self.unusable[reply.text] += 1
        return Odds(outcomes[-1], tries, tries, reply)

    def _reply(self, ballot: Ballot, question: Question, number: int) -> Reply:
        try:
            return self._ask(question, number)
        except RetryableError:
            raise
        except ServerError as error:
            raise ServerError(f"the question at {ballot.item.where}: {error}") from None


def tempered(decision: Decision, ballot: Ballot, temperature: float) -> Floats:
    """Return the chance that one reply gives each choice and, last, that it is unusable."""
    weights = label_weights(decision, len(ballot.order), temperature)
    by_letter = np.exp(weights - np.logaddexp.reduce(weights))
    return np.append(by_letter[np.argsort(ballot.order)], by_letter[-1])
