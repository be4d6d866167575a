"""A committee's members, and the trial of whether their odds can stand for their replies."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from llm_lattice_tui.agents.agent import NoOdds, View
from llm_lattice_tui.agents.deciding import Decision, label_weights
from llm_lattice_tui.agents.logprobs import compared, require_agreement, why_trusted
from llm_lattice_tui.agents.models import ModelAgent
from llm_lattice_tui.agents.situations import CHECK_SAMPLES
from llm_lattice_tui.agents.source import AT_OWN_TEMPERATURE, Source
from llm_lattice_tui.base.progress import Progress, for_each
from llm_lattice_tui.base.text import printable, quoted, shortened
from llm_lattice_tui.errors import Blocked, InputError, TemperatureRefused, UnusableReplies
from llm_lattice_tui.kinds.committee import upgrade
from llm_lattice_tui.kinds.committee.prompts import Ballot, require_placeholders
from llm_lattice_tui.kinds.committee.questions import Item, Questions
from llm_lattice_tui.kinds.committee.respondent import (
    CHECK_TEMPERATURE,
    BlockedQuestion,
    Respondent,
    belies_its_start,
    weight_of_other_words,
)
from llm_lattice_tui.kinds.committee.settings import CommitteeSettings
from llm_lattice_tui.kinds.committee.wording import default_prompts
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import Member
from llm_lattice_tui.study.sources import recorded_replies

TRIAL_QUESTIONS = 8
# The share of prompts that may have no deciding token although log-probabilities are read.
UNDECIDED_SHARE = 0.25
# With this weight on other words, odds could serve only at a much lower temperature.
FAR_FROM_LETTERS = 1 / 3
# One reply that belies its first letter may be a rare slip, so each prompt then gets this many
# live replies. The member is asked live if so many of them all do it.
CLOSER_CHECK, BELYING = 6, 3

# What a reply must hold, by the form of the answer, in the two ways that a message names it.
WANTED = {
    None: ("a letter", "a choice"),
    "number": ("a number", "one"),
    "free": ("a short text", "one"),
}

Trial = tuple[Ballot, View]
# The keys in the provenance for the members who refuse T = 0, and for the blocked questions.
NO_GREEDY, BLOCKED = "no_greedy", "blocked_questions"


def trials_of(ballots: Sequence[Ballot], peers: int, rounds: int) -> list[Trial]:
    """Return each question alone and, with rounds, against peers who disagree and on reflection."""
    trials = []
    for ballot in ballots:
        has_more = rounds and ballot.item.choices
        later = [ballot.discuss(0, [1] * peers), ballot.reflect(0)] if has_more else []
        trials += [(ballot, view) for view in (ballot.alone(), *later)]
    return trials


def try_logprobs(
    member: Respondent, agent: ModelAgent, trials: Sequence[Trial], progress: Progress
) -> str:
    """Return why log-probabilities serve, or raise NoOdds. `auto` checks them against replies."""
    is_checked = member.member.agent.mode == "auto"
    progress.begin("Trying the model", len(trials) * (1 + CHECK_SAMPLES if is_checked else 1))
    decided = _decided(member, agent, trials, progress)
    if not is_checked:
        return ""
    # The others are asked live in any case.
    decided = [
        (trial, decision)
        for trial, decision in decided
        if weight_of_other_words(decision, trial[0], CHECK_TEMPERATURE) < FAR_FROM_LETTERS
    ]
    if not decided:
        raise NoOdds("its odds leave much of their weight on other words than a letter")
    odds, answers, checked = [], [], [trial for trial, _ in decided]
    member.fetch_checks(checked, CHECK_SAMPLES)
    for (ballot, view), decision in decided:
        for number in range(CHECK_SAMPLES):
            odds.append(label_weights(decision, len(view.options), CHECK_TEMPERATURE))
            answer = member.check_answer(ballot, view, number)
            answers.append(answer._replace(option=None) if answer.reply.cut_off else answer)
            progress.advance()
    # Other words need not be unusable, and where they have weight the view is asked live.
    require_agreement(check := compared(odds, answers, CHECK_TEMPERATURE, strict=False))
    # Without rounds a question has one prompt in place of three, which then gets their replies.
    times = 1 if len(trials) > len({id(ballot) for ballot, _ in trials}) else 3
    if _belying(member, checked, times * CHECK_SAMPLES):
        if len(found := _belying(member, checked, times * CLOSER_CHECK)) >= BELYING:
            raise NoOdds(f"the first letter is not the answer in {quoted(found[0].text)}")
    return why_trusted([check])


def _decided(
    member: Respondent, agent: ModelAgent, trials: Sequence[Trial], progress: Progress
) -> list[tuple[Trial, Decision]]:
    """Return the trials whose greedy reply one token decides. Raise NoOdds unless most are."""
    decided, undecided, fetched = [], 0, 1
    for index, trial in enumerate(trials):
        if index == fetched:
            # So many will be asked whatever their replies are.
            fetched += 1 + int(UNDECIDED_SHARE * len(trials)) - undecided
            member.fetch((*each, 0.0, None) for each in trials[index:fetched])
        reply = member.answer(*trial, 0.0, None).reply
        agent.require_logprobs(reply)
        if decision := member.decision(*trial):
            decided.append((trial, decision))
        elif (undecided := undecided + 1) > UNDECIDED_SHARE * len(trials):
            raise NoOdds(f"no one token decides replies such as {quoted(reply.text)}")
        progress.advance()
    return decided


def _belying(member: Respondent, trials: Sequence[Trial], samples: int) -> list[Reply]:
    """Return the live replies whose first letter is not their answer."""
    member.fetch_checks(trials, samples)
    return [
        reply
        for ballot, view in trials
        for number in range(samples)
        if belies_its_start(ballot, reply := member.check_answer(ballot, view, number).reply)
    ]


def live_share(member: Respondent, trials: Sequence[Trial], temperature: float) -> float:
    """Return the share of the trials that need live calls at this temperature."""
    member.run(
        {
            index: partial(member.takes_calls, ballot, [view], temperature)
            for index, (ballot, view) in enumerate(trials)
            if member.exact and member.member.agent.model
        }
    )
    live = [member.takes_calls(ballot, [view], temperature) for ballot, view in trials]
    return sum(live) / len(live)


def require_answers(member: Respondent, ballots: Sequence[Ballot], temperature: float) -> None:
    """Refuse a member if none of its replies at its lowest temperature gives an answer."""
    answers = []
    for ballot in ballots:
        answers.append(member.answer(ballot, ballot.alone(), temperature, None))
        if member.choice(ballot, answers[-1]) is not None:
            return
    wanted, given = WANTED[ballots[0].item.form]
    settings, advice = member.member.agent, "Try a larger model, or a plainer prompt.alone"
    if settings.function:
        advice = f"Let it return {wanted.replace('a ', 'one ', 1)} alone, or odds"
    raise UnusableReplies(
        f"{printable(settings.name)} will not answer with {wanted}: none of its first "
        f"{len(answers)} replies gives {given}. It says {quoted(answers[0].reply.text)}. {advice}"
    )


class CommitteeSource(Source):
    PROMPT_KEYS = ("alone", "template", "reflect", "system", "item", "separator", "answer_pattern")
    FALLBACK = "live"

    def __init__(self, preset: Preset, questions: Questions, access: Access) -> None:
        self.settings = CommitteeSettings.of(preset)
        # The first question stands for all in the form of its answer, and in having a right one.
        self._first = questions.items[0]
        _require_fit(preset, questions)
        super().__init__(preset, access, recorded_replies(preset))
        self.preset = _with_defaults_for(self._first, self.preset, is_replayed=bool(self.replayed))
        # Such a recording holds only the prompts that version 0.2 asked, under its defaults.
        self.replays_0_2 = bool(self.replayed and self.replayed.made_in_format == upgrade.FORMAT)
        if self.replays_0_2:
            questions = upgrade.old_questions(questions)
            if "on_invalid" not in preset.prompt.model_fields_set:
                prompt = self.preset.prompt.model_copy(update={"on_invalid": "retry"})
                self.preset = self.preset.model_copy(update={"prompt": prompt})
        self.questions = questions
        self.items = questions.sample(self.settings.limit, preset.seed)
        # The share of each member's prompts that are asked live, once its trial has shown that.
        self.live_shares: dict[str, float] = {}
        for member in self.members:
            require_placeholders(self.preset.prompt_of(member), questions.items)
        recorded = self.replayed.provenance if self.replayed else {}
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

    def _note_mode(self, member: Member) -> None:
        super()._note_mode(member)
        if self._first.form:  # a function's odds too are then drawn from, answer by answer
            self.modes[member.name] = self.FALLBACK

    def _obstacle(self, member: Member) -> str:
        if self._first.form:
            return "agents reason before a free answer"
        if self.settings.exchange == "reasons":
            return "peers see whole replies"
        is_deployed = self.settings.accept is not None and not self._first.is_labelled
        if is_deployed and member.agent.mode == "auto":
            return "checking the odds would cost more than a deployed design's own calls"
        return super()._obstacle(member)

    def opening_notes(self) -> list[str]:
        return [self.questions.understood]

    def content(self) -> dict[str, Any]:
        return {"questions": self.questions.fingerprint} | super().content()

    def respondents(self, progress: Progress) -> list[Respondent]:
        """Return the members, ready to be asked. `decide` comes first."""
        return [
            self._respondent(member, progress, exact=self.modes.get(member.name) != "live")
            for member in self.members
        ]

    def _respondent(self, member: Member, progress: Progress, *, exact: bool) -> Respondent:
        agent = self.agents[member.name]
        is_old = self.replays_0_2 and member.agent.recording
        kind = upgrade.OldRespondent if is_old else Respondent
        respondent = kind(member, agent, self.preset.seed, progress, exact=exact)
        respondent.takes_zero = member.name not in self.no_greedy
        return respondent

    def decide(self, progress: Progress) -> None:
        """Settle each member's mode with a few calls, and refuse what could not go on."""
        self.check_caches(progress)
        while not self.ready:
            try:
                for member in self.called:
                    if member.agent.function:
                        # On a thread, as all its later calls are.
                        for_each(lambda each: self._try(each, progress), [member], 1, progress)
                    else:
                        self._try(member, progress)
                self.ready = True
            except BlockedQuestion as error:
                self.block(error)  # the cache has the trial's other replies

    def _try(self, member: Member, progress: Progress) -> None:
        # The first questions of any sample, so that a larger limit reuses these calls.
        count = min(TRIAL_QUESTIONS + len(self.blocked), len(self.items))
        ballots = self._ballots(member, self.questions.sample(count, self.preset.seed))
        del ballots[TRIAL_QUESTIONS:]
        peers = len(self.settings.peers(self.settings.sizes[0], 0))
        trials = trials_of(ballots, peers, self.settings.rounds)
        live, exact = (self._respondent(member, progress, exact=each) for each in (False, True))
        agent, temperatures = (
            self.agents[member.name],
            self.preset.of_member(member).run.temperatures,
        )
        coldest = self._first_call(member, live) if member.agent.model else temperatures[0]
        if member.name in self.no_greedy and member.name not in self.modes:
            self.modes[member.name], self.reasons[member.name] = "live", "the model refuses T = 0"

        def with_odds(_: str) -> str:
            if isinstance(agent, ModelAgent):
                return try_logprobs(exact, agent, trials, progress)
            agent.odds([ballots[0].alone()], coldest, progress)
            return ""

        if member.name not in self.modes or member.agent.mode == "logprobs":
            self.with_odds(member, with_odds)
        settled = live if self.modes[member.name] == "live" else exact
        if not settled.exact and self.preset.prompt.on_invalid != "keep":
            require_answers(live, ballots, coldest)
        self.live_shares[member.name] = live_share(settled, trials, temperatures[-1])

    def _ballots(self, member: Member, items: Sequence[Item]) -> list[Ballot]:
        unblocked = (item for item in items if item.number not in self.blocked)
        prompt = self.preset.prompt_of(member)
        return [Ballot.plain(item, prompt) for item in unblocked]

    def _first_call(self, member: Member, respondent: Respondent) -> float:
        """Ask the longest prompt, so that one which is too long is named at once.

        Return its temperature, which is 0 unless the model refuses that.
        """
        peers = len(self.settings.peers(self.settings.sizes[-1], 0))
        ballots = self._ballots(member, self.items)
        ballot = max(ballots, key=lambda each: len(each.alone().prompt.encode()))
        shown = "A"
        if self.settings.exchange == "reasons":
            shown = "A, " * (member.agent.max_tokens // 2)  # as long as a reply can be
        view = ballot.alone()
        if self.settings.rounds and not ballot.item.form:
            view = ballot.discuss(0, [0] * peers, [shown] * peers)
        elif self.settings.rounds and self.settings.exchange == "reasons":
            view = ballot.discuss(None, [], [shown] * peers)
        with suppress(TemperatureRefused):
            self.model_of[member.name].require_temperatures([0.0])
            respondent.answer(ballot, view, 0.0, None)
            return 0.0
        self.no_greedy.add(member.name)
        coldest = member.temperature_at(self.preset.run.temperatures[0])
        respondent.answer(ballot, view, coldest, None)
        return coldest


def _require_fit(preset: Preset, questions: Questions) -> None:
    """Refuse settings that these questions leave without a meaning."""
    first, file = questions.items[0], printable(questions.path.name)
    if CommitteeSettings.of(preset).stubborn and not first.is_labelled:
        raise InputError(
            f"committee.stubborn seats agents who give a wrong answer, but {file} has no right ones"
        )
    if first.form and preset.prompt.shuffle_labels:
        raise InputError(f"prompt.shuffle_labels needs choices, but {file} has free answers")
    for member in preset.members() if first.form else ():
        if rule := member.agent.rule:
            raise InputError(f'rule = "{rule}" needs choices, but {file} has free answers')


def _with_defaults_for(item: Item, preset: Preset, *, is_replayed: bool) -> Preset:
    """Return the preset with the defaults for questions like this one, for those of choices."""
    exchange, run = CommitteeSettings.of(preset).exchange, preset.run
    usual = default_prompts(exchange, "choice")
    own = default_prompts(exchange, item.form or "choice", is_pair=item.is_pair)
    # A recording has brought its own prompts.
    changed = [key for key in own if getattr(preset.prompt, key) == usual[key] != own[key]]
    prompt = preset.prompt.model_copy(update={key: own[key] for key in changed if not is_replayed})
    # Each free answer is a long call, and further questions tell more than further replicas do.
    if item.form and "replicas" not in run.model_fields_set:
        run = run.model_copy(update={"replicas": 1})
    return preset.model_copy(update={"prompt": prompt, "run": run})


def _entry(item: Item) -> dict[str, Any]:
    """Return how the provenance names a question. Its text tells it from that of another file."""
    return {"question": item.number, "text": shortened(item.whole, 80)}
