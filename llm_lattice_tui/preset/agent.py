"""[agent]: where the answers come from."""

from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from llm_lattice_tui.base.text import suggestion
from llm_lattice_tui.llm.apis import APIS
from llm_lattice_tui.preset.sections import Name, Section

SOURCES = ("model", "recording", "rule", "function")
MODEL_KEYS = ("api", "mode", "sampler", "samples", "max_tokens", "think", "options", "price")
FUNCTION_KEYS = ("mode", "samples", "threads")
# Each reference rule's keys with their defaults; None where the preset must give one.
RULE_PARAMETERS: dict[str, dict[str, Any]] = {
    "ising": {"coupling": 1.0, "field": 0.0},
    "majority": {"coupling": 1.0, "field": 0.0},
    "voter": {"noise": 0.0},
    "table": {"table": None},
    "curie-weiss": {"beta": None, "field": 0.0},
}
RULE_KEYS = (*{key: None for keys in RULE_PARAMETERS.values() for key in keys}, "inertia")

Strength = Annotated[float, Field(ge=-1e6, le=1e6)]
Probability = Annotated[float, Field(ge=0, le=1)]
# Stands in `agent.function` in place of a file, for a function that Python handed over.
GIVEN = "<python>"


def split_function(text: str) -> tuple[str, str]:
    """Return the file or module that `agent.function` names, and the function's name in it."""
    where, _, name = text.rpartition(":")
    return where, name


def function_name(text: str) -> str:
    """Return what reports call a function, which leaves out the folders above its file."""
    where, name = split_function(text)
    return name if where == GIVEN else f"{PurePath(where).name}:{name}"


class Price(Section):
    """What a million tokens cost, in any one currency."""

    input: float = Field(ge=0, le=1e9)
    output: float = Field(ge=0, le=1e9)


class AgentSettings(Section):
    """A model, a recording, a rule or a function, with the settings that go with it."""

    model: Name | None = None
    recording: Name | None = None
    rule: Name | None = None
    function: Name | None = None

    api: str = "ollama"
    mode: Literal["auto", "logprobs", "sampled", "live"] = "auto"
    sampler: Literal["pinned", "server"] = "pinned"
    samples: int = Field(200, ge=1, le=1_000_000)
    max_tokens: int = Field(16, ge=1, le=100_000)
    think: bool | Literal["low", "medium", "high", "max"] = False
    options: dict[str, bool | int | float | str | list[str]] = {}
    price: Price | None = None
    # How many calls a function takes at once.
    threads: int = Field(1, ge=1, le=256)

    coupling: Strength | None = None
    field: Strength | None = None
    # Of the rule ising in a network.
    inertia: Strength | None = None
    noise: Probability | None = None
    table: Annotated[list[Probability], Field(min_length=16, max_length=16)] | None = None
    beta: float | dict[str, float] | None = None

    @field_validator("rule", "api")
    @classmethod
    def _known(cls, name: str, info: ValidationInfo) -> str:
        known = list(RULE_PARAMETERS if info.field_name == "rule" else APIS)
        if name not in known:
            raise ValueError(f"must be one of {', '.join(known)}{suggestion(name, known)}")
        return name

    @field_validator("function")
    @classmethod
    def _file_or_module(cls, text: str) -> str:
        where, name = split_function(text)
        dotted = [name] if where.endswith(".py") else [where, name]
        if where != GIVEN and not all(part.isidentifier() for part in ".".join(dotted).split(".")):
            raise ValueError(
                f'must be like "mine.py:agent" or "package.module:agent", but is {text}'
            )
        return text

    @field_validator("think", mode="before")
    @classmethod
    def _switch_or_level(cls, think: Any) -> Any:
        if isinstance(think, bool) or think in ("low", "medium", "high", "max"):
            return think
        raise ValueError('must be true, false, "low", "medium", "high" or "max"')

    @field_validator("options")
    @classmethod
    def _free_options(cls, options: dict[str, Any]) -> dict[str, Any]:
        ours = {
            "temperature": "run.temperatures",
            "seed": "seed",
            "num_predict": "agent.max_tokens",
            "max_tokens": "agent.max_tokens",
        }
        if taken := sorted(options.keys() & ours):
            raise ValueError(f"cannot set {taken[0]}; use {ours[taken[0]]}")
        return options

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        named = [key for key in SOURCES if getattr(self, key)]
        if len(named) != 1:
            found = " and ".join(named) or "none"
            raise ValueError(
                f"needs exactly one of model, recording, rule and function, but has {found}"
            )
        parameters = self.rule_parameters
        source = f'rule = "{self.rule}"' if self.rule else f"a {named[0]}"
        for key in self.unused_keys(named[0]):
            is_set = getattr(self, key) != AgentSettings.model_fields[key].default
            if is_set and key not in parameters:
                raise ValueError(f"has the key {key}, which means nothing for {source}; remove it")
        for key, value in parameters.items():
            if value is None:
                raise ValueError(f"needs the key {key} for {source}")
        if self.function and self.mode == "logprobs":
            raise ValueError(
                'has mode = "logprobs", which is for models; "auto" takes a function\'s odds'
            )
        return self

    @staticmethod
    def unused_keys(source: str) -> list[str]:
        """Return the keys that one of `SOURCES` has no use for, with those of every rule."""
        own = {"rule": (), "function": FUNCTION_KEYS}.get(source, MODEL_KEYS)
        return [key for key in (*RULE_KEYS, *MODEL_KEYS, "threads") if key not in own]

    @property
    def source(self) -> str:
        """The one of `SOURCES` that is set."""
        return next(key for key in SOURCES if getattr(self, key))

    @property
    def name(self) -> str:
        """The name of the model, the recording, the rule or the function."""
        if self.function:
            return function_name(self.function)
        return self.model or self.recording or self.rule or ""

    @property
    def rule_parameters(self) -> dict[str, Any]:
        """The parameters of the rule by name, with its defaults filled in."""
        defaults = dict(RULE_PARAMETERS[self.rule]) if self.rule else {}
        if self.rule == "ising" and self.inertia is not None:
            defaults["inertia"] = 0.0
        return {
            key: default if getattr(self, key) is None else getattr(self, key)
            for key, default in defaults.items()
        }
