"""What the live sessions of committees and of networks have in common."""

from collections.abc import Sequence
from typing import Any

from llm_lattice_tui.agents.members import MemberSource, require_seats
from llm_lattice_tui.app.session import Crowd, Session
from llm_lattice_tui.crowd.controls import Controls
from llm_lattice_tui.llm.model import WAIT_FOREVER, Access
from llm_lattice_tui.study.kind import STUDY_KINDS
from llm_lattice_tui.study.preset import Preset


def open_members(preset: Preset, hosts: Sequence[str]) -> Any:
    """Return the source of the preset's kind, which waits for a server that is away."""
    source = STUDY_KINDS[preset.kind].open_source(preset, Access(hosts, patience=WAIT_FOREVER))
    if preset.view.size:
        require_seats(preset, [preset.view.size], "view.size")
    return source


def first_controls(preset: Preset, size: int, speed: float) -> Controls:
    """Return the controls that a preset opens with. `size` and `speed` serve if it names none."""
    view, grid = preset.view, preset.run.temperatures
    temperature = grid[len(grid) // 2] if view.temperature is None else view.temperature
    return Controls(view.size or size, temperature, view.speed or speed)


class MemberSession(Session[Crowd]):
    source: MemberSource

    @property
    def recorded(self) -> bool:
        return bool(self.preset.agent.recording)

    def shown_settings(self) -> dict[str, Any]:
        return self.preset.resolved() | {"view": self.controls.view, "step": []}

    def live_settings(self, model: str) -> dict[str, Any]:
        """Members who follow a rule keep it, and so do those with a model of their own."""
        data = self.shown_settings()
        data["run"] = self.preset.with_fixed_length().resolved()["run"]
        if self.recorded or self.preset.agent.rule:
            data["agent"] = {"api": self.preset.agent.api}
        data["agent"] |= {"model": model, "mode": "live"}
        for member in data.get("member", ()):
            member.pop("mode", None)
        del data["view"]["speed"]
        return data
