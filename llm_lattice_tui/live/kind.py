"""What a live session needs to know of a kind of study."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.live.controls import Controls
from llm_lattice_tui.live.crowd import LiveCrowd
from llm_lattice_tui.preset import Preset


class LiveKind(ABC):
    crowd: type[LiveCrowd]
    # Sweeps a second, unless the preset says otherwise.
    speed: float
    # The sizes that the viewer can choose beside the preset's own.
    sizes: Sequence[int] = ()
    # The size at which a live model's few updates a second can be seen; else the preset's smallest.
    live_size: int | None = None

    def adapted(self, preset: Preset) -> Preset:
        """Return the preset as the Live screen runs it, or raise InputError if it cannot."""
        return preset

    @abstractmethod
    def warm_up(self) -> None:
        """See to the kernel, so that the first update does not hold the session's lock for long."""

    @abstractmethod
    def fit(self, source: PolicySource, controls: Controls) -> object:
        """Return the policy's parameters, for `LiveCrowd.use`. The screen does not wait for it."""

    def saved_settings(self, controls: Controls) -> dict[str, Any]:
        """Return the preset keys that hold the controls which only this kind has."""
        return {}

    def saved_sweeps(self, preset: Preset, shown: int) -> int | str:
        """Return the length of the runs in a study that is saved after `shown` sweeps."""
        return preset.run.sweeps
