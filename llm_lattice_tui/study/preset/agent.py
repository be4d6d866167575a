"""[agent]: where the answers come from."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from llm_lattice_tui.agents.rules import RULES
from llm_lattice_tui.base.text import suggestion
from llm_lattice_tui.llm.apis import APIS
from llm_lattice_tui.study.preset.sections import Name, Section

SOURCES = ("model", "recording", "rule")
MODEL_KEYS = ("api", "mode", "sampler", "samples", "max_tokens", "think", "options")
RULE_KEYS = (*{key: None for rule in RULES.values() for key in rule.parameters}, "inertia")

Strength = Annotated[float, Field(ge=-1e6, le=1e6)]
Probability = Annotated[float, Field(ge=0, le=1)]


class AgentSettings(Section):
    """A model, a recording or a rule, with the settings that go with it."""

    model: Name | None = None
    recording: Name | None = None
    rule: Name | None = None

    api: str = "ollama"
    mode: Literal["auto", "logprobs", "sampled", "live"] = "auto"
    sampler: Literal["pinned", "server"] = "pinned"
    samples: int = Field(200, ge=1, le=1_000_000)
    max_tokens: int = Field(16, ge=1, le=100_000)
    think: bool | Literal["low", "medium", "high", "max"] = False
    options: dict[str, bool | int | float | str | list[str]] = {}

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
        known = list(RULES if info.field_name == "rule" else APIS)
        if name not in known:
            raise ValueError(f"must be one of {', '.join(known)}{suggestion(name, known)}")
        return name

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
            raise ValueError(f"needs exactly one of model, recording and rule, but has {found}")
        parameters = self.rule_parameters
        source = f'rule = "{self.rule}"' if self.rule else f"a {named[0]}"
        for key in RULE_KEYS + (MODEL_KEYS if self.rule else ()):
            if (
                key not in parameters
                and getattr(self, key) != AgentSettings.model_fields[key].default
            ):
                raise ValueError(f"has the key {key}, which means nothing for {source}; remove it")
        for key, value in self.rule_parameters.items():
            if value is None:
                raise ValueError(f"needs the key {key} for {source}")
        return self

    @property
    def rule_parameters(self) -> dict[str, Any]:
        """The parameters of the rule by name, with its defaults filled in."""
        defaults = dict(RULES[self.rule].parameters) if self.rule else {}
        if self.rule == "ising" and self.inertia is not None:
            defaults["inertia"] = 0.0
        return {
            key: default if getattr(self, key) is None else getattr(self, key)
            for key, default in defaults.items()
        }
