"""[network]: agents with two to six labels, on a shape or on the user's own graph."""

from typing import TYPE_CHECKING

from pydantic import Field

from llm_lattice_tui.crowd.graphs.settings import GraphSettings
from llm_lattice_tui.preset.grid import USUAL_TEMPERATURES
from llm_lattice_tui.preset.prompt import PAPER_TEMPLATE, Protocol

if TYPE_CHECKING:
    from llm_lattice_tui.preset import Preset


# With the labels yes and no, this is the lattice paper's prompt.
NETWORK_TEMPLATE = PAPER_TEMPLATE.replace("yes/no", "{labels}")
# The name under which the stubborn stand beside the members.
STUBBORN = "stubborn"
# The seating that a preset asks for, and those that it is compared with.
AS_SET, AT_RANDOM, NO_STUBBORN = "as-set", "at-random", "no-stubborn"


class NetworkSettings(GraphSettings):
    """The graph, how much of it an agent sees, and how the crowd is steered."""

    KIND = "network"
    SETTLES = True
    USUAL = ("square", 16)
    SHAPING = ("network.directed",)
    UNUSED = ("prompt.order", "prompt.alone", "prompt.reflect", "run.flip", "agent.price")
    DEFAULTS = {
        "prompt": {"template": NETWORK_TEMPLATE},
        "run": {"temperatures": USUAL_TEMPERATURES, "flip": "none", "sweeps": 1000},
    }

    sees: int = Field(8, ge=1, le=1000)
    # The most orders of the list that are asked for each situation.
    arrangements: int = Field(12, ge=2, le=1000)
    outside_field: float = Field(0.0, ge=-100, le=100)

    def protocol(self, preset: "Preset") -> Protocol:
        prompt = preset.prompt
        return Protocol(
            shuffle_labels=prompt.shuffle_labels,
            on_invalid=prompt.on_invalid,
            outside_field=self.outside_field,
        )

    def check(self, preset: "Preset") -> None:
        members = preset.members()
        if self.outside_field and any(each.agent.mode == "live" for each in members):
            raise ValueError(
                "network.outside_field shifts a measured policy, and live mode has none"
            )
        if STUBBORN in (each.name for each in members):
            raise ValueError(f"no member may be named {STUBBORN}; see network.stubborn")
        preset.view.refuse_lattice_keys()


SETTINGS = NetworkSettings
