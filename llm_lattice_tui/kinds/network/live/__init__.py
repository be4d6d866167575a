"""A network that runs on its own thread: compiled, or update by update if a member is live."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from llm_lattice_tui.app.graph_session import GraphSession
from llm_lattice_tui.app.session import open_members
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.controls import Controls
from llm_lattice_tui.crowd.controls import free_temperatures as free_temperatures
from llm_lattice_tui.crowd.controls import own_temperatures as own_temperatures
from llm_lattice_tui.crowd.graphs.layout import layout_of
from llm_lattice_tui.crowd.graphs.seating import Seating
from llm_lattice_tui.errors import InputError as InputError
from llm_lattice_tui.kinds.network.crowd import Network
from llm_lattice_tui.kinds.network.dynamics import Replies
from llm_lattice_tui.kinds.network.live.adoption import Adoption, from_policy, from_replies
from llm_lattice_tui.kinds.network.live.crowd import LiveNetwork, Places
from llm_lattice_tui.kinds.network.parts import parts_of
from llm_lattice_tui.kinds.network.pictures import LOOSE_SHAPES
from llm_lattice_tui.kinds.network.policy import NetworkPolicy
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.kinds.network.source import NetworkSource
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import MAX_GROUP as MAX_GROUP

# Sweeps a second.
SPEED = 5


class MeasuredMembers(NamedTuple):
    """The members at one size and temperature. A live member has no policy, and no adoption yet."""

    situations: Situations
    policies: list[NetworkPolicy | None]
    adoption: list[Adoption]


class NetworkSession(GraphSession[LiveNetwork]):
    LACKS = ("coupling", "bias")
    source: NetworkSource

    def __init__(self, preset: Preset, hosts: Sequence[str]) -> None:
        self.source = open_members(preset, hosts)
        # Only the latest size is kept, and the latest size and temperature.
        self._places: dict[int, Places] = {}
        self._measured: dict[tuple[int, float], MeasuredMembers] = {}
        controls, field = self._first_controls(preset, SPEED), self.source.settings.outside_field
        super().__init__(preset, hosts, replace(controls, outside_field=field))

    def shown_settings(self) -> dict[str, Any]:
        data = super().shown_settings()
        data["network"]["outside_field"] = self.controls.outside_field
        return data

    def live_settings(self, model: str) -> dict[str, Any]:
        data = super().live_settings(model)
        data["network"]["outside_field"] = 0.0
        return data

    def _new_crowd(self) -> LiveNetwork:
        size = self.controls.size
        places = self._places.get(size) or Places(Seating.without_ties(self.preset.agents(size)))
        crowd = LiveNetwork(self.preset, self.controls, self._next_replica(), places)
        if self._replayed and isinstance(sweeps := self.preset.run.sweeps, int):
            crowd.last_sweep = sweeps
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
