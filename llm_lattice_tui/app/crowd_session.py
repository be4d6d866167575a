"""The session of a crowd with two labels, and what it needs to know of a kind."""

import time
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from llm_lattice_tui.agents.policy_source import PolicySource, open_source
from llm_lattice_tui.app.session import SavedStudy, Session
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.controls import BIASES, COUPLINGS, Controls, sizes, stepped, temperatures
from llm_lattice_tui.crowd.live import LiveCrowd
from llm_lattice_tui.crowd.shown import Status
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import WAIT_FOREVER, Access
from llm_lattice_tui.study.preset import Preset
from llm_lattice_tui.study.preset.overrides import apply_overrides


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


class LiveSession(Session[LiveCrowd]):
    """Runs a crowd with two labels, from one policy or one live model."""

    # A live model has no policy to alter, and sets its own pace.
    LACKS_WHEN_LIVE = ("coupling", "bias", "field", "speed")
    source: PolicySource

    def __init__(self, kind: LiveKind, preset: Preset, hosts: Sequence[str]) -> None:
        self.kind = kind
        self.source = open_source(self.kind.adapted(preset), Access(hosts, patience=WAIT_FOREVER))
        super().__init__(preset, hosts, Controls.first(self.source, self.kind.speed))

    @property
    def temperatures(self) -> list[float]:
        return temperatures(self.source)

    @property
    def sizes(self) -> list[int]:
        return sizes(self.source, self.kind.sizes)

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
        if self.asked.agent.recording:
            data |= {section: running[section] for section in ("prompt", self.preset.kind)}
        return apply_overrides(data | {"view": controls.view}, self.kind.saved_settings(controls))

    def saved_study(self) -> SavedStudy:
        """A live model's study is the very run that was shown, from the replies that it gave."""
        with self.crowd() as live:
            replies = None if live.replies is None else dict(live.replies)
            sweeps, seed = int(live.sweeps), live.preset.seed
            if live.crowd.finished:
                sweeps += 1  # the sweep in which it finished
        if not self.source.live:
            length = self.kind.saved_sweeps(self.preset, sweeps)
            return SavedStudy({"seed": seed, "run.sweeps": length}, {})
        if replies is None or not sweeps:
            raise InputError(
                "A live run can be saved once it has made a whole sweep in sector +1, with no "
                "steering and no change of T. Press r to start one"
            )
        return SavedStudy({"seed": seed, "run.sweeps": sweeps, "run.replicas": 1}, replies)

    def queued_settings(self) -> list[str]:
        if (field := self.controls.outside_field) == self.preset.protocol(1).outside_field:
            return []
        return [f"{self.preset.kind}.outside_field={field:g}"]

    def live_settings(self, model: str) -> dict[str, Any]:
        agent = self.preset.resolved()["agent"]
        if self.preset.agent.recording and self.source.recording:
            agent = {"api": self.preset.agent.api, **self.source.recording.agent}
        controls = replace(self.controls, sector=1, outside_field=0.0, beside="none")
        size = self.kind.live_size or self.preset.sizes[0]
        data: dict[str, Any] = self.preset.with_fixed_length().resolved() | {
            "agent": agent | {"model": model, "mode": "live"},
            "view": {"size": size, "temperature": controls.temperature},
            "step": [],
        }
        return apply_overrides(data, self.kind.saved_settings(controls))

    def _status(self) -> Status:
        if status := self._crowd.status():
            return status
        if self.source.live:
            return Status(busy="" if self.source.calls else "Waiting for the model's first reply")
        if self._crowd.policy:
            return Status()
        return self._preparing()

    def turn_coupling(self, direction: int) -> None:
        self.change(coupling=stepped(COUPLINGS, self.controls.coupling, direction))

    def turn_bias(self, direction: int) -> None:
        """Step through round values of the bias, and through the agents' own among them."""
        own, bias = self._crowd.own_bias, self.controls.bias
        if own is not None:
            bias = stepped([*BIASES, own], own if bias is None else bias, direction) + 0.0
            self.change(bias=None if bias == own else bias)

    def _new_crowd(self) -> LiveCrowd:
        seed = (self.preset.seed + self._resets) % 2**63
        return self.kind.crowd(self.preset.model_copy(update={"seed": seed}), self.controls)

    def _prepare(self, controls: Controls, progress: Progress) -> None:
        size = self.preset.policy_size(controls.size)
        self.source.prepare([controls.temperature], [size], progress)

    def _run(self, controls: Controls, progress: Progress) -> None:
        if self.source.live:
            self._run_model(progress)
        else:
            self._run_policy(controls, progress)

    def _run_model(self, progress: Progress) -> None:
        assert self.source.model
        if self.controls.beside != "none":
            self.kind.warm_up()
        while True:
            with self._lock:
                self._await_turn(progress)
                question = self._crowd.conversation.question()
            asked = time.monotonic()
            reply = self.source.model.ask(question, progress)
            with self._lock:
                self._await_turn(progress)
                if self._crowd.hear(question, reply) and self._steps:
                    self._steps -= 1
                self._changed()
            pace = 1 / (self.controls.speed * self.preset.agents(self.controls.size))
            progress.sleep(max(0, asked + pace - time.monotonic()))

    def _run_policy(self, controls: Controls, progress: Progress) -> None:
        policy = self.source.policy(controls.temperature, self.preset.policy_size(controls.size))
        fit = self.kind.fit(self.source, controls)
        progress.begin("Compiling the kernel", 0)
        self.kind.warm_up()
        with self._lock:
            progress.check()
            self._crowd.use(policy, fit)
            self._changed()
        self._keep_pace(self._crowd.advance, self._crowd.crowd.sites, progress)
