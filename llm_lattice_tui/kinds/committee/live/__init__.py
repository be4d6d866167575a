"""A committee that works through its questions on its own thread, one answer at a time."""

import math
import time
from collections.abc import Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from llm_lattice_tui.app.session import SavedStudy, Session, open_members
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted
from llm_lattice_tui.crowd.controls import Controls, free_temperatures
from llm_lattice_tui.crowd.shown import Status
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.discussion import HEARD_BY_LIARS, Committee, SittingId
from llm_lattice_tui.kinds.committee.live.minutes import Minutes, chances_of
from llm_lattice_tui.kinds.committee.settings import MAX_COMMITTEE
from llm_lattice_tui.kinds.committee.source import CommitteeSource
from llm_lattice_tui.preset import Preset

# Answers a second.
SPEED = 2
SIZES = (2, 3, 5, 7, 9, 15, 25)
# A concluded question stays on the screen for as long as so many answers take.
LINGER = 6


class CommitteeSession(Session[Minutes]):
    LACKS = ("coupling", "bias", "details")
    UNIT = "answer"
    source: CommitteeSource

    def __init__(self, preset: Preset, hosts: Sequence[str]) -> None:
        self.source = open_members(preset, hosts)
        view, items = preset.view, self.source.items
        if view.question and view.question not in (item.number for item in items):
            raise InputError(
                f"view.question is {view.question}, which is not among the "
                f"{counted(len(items), 'question')} asked; they count from 1 in the file"
            )
        if (view.size or 0) > MAX_COMMITTEE:
            raise InputError(f"view.size: a committee has at most {MAX_COMMITTEE} agents")
        if view.size and (fault := self.source.settings.fault_of_liars(view.size)):
            raise InputError(f"view.size: {fault}")
        super().__init__(preset, hosts, Controls.first(preset, preset.sizes[-1], SPEED))

    @property
    def temperatures(self) -> list[float]:
        """A recording holds only the prompts that its own temperatures and sizes led to."""
        if self.recorded:
            return sorted({*self.preset.run.temperatures, self.controls.temperature})
        return free_temperatures(self.preset)

    @property
    def sizes(self) -> list[int]:
        others = () if self.recorded else self._round_sizes
        return sorted({*self.preset.sizes, self.controls.size, *others})

    @cached_property
    def _round_sizes(self) -> list[int]:
        seated = [size for size in SIZES if not self.source.settings.fault_of_liars(size)]
        return [size for size in seated if not self.preset.seating_fault(size)]

    @property
    def cost(self) -> str:
        if not self.source.called:
            return ""
        settings, size = self.source.settings, self.controls.size
        answers = (honest := settings.seats(size)) * (settings.rounds + 1)
        if honest < size:  # liars first listen to further answers given alone
            answers += honest * (math.ceil(HEARD_BY_LIARS / honest) - 1)
        each = answers + len(self.source.members)
        cost = f"{'about' if self.source.mode == 'live' else 'up to'} {each:,} a question"
        return f"{counted(self.source.calls, 'call')}, {cost}"

    def toggle_pause(self) -> None:
        """Pause or resume. A committee that is staying at a question goes on instead."""
        with self._lock:
            going_on = self._go_on()
            self.change(paused=not (going_on or self.controls.paused))

    def step(self) -> None:
        """Pause, and hear one more answer."""
        with self._lock:
            self._go_on()
            if not self._crowd.finished:
                super().step()

    def _go_on(self) -> bool:
        """Leave the question that the committee is waiting at, and return whether there was one."""
        if not self._crowd.finished or self._crowd.all_heard:
            return False
        self._crowd.stays = False
        self._crowd.go_on()
        self._interrupt()
        return True

    def turn_question(self, by: int) -> None:
        with self._lock:
            self._crowd.turn(by)
            self._interrupt()

    def turn_to(self, number: int) -> None:
        with self._lock:
            self._crowd.turn_to(number)
            self._interrupt()

    def turn_case(self, by: int) -> None:
        with self._lock:
            if not self._crowd.turn_case(by):
                raise InputError(
                    "So far no right answer lost its lead, and all never agreed on a wrong one."
                )
            self._interrupt()

    def turn_to_wrong(self) -> None:
        with self._lock:
            if not self._crowd.turn_to_wrong():
                raise InputError("So far there is no question on which all agreed and were wrong.")
            self._interrupt()

    def shown_settings(self) -> dict[str, Any]:
        data = super().shown_settings()
        if self._crowd.stays:
            data["view"]["question"] = self._crowd.hearing.item.number
        return data

    def live_settings(self, model: str) -> dict[str, Any]:
        data = super().live_settings(model)
        # One question only, until the viewer has seen what it costs and goes on.
        data["view"]["question"] = self._crowd.hearing.item.number
        return data

    def saved_study(self) -> SavedStudy:
        if self.source.called:
            raise InputError(
                "A study asks the model more than this screen does. Press esc and then a to "
                "see its cost and queue it; the replies so far are not paid for again"
            )
        return SavedStudy({}, {})

    def _new_crowd(self) -> Minutes:
        replica = self._resets % self.preset.run.replicas if self.recorded else self._resets
        return Minutes(self.preset, self.source.items, self.controls, replica)

    def _status(self) -> Status:
        if not self.source.ready:
            who = "model" if self.source.model else "function"
            trying = f"Trying the {who} on a few questions"
            return Status(busy=trying, preparing=True, doing="preparing")
        if self.source.called and not (self._crowd.hearing.choices or self.controls.paused):
            return Status(busy="Waiting for the model's reply", preparing=True)
        return Status()

    def _prepare(self, controls: Controls, progress: Progress) -> None:
        self.source.decide(progress)

    def _run(self, controls: Controls, progress: Progress) -> None:
        members = self.source.respondents(progress)
        while True:
            with self._lock:
                self._await_turn(progress)
                if (minutes := self._crowd).hearing.concluded:
                    minutes.go_on()
                    self._changed()
                hearing = minutes.hearing
            sitting = SittingId(
                controls.size, controls.temperature, hearing.item.number, minutes.replica
            )
            committee = Committee(self.preset, members, hearing.item, sitting)
            self._sit(committee, len(hearing.choices), progress)

    def _sit(self, committee: Committee, heard: int, progress: Progress) -> None:
        """Hear a question to its end. What was heard before comes from the cache, at no cost."""
        discussion = committee.discuss()
        answers, last = [*islice(discussion, heard)], False
        while not last:
            with self._lock:
                self._await_turn(progress)
                last = self._crowd.completed_by_one_more()
            started = time.monotonic()
            answers.append(next(discussion))
            chances = chances_of(committee, answers) if last else {}
            with self._lock:
                self._await_turn(progress)
                self._crowd.hear(answers[-1], chances)
                self._steps = max(0, self._steps - 1)
                self._changed()
                self._rest(time.monotonic() if last else started, LINGER if last else 1, progress)

    def _rest(self, since: float, answers: int, progress: Progress) -> None:
        """With the lock held, wait for as long as so many answers take, or until a step."""
        self._lock.wait(0.002)  # never less, or the screen could not get the lock
        while not self._steps:
            progress.check()
            if (left := since + answers / self.controls.speed - time.monotonic()) <= 0:
                return
            self._lock.wait(left)


SESSION = CommitteeSession
