"""A committee's members, and the trial of whether their odds can stand for their replies."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from llm_lattice_tui.agents.logprobs import (
    CHECK_SAMPLES,
    NoLogprobs,
    against_rest,
    require_agreement,
)
from llm_lattice_tui.agents.members import MemberSource
from llm_lattice_tui.agents.recording import Asker
from llm_lattice_tui.agents.source import AT_OWN_TEMPERATURE
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable, quoted, shortened
from llm_lattice_tui.errors import Blocked, TemperatureRefused, UnusableReplies
from llm_lattice_tui.kinds.committee import upgrade
from llm_lattice_tui.kinds.committee.prompts import Ballot, require_placeholders
from llm_lattice_tui.kinds.committee.questions import Item, Questions
from llm_lattice_tui.kinds.committee.respondent import (
    CHECK_TEMPERATURE,
    BlockedQuestion,
    Respondent,
    belies_its_start,
    tempered,
    weight_of_other_words,
)
from llm_lattice_tui.kinds.committee.settings import CommitteeSettings
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.study.preset import Preset
from llm_lattice_tui.study.preset.member import Member
from llm_lattice_tui.study.sources import recorded_replies

TRIAL_QUESTIONS = 8
# The share of prompts that may have no deciding token although log-probabilities are read.
UNDECIDED_SHARE = 0.25
# With this weight on other words, odds could serve only at a much lower temperature.
FAR_FROM_LETTERS = 1 / 3
# One reply that belies its first letter may be a rare slip, so each prompt then gets this many
# live replies. The member is asked live if so many of them all do it.
CLOSER_CHECK, BELYING = 6, 3

Trial = tuple[Ballot, str]
# The keys in the provenance for the members who refuse T = 0, and for the blocked questions.
NO_GREEDY, BLOCKED = "no_greedy", "blocked_questions"


def trials_of(ballots: Sequence[Ballot], peers: int, rounds: int) -> list[Trial]:
    """Return each question alone and, with rounds, against peers who disagree and on reflection."""
    trials = []
    for ballot in ballots:
        later = [ballot.discuss(0, [ballot.letter(1)] * peers), ballot.reflect(0)]
        trials += [(ballot, prompt) for prompt in (ballot.alone(), *(later if rounds else ()))]
    return trials


def try_logprobs(
    member: Respondent, trials: Sequence[Trial], check: bool, progress: Progress
) -> str:
    """Return why log-probabilities serve, after a `check` against live replies, or raise."""
    progress.begin("Trying the model", len(trials) * (1 + CHECK_SAMPLES if check else 1))
    decided = _decided(member, trials, progress)
    if not check:
        return ""
    decided = [each for each in decided if _is_mostly_letters(member, each)]
    if not decided:
        raise NoLogprobs("its odds leave much of their weight on other words than a letter")
    _check_against_live(member, decided, progress)
    if _belying(member, decided, CHECK_SAMPLES):
        if len(found := _belying(member, decided, CLOSER_CHECK)) >= BELYING:
            raise NoLogprobs(f"the first letter is not the answer in {quoted(found[0].text)}")
    return f"one token decides the reply, and {len(decided) * CHECK_SAMPLES} live replies agree"


def _decided(member: Respondent, trials: Sequence[Trial], progress: Progress) -> list[Trial]:
    """Return the trials whose greedy reply one token decides. Raise NoLogprobs unless most are."""
    decided, undecided = [], 0
    for ballot, prompt in trials:
        reply = member.reply(ballot, prompt, 0.0, None)
        if not reply.places and reply.text:
            raise NoLogprobs("the server returns no log-probabilities for this model")
        if member.decision(ballot, prompt):
            decided.append((ballot, prompt))
        elif (undecided := undecided + 1) > UNDECIDED_SHARE * len(trials):
            raise NoLogprobs(f"no one token decides replies such as {quoted(reply.text)}")
        progress.advance()
    return decided


def _is_mostly_letters(member: Respondent, trial: Trial) -> bool:
    """Return whether a trial is worth checking. The others are asked live in any case."""
    decision = member.decision(*trial)
    assert decision
    return weight_of_other_words(decision, trial[0], CHECK_TEMPERATURE) < FAR_FROM_LETTERS


def _check_against_live(member: Respondent, trials: Sequence[Trial], progress: Progress) -> None:
    """Raise NoLogprobs unless live replies fit the log-probabilities.

    Each reply counts for or against the likeliest choice of its prompt.
    """
    odds, tallies = [], []
    for ballot, prompt in trials:
        decision = member.decision(ballot, prompt)
        assert decision
        chances = tempered(decision, ballot, CHECK_TEMPERATURE)
        replies = [member.check_reply(ballot, prompt, number) for number in range(CHECK_SAMPLES)]
        choices = [member.read(ballot, reply) for reply in replies]
        said = [len(ballot.order) if choice is None else choice for choice in choices]
        likeliest = int(chances[:-1].argmax())
        odds.append(against_rest(chances, likeliest))
        tallies.append(against_rest(np.bincount(said, minlength=len(chances)), likeliest))
        progress.advance(CHECK_SAMPLES)
    # Other words need not be unusable, and where they have weight the prompt is asked live.
    require_agreement([(np.array(odds), np.array(tallies), CHECK_TEMPERATURE)], strict=False)


def _belying(member: Respondent, trials: Sequence[Trial], samples: int) -> list[Reply]:
    """Return the live replies whose first letter is not their answer."""
    return [
        reply
        for ballot, prompt in trials
        for number in range(samples)
        if belies_its_start(ballot, reply := member.check_reply(ballot, prompt, number))
    ]


def live_share(member: Respondent, trials: Sequence[Trial], temperature: float) -> float:
    """Return the share of the trials that need live calls at this temperature."""
    live = [member.takes_calls(ballot, [prompt], temperature) for ballot, prompt in trials]
    return sum(live) / len(live)


def require_answers(
    member: Respondent, ballots: Sequence[Ballot], model: str, temperature: float
) -> None:
    """Refuse a member if none of its replies at its lowest temperature gives a choice."""
    replies = [member.reply(ballot, ballot.alone(), temperature, None) for ballot in ballots]
    if all(member.read(*each) is None for each in zip(ballots, replies, strict=True)):
        raise UnusableReplies(
            f"{printable(model)} will not answer with a letter: none of its first "
            f"{len(replies)} replies gives a choice. It says {quoted(replies[0].text)}. Try a "
            "larger model, or a plainer prompt.alone"
        )


class CommitteeSource(MemberSource):
    PROMPT_KEYS = ("alone", "template", "reflect", "system", "item", "separator", "answer_pattern")
    FALLBACK = "live"

    def __init__(self, preset: Preset, questions: Questions, access: Access) -> None:
        self.settings = CommitteeSettings.of(preset)
        super().__init__(preset, access, recorded_replies(preset))
        # Such a recording holds only the prompts that version 0.2 asked, under its defaults.
        self.replays_0_2 = bool(
            self._recording and self._recording.made_in_format == upgrade.FORMAT
        )
        if self.replays_0_2:
            questions = upgrade.old_questions(questions)
            if "on_invalid" not in preset.prompt.model_fields_set:
                prompt = self.preset.prompt.model_copy(update={"on_invalid": "retry"})
                self.preset = self.preset.model_copy(update={"prompt": prompt})
        self.questions = questions
        self.items = questions.sample(self.settings.limit, preset.seed)
        # The share of each member's prompts that are asked live, once its trial has shown that.
        self.live_shares: dict[str, float] = {}
        require_placeholders(self.preset.prompt, questions.items)
        recorded = self._recording.provenance if self._recording else {}
        # The names of the members who cannot be asked at T = 0.
        self.no_greedy = {*recorded.get(NO_GREEDY, ())}
        # The questions that a content filter blocked, by their numbers.
        self.blocked: dict[int, Item] = {}
        self.block_again(recorded)
        if recorded.get(AT_OWN_TEMPERATURE) and preset.temperature_is_open:
            self.take_own_temperature()

    def block_again(self, provenance: Mapping[str, Any]) -> None:
        """Leave out the questions that were blocked in a stored study or a recording."""
        entries = provenance.get(BLOCKED, ())
        for item in self.questions.items if entries else ():
            if _entry(item) in entries:
                self.blocked[item.number] = item

    def block(self, error: BlockedQuestion) -> None:
        """Leave the question out of every arm, unless none would remain."""
        self.blocked[error.item.number] = error.item
        if all(item.number in self.blocked for item in self.items):
            raise Blocked(f"every question is blocked, the last being {error}")

    def provenance(self) -> dict[str, Any]:
        facts = {
            AT_OWN_TEMPERATURE: self.at_own_temperature,
            NO_GREEDY: sorted(self.no_greedy),
            BLOCKED: [_entry(item) for _, item in sorted(self.blocked.copy().items())],
        }
        return super().provenance() | {key: value for key, value in facts.items() if value}

    def _obstacle(self, member: Member) -> str:
        if self.settings.exchange == "reasons":
            return "peers see whole replies"
        return super()._obstacle(member)

    def opening_notes(self) -> list[str]:
        return [self.questions.understood]

    def content(self) -> dict[str, Any]:
        return {"questions": self.questions.fingerprint} | super().content()

    def respondents(self, askers: Mapping[str, Asker]) -> list[Respondent]:
        """Return the members, each answering through its asker. `decide` comes first."""
        return [
            self._respondent(member, askers[member.name], self.modes[member.name] == "logprobs")
            for member in self.members
        ]

    def _respondent(self, member: Member, ask: Asker, exact: bool) -> Respondent:
        kind = upgrade.OldRespondent if self.replays_0_2 else Respondent
        respondent = kind(member.name, ask, self.preset.seed, member.agent.max_tokens, exact=exact)
        respondent.takes_zero = member.name not in self.no_greedy
        return respondent

    def decide(self, askers: Mapping[str, Asker], progress: Progress) -> None:
        """Settle each member's mode with a few calls, and refuse what could not go on."""
        while not self.ready:
            try:
                for member in self.members:
                    self._try(member, askers[member.name], progress)
                self.ready = True
            except BlockedQuestion as error:
                self.block(error)  # the cache has the trial's other replies

    def _try(self, member: Member, ask: Asker, progress: Progress) -> None:
        # The first questions of any sample, so that a larger limit reuses these calls.
        count = min(TRIAL_QUESTIONS + len(self.blocked), len(self.items))
        ballots = self._ballots(self.questions.sample(count, self.preset.seed))
        del ballots[TRIAL_QUESTIONS:]
        peers = len(self.settings.peers(self.settings.sizes[0], 0))
        trials = trials_of(ballots, peers, self.settings.rounds)
        live, exact = (self._respondent(member, ask, each) for each in (False, True))
        coldest = self._first_call(member, live)
        if coldest and member.agent.mode == "auto" and member.name not in self.modes:
            self.modes[member.name], self.reasons[member.name] = "live", "the model refuses T = 0"
        check = member.agent.mode == "auto"
        self.settle_mode(member, partial(try_logprobs, exact, trials, check, progress))
        settled = exact if self.modes[member.name] == "logprobs" else live
        if not settled.exact and self.preset.prompt.on_invalid != "keep":
            require_answers(live, ballots, member.agent.model or "", coldest)
        hottest = self.preset.run.temperatures[-1]
        self.live_shares[member.name] = live_share(settled, trials, hottest)

    def _ballots(self, items: Sequence[Item]) -> list[Ballot]:
        unblocked = (item for item in items if item.number not in self.blocked)
        return [Ballot.plain(item, self.preset.prompt) for item in unblocked]

    def _first_call(self, member: Member, respondent: Respondent) -> float:
        """Ask the longest prompt, so that one which is too long is named at once.

        Return its temperature, which is 0 unless the model refuses that.
        """
        peers = len(self.settings.peers(self.settings.sizes[-1], 0))
        ballot = max(self._ballots(self.items), key=lambda each: len(each.alone().encode()))
        shown = "A"
        if self.settings.exchange == "reasons":
            shown = "A, " * (member.agent.max_tokens // 2)  # as long as a reply can be
        prompt = ballot.discuss(0, [shown] * peers) if self.settings.rounds else ballot.alone()
        with suppress(TemperatureRefused):
            self.model_of[member.name].require_temperatures([0.0])
            respondent.reply(ballot, prompt, 0.0, None)
            return 0.0
        self.no_greedy.add(member.name)
        coldest = self.preset.run.temperatures[0]
        respondent.reply(ballot, prompt, coldest, None)
        return coldest


def _entry(item: Item) -> dict[str, Any]:
    """Return how the provenance names a question. Its text tells it from that of another file."""
    return {"question": item.number, "text": shortened(item.whole, 80)}
