"""A session of the Live screen: the thread that runs a crowd, and the viewer's consent to calls."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

from llm_lattice_tui.agents.rules import RULES
from llm_lattice_tui.agents.source import Source
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted, listed
from llm_lattice_tui.crowd.controls import COUPLINGS, FIELDS, SPEEDS, Controls, stepped
from llm_lattice_tui.crowd.shown import Shown, Status
from llm_lattice_tui.errors import (
    FunctionFailed,
    InputError,
    LatticeError,
    Stopped,
    UnusableReplies,
)
from llm_lattice_tui.llm.model import WAIT_FOREVER, Access
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.preset import Preset

POLL_SECONDS = 0.1
RETRY_SECONDS = 2.0
Crowd = TypeVar("Crowd", bound=Shown)


class Consent:
    """Holds up a measurement before its many calls, until it is allowed or stopped."""

    def __init__(self, progress: Progress) -> None:
        # While the work waits: how many calls it would make, how long they take, and why.
        self.question = ""
        self._progress = progress
        progress.before_many_calls = self._wait

    def give(self) -> None:
        self.question = ""

    def _wait(self, question: str) -> None:
        self.question = question
        while self.question:
            self._progress.sleep(POLL_SECONDS)


class SavedStudy(NamedTuple):
    """What a results folder needs beyond the size and the temperature on screen."""

    changes: dict[str, Any]
    # A live model's replies, which the study takes in place of calls.
    replies: dict[Question, Reply]


def open_members(preset: Preset, hosts: Sequence[str]) -> Any:
    """Return the source of a kind with members, which waits for a server that is away."""
    from llm_lattice_tui.agents.source import require_seats
    from llm_lattice_tui.study.kind import STUDY_KINDS

    source = STUDY_KINDS[preset.kind].open_source(preset, Access(hosts, patience=WAIT_FOREVER))
    if preset.view.size:
        require_seats(preset, [preset.view.size], "view.size")
    return source


# The functions that the viewer has started, as `agent.function` names them. A model is None.
_trusted: set[str | None] = {None}


def _why_to_confirm(source: Source) -> str:
    """Return why the viewer must start a session, or "". Opening one runs no code or call."""
    if names := dict.fromkeys(
        each.agent.name for each in source.called if each.agent.function not in _trusted
    ):
        return f"This preset runs Python code: {listed(names)}. Space starts it, if you trust that."
    if any(model.hosted for model in source.models):
        return "This is a hosted model, whose calls cost money. Space starts it."
    return ""


class Session(ABC, Generic[Crowd]):
    """Runs one preset. No public method waits for the model, which is asked outside the lock."""

    # The controls that this kind lacks, by the names of their actions.
    LACKS: ClassVar[tuple[str, ...]] = ()
    LACKS_WHEN_LIVE: ClassVar[tuple[str, ...]] = ()
    # What the speed counts.
    UNIT: ClassVar[str] = "sweep"
    source: Source

    def __init__(self, asked: Preset, hosts: Sequence[str], controls: Controls) -> None:
        """`source` must be set first."""
        self.asked, self.hosts, self.preset = asked, hosts, self.source.preset
        self._unconfirmed = _why_to_confirm(self.source)
        self.controls = replace(controls, paused=bool(self._unconfirmed))
        # Grows whenever the snapshot may have changed.
        self.version = 0
        self._lock = threading.Condition()
        self._progress = Progress()
        self.consent = Consent(self._progress)
        self._resets = 0
        self._steps = 0
        self._started = self._closed = self._held = False
        self._trouble: Status | None = None
        self._crash: Exception | None = None
        self._crowd = self._new_crowd()

    @property
    @abstractmethod
    def temperatures(self) -> list[float]:
        """The temperatures that the viewer can choose."""

    @property
    @abstractmethod
    def sizes(self) -> list[int]:
        """The sizes that the viewer can choose."""

    @property
    def own_bias(self) -> float | None:
        """The agents' bias before any change, if they have one and it is known yet."""
        return None

    @property
    def cost(self) -> str:
        """A live model's calls so far, in words."""
        return counted(self.source.calls, "call") if self.source.live else ""

    def speed_in_words(self, speed: float) -> str:
        return f"{speed:,g} {self.UNIT}{'' if speed == 1 else 's'}/s"

    @property
    def recorded(self) -> bool:
        return bool(self.preset.agent.recording)

    @property
    def tempered(self) -> bool:
        """Whether the temperature bears on any agent's answer."""
        rules = (member.agent.rule for member in self.preset.members())
        return any(not rule or RULES[rule].tempered for rule in rules)

    def offers(self, control: str) -> bool:
        """Return whether the viewer can use this control, which is named as its action is."""
        if control in self.LACKS:
            return False
        if control == "temperature":
            return self.tempered and len(self.temperatures) > 1
        if control == "size":
            return len(self.sizes) > 1
        if control == "model":
            prompted = any(not member.agent.rule for member in self.preset.members())
            return prompted and not self.source.live
        return not (self.source.live and control in self.LACKS_WHEN_LIVE)

    def values(self, control: str) -> Sequence[float]:
        """Return the values that the viewer can give a control, in rising order."""
        if control == "temperature":
            return self.temperatures
        if control == "size":
            return self.sizes
        return {"speed": SPEEDS, "outside_field": FIELDS, "coupling": COUPLINGS}[control]

    def turns_freely(self, control: str) -> bool:
        """Return whether a change of this control costs no call and starts nothing anew."""
        return control == "speed"

    def shown_settings(self) -> dict[str, Any]:
        """Return the data of a preset that opens with the controls as they stand."""
        return self.preset.resolved() | {"view": self.controls.view, "step": []}

    @abstractmethod
    def saved_study(self) -> SavedStudy:
        """Return how a results folder is made of what is shown, or raise InputError."""

    def queued_settings(self) -> list[str]:
        """Return the controls that a queued study takes over, each as KEY=VALUE."""
        return []

    def live_settings(self, model: str) -> dict[str, Any]:
        """Return the data of a preset that asks `model` the same prompts, call by call.

        Members keep a rule, a function or a model of their own.
        """
        data = self.shown_settings()
        data["run"] = self.preset.with_fixed_length().resolved()["run"]
        if not self.preset.agent.model:
            data["agent"] = {"api": self.preset.agent.api}
        data["agent"] |= {"model": model, "mode": "live"}
        for member in data.get("member", ()):
            member.pop("mode", None)
        del data["view"]["speed"]
        return data

    @abstractmethod
    def _new_crowd(self) -> Crowd: ...

    @abstractmethod
    def _prepare(self, controls: Controls, progress: Progress) -> None:
        """On the thread, obtain what the crowd needs under these controls."""

    @abstractmethod
    def _run(self, controls: Controls, progress: Progress) -> None:
        """On the thread, advance the crowd until `progress` is stopped."""

    @abstractmethod
    def _status(self) -> Status:
        """Return the status of a session that is in no trouble."""

    def start(self) -> None:
        if not self._started:
            self._started = True
            threading.Thread(target=self._serve, daemon=True).start()

    def close(self) -> None:
        with self._lock:
            self._closed = True
            self._interrupt()

    def snapshot(self) -> Any:
        with self._lock:
            return self._crowd.snapshot()

    @contextmanager
    def crowd(self) -> Iterator[Crowd]:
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
            return Status(trouble=self._unconfirmed, doing="waiting")
        if question := self.consent.question:
            return Status(trouble=f"Press y to go ahead. {question}", doing="waiting")
        if trouble := self._trouble:
            return trouble
        if notice := self._progress.notice:
            return Status(trouble=notice, doing="waiting")
        return self._status()

    def _preparing(self) -> Status:
        progress = self._progress
        count = f": {progress.done:,} of {progress.total:,}" if progress.total else ""
        return Status(busy=progress.phase + count, preparing=True, doing="preparing")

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
            self._steps += not self._crowd.finished
            self.change(paused=True)

    def reset(self) -> None:
        with self._lock:
            self._resets += 1
            last, self._crowd = self._crowd, self._new_crowd()
            self._crowd.take_tally(last)
            self._interrupt()

    def turn(self, control: str, direction: int) -> None:
        """Move one of the controls to its next value up or down."""
        value = getattr(self.controls, control)
        self._set(control, stepped(self.values(control), value, direction))

    def choose(self, control: str, value: float) -> None:
        """Give a control one of its values."""
        if not (self.offers(control) and value in self.values(control)):
            raise InputError(f"The {control} cannot be {value:g} here.")
        self._set(control, value)

    def _set(self, control: str, value: float) -> None:
        self.change(**{control: value})

    def change(self, **changes: Any) -> None:
        """Set some of the controls, by name."""
        with self._lock:
            old = self.controls
            new = self.controls = replace(old, **changes)
            if not new.paused:
                self._steps, self._unconfirmed = 0, ""
                _trusted.update(each.agent.function for each in self.source.called)
            if new.size != old.size:
                self.reset()
            elif replace(new, speed=old.speed, paused=old.paused) != old:
                self._crowd.change(new)
                self._interrupt()
            self._changed()

    def _interrupt(self) -> None:
        """Drop whatever the thread is doing for the old settings."""
        self._progress.stop()
        self._progress, self._trouble = Progress(), None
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
                self._prepare(controls, progress)
                self._trouble = None
                self._run(controls, progress)
            except Stopped:
                continue
            except (LatticeError, OSError) as error:
                self._wait_after(error, progress)
            except Exception as error:
                self._crash = error
                return

    def _wait_after(self, error: Exception, progress: Progress) -> None:
        """Wait a moment, since a server may come back; after an agent's fault, for a change."""
        with self._lock:
            if progress is self._progress:
                message = str(error)
                if isinstance(error, FunctionFailed):
                    message += ". `llm-lattice run` shows its traceback and its view"
                lasts = isinstance(error, UnusableReplies | FunctionFailed)
                self._trouble = Status(trouble=message, doing="stopped" if lasts else "waiting")
                seconds = None if lasts else RETRY_SECONDS
                self._lock.wait_for(lambda: progress is not self._progress, seconds)

    def _await_turn(self, progress: Progress) -> None:
        """With the lock held, wait out a pause. Raises Stopped when the settings have changed."""
        progress.check()
        while self._held or self._crowd.finished or (self.controls.paused and not self._steps):
            self._lock.wait()
            progress.check()
