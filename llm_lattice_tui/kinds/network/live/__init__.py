"""A network that runs on its own thread: compiled, or update by update if a member is live."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from llm_lattice_tui.app.crowd_session import CrowdSession
from llm_lattice_tui.app.session import SavedStudy, open_members
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.controls import Controls, free_temperatures, own_temperatures
from llm_lattice_tui.crowd.graphs.seating import Seating
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.network.crowd import Network
from llm_lattice_tui.kinds.network.dynamics import Replies
from llm_lattice_tui.kinds.network.live.adoption import Adoption, from_policy, from_replies
from llm_lattice_tui.kinds.network.live.crowd import LiveNetwork, Places
from llm_lattice_tui.kinds.network.live.layout import layout_of
from llm_lattice_tui.kinds.network.parts import parts_of
from llm_lattice_tui.kinds.network.pictures import LOOSE_SHAPES
from llm_lattice_tui.kinds.network.policy import NetworkPolicy
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.kinds.network.source import NetworkSource
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import MAX_GROUP

# Sweeps a second.
SPEED = 5
# The sizes that the viewer can choose beside the preset's own, by the lattice's dimension.
SIZES = {2: (4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256), 3: (4, 6, 8, 12, 16, 24, 32)}
GRAPH_SIZES = (12, 20, 30, 60, 100, 200, 400, 1000, 10_000)


class MeasuredMembers(NamedTuple):
    """The members at one size and temperature. A live member has no policy, and no adoption yet."""

    situations: Situations
    policies: list[NetworkPolicy | None]
    adoption: list[Adoption]


class NetworkSession(CrowdSession[LiveNetwork]):
    LACKS = ("coupling", "bias")
    source: NetworkSource

    def __init__(self, preset: Preset, hosts: Sequence[str]) -> None:
        self.source = source = open_members(preset, hosts)
        own, asked = source.preset.sizes, preset.view.size
        if asked and not self._possible(asked):
            raise InputError(
                f"view.size is {asked:,}, which {source.settings.described} cannot have"
            )
        # Only the latest size is kept, and the latest size and temperature.
        self._places: dict[int, Places] = {}
        self._measured: dict[tuple[int, float], MeasuredMembers] = {}
        # A live model makes a few updates a second, which only a small crowd shows.
        quick = [each for each in own if source.settings.agents(each) <= MAX_GROUP]
        controls = Controls.first(preset, quick[-1] if quick and not source.live else own[0], SPEED)
        field = source.settings.outside_field
        super().__init__(preset, hosts, replace(controls, outside_field=field))

    def _possible(self, size: int) -> bool:
        settings = self.source.settings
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
        dimension = self.source.settings.dimension or 0
        possible = filter(self._possible, SIZES.get(dimension, GRAPH_SIZES))
        return [size for size in possible if not self.preset.seating_fault(size)]

    @property
    def sizes(self) -> list[int]:
        # Another random graph can have degrees that a recording lacks.
        fixed = self._replayed or (self.recorded and not self.source.settings.dimension)
        first = self.preset.view.size or self.controls.size
        return sorted({*self.preset.sizes, first, *(() if fixed else self._round_sizes)})

    def offers(self, control: str) -> bool:
        if self._replayed and control in ("steer", "let_go", "speed"):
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

    def shown_settings(self) -> dict[str, Any]:
        data = super().shown_settings()
        data["network"]["outside_field"] = self.controls.outside_field
        return data

    def live_settings(self, model: str) -> dict[str, Any]:
        data = super().live_settings(model)
        data["network"]["outside_field"] = 0.0
        data["view"]["size"] = min([*self._round_sizes, *self.preset.sizes])
        return data

    def saved_study(self) -> SavedStudy:
        """A live model's study is the very run that was shown, from the replies in the cache."""
        if not self.source.live:
            return SavedStudy({}, {})
        with self.crowd() as live:
            sweeps = int(live.crowd.sweeps)
            if live.replica or not live.undisturbed or not sweeps:
                raise InputError(
                    "A live network can be saved once its first run at this size and T has made "
                    "a whole sweep with no steering. For any other, queue a study with a"
                )
            return SavedStudy({"run.sweeps": sweeps, "run.replicas": 1}, {})

    def _new_crowd(self) -> LiveNetwork:
        # Runs count as a study's replicas do, from 0 under each setting.
        last, replica, run = self._crowd if self._resets else None, 0, self.preset.run
        if last and last.controls.same_dynamics(self.controls):
            replica = last.replica + 1 if last.undisturbed or not self.source.live else 0
        size = self.controls.size
        places = self._places.get(size) or Places.without_ties(self.preset.agents(size))
        replica = replica % run.replicas if self._replayed else replica
        crowd = LiveNetwork(self.preset, self.controls, replica, places)
        if self._replayed:
            crowd.last_sweep = run.sweeps if isinstance(run.sweeps, int) else None
        return crowd

    def _prepare(self, controls: Controls, progress: Progress) -> None:
        live, size, point = self._crowd, controls.size, (controls.size, controls.temperature)
        if size not in self._places:
            self._places = {size: self._lay_out(size, progress)}
        with self._lock:
            progress.check()
            if not live.places.layout:
                live.seat(self._places[size])
                self._changed()
        if point not in self._measured:
            self._measured = {point: self._measure(controls, live.places.seating, progress)}
        situations, policies, adoption = self._measured[point]
        tables = [each.table(situations, live.protocol) if each else None for each in policies]
        if not self.source.live:
            progress.begin("Compiling the kernel", 0)
            # On a spare crowd, so that the first update does not hold the session's lock for long.
            spare = Network(live.places.seating, situations.labels, "up", 0)
            spare.follow(situations, np.array(tables)).advance(1)
        with self._lock:
            progress.check()
            live.use(situations, tables, adoption)

    def _lay_out(self, size: int, progress: Progress) -> Places:
        progress.begin("Making the graph, and laying it out", 0)
        seating, settings, parts = self.source.seating(size), self.source.settings, None
        if settings.file or settings.shape in LOOSE_SHAPES:
            parts = parts_of(seating.graph, communities=bool(settings.file))
        return Places(seating, layout_of(seating.graph, settings, size), parts)

    def _measure(self, controls: Controls, seating: Seating, progress: Progress) -> MeasuredMembers:
        source, temperature = self.source, controls.temperature
        progress.begin("Working out the odds", 0)
        situations = source.situations([controls.size])
        source.measure(situations, [temperature], progress, always_notice=True)
        policies, labels = source.policies[temperature], situations.labels
        adoption = [
            from_policy(index, policy, situations, seating)
            if policy
            else from_replies(index, Replies(), labels, seating)
            for index, policy in enumerate(policies)
        ]
        return MeasuredMembers(situations, policies, adoption)


SESSION = NetworkSession
