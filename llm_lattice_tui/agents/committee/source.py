"""The questions of a committee study, and the members who answer them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from llm_lattice_tui.agents.committee import trial, version_0_2
from llm_lattice_tui.agents.committee.prompts import Ballot, require_placeholders
from llm_lattice_tui.agents.committee.questions import Item, Questions
from llm_lattice_tui.agents.committee.respondent import BlockedQuestion, Respondent
from llm_lattice_tui.agents.members.recording import Asker
from llm_lattice_tui.agents.members.source import MemberSource
from llm_lattice_tui.agents.source import AT_OWN_TEMPERATURE
from llm_lattice_tui.errors import Blocked, TemperatureRefused
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import Member
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.text import shortened

# The keys in the provenance for the members who refuse T = 0, and for the blocked questions.
NO_GREEDY, BLOCKED = "no_greedy", "blocked_questions"


class CommitteeSource(MemberSource):
    PROMPT_KEYS = ("alone", "template", "reflect", "system", "item", "separator", "answer_pattern")
    FALLBACK = "live"

    def __init__(self, preset: Preset, questions: Questions, access: Access) -> None:
        assert preset.committee
        self.settings = preset.committee
        super().__init__(preset, access)
        # Such a recording holds only the prompts that version 0.2 asked, under its defaults.
        self.replays_0_2 = bool(self._recording and self._recording.format == version_0_2.FORMAT)
        if self.replays_0_2:
            questions = questions.as_in_version_0_2()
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
        kind = version_0_2.OldRespondent if self.replays_0_2 else Respondent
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
        count = min(trial.TRIAL_QUESTIONS + len(self.blocked), len(self.items))
        ballots = self._ballots(self.questions.sample(count, self.preset.seed))
        del ballots[trial.TRIAL_QUESTIONS :]
        peers = len(self.settings.peers(self.settings.sizes[0], 0))
        trials = trial.trials_of(ballots, peers, self.settings.rounds)
        live, exact = (self._respondent(member, ask, each) for each in (False, True))
        coldest = self._first_call(member, live)
        if coldest and member.agent.mode == "auto" and member.name not in self.modes:
            self.modes[member.name], self.reasons[member.name] = "live", "the model refuses T = 0"
        check = member.agent.mode == "auto"
        self.settle_mode(member, partial(trial.try_logprobs, exact, trials, check, progress))
        settled = exact if self.modes[member.name] == "logprobs" else live
        if not settled.exact and self.preset.prompt.on_invalid != "keep":
            trial.require_answers(live, ballots, member.agent.model or "", coldest)
        hottest = self.preset.run.temperatures[-1]
        self.live_shares[member.name] = trial.live_share(settled, trials, hottest)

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
