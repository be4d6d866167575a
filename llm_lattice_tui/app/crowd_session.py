"""The session of any crowd, and what those of a lattice and a group share."""

import time
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

from llm_lattice_tui.agents.logprobs import has_late_labels
from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.app.session import SavedStudy, Session
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.controls import (
    BIASES,
    Controls,
    free_temperatures,
    own_temperatures,
    stepped,
)
from llm_lattice_tui.crowd.live import LiveCrowd
from llm_lattice_tui.crowd.live_spins import LiveSpins
from llm_lattice_tui.crowd.shown import Status
from llm_lattice_tui.crowd.spins import KERNEL_LOADING
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import WAIT_FOREVER, Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.overrides import apply_overrides
from llm_lattice_tui.study.sources import open_source

TICK = 0.04
# A few milliseconds' work, since a key waits for the tick to end: with the kernel, and before it.
MAX_TICK_UPDATES, MAX_EARLY_UPDATES = 2**21, 2**11
# An exchange stays long enough to be read.
NARRATE_SECONDS = 1.5
Live = TypeVar("Live", bound=LiveCrowd)


class CrowdSession(Session[Live]):
    """Runs a crowd by its odds at the speed that is set, or by one live reply at a time."""

    # A live model has no policy to alter, and sets its own pace.
    LACKS_WHEN_LIVE = ("coupling", "bias", "field", "speed")

    def __init__(self, asked: Preset, hosts: Sequence[str], controls: Controls) -> None:
        self._own_field = controls.outside_field
        super().__init__(asked, hosts, controls)

    def queued_settings(self) -> list[str]:
        field = self.controls.outside_field
        return [] if field == self._own_field else [f"{self.preset.kind}.outside_field={field:g}"]

    def turns_freely(self, control: str) -> bool:
        asks = self.source.called or self.source.live
        return control == "speed" or (control != "size" and not asks)

    def _status(self) -> Status:
        if status := self._crowd.status():
            return status
        if not self._crowd.ready and self._progress.phase:
            return self._preparing()
        if self.source.live and not (self._crowd.exchange or self.controls.paused):
            return Status(busy="Waiting for the model's reply", preparing=True)
        return Status()

    def _run(self, controls: Controls, progress: Progress) -> None:
        with self._lock:
            progress.check()
            self._crowd.ready = True
            self._changed()
        if self.source.live:
            self._converse(progress)
        else:
            self._keep_pace(progress)

    def _converse(self, progress: Progress) -> None:
        answerer = self.source.answerer(progress)
        while True:
            with self._lock:
                self._await_turn(progress)
                call, agents = self._crowd.next_call(), self._crowd.crowd.agents
            asked = time.monotonic()
            heard = call(answerer)
            with self._lock:
                self._await_turn(progress)
                if self._crowd.hear(heard) and self._steps:
                    self._steps -= 1
                self._changed()
            pace = 1 / (self.controls.speed * agents)
            progress.sleep(max(0.001, asked + pace - time.monotonic()))

    def _keep_pace(self, progress: Progress) -> None:
        owed, narrated = 0.0, -NARRATE_SECONDS
        while True:
            with self._lock:
                self._await_turn(progress)
                started, agents = time.monotonic(), self._crowd.crowd.agents
                if self._steps:
                    self._steps -= 1
                    self._crowd.advance(agents, narrate=True)
                else:
                    most = MAX_EARLY_UPDATES if KERNEL_LOADING.is_set() else MAX_TICK_UPDATES
                    owed = min(owed + self.controls.speed * agents * TICK, most)
                    narrate = owed >= 1 and started - narrated > NARRATE_SECONDS
                    self._crowd.advance(int(owed), narrate=narrate)
                    owed, narrated = owed % 1, started if narrate else narrated
                self._changed()
            self._finish_tick(progress)
            # Never less than a moment, or the screen could not get the lock.
            rest = 0 if self._steps else started + TICK - time.monotonic()
            progress.sleep(max(0.002, rest))

    def _finish_tick(self, progress: Progress) -> None:
        """Without the lock, obtain any odds that the crowd lacked for its updates."""


class SpinSession(CrowdSession[LiveSpins]):
    """Runs a crowd with two labels, from one policy or one live model."""

    CROWD: ClassVar[type[LiveSpins]]
    # Sweeps a second, unless the preset says otherwise.
    SPEED: ClassVar[float]
    # The sizes that the viewer can choose beside the preset's own.
    SIZES: ClassVar[Sequence[int]] = ()
    # The size at which a live model's few updates a second can be seen; else the preset's smallest.
    LIVE_SIZE: ClassVar[int | None] = None
    source: PolicySource

    def __init__(self, preset: Preset, hosts: Sequence[str]) -> None:
        access = Access(hosts, patience=WAIT_FOREVER)
        self.source = open_source(self._adapted(preset), access, self.SIZES)
        running = self.source.preset
        # A live model makes a few updates a second, which only a small lattice shows.
        controls = Controls.first(running, running.sizes[0 if self.source.live else -1], self.SPEED)
        size, temperature = controls.size, controls.temperature
        if not self.source.called:
            size = min(self.sizes, key=lambda each: abs(each - controls.size))
            temperature = min(self.temperatures, key=lambda each: abs(each - controls.temperature))
        field = running.protocol(1).outside_field
        controls = replace(controls, size=size, temperature=temperature, outside_field=field)
        super().__init__(preset, hosts, controls)

    def _adapted(self, preset: Preset) -> Preset:
        """Return the preset as the Live screen runs it, or raise InputError if it cannot."""
        return preset

    @abstractmethod
    def _warm_up(self) -> None:
        """See to the kernel, so that the first update does not hold the session's lock for long."""

    @abstractmethod
    def _fit(self, controls: Controls) -> object:
        """Return the policy's parameters, for `LiveSpins.use`. The screen does not wait for it."""

    def _own_settings(self, controls: Controls) -> dict[str, Any]:
        """Return the preset keys that hold the controls which only this kind has."""
        return {}

    def _saved_sweeps(self, shown: int) -> int | str:
        """Return the length of the runs in a study that is saved after `shown` sweeps."""
        return self.preset.run.sweeps

    @property
    def temperatures(self) -> list[float]:
        source, preset = self.source, self.source.preset
        if replayed := source.replayed:
            recorded = replayed.temperatures(replayed.first.measured[0].size)
            return recorded or free_temperatures(preset)
        # Sampling another temperature costs thousands of calls.
        return own_temperatures(preset) if source.mode == "sampled" else free_temperatures(preset)

    @property
    def sizes(self) -> list[int]:
        source, preset = self.source, self.source.preset
        recorded = source.replayed.sizes if source.replayed else []
        return recorded or sorted({*self.SIZES, *preset.sizes, preset.view.size or preset.sizes[0]})

    def offers(self, control: str) -> bool:
        if control == "flip" and self.controls.sector > 0:
            # Agents who treat the labels alike are their own mirror image.
            is_even_rule = self.preset.agent.rule and self._crowd.own_bias == 0
            if is_even_rule and not self.controls.bias and self.preset.run.flip != "reply":
                return False
        return super().offers(control)

    def shown_settings(self) -> dict[str, Any]:
        controls, running = self.controls, self.preset.resolved()
        # The running preset may have gained a flip, which is saved only where it is in use.
        flipped = controls.sector < 0 or controls.beside == "flip"
        data = running if flipped else self.asked.resolved()
        # A log has no prompt that a model could take over.
        if self.asked.agent.recording and not self.source.log:
            data |= {section: running[section] for section in ("prompt", self.preset.kind)}
        return apply_overrides(data | {"view": controls.view}, self._own_settings(controls))

    def saved_study(self) -> SavedStudy:
        """A live model's study is the very run that was shown, from the replies that it gave."""
        with self.crowd() as live:
            replies = None if live.replies is None else dict(live.replies)
            sweeps, seed = int(live.crowd.sweeps), live.preset.seed
            if live.finished:
                sweeps += 1  # the sweep in which it finished
        if not self.source.live:
            return SavedStudy({"seed": seed, "run.sweeps": self._saved_sweeps(sweeps)}, {})
        if replies is None or not sweeps:
            raise InputError(
                "A live run can be saved once it has made a whole sweep in sector +1, with no "
                "steering and no change of T. Press r to start one"
            )
        return SavedStudy({"seed": seed, "run.sweeps": sweeps, "run.replicas": 1}, replies)

    def live_settings(self, model: str) -> dict[str, Any]:
        agent = self.preset.resolved()["agent"]
        if self.preset.agent.recording and self.source.recording:
            agent = {"api": self.preset.agent.api, **self.source.recording.first.agent}
        elif self.preset.agent.function:
            agent = {}
        controls = replace(self.controls, sector=1, outside_field=0.0, beside="none")
        size = self.LIVE_SIZE or self.preset.sizes[0]
        data: dict[str, Any] = self.preset.with_fixed_length().resolved() | {
            "agent": agent | {"model": model, "mode": "live"},
            "view": {"size": size, "temperature": controls.temperature},
            "step": [],
        }
        return apply_overrides(data, self._own_settings(controls))

    @property
    def own_bias(self) -> float | None:
        return self._crowd.own_bias

    def values(self, control: str) -> Sequence[float]:
        """The bias has round values, and the agents' own among them."""
        if control != "bias":
            return super().values(control)
        return BIASES if (own := self.own_bias) is None else sorted({*BIASES, own})

    def turn(self, control: str, direction: int) -> None:
        own, bias = self.own_bias, self.controls.bias
        if control != "bias":
            super().turn(control, direction)
        elif own is not None:
            bias = own if bias is None else bias
            self._set(control, stepped(self.values(control), bias, direction))

    def _set(self, control: str, value: float) -> None:
        if control == "bias":
            # Adding 0 turns −0 into 0.
            self.change(bias=None if value == self.own_bias else value + 0.0)
        else:
            super()._set(control, value)

    def _new_crowd(self) -> LiveSpins:
        seed = (self.preset.seed + self._resets) % 2**63
        return self.CROWD(self.preset.model_copy(update={"seed": seed}), self.controls)

    def _prepare(self, controls: Controls, progress: Progress) -> None:
        size = self.preset.policy_size(controls.size)
        self.source.prepare([controls.temperature], [size], progress)
        if self.source.live:
            if controls.beside != "none":
                self._warm_up()
            return
        policy, fit = self.source.policy(controls.temperature, size), self._fit(controls)
        recording = self.source.recording
        is_late = bool(recording and has_late_labels(recording, controls.temperature))
        progress.begin("Compiling the kernel", 0)
        self._warm_up()
        with self._lock:
            progress.check()
            self._crowd.withheld = is_late
            self._crowd.use(policy, fit)
