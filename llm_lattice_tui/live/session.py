"""A lattice that runs on its own thread while someone watches and turns its dials."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from llm_lattice_tui.agents.sources import open_source
from llm_lattice_tui.analysis.group.majority_force import fit_force
from llm_lattice_tui.engine.dynamics import warm_up
from llm_lattice_tui.errors import InputError, LatticeError, Stopped, UnusableReplies
from llm_lattice_tui.live import controls as dials
from llm_lattice_tui.live.comparison import Comparison, twins_for
from llm_lattice_tui.live.controls import Controls
from llm_lattice_tui.live.crowd import GroupSnapshot, Snapshot
from llm_lattice_tui.llm.model import WAIT_FOREVER, Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.progress import Progress

TICK = 0.04
# A few milliseconds' work, since a key waits for the tick to end.
MAX_TICK_UPDATES = 2**21
# An exchange stays long enough to be read.
NARRATE_SECONDS = 1.5
RETRY_SECONDS = 2.0
BOUND = "Some odds are 0 or 1 here, so h̃ is only a bound, and this twin proves nothing. Raise T."


@dataclass(frozen=True)
class Status:
    """What the thread is busy with or stuck on. Both are empty while it simply runs."""

    busy: str = ""
    trouble: str = ""
    # Whether it is getting the policy ready, which mostly takes a moment.
    preparing: bool = False


class LiveSession:
    """Every public method returns at once: a model is only ever waited for outside the lock."""

    def __init__(self, preset: Preset, hosts: Sequence[str]) -> None:
        self.asked = preset
        self.hosts = hosts
        if preset.run.flip == "none" and preset.lattice:
            # Sector +1 is the same under every protocol, and the flip key needs one.
            run = preset.run.model_copy(update={"flip": "relabel"})
            preset = preset.model_copy(update={"run": run})
        self.source = open_source(preset, Access(hosts, patience=WAIT_FOREVER))
        self.preset = self.source.preset
        # Merely opening a preset must not spend money.
        self._unconfirmed = bool(self.source.model and self.source.model.hosted)
        self.dials = replace(Controls.first(self.source), paused=self._unconfirmed)
        # Grows whenever the picture may have changed.
        self.version = 0
        self._turn = threading.Condition()
        self._progress = Progress()
        self._resets = 0
        self._steps = 0
        self._started = self._closed = self._held = False
        self._trouble = ""
        self._crash: Exception | None = None
        if self.dials.beside not in twins_for(self.source):
            raise InputError(
                'view.beside: a live model has no policy, so only "ising" can be its twin'
            )
        self._stage = self._new_stage()

    def start(self) -> None:
        if not self._started:
            self._started = True
            threading.Thread(target=self._serve, daemon=True).start()

    def close(self) -> None:
        with self._turn:
            self._closed = True
            self._interrupt()

    def picture(self) -> Snapshot | GroupSnapshot:
        with self._turn:
            return self._stage.scene.picture()

    @contextmanager
    def stage(self) -> Iterator[Comparison]:
        """To look at. The crowds stand still meanwhile."""
        with self._turn:
            yield self._stage

    def steer(self, action: Callable[[Comparison], None]) -> None:
        with self._turn:
            action(self._stage)
            if self.source.live:
                self._interrupt()  # the reply on its way is to neighbours that have changed
            self._changed()

    def let_go(self) -> None:
        self.steer(Comparison.free)
        self._set(outside_field=0.0)

    def status(self) -> Status:
        if self._crash:
            raise self._crash
        if self._unconfirmed:
            return Status(
                trouble="This is a hosted model, whose calls cost money. Space starts it."
            )
        progress = self._progress
        if trouble := self._trouble or progress.notice:
            return Status(trouble=trouble)
        if self._stage.scene.crowd.finished:
            sweeps = self._stage.scene.crowd.step / self._stage.scene.crowd.sites
            return Status(busy=f"Consensus after {sweeps:.1f} sweeps. Press r for a new group.")
        if self.source.live:
            return Status(busy="" if self.source.calls else "Waiting for the model's first reply")
        if self._stage.twin and self._stage.twin_rests_on_a_bound:
            return Status(trouble=BOUND)
        if self._stage.scene.policy:
            return Status()
        count = f": {progress.done:,} of {progress.total:,}" if progress.total else ""
        return Status(busy=progress.phase + count, preparing=True)

    def hold(self, held: bool) -> None:
        """Stand still while out of sight, without touching the viewer's own pause."""
        if held != self._held:
            with self._turn:
                self._held = held
                self._changed()

    def toggle_pause(self) -> None:
        self._set(paused=not self.dials.paused)

    def step(self) -> None:
        """Pause, and make one sweep; with a live model, one update."""
        with self._turn:
            self._steps += 1
            self._set(paused=True)

    def reset(self) -> None:
        with self._turn:
            self._resets += 1
            self._stage = self._new_stage()
            self._interrupt()

    def flip(self) -> None:
        if self.preset.lattice:
            self._set(sector=-self.dials.sector)

    def turn_temperature(self, direction: int) -> None:
        values = dials.temperatures(self.source)
        self._set(temperature=dials.stepped(values, self.dials.temperature, direction))

    def turn_size(self, direction: int) -> None:
        self._set(size=dials.stepped(dials.sizes(self.source), self.dials.size, direction))

    def turn_speed(self, direction: int) -> None:
        self._set(speed=dials.stepped(dials.SPEEDS, self.dials.speed, direction))

    def turn_field(self, direction: int) -> None:
        if self.source.live:
            raise InputError("An outside field shifts a measured policy, and live mode has none.")
        self._set(
            outside_field=dials.stepped(dials.FIELDS, self.dials.outside_field, direction) + 0.0
        )

    def next_twin(self) -> None:
        kinds = twins_for(self.source)
        self._set(beside=kinds[(kinds.index(self.dials.beside) + 1) % len(kinds)])

    def _set(self, **changes: Any) -> None:
        with self._turn:
            old = self.dials
            new = self.dials = replace(old, **changes)
            if not new.paused:
                self._steps, self._unconfirmed = 0, False
            if new.size != old.size:
                self.reset()
            elif replace(new, speed=old.speed, paused=old.paused) != old:
                self._stage.change(new)
                self._interrupt()
            self._changed()

    def _new_stage(self) -> Comparison:
        seed = (self.preset.seed + self._resets) % 2**63
        return Comparison(self.preset.model_copy(update={"seed": seed}), self.dials)

    def _interrupt(self) -> None:
        """Drop whatever the thread is doing for the old settings."""
        self._progress.stop()
        self._progress, self._trouble = Progress(), ""
        self._changed()

    def _changed(self) -> None:
        self.version += 1
        self._turn.notify_all()

    def _serve(self) -> None:
        while True:
            with self._turn:
                self._turn.wait_for(lambda: self._closed or not self._unconfirmed)
                if self._closed:
                    return
                progress, temperature = self._progress, self.dials.temperature
                size = self.preset.policy_size(self.dials.size)
            try:
                self.source.prepare([temperature], [size], progress)
                self._trouble = ""
                if self.source.live:
                    self._converse(progress)
                else:
                    self._replay(temperature, size, progress)
            except Stopped:
                continue
            except (LatticeError, OSError) as error:
                self._sit_out(error, progress)
            except Exception as error:
                self._crash = error
                return

    def _sit_out(self, error: Exception, progress: Progress) -> None:
        """A server may come back and a model may be pulled, but chatter needs other settings."""
        with self._turn:
            if progress is self._progress:
                self._trouble = str(error)
                seconds = None if isinstance(error, UnusableReplies) else RETRY_SECONDS
                self._turn.wait_for(lambda: progress is not self._progress, seconds)

    def _await_turn(self, progress: Progress) -> None:
        """With the lock held, wait out a pause. Raises Stopped when the settings have changed."""
        progress.check()
        while (
            self._held
            or self._stage.scene.crowd.finished
            or (self.dials.paused and not self._steps)
        ):
            self._turn.wait()
            progress.check()

    def _converse(self, progress: Progress) -> None:
        assert self.source.model
        if self.dials.beside != "none":
            warm_up()
        while True:
            with self._turn:
                self._await_turn(progress)
                question = self._stage.scene.conversation.question()
            asked = time.monotonic()
            reply = self.source.model.ask(question, progress)
            with self._turn:
                self._await_turn(progress)
                if self._stage.hear(question, reply) and self._steps:
                    self._steps -= 1
                self._changed()
            pace = 1 / (self.dials.speed * self.preset.agents(self.dials.size))
            progress.sleep(max(0, asked + pace - time.monotonic()))

    def _replay(self, temperature: float, size: int | None, progress: Progress) -> None:
        policy = self.source.policy(temperature, size)
        force = fit_force(size, temperature, self.source.curve(temperature, size)) if size else None
        progress.begin("Compiling the kernel", 0)
        warm_up(group=bool(size))
        with self._turn:
            progress.check()
            self._stage.use(policy, force)
            self._changed()
        owed, narrated = 0.0, -NARRATE_SECONDS
        while True:
            with self._turn:
                self._await_turn(progress)
                started, sites = time.monotonic(), self._stage.scene.crowd.sites
                if self._steps:
                    self._steps -= 1
                    self._stage.advance(sites, narrate=True)
                else:
                    owed = min(owed + self.dials.speed * sites * TICK, MAX_TICK_UPDATES)
                    narrate = owed >= 1 and started - narrated > NARRATE_SECONDS
                    self._stage.advance(int(owed), narrate=narrate)
                    owed, narrated = owed % 1, started if narrate else narrated
                self._changed()
            # Never less than a moment, or the screen could not get the lock.
            progress.sleep(max(0.002, started + TICK * (not self._steps) - time.monotonic()))
