"""The part of the Live screen that draws a running session, frame by frame."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from textual import on
from textual.app import ComposeResult
from textual.widget import AwaitMount

from llm_lattice_tui.app.screens.main import MainScreen
from llm_lattice_tui.app.session import Session
from llm_lattice_tui.app.shared import Shared
from llm_lattice_tui.app.view import VIEWS, CrowdPanes
from llm_lattice_tui.app.widgets.bars import Hints, StatusLine, TopBar
from llm_lattice_tui.app.widgets.controls import ControlsBar
from llm_lattice_tui.app.widgets.exchange import ExchangePane
from llm_lattice_tui.app.widgets.lesson import LessonPane
from llm_lattice_tui.app.widgets.sliders import Sliders
from llm_lattice_tui.base.registry import KINDS
from llm_lattice_tui.crowd.shown import Moment
from llm_lattice_tui.errors import LatticeError

# Seconds between frames, and between readings: numbers that change with every frame cannot be
# read, and plots are dear.
FRAME, READING = 1 / 25, 0.4
SLOW_FRAME, SLOW_READING = 0.2, 3.0
# After so long without a change, the screen looks for one only this often.
IDLE_SECONDS = 0.25


class DrawingScreen(MainScreen):
    """Polls a session, and draws it in the panes of its kind. It takes the sliders, and no keys."""

    def __init__(self, session: Session[Any], shared: Shared) -> None:
        super().__init__(shared)
        self.session = session
        # The session's versions that the agents and the readings were last drawn at, and when.
        self._drawn = self._read = -1
        self._drawn_at = self._read_at = 0.0
        self._status = StatusLine(id="status", classes="stays")
        self._snapshot: Moment
        self._panes: dict[str, CrowdPanes] = {}
        self.add_class(f"-{session.preset.kind}", update=False)

    @property
    def panes(self) -> CrowdPanes:
        """The panes of the session's kind. Those of others wait, to spare the first frame."""
        if (kind := self.session.preset.kind) not in self._panes:
            self._panes[kind] = VIEWS[kind].panes()
        return self._panes[kind]

    @property
    def panes_are_open(self) -> bool:
        """Whether the panes are mounted and have been given the session."""
        return self.panes.is_mounted and self.panes.session is self.session

    def body(self) -> ComposeResult:
        yield self.panes
        yield LessonPane()
        yield ControlsBar(classes="stays")
        yield ExchangePane()
        yield self._status
        yield Hints()

    def _start_frames(self) -> None:
        frame = SLOW_FRAME if self.shared.link.slow else FRAME
        self._frames = self.set_interval(frame, self._next_frame)
        self.set_interval(IDLE_SECONDS, self._look)
        self.app.mode_change_signal.subscribe(self, lambda _: self._look())

    def on_resize(self) -> None:
        self._read = -1  # the frames' titles are as long as there is room for

    def _look(self) -> None:
        """Run frames only while something changes, so that a paused app costs next to nothing."""
        # A crowd that nobody sees should cost no model calls.
        self.session.hold(self.app.current_mode != self.TAB)
        changed = self.session.version != self._drawn
        if self.is_current and (changed or time.monotonic() - self._drawn_at < IDLE_SECONDS):
            self._frames.resume()
            return
        self._frames.pause()
        if self.is_current and self.shared.link.ready:
            self.redraw()

    def _next_frame(self) -> None:
        link = self.shared.link
        if self.is_current and link.ready:
            due = time.monotonic() - self._read_at >= (SLOW_READING if link.slow else READING)
            rare = self.session.controls.paused or (self.session.source.live and not link.slow)
            self.redraw(readings=due or rare)

    def redraw(self, *, readings: bool = True) -> None:
        session, version = self.session, self.session.version
        doing = self._status.status.doing
        self.set_class(self._status.show(session.status()), "-waiting")
        if doing or self._status.status.doing:
            self._show_controls()  # trouble, and the calls of a trial, bring no new version
        if version == (self._read if readings else self._drawn) or not self.panes_are_open:
            return
        if self._drawn >= 0 and not self.shared.link.ready:
            # A key is answered at once, and the rest follows when the link is free.
            self._show_controls()
            self._read_at = 0
            return
        with session.crowd() as crowd:
            snapshot, selected = crowd.snapshot(), self.panes.selected
            asked = None if selected is None else crowd.question_to(selected)
        self._snapshot, self._drawn, self._drawn_at = snapshot, version, time.monotonic()
        self._frames.resume()
        self.panes.show(snapshot, readings=readings)
        if readings:
            self._read, self._read_at = version, self._drawn_at
            self._name_source()
            self._show_controls()
            exchange, styles = asked or snapshot.exchange, self.panes.label_styles
            self.query_one(ExchangePane).show(exchange, styles, selected=bool(asked))

    def _show_controls(self) -> None:
        if self._drawn >= 0:
            doing = self._status.status.doing or self._snapshot.doing
            self.query_one(ControlsBar).show(self.session, self._snapshot, doing)

    def _name_source(self) -> None:
        source = self.session.source
        mode = f" ({source.mode})" if source.called and source.mode and not source.live else ""
        kind = f"{source.kind}, altered" if self.session.controls.altered else source.kind + mode
        self.query_one(TopBar).show(self.session.preset.name, source.name, kind)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Show the outcome of a change to the session, or the reason why it was refused."""
        try:
            yield
        except LatticeError as error:
            self.shared.warn(str(error))
        # While it runs, the plots follow in a moment, and the key need not wait for them.
        self.redraw(readings=self.session.controls.paused or self._read < 0)
        self._show_controls()

    @on(Sliders.Chosen)
    def _slider_chosen(self, event: Sliders.Chosen) -> None:
        with self._changing():
            self.session.choose(event.setting, event.value)

    @on(Sliders.Turned)
    def _slider_turned(self, event: Sliders.Turned) -> None:
        if self.session.offers(event.setting):
            with self._changing():
                self.session.turn(event.setting, event.direction)

    def _draw(self, session: Session[Any]) -> None:
        """Draw this session from now on."""
        session.hold(self.app.current_mode != self.TAB)
        self.session, self._drawn, self._read = session, -1, -1
        self.action_unzoom()
        self.remove_class("-selected")
        for kind in KINDS:
            self.set_class(kind == session.preset.kind, f"-{kind}")
        shown = self.panes
        for panes in self._panes.values():
            panes.display = panes is shown
        if self.panes.parent is None:
            self.call_next(self._open_panes, self.mount(self.panes, before=LessonPane.__name__))
        elif self.panes.is_mounted:
            self._draw_anew()

    async def _open_panes(self, mounting: AwaitMount) -> None:
        await mounting
        if self.panes.is_mounted:
            self._draw_anew()

    def _draw_anew(self) -> None:
        self.panes.open(self.session)
        self._drawn = self._read = -1
        self.refresh_bindings()
        self.redraw()
