"""What a committee has said so far, question by question. There is no thread or clock here."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import NamedTuple, Self

import numpy as np

from llm_lattice_tui.agents.reader import without_thoughts
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.text import shortened
from llm_lattice_tui.crowd.controls import Controls
from llm_lattice_tui.crowd.shown import Exchange, Moment
from llm_lattice_tui.kinds.committee.discussion import Committee, Speech
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.questions import LETTERS, Item
from llm_lattice_tui.kinds.committee.scoring.votes import chance_of_win, commonest
from llm_lattice_tui.kinds.committee.settings import STUBBORN, CommitteeSettings
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import seats

# The running accuracies are plotted for so many of the latest questions, and listed for fewer.
PLOTTED, LISTED = 600, 30
# So many characters of each reply are kept.
MAX_REPLY = 600


class Chances(NamedTuple):
    """How likely each way to answer is to be right, under the names that a report has."""

    greedy: float
    single: float
    vote: float
    discussion: float


class ChangeOfMind(NamedTuple):
    """One agent's change of mind."""

    round: int
    # The peers whom it had seen holding its new answer.
    joined: list[int]


class Spoken(NamedTuple):
    """How one answer came about."""

    # The reply's words without its thoughts, or None if the agent wrote none.
    text: str | None
    # If the answer was drawn from the agent's odds: those by choice and, last, for no answer.
    chances: tuple[float, ...]
    # The letter under which the agent was shown the choice that it holds.
    letter: str
    unusable: bool
    lies: bool = False

    @classmethod
    def of(cls, answer: Speech) -> Self:
        odds, letter = answer.odds, answer.agent.ballot.letter(answer.choice)
        if answer.agent.lies:
            return cls(None, (), letter, unusable=False, lies=True)
        if (text := odds.text) is None:
            return cls(None, tuple(odds.chances.tolist()), letter, unusable=answer.choice is None)
        agent, unusable = answer.agent.member.member.agent, bool(odds.chances[-1])
        if (agent.rule or agent.function) and text == letter:
            return cls(None, (), letter, unusable)  # the letter may stand for odds that it gave
        words = " ".join((without_thoughts(text).strip() or text).split())
        return cls(shortened(words, MAX_REPLY), (), letter, unusable)


@dataclass(frozen=True)
class Hearing:
    """One question's discussion, as far as it has got."""

    # A question with a free answer has as its choices the right one and those given so far.
    item: Item
    # Each agent's choice, round after round, and how it came about.
    choices: tuple[int | None, ...] = ()
    spoken: tuple[Spoken, ...] = ()
    moves: dict[int, tuple[ChangeOfMind, ...]] = field(default_factory=dict)
    exchange: Exchange | None = None
    concluded: bool = False
    # The choice that all agents ended with, if there is one.
    agreed: int | None = None
    # The choices that the most agents held when they had answered alone, and in the end.
    first_leaders: Sequence[int] = ()
    leaders: Sequence[int] = ()

    @property
    def agreed_wrongly(self) -> bool:
        return None not in (self.agreed, self.item.answer) and self.agreed != self.item.answer

    @property
    def lost_lead(self) -> bool:
        """Whether the right answer led alone before the discussion, and lost after it."""
        right = self.item.answer
        return self.first_leaders == [right] and bool(self.leaders) and right not in self.leaders


@dataclass(frozen=True)
class Score:
    """The counts over the questions that are concluded."""

    heard: int = 0
    unanimous: int = 0
    wrong: int = 0
    latest: tuple[Hearing, ...] = ()
    # As a report orders its cases: lost leads first, and then by their place in the file.
    worst: tuple[Hearing, ...] = ()
    # The questions that have a right answer, and for each member the sum of their Chances.
    marked: int = 0
    sums: dict[str, Floats] = field(default_factory=dict)
    # How often each letter, or each free answer, was the right one.
    right_answers: Counter[str] = field(default_factory=Counter)
    # By [question, `marked` and then each accuracy].
    history: Floats = field(default_factory=lambda: np.empty((0, 1 + len(Chances._fields))))

    @property
    def right(self) -> Floats:
        """The summed Chances, in which one call at T = 0 is the best member's, as in a report."""
        return max(
            self.sums.values(), key=lambda own: own[0], default=np.zeros(len(Chances._fields))
        )

    @property
    def accuracies(self) -> Chances | None:
        return Chances(*(self.right / self.marked).tolist()) if self.marked else None

    def counting(self, hearing: Hearing, chances: dict[str, Chances]) -> "Score":
        score = replace(
            self,
            heard=self.heard + 1,
            latest=(hearing, *self.latest)[:LISTED],
            unanimous=self.unanimous + (hearing.agreed is not None),
            wrong=self.wrong + hearing.agreed_wrongly,
        )
        if hearing.lost_lead or hearing.agreed_wrongly:
            cases = [*self.worst, hearing]
            cases.sort(key=lambda case: (not case.lost_lead, case.item.number))
            score = replace(score, worst=tuple(cases))
        if not chances:
            return score
        sums = {name: self.sums.get(name, 0) + np.array(own) for name, own in chances.items()}
        assert hearing.item.answer is not None
        right = self.right_answers + Counter([hearing.item.gold or LETTERS[hearing.item.answer]])
        score = replace(score, marked=self.marked + 1, sums=sums, right_answers=right)
        point = [score.marked, *score.right / score.marked]
        return replace(score, history=np.vstack([self.history, point])[-PLOTTED:])


@dataclass(frozen=True)
class CommitteeSnapshot(Moment):
    hearing: Hearing
    # The question's place among those asked, from 1, and their number.
    place: int
    questions: int
    # Each agent's member.
    members: list[str]
    liars: int
    rounds: int
    score: Score
    # Whether the committee has concluded, and stays at this question until it is told to go on.
    waiting: bool

    @property
    def doing(self) -> str:
        return "waiting" if self.waiting else super().doing


def chances_of(committee: Committee, answers: Sequence[Speech]) -> dict[str, Chances]:
    """Return a concluded question's Chances by member, or none if it has no right answer.

    Only `greedy` differs between the members, and takes one more call of each.
    """
    item, size = committee.item, committee.id.size
    if (right := committee.ballot.right) is None:
        return {}
    before = committee.stacked([answer.odds.chances for answer in answers[:size]])
    after = committee.outcome(answers)
    seed = seeds.seed(item.number, committee.id.replica)
    single = float(before[: len(committee.honest), right].mean())
    vote, discussion = (chance_of_win(each, right, seed) for each in (before, after))
    greedy = defaultdict[str, list[float]](list)
    for agent, odds in zip(committee.honest, committee.baselines(), strict=True):
        greedy[agent.member.name].append(odds.chances[right])
    return {name: Chances(fmean(own), single, vote, discussion) for name, own in greedy.items()}


class Minutes:
    """The record of one committee's way through the questions."""

    painted = False

    def __init__(
        self, preset: Preset, items: Sequence[Item], controls: Controls, replica: int
    ) -> None:
        self._settings, self._members = CommitteeSettings.of(preset), preset.members()
        self._prompt, self._items, self.replica = preset.prompt, items, replica
        self._size = controls.size
        honest = seats(self._members, self._settings.seats(self._size))
        self._seats = [self._members[seat].name for seat in honest]
        self._seats += [STUBBORN] * self._settings.liars(self._size)
        numbers = [item.number for item in items]
        self.index = numbers.index(preset.view.question) if preset.view.question else 0
        # Whether the committee waits at this question, once that is concluded.
        self.stays = bool(preset.view.question)
        self.change(controls)

    def change(self, controls: Controls) -> None:
        """Forget what was said under the old settings, and hear the present question anew."""
        self._hearings: dict[int, Hearing] = {}
        self._score = Score()

    def take_tally(self, last: Self) -> None:
        """Stay at the question, so that another committee can be seen on it."""
        if last._score.heard < len(self._items):
            self.index, self.stays = last.index, last.stays

    @property
    def hearing(self) -> Hearing:
        return self._hearings.get(self.index) or Hearing(self._items[self.index])

    @property
    def all_heard(self) -> bool:
        return self._score.heard == len(self._items)

    @property
    def finished(self) -> bool:
        return self.hearing.concluded and (self.stays or self.all_heard)

    def completed_by_one_more(self) -> bool:
        return len(self.hearing.choices) + 1 == self._size * (self._settings.rounds + 1)

    def hear(self, answer: Speech, chances: dict[str, Chances]) -> None:
        """Add the next answer. `chances` comes with the last one of a question."""
        old, agent, last = self.hearing, answer.agent.number, self.completed_by_one_more()
        new = replace(old, choices=(*old.choices, answer.choice), exchange=self._exchange(answer))
        new = replace(new, spoken=(*old.spoken, Spoken.of(answer)))
        if (ballot := answer.agent.ballot).item.form:
            known = replace(ballot.item, choices=tuple(ballot.names), answer=ballot.right)
            new = replace(new, item=known)
        if answer.round and answer.choice is not None and answer.choice != answer.own:
            before = old.choices[(answer.round - 1) * self._size :]
            joined = [peer for peer in answer.agent.peers if before[peer] == answer.choice]
            move = ChangeOfMind(answer.round, joined)
            new = replace(new, moves=old.moves | {agent: (*old.moves.get(agent, ()), move)})
        if last:
            first, final = new.choices[: self._size], new.choices[-self._size :]
            new = replace(
                new,
                concluded=True,
                agreed=final[0] if len({*final}) == 1 else None,
                first_leaders=sorted(commonest(first)),
                leaders=sorted(commonest(final)),
            )
            self._score = self._score.counting(new, chances)
        self._hearings[self.index] = new

    def _exchange(self, answer: Speech) -> Exchange:
        ballot, odds = answer.agent.ballot, answer.odds
        # What a round adds to the question: the agent's own answer, and its peers'.
        alone = ballot.alone().prompt.split("\n")
        added = [line for line in answer.view.prompt.split("\n") if line not in alone]
        said = None if odds.chances[-1] == 1 else answer.choice
        chances: dict[str, float] = {}
        is_drawn = not (odds.reply or answer.agent.lies)
        if is_drawn and (usable := odds.chances[:-1].sum()):
            ordered = sorted(ballot.order, key=lambda choice: choice != said)
            chances = {ballot.letter(each): float(odds.chances[each] / usable) for each in ordered}
        letters = [*map(ballot.letter, range(len(ballot.order)))]
        return Exchange(
            agent=str(answer.agent.number + 1),
            listing=added[0] if added else "",
            prompt=answer.view.prompt,
            reply=ballot.letter(said) if odds.text is None else odds.text,
            said=said,
            odds=chances,
            # Among reasons, a letter may be a word.
            labels=() if self._settings.exchange == "reasons" else letters,
            drawn=is_drawn,
            shuffled=["choices"] if self._prompt.shuffle_labels else [],
            system=answer.agent.member.member.system,
        )

    def _following(self) -> list[int]:
        """Return the places of the other questions, from the next one round to the previous."""
        return [*range(self.index + 1, len(self._items)), *range(self.index)]

    def go_on(self) -> None:
        """Take up the next question that is not concluded."""
        heard = self._hearings
        self.index = next(i for i in self._following() if i not in heard or not heard[i].concluded)

    def turn(self, by: int) -> None:
        """Go to the previous or the next question, and stay there."""
        self.index, self.stays = (self.index + by) % len(self._items), True

    def turn_to(self, number: int) -> None:
        """Go to the question of this number, and stay there."""
        self.index, self.stays = [item.number for item in self._items].index(number), True

    def turn_case(self, by: int) -> bool:
        """Go to the previous or the next of the worst cases, if there is one."""
        numbers, now = [case.item.number for case in self._score.worst], self.hearing.item.number
        if not numbers:
            return False
        place = 0 if by > 0 else -1
        if self.stays and now in numbers:
            place = (numbers.index(now) + by) % len(numbers)
        self.turn_to(numbers[place])
        return True

    def turn_to_wrong(self) -> bool:
        """Go to the next question on which all agreed and were wrong, if there is one."""
        for index in (*self._following(), self.index):
            if index in self._hearings and self._hearings[index].agreed_wrongly:
                self.index, self.stays = index, True
                return True
        return False

    def question_to(self, site: int | None) -> Exchange:
        """Return the latest exchange, or before any the question as it is first put."""
        if exchange := self.hearing.exchange:
            return exchange
        system, prompt = self._members[0].system, self._prompt
        return Exchange(
            "1", "", Ballot.plain(self.hearing.item, prompt).alone().prompt, "", None, {}, system
        )

    def snapshot(self) -> CommitteeSnapshot:
        return CommitteeSnapshot(
            exchange=self.hearing.exchange,
            steered=False,
            hearing=self.hearing,
            place=self.index + 1,
            questions=len(self._items),
            members=self._seats,
            liars=self._settings.liars(self._size),
            rounds=self._settings.rounds,
            score=self._score,
            waiting=self.finished,
        )
