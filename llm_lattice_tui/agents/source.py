"""The agents of a study of any kind: who they are, how each is asked, and what identifies them."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import combinations
from pathlib import Path
from typing import Any, ClassVar

from llm_lattice_tui.agents.agent import Agent, Answerer, NoOdds
from llm_lattice_tui.agents.function import FunctionAgent
from llm_lattice_tui.agents.function_code import FunctionCode
from llm_lattice_tui.agents.logged import NO_PROMPT, LogOrigin
from llm_lattice_tui.agents.logprobs import logprobs_obstacle
from llm_lattice_tui.agents.models import ModelAgent, RecordedAgent
from llm_lattice_tui.agents.reader import Reader
from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.agents.rules import RuleAgent
from llm_lattice_tui.base import paths
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import listed, printable
from llm_lattice_tui.base.threads import Threads, count_of
from llm_lattice_tui.errors import InputError, LatticeError, TemperatureRefused
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.llm.model import Access, Budget, Model
from llm_lattice_tui.llm.server import OWN_TEMPERATURE, Reply, Request
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import Member
from llm_lattice_tui.preset.prompt import WORDING_KEYS
from llm_lattice_tui.preset.sections import Section

# The key in the provenance of a study that gave up its default temperature for the model's own.
AT_OWN_TEMPERATURE = "at_own_temperature"
# The key under which it has the hash of each function's code, by the member's name.
FUNCTIONS = "functions"
# The key beside a `digest` that is our own hash of a model's name, and none of its weights.
OUR_DIGEST = "digest_is_ours"


class Source:
    """A study's members, each with its agent. Opening it asks no server and imports no function."""

    # The keys of [prompt] that shape the prompts, or the reading of their replies.
    PROMPT_KEYS: ClassVar[tuple[str, ...]] = WORDING_KEYS
    # The mode that `auto` takes where odds will not serve.
    FALLBACK: ClassVar[str] = "sampled"
    at_own_temperature = False

    def __init__(self, preset: Preset, access: Access, recording: Recording | None) -> None:
        """`recording` is the one that the preset names, whose prompts the members then use."""
        require_seats(preset, preset.sizes, f"{preset.kind}.sizes")
        # The log that the recording was made from, if it was not measured here.
        self.log = recording.log if recording else None
        if self.log and all(member.agent.recording for member in preset.members()):
            preset = self.log.applied(preset)
        if recording:
            name = preset.agent.recording or ""
            recorded = {key: getattr(recording.prompt, key) for key in self.PROMPT_KEYS}
            require_recorded(name, "prompt", preset.prompt, recorded, self.log)
            preset = preset.model_copy(update={"prompt": preset.prompt.model_copy(update=recorded)})
        self.preset, self.replayed = preset, recording
        self.members = preset.members()
        self.budget = Budget(access.max_calls)
        # Each member's mode once that is known, and why `auto` chose it. A rule has none.
        self.modes: dict[str, str] = {}
        self.reasons: dict[str, str] = {}
        self.agents = {member.name: self._open(member, access) for member in self.members}
        agents = self.agents.items()
        self.model_of = {name: each.model for name, each in agents if isinstance(each, ModelAgent)}
        self.functions = {name: each for name, each in agents if isinstance(each, FunctionAgent)}
        # The members whose answers take calls, of a model or of a function.
        self.called = [each for each in self.members if each.agent.model or each.agent.function]
        for member in self.called:
            self._note_mode(member)
        # Whether they have passed their trial, so that runs can begin.
        self.ready = not self.called
        self.name = " + ".join(dict.fromkeys(agent.name for agent in self.agents.values()))

    def _open(self, member: Member, access: Access) -> Agent:
        settings = member.agent
        if settings.rule:
            return RuleAgent(settings.rule, settings.rule_parameters)
        if settings.function:
            code = FunctionCode(settings.function, access.functions, access.stamp)
            return FunctionAgent(code, member, self.preset.seed, self.budget)
        if self.replayed:
            held = {each.name: each for each in self.replayed.members}.get(member.name)
            if held is None or held.system != member.system:
                raise InputError(
                    f"the recording has no member {printable(member.name)} with this system "
                    "prompt; use the preset that made it, or name a model with --model"
                )
            self.modes[member.name] = held.mode
            return RecordedAgent(held, self.replayed.design)
        if self.preset.prompt.template == NO_PROMPT:
            raise InputError(
                "this preset replayed a log, and has no prompt for a model; remove its [prompt]"
            )
        # --host names servers of the first model's kind. Others are found by their variable.
        first = next(each.agent for each in self.members if each.agent.model)
        hosts = access.hosts if settings.api == first.api else ()
        model = open_model(self.preset.of_member(member), replace(access, hosts=hosts))
        model.budget = self.budget
        return ModelAgent(model)

    def _note_mode(self, member: Member) -> None:
        """Note the member's mode, where that follows without a call."""
        asked = member.agent.mode
        if asked in ("sampled", "live"):
            self.modes[member.name] = self.FALLBACK if asked == "sampled" else asked
        elif member.agent.model and (obstacle := self._obstacle(member)):
            if asked == "logprobs":
                raise InputError(
                    f'agent.mode is "logprobs", but {obstacle}; use "{self.FALLBACK}" or "auto"'
                )
            self.modes[member.name], self.reasons[member.name] = self.FALLBACK, obstacle
        elif asked == "logprobs":
            self.modes[member.name] = asked

    def _obstacle(self, member: Member) -> str:
        """Return why the settings rule out log-probabilities for this member, or ""."""
        return logprobs_obstacle(self.preset.of_member(member))

    def with_odds(self, member: Member, use: Callable[[str], str]) -> None:
        """Let `use` obtain the member's odds, unless its mode is another. That settles `auto`.

        `use` is given the mode, and says why it serves or raises NoOdds.
        """
        agent, settled = self.agents[member.name], self.modes.get(member.name)
        mode = "odds" if member.agent.function else "logprobs"
        if settled not in (None, mode):
            return
        try:
            if isinstance(agent, ModelAgent) and (obstacle := agent.obstacle()):
                raise NoOdds(obstacle)
            reason = use(mode)
        except NoOdds as obstacle:
            if settled:
                advice = f"use --set agent.mode={self.FALLBACK}"
                raise type(obstacle)(f"{obstacle}; {advice}") from None
            mode, reason = self.FALLBACK, str(obstacle)
        if not settled:
            self.modes[member.name], self.reasons[member.name] = mode, reason

    @property
    def kind(self) -> str:
        """What the agents are, in the words of a report."""
        if recording := self.preset.agent.recording:
            kind = "bundled recording" if paths.is_bundled_recording(recording) else "recording"
            return f"{kind} from {self.log}" if self.log else kind
        if not self.model:
            return "Python function" if self.functions else "reference rule"
        return "live model" if self.live else "measured policy"

    @property
    def labels(self) -> list[str]:
        return self.preset.prompt.labels

    @property
    def mode(self) -> str | None:
        """How the answers are obtained, or None for rules and for `auto` before it decides."""
        modes = {self.modes.get(member.name) for member in self.members if not member.agent.rule}
        if not modes or None in modes:
            return None
        return modes.pop() if len(modes) == 1 else "mixed"

    @property
    def live(self) -> bool:
        """Whether any member answers each update with a call."""
        return "live" in self.modes.values()

    @property
    def reason(self) -> str:
        reasons = {name: reason for name, reason in self.reasons.items() if reason}
        if self.mode == "mixed":
            return "; ".join(
                f"{self.modes[name]} for {name}: {why}" for name, why in reasons.items()
            )
        return "; ".join(dict.fromkeys(reasons.values()))

    @property
    def models(self) -> list[Model]:
        return [*self.model_of.values()]

    @property
    def model(self) -> Model | None:
        """The first of the models."""
        return next(iter(self.model_of.values()), None)

    @property
    def calls(self) -> int:
        return sum(agent.calls for agent in self.agents.values())

    @property
    def threads(self) -> Threads:
        """How many runs with live calls are made at once. Members on one server share its limit."""
        each = [agent.threads for agent in self.agents.values()]

        def most() -> int:
            return max(map(count_of, each))

        return most if any(map(callable, each)) else most()

    @property
    def has_results(self) -> bool:
        """Whether the agents gave anything for which a folder is kept after a failure."""
        return self.ready or any(function.calls for function in self.functions.values())

    def answerer(self, progress: Progress) -> Answerer:
        """Return the function through which a live run asks its members."""
        return lambda member, ask: self.agents[member].answer(*ask, progress)

    def check_caches(self, progress: Progress) -> None:
        """Begin a new cache for each model that needs one. This comes before any reply is used."""
        for model in self.models:
            model.stored.check(progress)

    def keep_replies_in(self, folder: Path, *, of_models: bool = True) -> None:
        """Give each function a journal in this folder, and perhaps each model."""
        for index, function in enumerate(self.functions.values()):
            function.keep_results_in(folder / f"{index}-function")
        agents = [each for each in self.agents.values() if isinstance(each, ModelAgent)]
        for index, agent in enumerate(agents if of_models else ()):
            agent.journal = Journal(folder / f"{index}-member")

    def change_of_results(self, folder: Path, progress: Progress) -> str:
        """Return which function no longer gives what its journal in this folder holds, or ""."""
        for index, function in enumerate(self.functions.values()):
            if function.has_changed(folder / f"{index}-function", progress):
                return f"{printable(function.name)} answers differently than before"
        return ""

    def require_temperatures(self, progress: Progress) -> None:
        """Refuse a temperature that a model is known not to take, unless its own will do."""
        try:
            for member in self.members:
                if model := self.model_of.get(member.name):
                    model.require_temperatures(self.preset.of_member(member).run.temperatures)
        except TemperatureRefused:
            if not self.preset.temperature_is_open:
                raise
            self.take_own_temperature(progress)

    def take_own_temperature(self, progress: Progress | None = None) -> None:
        """Replace the default temperature, which a model refuses, by the model's own."""
        if progress:
            progress.remarks.append(own_temperature_remark(self.preset))
        self.preset = self.preset.at_temperature(OWN_TEMPERATURE)
        self.at_own_temperature = True

    def opening_notes(self) -> list[str]:
        """Return what the user should read before any call is paid for."""
        return []

    def content(self) -> dict[str, Any]:
        """Return the hashes of the files that the answers rest on. No server is asked."""
        return {"recording": self.replayed.fingerprint} if self.replayed else {}

    def code(self) -> dict[str, str]:
        """Return the hash of each function's code, by the member's name. None is imported."""
        for one, other in combinations(self.functions.values(), 2):
            one.code.require_apart(other.code)
        return {name: function.code.digest for name, function in self.functions.items()}

    def changed_functions(self, code: Mapping[str, str]) -> list[str]:
        """Return in words the functions whose hash is no longer what `code` once gave."""
        changed = []
        for member, digest in self.code().items():
            if code.get(member) != digest:
                function = self.functions[member]
                data = " or the data that it reads" if function.code.reads_data else ""
                changed.append(function.name + data)
        return [*dict.fromkeys(changed)]

    def identity(self) -> dict[str, Any]:
        """Return what must stay the same throughout a study, asking the servers if need be."""
        identities = {name: asdict(model.identify()) for name, model in self.model_of.items()}
        facts = self.content() | next(iter(identities.values()), {})
        if len(identities) > 1:
            facts["digests"] = {name: each["digest"] for name, each in identities.items()}
        return facts | ({FUNCTIONS: self.code()} if self.functions else {})

    def provenance(self) -> dict[str, Any]:
        """Return how the answers were obtained, for the first model and for each member."""
        facts = dict(self.replayed.provenance) if self.replayed else {}
        if self.model:
            facts = provenance_of(self.model) | {"sampler": self.sampler()}
        members = dict(facts.get("members", {}))
        for name in (member.name for member in self.called):
            own = provenance_of(self.model_of[name]) if name in self.model_of else {}
            how = {"mode": self.modes.get(name), "reason": self.reasons.get(name, "")}
            members[name] = {"model": self.agents[name].name} | own | how
        return facts | ({"members": members} if members else {})

    def continue_from(self, members: Mapping[str, Any]) -> None:
        """Keep the modes that a stored study chose, and the servers' versions that it began on."""
        for name, model in self.model_of.items():
            model.continue_from(held := members.get(name, {}))
            now = asdict(model.identify())
            if changed := [key for key in now if held.get(key, now[key]) != now[key]]:
                raise InputError(
                    f"the model of the member {printable(name)} has another "
                    f"{changed[0].replace('_', ' ')} than when this study began; restore it, or "
                    "give --out another folder"
                )
        for name, held in members.items():
            if held["mode"]:
                self.modes[name], self.reasons[name] = held["mode"], held["reason"]

    def sampler(self) -> str | None:
        """Return `agent.sampler` as it was when the answers were obtained."""
        if self.replayed:
            return self.replayed.provenance.get("sampler")
        samplers = {member.agent.sampler for member in self.members if member.agent.model}
        return "mixed" if len(samplers) > 1 else next(iter(samplers), None)


def open_model(preset: Preset, access: Access) -> Model:
    """Return the model that the preset names, without contacting its server."""
    agent = preset.agent
    request = Request(
        agent.model or "", preset.prompt.system, agent.max_tokens, agent.think, agent.options
    )
    labels = preset.section.answers_to_expect(preset)
    reader = Reader(labels, preset.prompt.answer_pattern)

    def is_answer(reply: Reply) -> bool:
        return reader.read(reply.text, cut_off=bool(reply.cut_off)) is not None

    return Model(agent.api, request, access, pinned=agent.sampler == "pinned", is_answer=is_answer)


def provenance_of(model: Model) -> dict[str, Any]:
    """Return a model's provenance as a recording keeps it, for the methods of its replays."""
    return model.provenance() | ({} if model.identified else {OUR_DIGEST: True})


def require_seats(preset: Preset, sizes: Sequence[int], key: str) -> None:
    """Refuse a size, named by `key`, at which a member would be absent or a count not met."""
    for size in sizes:
        if fault := preset.seating_fault(size):
            raise InputError(f"at the size {size:,}, {fault}, or change {key}")


def own_temperature_remark(preset: Preset) -> str:
    default = listed(f"{each:g}" for each in preset.run.temperatures)
    return f"The model cannot be asked at the default of T = {default}, so it runs at its own."


def unidentified(models: Sequence[Model]) -> list[str]:
    """Return the names of the models whose weights have no digest."""
    return [*dict.fromkeys(model.request.model for model in models if not model.identified)]


def without_digest(names: Sequence[str]) -> str:
    """Return the clause that says why a gate takes no stored reply of these models."""
    models = printable(listed([*dict.fromkeys(names)]))
    return (
        f"The server gives no digest of the weights of {models}, so stored replies may be "
        "another model's"
    )


def afresh_notes(models: Sequence[Model]) -> list[str]:
    """Return what the user should know before these models are asked afresh, if any is."""
    names = []
    for model in models:
        if model.access.gated and not model.access.fresh:
            with suppress(LatticeError):  # asking it will tell what is wrong
                names += unidentified([model])
    return [f"{without_digest(names)}. The gate asks afresh."] if names else []


def how_to_go_on(models: Sequence[Model]) -> str:
    """Return what becomes of stopped work that asks afresh, or "" for any other work."""
    if any(model.access.gated and not model.identified for model in models):
        return "the same command starts again, since this gate needs all replies from one run"
    if any(model.access.fresh for model in models):
        return "the same command starts again, but without --fresh it goes on from there"
    return ""


def require_recorded(
    name: str, section: str, asked: Section, recorded: dict[str, Any], log: LogOrigin | None = None
) -> None:
    """Refuse a key that the user set to something else than the recording was made with."""
    for key in sorted(asked.model_fields_set & recorded.keys()):
        if getattr(asked, key) == recorded[key]:
            continue
        cause = f"the recording {name} was made with {recorded[key]!r}"
        if log and isinstance(recorded[key], str):
            cause = f"the agents of {log} are shown no prompt"
        raise InputError(
            f"{section}.{key} is {getattr(asked, key)!r}, but {cause}; remove the key, or measure "
            "anew with --model"
        )
