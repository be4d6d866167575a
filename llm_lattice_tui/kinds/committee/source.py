"""A committee's questions and members, and how each member is to be asked."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from llm_lattice_tui.agents.models import ModelAgent
from llm_lattice_tui.agents.source import AT_OWN_TEMPERATURE, Source
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable, quoted, shortened
from llm_lattice_tui.base.threads import for_each
from llm_lattice_tui.errors import Blocked, InputError, TemperatureRefused
from llm_lattice_tui.kinds.committee import upgrade
from llm_lattice_tui.kinds.committee.discussion import ballot_and_luck, members_by_seat
from llm_lattice_tui.kinds.committee.prompts import Ballot, require_placeholders
from llm_lattice_tui.kinds.committee.questions import Item, Questions
from llm_lattice_tui.kinds.committee.respondent import BlockedQuestion, Respondent
from llm_lattice_tui.kinds.committee.settings import CommitteeSettings
from llm_lattice_tui.kinds.committee.trial import (
    SURVEYED,
    TRIAL_QUESTIONS,
    live_share,
    require_answers,
    trials_of,
    try_logprobs,
    unseen_revision,
)
from llm_lattice_tui.kinds.committee.wording import default_prompts
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import Member
from llm_lattice_tui.study.sources import recorded_replies

# The keys in the provenance for the members who refuse T = 0, and for the blocked questions.
NO_GREEDY, BLOCKED = "no_greedy", "blocked_questions"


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

    def note_obstacles(self, members: Sequence[Respondent]) -> None:
        """Note the functions that gave odds in their trial, but not for every later view."""
        for member in members:
            if member.obstacle:
                self.reasons[member.name] = f"some answers were live calls, since {member.obstacle}"

    @property
    def mode(self) -> str | None:
        # Such a function's own mode stays, so that a study goes on as it would have.
        mode = super().mode
        return "mixed" if mode == "odds" and any(self.reasons.values()) else mode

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

    def survey(self, progress: Progress, *, has_runs: bool) -> None:
        """Have a model asked live if it revises its letter on questions that its trial missed.

        The calls are those of the first sittings, which find them stored.
        """
        size, hottest = self.settings.sizes[0], self.preset.run.temperatures[-1]
        seated = members_by_seat(self.members, size, self.settings.liars(size))
        items = self.questions.sample(min(SURVEYED, len(self.items)), self.preset.seed)
        for index, member in enumerate(self.members):
            is_open = member.agent.model and member.agent.mode == "auto"
            if not is_open or self.modes[member.name] == "live":
                continue
            ballots = [
                ballot_and_luck(self.preset, member, plain, 0, seated.index(index))[0]
                for plain in self._ballots(member, items)
            ]
            exact = self._respondent(member, progress, exact=True)
            if reply := unseen_revision(exact, ballots, hottest, self.threads, progress):
                reason = f"the first letter is not the answer in {quoted(reply.text)}"
                if has_runs:
                    raise InputError(
                        f"this study's runs rest on the odds of {printable(member.agent.name)}, "
                        f"but {reason}; begin another with --set agent.mode=live"
                    )
                self.modes[member.name], self.reasons[member.name] = "live", reason

    def _try(self, member: Member, progress: Progress) -> None:
        # The first questions of any sample, so that a larger limit reuses these calls.
        count = min(TRIAL_QUESTIONS + len(self.blocked), len(self.items))
        ballots = self._ballots(member, self.questions.sample(count, self.preset.seed))
        del ballots[TRIAL_QUESTIONS:]
        peers = len(self.settings.peers(self.settings.sizes[0], 0))
        trials = trials_of(ballots, peers, self.settings.rounds)
        live, exact = (self._respondent(member, progress, exact=each) for each in (False, True))
        agent = self.agents[member.name]
        temperatures = self.preset.of_member(member).run.temperatures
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
