"""The validated settings of a study."""

import re
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    field_validator,
    model_validator,
)

from llm_lattice_tui.physics.crowd import Start
from llm_lattice_tui.physics.rules import RULES
from llm_lattice_tui.physics.table import Flip, OnInvalid, Protocol
from llm_lattice_tui.text import suggestion

MAX_SIZE = 4096
MAX_GROUP = 100_000
MAX_TEMPERATURES = 10_000
MAX_RUNS = 1_000_000
MAX_SWEEPS = 10**10
MAX_STEPS = 500

SOURCES = ("model", "recording", "rule")
MODEL_KEYS = ("api", "mode", "sampler", "samples", "max_tokens", "think", "options")
RULE_KEYS = ("coupling", "field", "noise", "table", "beta")
# Keys that shape the text of a prompt or the reading of a reply, and so a policy.
WORDING_KEYS = ("template", "system", "labels", "item", "separator", "answer_pattern")
PLACEHOLDER = re.compile(r"\{neighbou?rs\}")
# From the lattice paper, section II.1.
PAPER_TEMPLATE = (
    "One rule: reply only yes/no. Your neighbours have states: [{neighbours}]. "
    "What state would you like to have?"
)
# What [group] changes the defaults to. The prompt is the group paper's (Methods).
GROUP_DEFAULTS: dict[str, dict[str, Any]] = {
    "prompt": {
        "template": (
            "Below you can see the list of all your friends together with the opinion they "
            "support.\nYou must reply with the opinion you want to support.\nThe opinion must be "
            "reported between square brackets.\n{neighbours}\nReply only with the opinion you want "
            "to support, between square brackets."
        ),
        "item": "{name} {label}",
        "separator": "\n",
        "labels": ["k", "z"],
        "order": "shuffled",
        "shuffle_labels": True,
    },
    "run": {"start": "split", "flip": "none", "sweeps": 100},
}


def round_temperature(value: float) -> float:
    return float(f"{value:.6g}") + 0.0  # adding zero turns -0.0 into 0.0


def without_context(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name != "num_ctx"}


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, int | float) else value


def _ascending(values: list[Any]) -> list[Any]:
    values = sorted(values)
    for value, following in pairwise(values):
        if value == following:
            raise ValueError(f"holds {value:g} twice")
    return values


def _temperature(value: float) -> float:
    if 0 < value < 1e-9:
        raise ValueError("must be 0, or at least 1e-9")
    return round_temperature(value)


Strength = Annotated[float, Field(ge=-1e6, le=1e6)]
Probability = Annotated[float, Field(ge=0, le=1)]
Size = Annotated[int, Field(ge=2, le=MAX_SIZE)]
GroupSize = Annotated[int, Field(ge=2, le=MAX_GROUP)]
Temperature = Annotated[float, Field(ge=0, le=1e6), AfterValidator(_temperature)]
Name = Annotated[str, Field(min_length=1)]
Beside = Literal["none", "no-coupling", "no-field", "flip", "ising", "unsteered"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Agent(Section):
    model: Name | None = None
    recording: Name | None = None
    rule: Name | None = None

    api: Literal["ollama", "openai"] = "ollama"
    mode: Literal["auto", "logprobs", "sampled", "live"] = "auto"
    sampler: Literal["pinned", "server"] = "pinned"
    samples: int = Field(200, ge=1, le=1_000_000)
    max_tokens: int = Field(16, ge=1, le=100_000)
    think: bool = False
    options: dict[str, bool | int | float | str | list[str]] = {}

    coupling: Strength | None = None
    field: Strength | None = None
    noise: Probability | None = None
    table: Annotated[list[Probability], Field(min_length=16, max_length=16)] | None = None
    beta: float | dict[str, float] | None = None

    @field_validator("rule")
    @classmethod
    def _known_rule(cls, rule: str) -> str:
        if rule not in RULES:
            raise ValueError(f"must be one of {', '.join(RULES)}{suggestion(rule, RULES)}")
        return rule

    @field_validator("options")
    @classmethod
    def _free_options(cls, options: dict[str, Any]) -> dict[str, Any]:
        ours = {
            "temperature": "run.temperatures",
            "seed": "seed",
            "num_predict": "agent.max_tokens",
            "max_tokens": "agent.max_tokens",
        }
        for option in options.keys() & ours:
            raise ValueError(f"cannot set {option}; use {ours[option]}")
        return options

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        named = [key for key in SOURCES if getattr(self, key)]
        if len(named) != 1:
            found = " and ".join(named) or "none"
            raise ValueError(f"needs exactly one of model, recording and rule, but has {found}")
        parameters = RULES[self.rule].parameters if self.rule else {}
        source = f'rule = "{self.rule}"' if self.rule else f"a {named[0]}"
        for key in RULE_KEYS + (MODEL_KEYS if self.rule else ()):
            if key not in parameters and getattr(self, key) != Agent.model_fields[key].default:
                raise ValueError(f"has the key {key}, which means nothing for {source}; remove it")
        for key, value in self.rule_parameters.items():
            if value is None:
                raise ValueError(f"needs the key {key} for {source}")
        return self

    @property
    def rule_parameters(self) -> dict[str, Any]:
        defaults = RULES[self.rule].parameters if self.rule else {}
        return {
            key: default if getattr(self, key) is None else getattr(self, key)
            for key, default in defaults.items()
        }


class Prompt(Section):
    template: str = PAPER_TEMPLATE
    system: str = ""
    labels: Annotated[list[str], Field(min_length=2, max_length=2)] = ["yes", "no"]
    item: str = "{label}"
    separator: str = ", "
    order: Literal["fixed", "shuffled"] = "fixed"
    shuffle_labels: bool = False
    on_invalid: OnInvalid = "retry"
    answer_pattern: str | None = None

    @field_validator("template")
    @classmethod
    def _shows_neighbours(cls, template: str) -> str:
        if not PLACEHOLDER.search(template):
            raise ValueError("lacks {neighbours}; put it where the list of neighbours belongs")
        return template

    @field_validator("item")
    @classmethod
    def _shows_label(cls, item: str) -> str:
        if "{label}" not in item:
            raise ValueError("lacks {label}; put it where a neighbour's answer belongs")
        return item

    @field_validator("labels")
    @classmethod
    def _distinct(cls, labels: list[str]) -> list[str]:
        if any(not label or label != label.strip() for label in labels):
            raise ValueError("must not be empty, nor start or end with a space")
        if labels[0].casefold() == labels[1].casefold():
            raise ValueError("must be two different words; letter case does not tell them apart")
        return labels

    @field_validator("answer_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except (re.error, RecursionError, OverflowError) as error:
            raise ValueError(f"is not a regular expression: {error}") from None
        return pattern or None


class Lattice(Section):
    sizes: Annotated[
        list[Size], Field(min_length=1), BeforeValidator(_listed), AfterValidator(_ascending)
    ]
    stubborn: float = Field(0.0, ge=0, lt=1)
    outside_field: float = Field(0.0, ge=-100, le=100)

    def stubborn_agents(self, size: int) -> int:
        return round(self.stubborn * size**2)

    @model_validator(mode="after")
    def _whole_agents(self) -> Self:
        for size in self.sizes if self.stubborn else ():
            if not 0 < self.stubborn_agents(size) < size**2:
                raise ValueError(
                    f"has stubborn = {self.stubborn:g}, which is {self.stubborn_agents(size)} of "
                    f"the {size**2} agents at L = {size}; change it, or the sizes"
                )
        return self


class Group(Section):
    sizes: Annotated[
        list[GroupSize], Field(min_length=1), BeforeValidator(_listed), AfterValidator(_ascending)
    ]
    points: int = Field(21, ge=3, le=1001)


class TemperatureRange(Section):
    first: float = Field(alias="from", ge=0)
    to: float = Field(ge=0)
    count: int = Field(ge=2, le=MAX_TEMPERATURES)
    spacing: Literal["linear", "log"] = "linear"

    @model_validator(mode="after")
    def _log_of_positive(self) -> Self:
        if self.spacing == "log" and not (self.first and self.to):
            raise ValueError('cannot reach 0 with spacing = "log"')
        return self

    def values(self) -> list[float]:
        shares = [index / (self.count - 1) for index in range(self.count)]
        if self.spacing == "log":
            return [self.first * (self.to / self.first) ** share for share in shares]
        return [self.first * (1 - share) + self.to * share for share in shares]


def _spread(value: Any) -> Any:
    if isinstance(value, dict):
        return TemperatureRange.model_validate(value).values()
    return _listed(value)


class Run(Section):
    temperatures: Annotated[
        list[Temperature],
        Field(min_length=1, max_length=MAX_TEMPERATURES),
        BeforeValidator(_spread),
        AfterValidator(_ascending),
    ]
    replicas: int = Field(6, ge=1, le=MAX_RUNS)
    sweeps: int | Literal["paper", "auto"] = "paper"
    burn_in: float = Field(0.7, ge=0, lt=1)
    flip: Flip = "relabel"
    start: Start = "random"
    log_updates: bool = False

    @field_validator("sweeps", mode="before")
    @classmethod
    def _length(cls, sweeps: Any) -> Any:
        if isinstance(sweeps, float) and sweeps.is_integer():
            sweeps = int(sweeps)  # 1e5
        if sweeps in ("paper", "auto") or (type(sweeps) is int and 1 <= sweeps <= MAX_SWEEPS):
            return sweeps
        raise ValueError(f'must be "paper", "auto" or a whole number from 1 to {MAX_SWEEPS:,}')


class View(Section):
    size: GroupSize | None = None
    temperature: Temperature | None = None
    speed: Annotated[float, Field(gt=0, le=1e6)] | None = None
    beside: Beside | None = None


class Step(Section):
    """A lesson's page. What it sets holds for the following pages too."""

    title: Name
    text: str
    set: dict[str, Any] = {}


class Preset(Section):
    name: Name
    description: str = ""
    seed: int = Field(1, ge=0, lt=2**63)
    agent: Agent
    prompt: Prompt = Prompt()
    lattice: Lattice | None = None
    group: Group | None = None
    run: Run
    view: View = View()
    step: Annotated[list[Step], Field(max_length=MAX_STEPS)] = []

    @model_validator(mode="after")
    def _one_system(self) -> Self:
        if bool(self.lattice) == bool(self.group):
            raise ValueError("needs exactly one of [lattice] and [group], with its sizes")
        if (rule := self.agent.rule) and RULES[rule].for_groups != bool(self.group):
            raise ValueError(f'rule = "{rule}" needs a {"[lattice]" if self.group else "[group]"}')
        if self.lattice:
            if (self.view.size or 0) > MAX_SIZE:
                raise ValueError(f"view.size must be at most {MAX_SIZE}")
            if self.lattice.outside_field and self.agent.mode == "live":
                raise ValueError(
                    "lattice.outside_field shifts a measured policy, and live mode has none"
                )
            return self
        for name, defaults in GROUP_DEFAULTS.items():
            given: Section = getattr(self, name)
            values = {**dict(given), **defaults, **given.model_dump(exclude_unset=True)}
            # They stay unset, so that a recording's own prompt can still take their place.
            self.__dict__[name] = type(given).model_construct(given.model_fields_set, **values)
        if self.run.flip != "none" or self.prompt.order != "shuffled":
            raise ValueError("a group has no flip and no fixed order; see prompt.shuffle_labels")
        if self.view.beside not in (None, "none"):
            raise ValueError("view.beside is for lattices")
        if isinstance(self.run.sweeps, str):
            raise ValueError("run.sweeps must be a number for a group: it is the time limit")
        if isinstance(beta := self.agent.beta, dict):
            for size in {*self.sizes, self.view.size or self.sizes[0]}:
                if str(size) not in beta:
                    raise ValueError(f"agent.beta has no value for the size {size}")
        return self

    @model_validator(mode="after")
    def _bounded_grid(self) -> Self:
        if self.run_count > MAX_RUNS:
            raise ValueError(
                f"asks for {self.run_count:,} runs, and the limit is {MAX_RUNS:,}; "
                "use fewer sizes, temperatures or replicas"
            )
        return self

    @property
    def system(self) -> Literal["lattice", "group"]:
        return "group" if self.group else "lattice"

    @property
    def sizes(self) -> list[int]:
        sizes: list[int] = getattr(self, self.system).sizes
        return sizes

    def agents(self, size: int) -> int:
        return size if self.group else size * size

    def policy_size(self, size: int) -> int | None:
        """A group has a policy for each size, and a lattice one for all."""
        return size if self.group else None

    @property
    def policy_sizes(self) -> list[int | None]:
        return list(dict.fromkeys(map(self.policy_size, self.sizes)))

    @property
    def run_count(self) -> int:
        return len(self.sizes) * len(self.run.temperatures) * self.run.replicas

    def sector(self, replica: int) -> int:
        return -1 if replica % 2 and self.run.flip != "none" else 1

    def protocol(self, sector: int) -> Protocol:
        prompt = self.prompt
        # A group's policy is already a mean over orders.
        shuffled = prompt.order == "shuffled" and not self.group
        field = self.lattice.outside_field if self.lattice else 0.0
        return Protocol(
            self.run.flip, sector, shuffled, prompt.shuffle_labels, prompt.on_invalid, field
        )

    def resolved(self) -> dict[str, Any]:
        """Every setting that applies, defaults included, as plain data."""
        data = self.model_dump(exclude_none=True)
        if self.agent.rule:
            data["agent"] = {"rule": self.agent.rule, **self.agent.rule_parameters}
        elif self.agent.recording:
            data["agent"] = {"recording": self.agent.recording}
        return {key: value for key, value in data.items() if value or key not in ("view", "step")}

    def settings(self, *, defaults: bool = True) -> dict[str, Any]:
        """All that decides a run's numbers, apart from the grid, by dotted key."""
        data = self.resolved()
        if not defaults:
            data = self.model_validate(data).model_dump(exclude_defaults=True)
        flat = {
            f"{section}.{key}": value
            for section in ("agent", "prompt", "lattice", "group", "run")
            for key, value in data.get(section, {}).items()
        }
        # A prompt is never cut, so more context changes no reply.
        if options := without_context(flat.pop("agent.options", {})):
            flat["agent.options"] = options
        for key in ("lattice.sizes", "group.sizes", "run.temperatures", "run.replicas"):
            flat.pop(key, None)
        return {"seed": self.seed, **flat}
