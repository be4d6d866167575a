"""The members of a committee or a network: their models, their modes and how each is asked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from functools import partial
from typing import Any, ClassVar

from llm_lattice_tui.agents.logprobs import NoLogprobs, logprobs_obstacle
from llm_lattice_tui.agents.recording import (
    Asker,
    NotRecorded,
    RecordedMember,
    Recording,
    reply_key,
)
from llm_lattice_tui.agents.source import Source, open_model, require_recorded
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import Access, Budget, Model
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.study.preset import Preset
from llm_lattice_tui.study.preset.member import Member


def member_preset(preset: Preset, member: Member) -> Preset:
    """Return the preset as it would be if all agents were this member."""
    prompt = preset.prompt.model_copy(update={"system": member.system})
    return preset.model_copy(update={"agent": member.agent, "prompt": prompt, "member": []})


class MemberModels(dict[str, Model]):
    """A model for each member that has one, by the member's name. No server is contacted yet."""

    def __init__(self, preset: Preset, access: Access) -> None:
        members = [member for member in preset.members() if member.agent.model]
        budget = Budget(access.max_calls)
        for member in members:
            # --host names servers of the first member's kind. Others are found by their variable.
            hosts = access.hosts if member.agent.api == members[0].agent.api else ()
            model = open_model(member_preset(preset, member), replace(access, hosts=hosts))
            model.budget = budget
            self[member.name] = model

    def identity(self) -> dict[str, Any]:
        """Return the first model's identity and, if there are more, the weights of each."""
        identities = {name: asdict(model.identify()) for name, model in self.items()}
        first = next(iter(identities.values()), {})
        if len(identities) < 2:
            return first
        return first | {"digests": {name: each["digest"] for name, each in identities.items()}}

    def provenance(self) -> dict[str, dict[str, Any]]:
        return {k: {"model": each.request.model, **each.provenance()} for k, each in self.items()}

    def continue_from(self, provenance: Mapping[str, Any]) -> None:
        """Take on the identities that a study began with, across a server's patch upgrade."""
        for name, model in self.items():
            model.continue_from(provenance.get(name, {}))
            held, now = provenance.get(name, {}), asdict(model.identify())
            if changed := [key for key in now if held.get(key, now[key]) != now[key]]:
                raise InputError(
                    f"the model of the member {printable(name)} has another "
                    f"{changed[0].replace('_', ' ')} than when this study began; restore it, or "
                    "give --out another folder"
                )


def require_seats(preset: Preset, sizes: Sequence[int], key: str) -> None:
    """Refuse a size, named by `key`, at which a member would be absent or a count not met."""
    for size in sizes:
        if fault := preset.seating_fault(size):
            raise InputError(f"at the size {size:,}, {fault}, or change {key}")


class MemberSource(Source):
    """The members of a committee or a network. With a recording, they use its prompts."""

    # The keys of [prompt] that shape the prompts, or the reading of their replies.
    PROMPT_KEYS: ClassVar[tuple[str, ...]]
    # The mode that `auto` takes where log-probabilities will not serve.
    FALLBACK: ClassVar[str]

    def __init__(self, preset: Preset, access: Access, recording: Recording | None) -> None:
        require_seats(preset, preset.sizes, f"{preset.kind}.sizes")
        self._recording = recording
        self._held = {member.name: member for member in recording.members} if recording else {}
        if recording:
            recorded = {key: getattr(recording.prompt, key) for key in self.PROMPT_KEYS}
            require_recorded(preset.agent.recording or "", "prompt", preset.prompt, recorded)
            preset = preset.model_copy(update={"prompt": preset.prompt.model_copy(update=recorded)})
        super().__init__(preset)
        self.members = preset.members()
        # Those who are asked, and follow no rule.
        self.speakers = [member for member in self.members if not member.agent.rule]
        self.model_of = MemberModels(preset, access)
        self.model = next(iter(self.model_of.values()), None)
        # Each speaker's mode once that is known, and why `auto` chose it.
        self.modes: dict[str, str] = {}
        self.reasons: dict[str, str] = {}
        # Whether the speakers have passed their trial, so that runs can begin.
        self.ready = not self.model
        for member in self.speakers:
            self._note_mode(member)
        self.name = " + ".join(dict.fromkeys(map(self._name_of, self.members)))

    def _note_mode(self, member: Member) -> None:
        """Note the member's mode, where that follows without a call."""
        asked = member.agent.mode
        if self._recording:
            held = self._held.get(member.name)
            if held is None or held.system != member.system:
                raise InputError(
                    f"the recording has no member {printable(member.name)} with this system "
                    "prompt; use the preset that made it, or name a model with --model"
                )
            self.modes[member.name] = held.mode
        elif asked in ("sampled", "live"):
            self.modes[member.name] = self.FALLBACK if asked == "sampled" else asked
        elif obstacle := self._obstacle(member):
            if asked == "logprobs":
                raise InputError(f'agent.mode is "logprobs", but {obstacle}; use "auto"')
            self.modes[member.name], self.reasons[member.name] = self.FALLBACK, obstacle

    def _obstacle(self, member: Member) -> str:
        """Return why the settings rule out log-probabilities for this member, or ""."""
        return logprobs_obstacle(member_preset(self.preset, member))

    def _name_of(self, member: Member) -> str:
        if self._recording and not member.agent.rule:
            return self._held[member.name].model
        return member.agent.rule or member.agent.model or ""

    @property
    def mode(self) -> str | None:
        modes = {self.modes.get(member.name) for member in self.speakers}
        if not modes or None in modes:
            return None
        return modes.pop() if len(modes) == 1 else "mixed"

    @property
    def reason(self) -> str:
        return "; ".join(dict.fromkeys(filter(None, self.reasons.values())))

    @property
    def models(self) -> list[Model]:
        return [*self.model_of.values()]

    @property
    def has_results(self) -> bool:
        return self.ready

    def content(self) -> dict[str, Any]:
        return {"recording": self._recording.fingerprint} if self._recording else {}

    def identity(self) -> dict[str, Any]:
        return self.content() | self.model_of.identity()

    def provenance(self) -> dict[str, Any]:
        if not self.model:
            return dict(self._recording.provenance) if self._recording else {}
        members = {
            name: facts | {"mode": self.modes.get(name), "reason": self.reasons.get(name, "")}
            for name, facts in self.model_of.provenance().items()
        }
        return self.model.provenance() | {"sampler": self.sampler(), "members": members}

    def sampler(self) -> str | None:
        if self._recording:
            return self._recording.provenance.get("sampler")
        samplers = {member.agent.sampler for member in self.speakers}
        return "mixed" if len(samplers) > 1 else next(iter(samplers), None)

    def replayed(self) -> str | None:
        return self._recording.to_json() if self._recording and self.kind == "recording" else None

    def samples_of(self, member: Member) -> int:
        """Return `agent.samples` as it was when the member's replies were obtained."""
        recorded = self._held.get(member.name)
        return (recorded and recorded.samples) or member.agent.samples

    def continue_from(self, members: Mapping[str, Any]) -> None:
        """Keep the modes that a stored study chose, and the servers' versions that it began on."""
        self.model_of.continue_from(members)
        for name, held in members.items():
            self.modes[name], self.reasons[name] = held["mode"], held["reason"]

    def askers(self, progress: Progress) -> dict[str, Asker]:
        """Return the function that gives each speaker's replies, by its name."""
        if recording := self._recording:
            return {
                each.name: partial(self._recorded, self._held[each.name], recording.design)
                for each in self.speakers
            }
        for model in self.models:
            model.stored.check(progress)
        return {
            k: partial(each.cache.reply, progress=progress) for k, each in self.model_of.items()
        }

    def _recorded(
        self, member: RecordedMember, design: str, question: Question, number: int
    ) -> Reply:
        if reply := member.reply(reply_key(question, number)):
            return reply
        raise NotRecorded(
            f"the recording of {printable(self.name)} holds no reply to one of these prompts. It "
            f"was made for {printable(design)}; keep to that, or ask a model with --model"
        )

    def settle_mode(self, member: Member, trial: Callable[[], str]) -> None:
        """Settle an open mode. `trial` says why log-probabilities serve, or raises NoLogprobs."""
        if member.name in self.modes:
            return
        try:
            if obstacle := self.model_of[member.name].logprobs_obstacle():
                raise NoLogprobs(obstacle)
            mode, reason = "logprobs", trial()
        except NoLogprobs as obstacle:
            if member.agent.mode == "logprobs":
                raise NoLogprobs(f"{obstacle}; use --set agent.mode={self.FALLBACK}") from None
            mode, reason = self.FALLBACK, str(obstacle)
        self.modes[member.name], self.reasons[member.name] = mode, reason
