"""A network that runs on its own thread: compiled, or update by update if a member is live."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from pydantic import ValidationError

from llm_lattice_tui.agents.measure import MANY_CALLS
from llm_lattice_tui.app.member_session import MemberSession, first_controls, open_members
from llm_lattice_tui.app.session import SavedStudy
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted, duration
from llm_lattice_tui.crowd.controls import Controls, free_temperatures
from llm_lattice_tui.crowd.shown import Status
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.network import cost
from llm_lattice_tui.kinds.network.crowd import Network
from llm_lattice_tui.kinds.network.dynamics import LiveUpdates
from llm_lattice_tui.kinds.network.live.adoption import (
    Adoption,
    degrees_of,
    from_policy,
    from_replies,
)
from llm_lattice_tui.kinds.network.live.crowd import LiveNetwork, Places
from llm_lattice_tui.kinds.network.live.layout import layout_of
from llm_lattice_tui.kinds.network.parts import parts_of
from llm_lattice_tui.kinds.network.pictures import LOOSE_SHAPES
from llm_lattice_tui.kinds.network.policy import NetworkPolicy
from llm_lattice_tui.kinds.network.prompts import Prompts
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.kinds.network.source import NetworkSource
from llm_lattice_tui.study.preset import Preset
from llm_lattice_tui.study.preset.grid import MAX_GROUP
from llm_lattice_tui.study.preset.member import Member

# Sweeps a second.
SPEED = 5
# The sizes that the viewer can choose beside the preset's own, by the lattice's dimension.
SIZES = {2: (4, 6, 8, 12, 16, 24, 32, 48, 64, 128, 256), 3: (4, 6, 8, 12, 16, 24, 32)}
GRAPH_SIZES = (12, 20, 30, 60, 100, 200, 400, 1000, 10_000)


class Measured(NamedTuple):
    """The members at one size and temperature. A live member has no policy, and no adoption yet."""

    situations: Situations
    policies: list[NetworkPolicy | None]
    adoption: list[Adoption]


class NetworkSession(MemberSession[LiveNetwork]):
    LACKS = ("coupling", "bias")
    LACKS_WHEN_LIVE = ("field", "speed")
    source: NetworkSource

    def __init__(self, preset: Preset, hosts: Sequence[str]) -> None:
        self.source = source = open_members(preset, hosts)
        own, asked = source.preset.sizes, preset.view.size
        if asked and not self._possible(asked):
            raise InputError(
                f"view.size is {asked:,}, which {source.settings.described} cannot have"
            )
        # The size and its places, and the size and temperature with what was measured there.
        self._places: tuple[int, Places] | None = None
        self._measured: tuple[tuple[int, float], Measured] | None = None
        # A live model makes a few updates a second, which only a small crowd shows.
        quick = [each for each in own if source.settings.agents(each) <= MAX_GROUP]
        controls = first_controls(preset, quick[-1] if quick and not source.live else own[0], SPEED)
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
            return sorted({*self.preset.run.temperatures, self.controls.temperature})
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

    def turn_temperature(self, direction: int) -> None:
        with self._lock:
            super().turn_temperature(direction)
            if self._replayed:
                self.reset()  # the recorded runs keep one temperature throughout

    def shown_settings(self) -> dict[str, Any]:
        data = super().shown_settings()
        data["network"]["outside_field"] = self.controls.outside_field
        return data

    def queued_settings(self) -> list[str]:
        if (field := self.controls.outside_field) == self.source.settings.outside_field:
            return []
        return [f"network.outside_field={field:g}"]

    def live_settings(self, model: str) -> dict[str, Any]:
        data = super().live_settings(model)
        data["network"]["outside_field"] = 0.0
        data["view"]["size"] = min([*self._round_sizes, *self.preset.sizes])
        return data

    def saved_study(self) -> SavedStudy:
        """A live model's study is the very run that was shown, from the replies in the cache."""
        if not self.source.live:
            return SavedStudy({}, {})
        with self.crowd() as crowd:
            if crowd.replica or not crowd.undisturbed or crowd.sweeps < 1:
                raise InputError(
                    "A live network can be saved once its first run at this size and T has made "
                    "a whole sweep with no steering. For any other, queue a study with a"
                )
            return SavedStudy({"run.sweeps": int(crowd.sweeps), "run.replicas": 1}, {})

    def _new_crowd(self) -> LiveNetwork:
        # Runs count as a study's replicas do, from 0 under each setting.
        last, replica, run = self._crowd if self._resets else None, 0, self.preset.run
        if last and last.controls.same_dynamics(self.controls):
            replica = last.replica + 1 if last.undisturbed or not self.source.live else 0
        crowd = LiveNetwork(self.preset, self.controls, replica)
        if self._replayed:
            crowd.replica %= run.replicas
            crowd.last_sweep = run.sweeps if isinstance(run.sweeps, int) else None
        if self._places and self._places[0] == self.controls.size:
            crowd.seat(self._places[1])
        return crowd

    def _status(self) -> Status:
        if self._crowd.finished:
            return Status(busy="The recorded run ends here. Press r to start again.")
        if not self._crowd.situations:
            return self._preparing()
        if self.source.live and not (self._crowd.exchange or self.controls.paused):
            return Status(busy="Waiting for the model's reply", preparing=True)
        return Status()

    def _prepare(self, controls: Controls, progress: Progress) -> None:
        source, size, temperature = self.source, controls.size, controls.temperature
        if not self._places or self._places[0] != size:
            progress.begin("Making the graph, and laying it out", 0)
            seating = source.seating(size)
            settings, parts = source.settings, None
            if settings.file or settings.shape in LOOSE_SHAPES:
                parts = parts_of(seating.graph, communities=bool(settings.file))
            self._places = size, Places(seating, layout_of(seating.graph, settings, size), parts)
        with self._lock:
            progress.check()
            self._crowd.seat(places := self._places[1])
            self._changed()
        if self._measured and self._measured[0] == (size, temperature):
            return
        progress.begin("Working out the odds", 0)
        prompts = source.prompts([size])
        announce = partial(self._announce, prompts, temperature, progress)
        source.measure(prompts, [temperature], source.askers(progress), progress, announce)
        policies, adoption = source.policies[temperature], []
        for index, (member, policy) in enumerate(zip(source.members, policies, strict=True)):
            agents = degrees_of(places.seating, index)
            adoption.append(
                from_policy(member.name, policy, prompts.situations, agents)
                if policy
                else from_replies(member.name, {}, prompts.situations, agents)
            )
        self._measured = (size, temperature), Measured(prompts.situations, policies, adoption)

    def _announce(
        self, prompts: Prompts, temperature: float, progress: Progress, member: Member, mode: str
    ) -> None:
        """Wait for the viewer's consent if measuring this member takes many calls."""
        if not (model := self.source.model_of.get(member.name)):
            return
        calls = cost.calls_to_measure(
            self.source, member, prompts, mode, model.cache, [temperature]
        )
        if calls > MANY_CALLS:
            needed = duration(calls * cost.seconds_per_call(model.cache, prompts))
            cause = self.source.reasons.get(member.name) if mode == "sampled" else ""
            progress.before_many_calls(
                f"Measuring {model.request.model} takes {counted(calls, 'call')}, or about "
                f"{needed}, because {cause or 'it has so many prompts'}."
            )

    def _run(self, controls: Controls, progress: Progress) -> None:
        assert self._measured
        measured = self._measured[1]
        with self._lock:
            progress.check()
            crowd, network, protocol = self._crowd, self._crowd.network, self._crowd.protocol
        assert network
        tables = [p.table(measured.situations, protocol) if p else None for p in measured.policies]
        askers = self.source.askers(progress)
        updates = LiveUpdates(
            self.preset, controls.temperature, measured.situations, tables, askers
        )
        compiled = None if self.source.live else _compiled(network, measured, tables, progress)
        with self._lock:
            progress.check()
            crowd.use(measured.situations, tables)
            crowd.adoption = crowd.adoption or measured.adoption
            self._changed()
        if not compiled:
            self._run_live(crowd, network, updates, progress)
            return

        def advance(count: int, *, narrate: bool) -> None:
            if (silent := count - 1 if narrate else count) > 0:
                crowd.note_shares(compiled(silent))
            if narrate:
                crowd.update(*updates.choose(network))
                if not network.step % network.agents:
                    crowd.note_shares()

        self._keep_pace(advance, network.agents, progress)

    def _run_live(
        self, crowd: LiveNetwork, network: Network, updates: LiveUpdates, progress: Progress
    ) -> None:
        while True:
            with self._lock:
                self._await_turn(progress)
            asked = time.monotonic()
            updates.counts.clear()
            turn, after, reply = updates.choose(network)
            with self._lock:
                self._await_turn(progress)
                crowd.update(turn, after, reply)
                crowd.note_shares()
                crowd.replies += updates.counts
                own = {key[1:]: n for key, n in crowd.replies.items() if key[0] == turn.member}
                self._steps = max(0, self._steps - 1)
                self._changed()
            if reply:
                name, agents = (
                    self.source.members[turn.member].name,
                    degrees_of(network.seating, turn.member),
                )
                found = from_replies(name, own, updates.situations, agents)
                with self._lock:
                    progress.check()
                    crowd.adoption = [found if a.member == name else a for a in crowd.adoption]
                    self._changed()
            pace = 1 / (self.controls.speed * network.agents)
            progress.sleep(max(0.001, asked + pace - time.monotonic()))


def _compiled(
    network: Network, measured: Measured, tables: Sequence[Floats | None], progress: Progress
) -> Callable[[int], Floats]:
    """Return a function that makes so many updates, and gives the shares after each sweep."""
    progress.begin("Compiling the kernel", 0)
    from llm_lattice_tui.kinds.network import kernel

    table = kernel.KernelTable.of(measured.situations, np.array(tables))
    # On a spare crowd, so that the first update does not hold the session's lock for long.
    kernel.advance(Network(network.seating, network.labels, "up", 0), 1, table)
    return lambda updates: kernel.advance(network, updates, table).shares


SESSION = NetworkSession
