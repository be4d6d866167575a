"""Where a committee's answers come from: its members' models, or a recording of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from functools import partial
from typing import Any

from llm_lattice_tui import paths
from llm_lattice_tui.agents.committee import trial
from llm_lattice_tui.agents.committee.prompts import Ballot, require_placeholders
from llm_lattice_tui.agents.committee.questions import Questions
from llm_lattice_tui.agents.committee.recording import (
    PROMPT_KEYS,
    RecordedMember,
    read_committee_recording,
    reply_key,
)
from llm_lattice_tui.agents.committee.respondent import Asker, Respondent
from llm_lattice_tui.agents.logprobs import NoLogprobs, logprobs_obstacle
from llm_lattice_tui.agents.members import MemberModels, member_preset
from llm_lattice_tui.agents.source import Source, require_recorded
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import Access, Model
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import Member
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.text import printable


class CommitteeSource(Source, ABC):
    """The questions of a committee study, and the members who answer them."""

    def __init__(self, preset: Preset, questions: Questions) -> None:
        super().__init__(preset)
        assert preset.committee
        self.settings = preset.committee
        self.questions = questions
        self.items = questions.sample(self.settings.limit, preset.seed)
        self.members = preset.members()
        # "logprobs" or "live" for each member, once that is known, and why.
        self.modes: dict[str, str] = {}
        self.reasons: dict[str, str] = {}
        require_placeholders(preset.prompt, questions.items)

    @property
    def mode(self) -> str | None:
        modes = {self.modes.get(member.name) for member in self.members}
        if None in modes:
            return None
        return modes.pop() if len(modes) == 1 else "mixed"

    def opening_notes(self) -> list[str]:
        return [self.questions.understood]

    def content(self) -> dict[str, Any]:
        return {"questions": self.questions.fingerprint}

    @abstractmethod
    def askers(self, progress: Progress) -> dict[str, Asker]:
        """Return the function that gives each member's replies, by its name."""

    def respondents(self, askers: Mapping[str, Asker]) -> list[Respondent]:
        """Return the members, each answering through its asker. Their modes must be settled."""
        return [
            Respondent(name, ask, self.preset.seed, exact=self.modes[name] == "logprobs")
            for name, ask in askers.items()
        ]


class RecordedCommittee(CommitteeSource):
    """Members who replay a recording, and so use its prompts."""

    def __init__(self, preset: Preset, questions: Questions, name: str) -> None:
        self._recording = recording = read_committee_recording(name)
        recorded = {key: recording.prompt.get(key) for key in PROMPT_KEYS}
        require_recorded(name, "prompt", preset.prompt, recorded)
        prompt = preset.prompt.model_copy(update=recorded)
        super().__init__(preset.model_copy(update={"prompt": prompt}), questions)
        for member in self.members:
            held = recording.members.get(member.name)
            if held is None or held.system != member.system:
                raise InputError(
                    printable(f"the recording {name} has no member {member.name} with this system ")
                    + "prompt; use the preset that made it, or name a model with --model"
                )
            self.modes[member.name] = held.mode
        bundled = name in paths.bundled(paths.COMMITTEE_RECORDINGS, ".json")
        self.kind = "bundled recording" if bundled else "recording"
        self.name = " + ".join(dict.fromkeys(each.model for each in recording.members.values()))

    def content(self) -> dict[str, Any]:
        return super().content() | {"recording": self._recording.fingerprint}

    def provenance(self) -> dict[str, Any]:
        return dict(self._recording.provenance)

    def sampler(self) -> str | None:
        return self._recording.provenance.get("sampler")

    def replayed(self) -> str | None:
        return self._recording.to_json() if self.kind == "recording" else None

    def askers(self, progress: Progress) -> dict[str, Asker]:
        recorded = self._recording.members
        return {each.name: partial(self._recorded, recorded[each.name]) for each in self.members}

    def _recorded(self, member: RecordedMember, question: Question, number: int) -> Reply:
        if reply := member.reply(reply_key(question, number)):
            return reply
        raise InputError(
            f"the recording of {printable(self.name)} holds no reply to one of these prompts. It "
            f"was made for {printable(self._recording.design)}; keep to that, or ask a model with "
            "--model"
        )


class ModelCommittee(CommitteeSource):
    """Members who ask their models."""

    model: Model

    def __init__(self, preset: Preset, questions: Questions, access: Access) -> None:
        super().__init__(preset, questions)
        self._models = MemberModels(preset, access)
        # Whether the members have passed their trial, so that sittings can begin.
        self._ready = False
        for member in self.members:
            obstacle = logprobs_obstacle(member_preset(preset, member))
            if self.settings.exchange == "reasons":
                obstacle = "peers see whole replies"
            if member.agent.mode == "logprobs" and obstacle:
                raise InputError(f'agent.mode is "logprobs", but {obstacle}; use "auto"')
            if obstacle or member.agent.mode in ("sampled", "live"):
                self.modes[member.name] = "live"
                self.reasons[member.name] = obstacle if member.agent.mode == "auto" else ""
        self.model = self.models[0]
        self.name = " + ".join(dict.fromkeys(model.request.model for model in self.models))
        self.kind = "live model" if self.live else "measured policy"

    @property
    def has_results(self) -> bool:
        return self._ready

    @property
    def models(self) -> list[Model]:
        return [*self._models.values()]

    def model_of(self, member: Member) -> Model:
        return self._models[member.name]

    def identity(self) -> dict[str, Any]:
        return self.content() | self._models.identity()

    def provenance(self) -> dict[str, Any]:
        members = {
            name: facts | {"mode": self.modes.get(name), "reason": self.reasons.get(name, "")}
            for name, facts in self._models.provenance().items()
        }
        return self.model.provenance() | {"sampler": self.sampler(), "members": members}

    def continue_from(self, members: Mapping[str, Any]) -> None:
        """Keep the modes that a stored study chose, and the servers' versions that it began on."""
        self._models.continue_from(members)
        for name, held in members.items():
            self.modes[name], self.reasons[name] = held["mode"], held["reason"]

    def askers(self, progress: Progress) -> dict[str, Asker]:
        return {k: partial(each.cache.reply, progress=progress) for k, each in self._models.items()}

    def decide(self, askers: Mapping[str, Asker], progress: Progress) -> None:
        """Settle each member's mode with a few calls, and refuse what could not go on."""
        self._require_room(askers)
        # The first questions of any sample, so that a larger limit reuses these calls.
        count = min(trial.TRIAL_QUESTIONS, len(self.items))
        items = self.questions.sample(count, self.preset.seed)
        ballots = [Ballot.plain(item, self.preset.prompt) for item in items]
        for member in self.members:
            respondent = Respondent(member.name, askers[member.name], self.preset.seed, exact=True)
            if member.name not in self.modes:
                self._try_logprobs(member, respondent, ballots, progress)
            if self.modes[member.name] == "live" and self.preset.prompt.on_invalid == "retry":
                model = self.model_of(member).request.model
                trial.require_answers(respondent, ballots, model, member.agent.max_tokens)
        self.kind, self._ready = "live model" if self.live else "measured policy", True

    def _try_logprobs(
        self, member: Member, respondent: Respondent, ballots: list[Ballot], progress: Progress
    ) -> None:
        peers = len(self.settings.peers(self.settings.sizes[0], 0))
        trials, asked = trial.trials_of(ballots, peers), member.agent.mode
        progress.begin("Trying the model", len(trials) * (3 if asked == "auto" else 1))
        mode, reason = "logprobs", ""
        try:
            if obstacle := self.model_of(member).logprobs_obstacle():
                raise NoLogprobs(obstacle)
            trial.require_deciding_token(respondent, trials, progress)
            if asked == "auto":
                replies = trial.check_against_live(respondent, trials, progress)
                reason = f"one token decides the reply, and {replies} live replies agree"
        except NoLogprobs as obstacle:
            if asked == "logprobs":
                raise NoLogprobs(f'{obstacle}; use --set agent.mode="live"') from None
            mode, reason = "live", str(obstacle)
        self.modes[member.name], self.reasons[member.name] = mode, reason

    def _require_room(self, askers: Mapping[str, Asker]) -> None:
        """Ask the longest prompt first, so that one which is too long is named at once."""
        peers = len(self.settings.peers(self.settings.sizes[-1], 0))
        ballots = (Ballot.plain(item, self.preset.prompt) for item in self.items)
        ballot = max(ballots, key=lambda each: len(each.alone().encode()))
        for member in self.members:
            shown = "A"
            if self.settings.exchange == "reasons":
                shown = "A, " * (member.agent.max_tokens // 2)  # as long as a reply can be
            prompt = ballot.discuss(0, [shown] * peers) if self.settings.rounds else ballot.alone()
            respondent = Respondent(member.name, askers[member.name], 0, exact=False)
            respondent.live_reply(ballot, prompt, 0.0, None)
