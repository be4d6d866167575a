"""The validated settings of a study."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from llm_lattice_tui.physics.rules import RULES
from llm_lattice_tui.physics.table import Protocol
from llm_lattice_tui.preset.agent import Agent, without_context
from llm_lattice_tui.preset.grid import MAX_RUNS, MAX_SIZE, Group, Lattice, Run
from llm_lattice_tui.preset.prompt import GROUP_DEFAULTS, Prompt
from llm_lattice_tui.preset.section import Name, Section
from llm_lattice_tui.preset.view import MAX_STEPS, Step, View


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
        if self.view.beside not in (None, "none") or self.view.sector == -1:
            raise ValueError("view.beside and view.sector are for lattices")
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
