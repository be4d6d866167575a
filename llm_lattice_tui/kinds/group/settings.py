"""[group]: agents who each see all the others."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from llm_lattice_tui.preset.grid import GroupSize
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.preset.sections import CrowdSettings, as_list, ascending

if TYPE_CHECKING:
    from llm_lattice_tui.preset import Preset


# From the group paper's Methods.
GROUP_TEMPLATE = (
    "Below you can see the list of all your friends together with the opinion they "
    "support.\nYou must reply with the opinion you want to support.\nThe opinion must be "
    "reported between square brackets.\n{neighbours}\nReply only with the opinion you want "
    "to support, between square brackets."
)


class GroupSettings(CrowdSettings):
    """The sizes N of the groups, and at how many values of m their policies are measured."""

    KIND = "group"
    RULES = ("curie-weiss",)
    NAMED_AGENTS = True
    DEFAULTS = {
        "prompt": {
            "template": GROUP_TEMPLATE,
            "item": "{name} {label}",
            "separator": "\n",
            "labels": ["k", "z"],
            "order": "shuffled",
            "shuffle_labels": True,
        },
        "run": {"temperatures": [0.2], "start": "split", "flip": "none", "sweeps": 100},
    }
    sizes: Annotated[
        list[GroupSize], Field(min_length=1), BeforeValidator(as_list), AfterValidator(ascending)
    ]
    points: int = Field(21, ge=3, le=1001)
    # The share of the agents who always hold the second label.
    stubborn: float = Field(0.0, ge=0, allow_inf_nan=False)

    def stubborn_agents(self, size: int) -> int:
        """Return the number of agents that never change."""
        return round(self.stubborn * size)

    @model_validator(mode="after")
    def _fewer_than_all(self) -> Self:
        if self.stubborn >= 1:
            raise ValueError(
                f"has stubborn = {self.stubborn:g}, which leaves no agent free: it is a share of "
                "the group, below 1, so 10 stubborn agents among 50 are 0.2"
            )
        for size in self.sizes:
            if self.stubborn and not 0 < self.stubborn_agents(size) < size:
                raise ValueError(
                    f"has stubborn = {self.stubborn:g}, which is {self.stubborn_agents(size)} of "
                    f"the {size} agents at N = {size}; change it, or the sizes"
                )
        return self

    def defaults(self) -> dict[str, dict[str, Any]]:
        if not self.stubborn:
            return self.DEFAULTS
        return self.DEFAULTS | {"run": self.DEFAULTS["run"] | {"start": "first"}}

    @staticmethod
    def probed_sizes(recorded: Sequence[int]) -> list[int]:
        return [*recorded]

    def neighbours(self, size: int) -> int:
        return size - 1

    def policy_size(self, size: int) -> int:
        return size

    def protocol(self, plain: Protocol) -> Protocol:
        # A group's policy is already a mean over the orders of its list.
        return replace(plain, shuffle_order=False)

    def check(self, preset: "Preset") -> None:
        if preset.run.flip != "none" or preset.prompt.order != "shuffled":
            raise ValueError("a group has no flip and no fixed order; see prompt.shuffle_labels")
        preset.view.refuse_lattice_keys()
        if isinstance(preset.run.sweeps, str):
            raise ValueError("run.sweeps must be a number for a group: it is the time limit")
        if isinstance(beta := preset.agent.beta, dict):
            for size in {*self.sizes, preset.view.size or self.sizes[0]}:
                if str(size) not in beta:
                    raise ValueError(f"agent.beta has no value for the size {size}")


SETTINGS = GroupSettings
