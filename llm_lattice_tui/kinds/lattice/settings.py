"""[lattice]: agents on a periodic square grid, who each see four neighbours."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from llm_lattice_tui.preset.grid import USUAL_TEMPERATURES
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.preset.sections import CrowdSettings, as_list, ascending

if TYPE_CHECKING:
    from llm_lattice_tui.preset import Preset


MAX_SIZE = 4096

Size = Annotated[int, Field(ge=2, le=MAX_SIZE)]


class LatticeSettings(CrowdSettings):
    """The sides L of the lattices, and how they are steered."""

    KIND = "lattice"
    RULES = ("ising", "majority", "voter", "table")
    SETTLES = True
    DEFAULTS = {"run": {"temperatures": USUAL_TEMPERATURES}}
    sizes: Annotated[
        list[Size], Field(min_length=1), BeforeValidator(as_list), AfterValidator(ascending)
    ]
    stubborn: float = Field(0.0, ge=0, lt=1)
    outside_field: float = Field(0.0, ge=-100, le=100)

    def stubborn_agents(self, size: int) -> int:
        """Return the number of agents that never change."""
        return round(self.stubborn * size**2)

    @model_validator(mode="after")
    def _whole_agents(self) -> Self:
        for size in self.sizes:
            if self.stubborn and not 0 < self.stubborn_agents(size) < size**2:
                raise ValueError(
                    f"has stubborn = {self.stubborn:g}, which is {self.stubborn_agents(size)} of "
                    f"the {size**2} agents at L = {size}; change it, or the sizes"
                )
        return self

    @property
    def symbol(self) -> str:
        return "L"

    def agents(self, size: int) -> int:
        return size * size

    @staticmethod
    def probed_sizes(recorded: Sequence[int]) -> list[int]:
        # A preset that is written from a probe's settings gets these.
        return [] if recorded else [16, 24, 32]

    def neighbours(self, size: int) -> int:
        return 4

    def policy_size(self, size: int) -> None:
        return None

    def protocol(self, plain: Protocol) -> Protocol:
        return replace(plain, outside_field=self.outside_field)

    def check(self, preset: "Preset") -> None:
        if (preset.view.size or 0) > MAX_SIZE:
            raise ValueError(f"view.size must be at most {MAX_SIZE}")
        if self.outside_field and preset.agent.mode == "live":
            raise ValueError(
                "lattice.outside_field shifts a measured policy, and live mode has none"
            )


SETTINGS = LatticeSettings
