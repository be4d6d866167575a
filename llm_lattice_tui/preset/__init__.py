"""The validated settings of a study: their schema, loading, `--set` and `--vary`."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    Field,
    SerializeAsAny,
    SerializerFunctionWrapHandler,
    TypeAdapter,
    model_serializer,
    model_validator,
)

from llm_lattice_tui.base.paths import ending
from llm_lattice_tui.base.registry import KINDS
from llm_lattice_tui.base.text import counted, listed
from llm_lattice_tui.llm.apis import without_context
from llm_lattice_tui.preset.agent import FUNCTION_KEYS, SOURCES, AgentSettings
from llm_lattice_tui.preset.grid import MAX_RUNS, RunSettings
from llm_lattice_tui.preset.member import (
    MAX_MEMBERS,
    ONLY_MEMBER,
    OWN_PROMPTS,
    Member,
    MemberSettings,
    seating_fault,
    shares_of,
)
from llm_lattice_tui.preset.prompt import PromptSettings, Protocol, paper_template
from llm_lattice_tui.preset.sections import (
    SECTIONS,
    CrowdSettings,
    KindSettings,
    Name,
    Section,
)
from llm_lattice_tui.preset.view import MAX_STEPS, Step, ViewSettings

# The key under which the kind's section is validated. No preset can have a key of this name.
KIND_KEY = "[kind]"
NEEDS_ONE_KIND = f"needs exactly one of {listed(f'[{kind}]' for kind in KINDS)}"


class Preset(Section):
    """Every setting of one study."""

    name: Name
    description: str = ""
    seed: int = Field(1, ge=0, lt=2**63)
    agent: AgentSettings
    member: Annotated[list[MemberSettings], Field(max_length=MAX_MEMBERS)] = []
    prompt: PromptSettings = PromptSettings()
    # The section that chooses the kind of study. In a file, it goes by the kind's name.
    section: SerializeAsAny[KindSettings] = Field(validation_alias=KIND_KEY)
    run: RunSettings
    view: ViewSettings = ViewSettings()
    step: Annotated[list[Step], Field(max_length=MAX_STEPS)] = []

    @model_validator(mode="before")
    @classmethod
    def _with_section(cls, data: Any) -> Any:
        """Validate the kind's section by its own class, and fill in what it lets a preset omit."""
        if not isinstance(data, dict):
            return data
        data = _with_agent_of_members(data)
        kinds = [kind for kind in KINDS if data.get(kind) is not None]
        others = {key: value for key, value in data.items() if key not in KINDS}
        if len(kinds) > 1:
            raise ValueError(NEEDS_ONE_KIND)
        if not kinds:
            return others  # a mistyped section is then named as the cause
        settings = SECTIONS[kinds[0]]
        keys = _sized_by_counts(settings, data[settings.KIND], data.get("member"))
        section = _validator(settings).validate_python({settings.KIND: keys})[settings.KIND]
        if isinstance(run := data.get("run", {}), dict):
            others["run"] = {"temperatures": settings.DEFAULTS["run"]["temperatures"]} | run
        return others | {KIND_KEY: section}

    @model_serializer(mode="wrap")
    def _dumped(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        return {self.kind if key == "section" else key: value for key, value in dump(self).items()}

    @model_validator(mode="after")
    def _suits_its_kind(self) -> Self:
        self._refuse_what_the_kind_lacks()
        self._fill_in_defaults()
        self._check_prompts()
        self.section.check(self)
        return self

    def _refuse_what_the_kind_lacks(self) -> None:
        for rule in filter(None, (member.agent.rule for member in self.members())):
            if rule not in self.section.RULES:
                kinds = (kind for kind, settings in SECTIONS.items() if rule in settings.RULES)
                raise ValueError(f'rule = "{rule}" needs a [{"] or [".join(kinds)}]')
        if all(member.temperature is not None for member in self.members()):
            raise ValueError(
                "every [[member]] has a temperature of its own, so the study's would mean "
                "nothing; give one of them as run.temperatures instead"
            )
        if len(self.prompt.labels) > (most := self.section.MAX_LABELS):
            limit = "two prompt.labels; for more, use a [network]"
            if most > 2:
                limit = f"at most {most} prompt.labels"
            raise ValueError(f"a [{self.kind}] takes {limit}")
        for key in self.section.UNUSED:
            name, _, inner = key.rpartition(".")
            if inner in (getattr(self, name) if name else self).model_fields_set:
                raise ValueError(f"{key} means nothing for a [{self.kind}]; remove it")

    def _fill_in_defaults(self) -> None:
        for name, defaults in self._defaults().items():
            given: Section = getattr(self, name)
            values = {**dict(given), **defaults, **given.model_dump(exclude_unset=True)}
            # They stay unset, so that a recording's own prompt can still take their place.
            self.__dict__[name] = type(given).model_construct(given.model_fields_set, **values)

    def _check_prompts(self) -> None:
        if self.prompt.on_invalid not in (rules := self.section.ON_INVALID):
            raise ValueError(
                f"prompt.on_invalid must be one of {', '.join(rules)} for a {self.kind}"
            )
        for member in self.members():
            listing = self.section.LISTING
            if not any(each in self.prompt_of(member).template for each in listing):
                raise ValueError(f"prompt.template lacks {listing[0]}, which a [{self.kind}] needs")
            for key in member.prompts:
                if f"prompt.{key}" in self.section.UNUSED:
                    raise ValueError(
                        f"[[member]] {member.name}: {key} means nothing for a [{self.kind}]"
                    )
            if member.prompts:
                self.section.check(self.of_member(member))

    @model_validator(mode="wrap")
    @classmethod
    def _with_temperatures_unset(cls, data: Any, validate: Callable[[Any], Self]) -> Self:
        """Keep the kind's default temperatures from passing for the user's."""
        preset = validate(data)
        if isinstance(data, dict) and "temperatures" not in dict(data.get("run", {})):
            preset.run.model_fields_set.discard("temperatures")
        return preset

    @property
    def temperature_is_open(self) -> bool:
        """Whether no temperature was given, so that a model's own will do."""
        return "temperatures" not in self.run.model_fields_set

    def at_temperature(self, temperature: float) -> "Preset":
        run = self.run.model_copy(update={"temperatures": [temperature]})
        return self.model_copy(update={"run": run})

    def with_fixed_temperatures(self, held: Sequence[float] = ()) -> "Preset":
        """Return the preset with temperatures that a model's own cannot replace.

        If none were given, they are the kind's, or those `held` by a recording that lacks these.
        """
        if not self.temperature_is_open:
            return self
        own = self.run.temperatures
        temperatures = sorted(held) if held and not set(own) <= set(held) else own
        run = self.run.model_copy(update={"temperatures": temperatures})
        return self.model_copy(update={"run": run})

    def _defaults(self) -> dict[str, dict[str, Any]]:
        """Return the kind's defaults, with a template that asks for the preset's labels.

        The length is open where updates cost no call and no log.
        """
        defaults = self.section.defaults()
        if "template" not in (prompt := defaults.get("prompt", {})):
            template = paper_template(self.prompt.labels)
            defaults = defaults | {"prompt": prompt | {"template": template}}
        live = any(member.agent.mode == "live" for member in self.members())
        if not self.section.SETTLES or live or self.run.log_updates:
            return defaults
        return defaults | {"run": defaults.get("run", {}) | {"sweeps": "auto"}}

    @property
    def length_is_open(self) -> bool:
        """Whether runs last until they have settled only because no length was given."""
        return self.run.sweeps == "auto" and "sweeps" not in self.run.model_fields_set

    def with_fixed_length(self) -> "Preset":
        """Return the preset with the kind's own length in place of an open one."""
        if not self.length_is_open:
            return self
        own = self.section.defaults().get("run", {})
        sweeps = own.get("sweeps", RunSettings.model_fields["sweeps"].default)
        return self.model_copy(update={"run": self.run.model_copy(update={"sweeps": sweeps})})

    @model_validator(mode="after")
    def _bounded_grid(self) -> Self:
        if self.run_count > MAX_RUNS:
            raise ValueError(
                f"asks for {self.run_count:,} runs, and the limit is {MAX_RUNS:,}; "
                "use fewer sizes, temperatures or replicas"
            )
        return self

    @property
    def crowd(self) -> CrowdSettings:
        """The kind's section, for code that only serves crowds which follow a policy."""
        return CrowdSettings.of(self)

    @property
    def kind(self) -> str:
        """The name of the kind of study."""
        return self.section.KIND

    @property
    def sizes(self) -> list[int]:
        return self.section.sizes

    def members(self) -> list[Member]:
        """Return each sort of agent with its settings. Without [[member]] there is one."""
        if not self.member:
            return [Member(ONLY_MEMBER, 1.0, self.prompt.system, self.agent)]
        members: list[Member] = []
        for given, share in zip(self.member, shares_of(self.member), strict=True):
            if given.name in [member.name for member in members]:
                raise ValueError(f"two of [[member]] are named {given.name}")
            system = self.prompt.system if given.system is None else given.system
            agent = given.settings(self.agent)
            prompts = given.model_dump(include=OWN_PROMPTS, exclude_none=True)
            members.append(
                Member(given.name, share, system, agent, given.count, given.temperature, prompts)
            )
        return members

    def prompt_of(self, member: Member) -> PromptSettings:
        """Return [prompt] with the member's own texts."""
        return self.prompt.model_copy(update={"system": member.system, **member.prompts})

    def of_member(self, member: Member) -> "Preset":
        """Return the preset as it would be if all agents were this member."""
        own = {"agent": member.agent, "prompt": self.prompt_of(member), "member": []}
        preset = self.model_copy(update=own)
        return preset if member.temperature is None else preset.at_temperature(member.temperature)

    def calls_in_words(self, count: int, adjective: str = "") -> str:
        """Return a number of calls, which are a model's unless a member is a function."""
        noun = "call" if any(each.agent.function for each in self.members()) else "model call"
        return counted(count, f"{adjective} {noun}".strip())

    def seating_fault(self, size: int) -> str:
        """Return why the members cannot all be seated at this size, or "".

        Validation does not ask, since a folder of version 0.2 may hold such a size.
        """
        return seating_fault(self.members(), self.section.seats(size))

    def files(self) -> dict[str, Path]:
        """Return the input files that the kind's section names, by dotted key."""
        names = {key: getattr(self.section, key) for key in self.section.FILES}
        return {f"{self.kind}.{key}": Path(name) for key, name in names.items() if name}

    def with_files(self, files: Mapping[str, Path | str]) -> "Preset":
        """Return the preset with other paths under some of the keys of `files()`."""
        names = {key.partition(".")[2]: str(path) for key, path in files.items()}
        return self.model_copy(update={"section": self.section.model_copy(update=names)})

    def with_copies(self) -> "Preset":
        """Return the preset of a results folder, which names its own copies of the files."""
        stems = {f"{self.kind}.{key}": stem for key, stem in self.section.FILES.items()}
        return self.with_files({key: stems[key] + ending(p) for key, p in self.files().items()})

    def agents(self, size: int) -> int:
        """Return the number of agents in a crowd of this size."""
        return self.section.agents(size)

    def policy_size(self, size: int) -> int | None:
        """Return the size whose policy this size uses, or None if one policy serves all."""
        return self.crowd.policy_size(size)

    @property
    def policy_sizes(self) -> list[int | None]:
        """The sizes at which a policy is needed, each once."""
        return list(dict.fromkeys(map(self.policy_size, self.sizes)))

    @property
    def run_count(self) -> int:
        return len(self.sizes) * len(self.run.temperatures) * self.run.replicas

    def sector(self, replica: int) -> int:
        """Return −1 for the replicas that run with the flip, and +1 for the others."""
        return -1 if replica % 2 and self.run.flip != "none" else 1

    def protocol(self, sector: int) -> Protocol:
        """Return how spins become a prompt, and a reply a spin, in this sector."""
        prompt = self.prompt
        shuffle_order = prompt.order == "shuffled"
        return self.crowd.protocol(
            Protocol(self.run.flip, sector, shuffle_order, prompt.shuffle_labels, prompt.on_invalid)
        )

    def resolved(self) -> dict[str, Any]:
        """Return every setting that applies, defaults included, as plain data."""
        data = self.model_dump(exclude_none=True)
        if self.agent.rule:
            data["agent"] = {"rule": self.agent.rule, **self.agent.rule_parameters}
        elif self.agent.recording:
            data["agent"] = self.agent.model_dump(include={"recording", "price"}, exclude_none=True)
        elif self.agent.function:
            data["agent"] = self.agent.model_dump(include={"function", *FUNCTION_KEYS})
        else:
            data["agent"].pop("threads", None)
        for name, _, key in (key.rpartition(".") for key in self.section.UNUSED):
            (data[name] if name else data).pop(key, None)
        optional = ("member", "view", "step")
        return {key: value for key, value in data.items() if value or key not in optional}

    def settings(self, *, defaults: bool = True) -> dict[str, Any]:
        """Return all that decides a run's numbers, apart from the grid, by dotted key."""
        data = self.resolved()
        if not defaults:
            data = self.model_validate(data).model_dump(exclude_defaults=True)
        flat = {
            f"{section}.{key}": value
            for section in ("agent", "prompt", self.kind, "run")
            for key, value in data.get(section, {}).items()
        }
        if options := without_context(flat.pop("agent.options", {})):
            flat["agent.options"] = options
        if "member" in data:
            flat["member"] = data["member"]
        grid = [f"{self.kind}.{key}" for key in self.section.GRID]
        for key in (*grid, "run.temperatures", "run.replicas"):
            flat.pop(key, None)
        return {"seed": self.seed, **flat}


@cache
def _validator(settings: Any) -> TypeAdapter[dict[str, KindSettings]]:
    """Return a validator of a section under its name, so that a complaint has the whole key."""
    return TypeAdapter(dict[str, settings])


def _with_agent_of_members(data: dict[str, Any]) -> dict[str, Any]:
    """Return the data with the first member's source in an [agent] that names none."""
    with suppress(TypeError, LookupError, AttributeError):  # validation says what is wrong
        first, agent = data["member"][0], data.get("agent", {})
        if not agent.keys() & SOURCES:
            return data | {"agent": agent | {key: first[key] for key in first.keys() & SOURCES}}
    return data


def _sized_by_counts(settings: type[KindSettings], keys: Any, members: Any) -> Any:
    """Return a section's keys, with the sum of the members' counts where it names no size."""
    with suppress(TypeError, LookupError, AttributeError):  # validation says what is wrong
        counts = [member["count"] for member in members]
        all_counted = counts and all(type(count) is int and count > 0 for count in counts)
        if all_counted and settings.is_sized_by_members(keys):
            return {"sizes": [sum(counts)]} | keys
    return keys
