"""What the sessions of a network and a game share: members who sit on a graph."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from llm_lattice_tui.app.crowd_session import CrowdSession, Live
from llm_lattice_tui.app.session import SavedStudy
from llm_lattice_tui.crowd.controls import Controls, free_temperatures, own_temperatures
from llm_lattice_tui.crowd.graphs.settings import GraphSettings
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import MAX_GROUP

# The sizes that the viewer can choose beside the preset's own, by the lattice's dimension.
SIZES = {2: (4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256), 3: (4, 6, 8, 12, 16, 24, 32)}
GRAPH_SIZES = (12, 20, 30, 60, 100, 200, 400, 1000, 10_000)


class GraphSession(CrowdSession[Live]):
    """Shows the runs of a study, one replica after another."""

    _replica = 0

    @property
    def _settings(self) -> GraphSettings:
        settings = self.source.preset.section
        assert isinstance(settings, GraphSettings)
        return settings

    def _first_controls(self, preset: Preset, speed: float) -> Controls:
        own, asked, settings = self.source.preset.sizes, preset.view.size, self._settings
        if asked and not self._possible(asked):
            raise InputError(f"view.size is {asked:,}, which {settings.described} cannot have")
        # A live model makes a few updates a second, which only a small crowd shows.
        quick = [each for each in own if settings.agents(each) <= MAX_GROUP]
        size = quick[-1] if quick and not self.source.live else own[0]
        return Controls.first(self.source.preset, size, speed)

    def _possible(self, size: int) -> bool:
        settings = self._settings
        try:
            settings.model_validate(settings.model_dump() | {"sizes": [size]})
        except ValidationError:
            return False
        return not settings.file or size in settings.sizes

    @property
    def _replayed(self) -> bool:
        """Whether a recording holds a live member's replies, and so only the runs that it made."""
        return self.recorded and self.source.live

    @property
    def temperatures(self) -> list[float]:
        if self._replayed or "sampled" in self.source.modes.values():
            # Another temperature is either not recorded, or costs thousands of calls.
            return own_temperatures(self.preset)
        return free_temperatures(self.preset)

    @cached_property
    def _round_sizes(self) -> list[int]:
        dimension = self._settings.dimension or 0
        possible = filter(self._possible, SIZES.get(dimension, GRAPH_SIZES))
        return [size for size in possible if not self.preset.seating_fault(size)]

    @property
    def _has_fixed_sizes(self) -> bool:
        """Whether a recording may lack what agents meet at another size, such as their degrees."""
        return self._replayed or (self.recorded and not self._settings.dimension)

    @property
    def sizes(self) -> list[int]:
        fixed = self._has_fixed_sizes
        first = self.preset.view.size or self.controls.size
        return sorted({*self.preset.sizes, first, *(() if fixed else self._round_sizes)})

    def offers(self, control: str) -> bool:
        if self._replayed and control in ("steer", "stubborn", "let_go", "speed"):
            return control == "speed"  # a replay waits for no model, and has only its own run
        return super().offers(control)

    def steer(self, action: Callable[[Any], None]) -> None:
        if self._replayed:
            raise InputError(
                "This recording holds one live run's replies, so it cannot be steered."
            )
        super().steer(action)

    def _set(self, control: str, value: float) -> None:
        with self._lock:
            before = self.controls.temperature
            super()._set(control, value)
            if self._replayed and self.controls.temperature != before:
                self.reset()  # the recorded runs keep one temperature throughout

    def live_settings(self, model: str) -> dict[str, Any]:
        data = super().live_settings(model)
        data["view"]["size"] = min([*self._round_sizes, *self.preset.sizes])
        return data

    def saved_study(self) -> SavedStudy:
        """A live model's study is the very run that was shown, from the replies in the cache."""
        if not self.source.live:
            return SavedStudy({}, {})
        with self.crowd() as live:
            sweeps = int(live.crowd.sweeps)
            if self._replica or not live.undisturbed or not sweeps:
                raise InputError(
                    f"A live {self.preset.kind} can be saved once its first run at this size and T "
                    "has made a whole sweep with no steering. For any other, queue a study with a"
                )
            return SavedStudy({"run.sweeps": sweeps, "run.replicas": 1}, {})

    def _next_replica(self) -> int:
        """Return the replica of a new crowd. They count from 0 under each setting."""
        last = self._crowd if self._resets else None
        goes_on = last is not None and last.controls.same_dynamics(self.controls)
        if last and self.source.live and not last.undisturbed:
            goes_on = False
        self._replica = self._replica + 1 if goes_on else 0
        if self._replayed:
            self._replica %= self.preset.run.replicas
        return self._replica
