"""A crowd that runs on its own thread while a viewer changes its controls."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

from llm_lattice_tui.agents.sources import open_source
from llm_lattice_tui.errors import InputError, LatticeError, Stopped, UnusableReplies
from llm_lattice_tui.live.consent import Consent
from llm_lattice_tui.live.controls import (
    BIASES,
    COUPLINGS,
    FIELDS,
    SPEEDS,
    Controls,
    sizes,
    stepped,
    temperatures,
)
from llm_lattice_tui.live.crowd import LiveCrowd, Snapshot, Status
from llm_lattice_tui.live.kinds import KINDS
from llm_lattice_tui.llm.model import WAIT_FOREVER, Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.progress import Progress

TICK = 0.04
# A few milliseconds' work, since a key waits for the tick to end.
MAX_TICK_UPDATES = 2**21
# An exchange stays long enough to be read.
NARRATE_SECONDS = 1.5
RETRY_SECONDS = 2.0


class LiveSession:
    """Runs one preset. No public method waits for the model, which is asked outside the lock."""

    def __init__(self, preset: Preset, hosts: Sequence[str]) -> None:
        self.asked = preset
        self.hosts = hosts
        self.kind = KINDS[preset.kind]
        self.source = open_source(self.kind.adapted(preset), Access(hosts, patience=WAIT_FOREVER))
        self.preset = self.source.preset
        # Merely opening a preset must not spend money.
        self._unconfirmed = bool(self.source.model and self.source.model.hosted)
        self.controls = replace(
            Controls.first(self.source, self.kind.speed), paused=self._unconfirmed
        )
        # Grows whenever the snapshot may have changed.
        self.version = 0
        self._lock = threading.Condition()
        self._progress = Progress()
        self.consent = Consent(self._progress)
        self._resets = 0
        self._steps = 0
        self._started = self._closed = self._held = False
        self._trouble = ""
        self._crash: Exception | None = None
        self._crowd = self._new_crowd()

    def start(self) -> None:
        if not self._started:
            self._started = True
            threading.Thread(target=self._serve, daemon=True).start()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._interrupt()

    def snapshot(self) -> Snapshot:
        with self._lock:
            return self._crowd.snapshot()

    @contextmanager
    def crowd(self) -> Iterator[LiveCrowd]:
        """Give the crowd to be read. It stands still meanwhile."""
        with self._lock:
            yield self._crowd

    def steer(self, action: Callable[[Any], None]) -> None:
        """Let `action` change the crowd, which is of the class that the kind names."""
        with self._lock:
            action(self._crowd)
            if self.source.live:
                self._interrupt()  # the reply on its way is to neighbours that have changed
            self._changed()

    def status(self) -> Status:
        if self._crash:
            raise self._crash
        if self._unconfirmed:
            return Status(
                trouble="This is a hosted model, whose calls cost money. Space starts it."
            )
        if question := self.consent.question:
            return Status(trouble=f"Press y to go ahead. {question}")
        progress = self._progress
        if trouble := self._trouble or progress.notice:
            return Status(trouble=trouble)
        if status := self._crowd.status():
            return status
        if self.source.live:
            return Status(busy="" if self.source.calls else "Waiting for the model's first reply")
        if self._crowd.policy:
            return Status()
        count = f": {progress.done:,} of {progress.total:,}" if progress.total else ""
        return Status(busy=progress.phase + count, preparing=True)

    def hold(self, held: bool) -> None:
        """Stand still while out of sight, without touching the viewer's own pause."""
        if held != self._held:
            with self._lock:
                self._held = held
                self._changed()

    def toggle_pause(self) -> None:
        self.change(paused=not self.controls.paused)

    def step(self) -> None:
        """Pause, and make one sweep; with a live model, one update."""
        with self._lock:
            self._steps += 1
            self.change(paused=True)

    def reset(self) -> None:
        with self._lock:
            self._resets += 1
            last, self._crowd = self._crowd, self._new_crowd()
            self._crowd.take_tally(last)
            self._interrupt()

    def turn_temperature(self, direction: int) -> None:
        values = temperatures(self.source)
        self.change(temperature=stepped(values, self.controls.temperature, direction))

    def turn_size(self, direction: int) -> None:
        values = sizes(self.source, self.kind.sizes)
        self.change(size=stepped(values, self.controls.size, direction))

    def turn_speed(self, direction: int) -> None:
        self.change(speed=stepped(SPEEDS, self.controls.speed, direction))

    def turn_field(self, direction: int) -> None:
        if self.source.live:
            raise InputError("An outside field shifts a measured policy, and live mode has none.")
        self.change(outside_field=stepped(FIELDS, self.controls.outside_field, direction) + 0.0)

    def turn_coupling(self, direction: int) -> None:
        self._require_policy()
        self.change(coupling=stepped(COUPLINGS, self.controls.coupling, direction))

    def turn_bias(self, direction: int) -> None:
        """Step through round values of the bias, and through the agents' own among them."""
        self._require_policy()
        own, bias = self._crowd.own_bias, self.controls.bias
        if own is not None:
            bias = stepped([*BIASES, own], own if bias is None else bias, direction) + 0.0
            self.change(bias=None if bias == own else bias)

    def _require_policy(self) -> None:
        if self.source.live:
            raise InputError(
                "A live model answers as it will. To alter its coupling or its bias, measure it "
                "first: press 4 to probe it, and then o."
            )

    def change(self, **changes: Any) -> None:
        """Set some of the controls, by name."""
        with self._lock:
            old = self.controls
            new = self.controls = replace(old, **changes)
            if not new.paused:
                self._steps, self._unconfirmed = 0, False
            if new.size != old.size:
                self.reset()
            elif replace(new, speed=old.speed, paused=old.paused) != old:
                self._crowd.change(new)
                self._interrupt()
            self._changed()

    def _new_crowd(self) -> LiveCrowd:
        seed = (self.preset.seed + self._resets) % 2**63
        return self.kind.crowd(self.preset.model_copy(update={"seed": seed}), self.controls)

    def _interrupt(self) -> None:
        """Drop whatever the thread is doing for the old settings."""
        self._progress.stop()
        self._progress, self._trouble = Progress(), ""
        self.consent = Consent(self._progress)
        self._changed()

    def _changed(self) -> None:
        self.version += 1
        self._lock.notify_all()

    def _serve(self) -> None:
        while True:
            with self._lock:
                self._lock.wait_for(lambda: self._closed or not self._unconfirmed)
                if self._closed:
                    return
                progress, controls = self._progress, self.controls
            try:
                size = self.preset.policy_size(controls.size)
                self.source.prepare([controls.temperature], [size], progress)
                self._trouble = ""
                if self.source.live:
                    self._run_model(progress)
                else:
                    self._run_policy(controls, progress)
            except Stopped:
                continue
            except (LatticeError, OSError) as error:
                self._wait_after(error, progress)
            except Exception as error:
                self._crash = error
                return

    def _wait_after(self, error: Exception, progress: Progress) -> None:
        """Wait a moment, since a server may come back; after unusable replies, for a change."""
        with self._lock:
            if progress is self._progress:
                self._trouble = str(error)
                seconds = None if isinstance(error, UnusableReplies) else RETRY_SECONDS
                self._lock.wait_for(lambda: progress is not self._progress, seconds)

    def _await_turn(self, progress: Progress) -> None:
        """With the lock held, wait out a pause. Raises Stopped when the settings have changed."""
        progress.check()
        while (
            self._held or self._crowd.crowd.finished or (self.controls.paused and not self._steps)
        ):
            self._lock.wait()
            progress.check()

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
        owed, narrated = 0.0, -NARRATE_SECONDS
        while True:
            with self._lock:
                self._await_turn(progress)
                started, sites = time.monotonic(), self._crowd.crowd.sites
                if self._steps:
                    self._steps -= 1
                    self._crowd.advance(sites, narrate=True)
                else:
                    owed = min(owed + self.controls.speed * sites * TICK, MAX_TICK_UPDATES)
                    narrate = owed >= 1 and started - narrated > NARRATE_SECONDS
                    self._crowd.advance(int(owed), narrate=narrate)
                    owed, narrated = owed % 1, started if narrate else narrated
                self._changed()
            # Never less than a moment, or the screen could not get the lock.
            rest = 0 if self._steps else started + TICK - time.monotonic()
            progress.sleep(max(0.002, rest))
