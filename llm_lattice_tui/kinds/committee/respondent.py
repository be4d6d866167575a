"""One member's answers to a committee's prompts: from its odds where they serve, or else live."""

import re
import zlib
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, TypeVar, cast

from llm_lattice_tui.agents.agent import Agent, Answer, Ask, Draw, NoOdds, View
from llm_lattice_tui.agents.deciding import Decision
from llm_lattice_tui.agents.models import ModelAgent, ReplyingAgent, greedy
from llm_lattice_tui.agents.usable import tries
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.base.threads import OneAtATime, for_each
from llm_lattice_tui.errors import (
    Blocked,
    LatticeError,
    RetryableError,
    ServerError,
    TemperatureRefused,
    UnusableReplies,
)
from llm_lattice_tui.kinds.committee.odds import (
    OTHER_WORDS,
    Odds,
    belies_its_start,
    by_choice,
    certain,
    decision_of,
    greedy_choice,
    tempered,
    weight_of_other_words,
)
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.questions import Item
from llm_lattice_tui.kinds.committee.spending import Cost
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset.member import Member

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

Found = TypeVar("Found")
# Work that waits for a server, by a key that tells it from other work.
Errands = dict[Hashable, Callable[[], object]]


class BlockedQuestion(Blocked):
    """A content filter blocked one of this question's prompts or replies."""

    def __init__(self, item: Item, cause: Blocked) -> None:
        super().__init__(f"the question at {item.where}: {cause}")
        self.item = item


class Respondent:
    """Asks one member of a committee. Any thread may use it."""

    def __init__(
        self, member: Member, agent: Agent, seed: int, progress: Progress, *, exact: bool
    ) -> None:
        self.member, self.name = member, member.name
        # Whether its odds are used. Even then, some views may be asked live.
        self.exact = exact
        # Why a function that gave odds at first was asked live for some view, or "".
        self.obstacle = ""
        # Whether it can be asked at T = 0.
        self.takes_zero = True
        self._unusable: dict[tuple[int, int | None], str] = {}
        self._agent, self._seed, self._progress = agent, seed, progress
        self._room = max(ROOM, member.agent.max_tokens)
        self._remembered: dict[Hashable, Any] = {}
        self._finding = OneAtATime()

    @property
    def unusable(self) -> Counter[str]:
        """How often each text came as an unusable live reply."""
        return Counter([*self._unusable.values()])

    def odds(self, ballot: Ballot, view: View, temperature: float, occasion: object) -> Odds:
        """Return the odds for a view. `occasion` keeps live replies to one view apart."""
        temperature = self.member.temperature_at(temperature)
        if self.exact and (odds := self._exact(ballot, view, temperature)):
            return odds
        return self._live(ballot, view, [temperature] * self._tries(ballot, temperature), occasion)

    def baseline(self, ballot: Ballot, temperature: float, occasion: object) -> Odds:
        """Return the answer of one call at T = 0, with as many tries as any other arm has.

        T = 0 would only repeat an unusable reply, so further tries are at the study's temperature.
        So is the first, if the model refuses T = 0.
        """
        temperature, view = self.member.temperature_at(temperature), ballot.alone()
        if self.exact and not isinstance(self._agent, ReplyingAgent):
            if odds := self._exact(ballot, view, 0.0):
                return odds
        first = 0.0 if self.takes_zero else temperature
        temperatures = [first] + [temperature] * (self._tries(ballot, temperature) - 1)
        return self._live(ballot, view, temperatures, occasion)

    def takes_calls(self, ballot: Ballot, views: Sequence[View], temperature: float) -> bool:
        """Return whether any of these views needs a live call for each answer."""
        temperature = self.member.temperature_at(temperature)
        return not (self.exact and all(self._exact(ballot, view, temperature) for view in views))

    def errands(self, ballot: Ballot, view: View, temperature: float, occasion: object) -> Errands:
        """Return what `odds` would first wait for. Doing it stores replies, and reads none."""
        temperature = self.member.temperature_at(temperature)
        if not self.exact:
            return self._fetching(ballot, view, self._draw(view, temperature, (occasion, 0)))
        key = _key(ballot, view, temperature)
        if key in self._remembered or key in self._finding:
            return {}
        if not self._fetching(ballot, view, greedy(view, self._room).draw):
            return {}
        return {(self.name, key): partial(self._exact, ballot, view, temperature)}

    def _fetching(self, ballot: Ballot, view: View, draw: Draw) -> Errands:
        if not isinstance(self._agent, ModelAgent) or self._agent.holds(Ask(view, draw)):
            return {}
        return {(self.name, view.prompt, draw): partial(self._whole_answer, ballot, view, draw)}

    def run(self, errands: Errands) -> None:
        """Do the errands side by side. A failure is raised here, and stops no other question."""
        failures: list[LatticeError] = []

        def attempt(errand: Callable[[], object]) -> None:
            try:
                if not failures:
                    errand()
            except LatticeError as failure:
                failures.append(failure)

        if len(errands) > 1 and self._agent.threads != 1:
            for_each(attempt, errands.values(), len(errands), self._progress)
        else:
            for errand in errands.values():
                errand()
        if failures:
            raise failures[0]

    def fetch(self, asks: Iterable[tuple[Ballot, View, float, object]]) -> None:
        """Have the replies stored, all at once, that `answer` will need for these arguments."""
        errands: Errands = {}
        for ballot, view, temperature, occasion in asks:
            errands |= self._fetching(ballot, view, self._draw(view, temperature, occasion))
        self.run(errands)

    def fetch_checks(self, trials: Iterable[tuple[Ballot, View]], samples: int) -> None:
        """Have the first replies stored that `check_answer` will need for these views."""
        numbers = range(samples)
        self.fetch((*trial, CHECK_TEMPERATURE, ("check", n)) for trial in trials for n in numbers)

    def _once(self, key: Hashable, find: Callable[[], Found]) -> Found:
        """Return what `find` gives. A question's sittings go together, and share that."""
        if key not in (remembered := self._remembered):
            with self._finding.on(key, self._progress):
                if len(self._remembered) > REMEMBERED:
                    self._remembered = {}
                if key not in (remembered := self._remembered):
                    remembered[key] = find()
        return cast("Found", remembered[key])

    def _tries(self, ballot: Ballot, temperature: float) -> int:
        can_vary = self.member.can_vary(temperature)
        return tries(ballot.prompt.on_invalid, can_vary=can_vary, is_needed=False)

    def _exact(self, ballot: Ballot, view: View, temperature: float) -> Odds | None:
        """Return the agent's own odds, or None if it has none that stand for its replies."""
        find = partial(self._find_exact, ballot, view, temperature)
        return self._once(_key(ballot, view, temperature), find)

    def _find_exact(self, ballot: Ballot, view: View, temperature: float) -> Odds | None:
        if not isinstance(self._agent, ReplyingAgent):
            try:
                weights = self._agent.odds([view], temperature, self._progress)[0]
            except NoOdds as obstacle:
                self.obstacle = str(obstacle)
                return None
            return self._with_tries(by_choice(weights, ballot), ballot, temperature, None)
        # A letter is harder to read from log-probabilities than a label, so each view is vetted.
        likeliest = self.answer(ballot, view, 0.0, None)
        decision = decision_of(ballot, likeliest.reply)
        if decision and self._stands_for_replies(decision, ballot, likeliest, temperature):
            chances = tempered(decision, ballot, temperature)
            return self._with_tries(chances, ballot, temperature, likeliest.reply)
        return None

    def _with_tries(
        self, chances: Floats, ballot: Ballot, temperature: float, likeliest: Reply | None
    ) -> Odds:
        """Return an answer's odds from one reply's. Each try costs what the likeliest did."""
        unusable, count = float(chances[-1]), self._tries(ballot, temperature)
        replies = sum(unusable**earlier for earlier in range(count))
        chances = chances * replies
        chances[-1] = unusable**count
        cost = Cost.of(likeliest, self.member.agent.price).times(replies)
        return Odds(chances, replies, unusable * replies, cost)

    def _stands_for_replies(
        self, decision: Decision, ballot: Ballot, likeliest: Answer, temperature: float
    ) -> bool:
        if not self._shows_the_letter(decision, ballot, likeliest, temperature):
            return False
        key = ("checks", _key(ballot, ballot.alone(), CHECK_TEMPERATURE))
        return not (temperature and self._once(key, lambda: any(self._revised(ballot))))

    def _shows_the_letter(
        self, decision: Decision, ballot: Ballot, likeliest: Answer, temperature: float
    ) -> bool:
        """Return whether the odds give the greedy answer, and leave little on other words."""
        if self.choice(ballot, likeliest) != greedy_choice(decision, ballot):
            return False
        other_words = weight_of_other_words(decision, ballot, temperature) if temperature else 0
        return other_words <= OTHER_WORDS

    def revisions(self, ballot: Ballot, temperature: float) -> list[Reply]:
        """Return the checks that revise their letter, if the question's odds pass all else."""
        if not (temperature := self.member.temperature_at(temperature)):
            return []
        likeliest = self.answer(ballot, ballot.alone(), 0.0, None)
        decision = decision_of(ballot, likeliest.reply)
        if decision and self._shows_the_letter(decision, ballot, likeliest, temperature):
            return [*self._revised(ballot)]
        return []

    def _revised(self, ballot: Ballot) -> Iterator[Reply]:
        """Yield the checks of a question that go on from a letter, where odds end, to another."""
        alone = ballot.alone()
        self.fetch_checks([(ballot, alone)], QUESTION_CHECKS)
        checks = (self.check_answer(ballot, alone, number) for number in range(QUESTION_CHECKS))
        return (each.reply for each in checks if belies_its_start(ballot, each.reply))

    def check_answer(self, ballot: Ballot, view: View, number: int) -> Answer:
        """Return one of the live answers against which the view's odds are checked."""
        return self.answer(ballot, view, CHECK_TEMPERATURE, ("check", number))

    def choice(self, ballot: Ballot, answer: Answer) -> int | None:
        """Return the choice that an answer gives. A reply that never ended gives none."""
        return None if answer.reply.cut_off else ballot.chosen(answer)

    def answer(self, ballot: Ballot, view: View, temperature: float, occasion: object) -> Answer:
        """Return one whole answer, which is the same whenever the `occasion` is."""
        return self._whole_answer(ballot, view, self._draw(view, temperature, occasion))[0]

    def _live(
        self, ballot: Ballot, view: View, temperatures: Sequence[float], occasion: object
    ) -> Odds:
        """Ask at each of the temperatures in turn, until a reply is usable."""
        cost = Cost()
        for attempt, temperature in enumerate(temperatures):
            draw = self._draw(view, temperature, (occasion, attempt))
            answer, replies = self._whole_answer(ballot, view, draw)
            cost = Cost.total([cost, *(Cost.of(each, self.member.agent.price) for each in replies)])
            if (choice := self.choice(ballot, answer)) is not None:
                return Odds(certain(choice, ballot), attempt + 1, attempt, cost, answer.reply)
            self._unusable[hash(view.prompt), draw.number] = answer.reply.text
        tried = len(temperatures)
        return Odds(certain(None, ballot), tried, tried, cost, answer.reply)

    def _draw(self, view: View, temperature: float, occasion: object) -> Draw:
        if not self.member.can_vary(temperature):
            if self.exact:
                return greedy(view, self._room).draw
            number = 0
        else:
            number = seeds.seed(self._seed, self.name, occasion, bits=48)
        return Draw(temperature, seeds.seed(view.prompt, number, bits=31), number, room=self._room)

    def _whole_answer(self, ballot: Ballot, view: View, draw: Draw) -> tuple[Answer, list[Reply]]:
        """Return an answer that our limit of tokens has not cut short, and each call's reply."""
        answer = self._call(ballot, view, draw)
        replies = [answer.reply]
        for times in MORE_ROOM:
            if not answer.reply.cut_off or (len(replies) > 1 and _is_looping(answer.reply)):
                return answer, replies
            # The seed stays, so that the same reply goes on. The number keeps it apart when stored.
            number = seeds.seed(draw.number, times, bits=48)
            answer = self._call(ballot, view, draw._replace(number=number, room=times * self._room))
            replies.append(answer.reply)
        if (reply := answer.reply).cut_off and not _is_looping(reply):
            room = MORE_ROOM[-1] * self._room
            raise UnusableReplies(
                f"the question at {ballot.item.where}: a reply had not ended after {room:,} "
                f"tokens: {quoted(reply.text or reply.thinking)}. Ask for less, lower the "
                f"temperature, or allow more with --set agent.max_tokens={room}"
            )
        return answer, replies

    def _call(self, ballot: Ballot, view: View, draw: Draw) -> Answer:
        try:
            return self._agent.answer(view, draw, self._progress)
        except (RetryableError, TemperatureRefused):
            raise
        except Blocked as error:
            raise BlockedQuestion(ballot.item, error) from None
        except ServerError as error:
            raise ServerError(f"the question at {ballot.item.where}: {error}") from None


def _key(ballot: Ballot, view: View, temperature: float) -> Hashable:
    # Questions that differ only in the order of their choices can share a shuffled prompt.
    return view.prompt, view.own, view.peers, ballot.item.choices, ballot.order, temperature


def _is_looping(reply: Reply) -> bool:
    """Return whether a reply that was cut off repeats itself, so that no room would end it."""
    end = reply.text[-LOOP_CHARACTERS:]
    packed = zlib.compress(end.encode(errors="replace"))
    # A server may stop a reply of one repeated token by itself, long before our limit.
    return len(packed) < LOOPING * len(end) or bool(re.search(r"(?s)(.{1,30}?)\1{25}\Z", end))
