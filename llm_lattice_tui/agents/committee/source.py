"""The questions of a committee study, and the members who answer them."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from llm_lattice_tui.agents.committee import trial, version_0_2
from llm_lattice_tui.agents.committee.prompts import Ballot, require_placeholders
from llm_lattice_tui.agents.committee.questions import Questions
from llm_lattice_tui.agents.committee.respondent import Respondent
from llm_lattice_tui.agents.members.recording import Asker
from llm_lattice_tui.agents.members.source import MemberSource
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import Member
from llm_lattice_tui.progress import Progress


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
        return kind(member.name, ask, self.preset.seed, member.agent.max_tokens, exact=exact)

    def decide(self, askers: Mapping[str, Asker], progress: Progress) -> None:
        """Settle each member's mode with a few calls, and refuse what could not go on."""
        if self.ready:
            return
        # The first questions of any sample, so that a larger limit reuses these calls.
        items = self.questions.sample(min(trial.TRIAL_QUESTIONS, len(self.items)), self.preset.seed)
        ballots = [Ballot.plain(item, self.preset.prompt) for item in items]
        peers = len(self.settings.peers(self.settings.sizes[0], 0))
        trials = trial.trials_of(ballots, peers, self.settings.rounds)
        hottest = self.preset.run.temperatures[-1]
        for member in self.members:
            live, exact = (self._respondent(member, askers[member.name], e) for e in (False, True))
            self._require_room(member, live)
            check = member.agent.mode == "auto"
            self.settle_mode(member, partial(trial.try_logprobs, exact, trials, check, progress))
            settled = exact if self.modes[member.name] == "logprobs" else live
            if not settled.exact and self.preset.prompt.on_invalid != "keep":
                trial.require_answers(live, ballots, member.agent.model or "")
            self.live_shares[member.name] = trial.live_share(settled, trials, hottest)
        self.ready = True

    def _require_room(self, member: Member, respondent: Respondent) -> None:
        """Ask the longest prompt first, so that one which is too long is named at once."""
        peers = len(self.settings.peers(self.settings.sizes[-1], 0))
        ballots = (Ballot.plain(item, self.preset.prompt) for item in self.items)
        ballot, shown = max(ballots, key=lambda each: len(each.alone().encode())), "A"
        if self.settings.exchange == "reasons":
            shown = "A, " * (member.agent.max_tokens // 2)  # as long as a reply can be
        prompt = ballot.discuss(0, [shown] * peers) if self.settings.rounds else ballot.alone()
        respondent.reply(ballot, prompt, 0.0, None)
