"""The Live screen, which draws a running session and hands it the viewer's keys."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from textual import on, work
from textual.app import ComposeResult
from textual.widget import AwaitMount
from textual.widgets import Static

from llm_lattice_tui.app.opening import candidates, live_session, open_session
from llm_lattice_tui.app.screens.dialogs import TextScreen
from llm_lattice_tui.app.screens.live_keys import LIVE_KEYS
from llm_lattice_tui.app.screens.main import MainScreen
from llm_lattice_tui.app.session import Session
from llm_lattice_tui.app.shared import Shared, in_background
from llm_lattice_tui.app.view import VIEWS, CrowdPanes
from llm_lattice_tui.app.widgets.bars import ControlsBar, Hints, StatusLine, TopBar
from llm_lattice_tui.app.widgets.exchange import ExchangePane, in_full
from llm_lattice_tui.app.widgets.lesson import LessonPane
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.crowd.shown import Moment
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.study.preset.loading import Entry, load_preset

# Seconds between frames, and between readings: numbers that change with every frame cannot be
# read, and plots are dear.
FRAME, READING = 1 / 25, 0.4
SLOW_FRAME, SLOW_READING = 0.2, 3.0
# After so long without a change, the screen looks for one only this often.
IDLE_SECONDS = 0.25


class LiveScreen(MainScreen):
    TAB = "live"
    AUTO_FOCUS = ""
    HELP = """
### Live
When the crowd agrees, is that because agents follow each other, or because they share a bias?
The **temperature** T is how much chance goes into each answer. The top bar says where the answers
come from, and **m** puts a model on your server behind the same prompt. Each pane has its own help:
move there with tab, or click it. For numbers to publish, queue a study.
"""
    BINDINGS = LIVE_KEYS

    def __init__(self, session: Session[Any], shared: Shared) -> None:
        super().__init__(shared)
        self.session = session
        # The session that m goes back to from a live model.
        self._set_aside: Session[Any] | None = None
        self._drawn = self._read = -1
        self._drawn_at = self._read_at = 0.0
        self._status = StatusLine(id="status", classes="stays")
        self._snapshot: Moment
        self._panes = {name: view.panes() for name, view in VIEWS.items()}

    @property
    def panes(self) -> CrowdPanes:
        return self._panes[self.session.preset.kind]

    def body(self) -> ComposeResult:
        yield self.panes  # those of other kinds wait until they are shown, to spare the first frame
        yield LessonPane()
        yield ControlsBar(classes="stays")
        yield ExchangePane()
        yield self._status
        yield Hints()

    def on_mount(self) -> None:
        frame = SLOW_FRAME if self.shared.link.slow else FRAME
        self._frames = self.set_interval(frame, self._next_frame)
        self.set_interval(IDLE_SECONDS, self._look)
        self.app.mode_change_signal.subscribe(self, lambda _: self._look())
        self.set_class(self.shared.settings.details, "-details")
        self._show(self._first_page(self.session))
        self.shared.polled.subscribe(self, lambda _: self._show_hints())
        self.after_first_frame(lambda: self.session.start())

    def on_resize(self) -> None:
        self._read = -1  # the frames' titles are as long as there is room for

    def on_unmount(self) -> None:
        self._close_sessions()

    def _close_sessions(self) -> None:
        self.session.close()
        if self._set_aside:
            self._set_aside.close()
            self._set_aside = None

    def _show_hints(self) -> None:
        keys = {**self.panes.FIRST_HINTS, "l": "Tour"}
        if self._set_aside or self.session.offers("model"):
            keys["m"] = "Back" if self._set_aside else "Live model"
        if self.session.offers("coupling"):
            keys |= {"c/C": "Coupling", "b/B": "Bias"}
        if self.session.offers("details"):
            keys |= {"d": "Details"}
        keys |= {**self.panes.hints, "s": "Save", "a": "Queue"}
        if steering := self.has_class("-selected"):
            keys = {**self.panes.hints, "esc": "Done"}
        self.query_one(Hints).show(self.shared, keys, keys_first=steering)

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
        self.set_class(self._status.show(session.status()), "-waiting")
        if version == (self._read if readings else self._drawn) or not self.panes.is_mounted:
            return
        if self._drawn >= 0 and not self.shared.link.ready:
            # A key is answered at once, and the rest follows when the link is free.
            self.query_one(ControlsBar).show(session, self._snapshot)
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
            self.query_one(ControlsBar).show(session, snapshot)
            exchange, styles = asked or snapshot.exchange, self.panes.label_styles
            self.query_one(ExchangePane).show(exchange, styles, selected=bool(asked))

    def _name_source(self) -> None:
        source = self.session.source
        mode = f" ({source.mode})" if source.model and source.mode and not source.live else ""
        kind = f"{source.kind}, altered" if self.session.controls.altered else source.kind + mode
        self.query_one(TopBar).show(self.session.preset.name, source.name, kind)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "panes":
            kind, call = map(str, parameters)
            shown = kind == self.session.preset.kind and self.panes.is_mounted
            return shown and self.session.offers(call.partition("(")[0])
        if action == "model" and self._set_aside:
            return True
        if not self.session.offers(action):
            return False
        if action in ("temperature", "speed"):
            return self.panes.selected is None
        if action == "allow":
            return bool(self.session.consent.question)
        if action == "page":
            return bool(self.query_one(LessonPane).pages)
        return super().check_action(action, parameters)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Show the outcome of a change to the session, or the reason why it was refused."""
        try:
            yield
        except LatticeError as error:
            self.shared.warn(str(error))
        # While it runs, the plots follow in a moment, and the key need not wait for them.
        self.redraw(readings=self.session.controls.paused or self._read < 0)
        if self._drawn >= 0:
            self.query_one(ControlsBar).show(self.session, self._snapshot)

    def action_pause(self) -> None:
        with self._changing():
            self.session.toggle_pause()

    def action_step(self) -> None:
        with self._changing():
            self.session.step()

    def action_temperature(self, direction: int) -> None:
        with self._changing():
            self.session.turn_temperature(direction)

    def action_speed(self, direction: int) -> None:
        with self._changing():
            self.session.turn_speed(direction)

    def action_size(self, direction: int) -> None:
        with self._changing():
            self.session.turn_size(direction)

    def action_coupling(self, direction: int) -> None:
        with self._changing():
            self.session.turn_coupling(direction)

    def action_bias(self, direction: int) -> None:
        with self._changing():
            self.session.turn_bias(direction)

    def action_allow(self) -> None:
        with self._changing():
            self.session.consent.give()

    def action_details(self) -> None:
        self.action_unzoom()
        self.shared.remember(details=not self.shared.settings.details)
        self.set_class(self.shared.settings.details, "-details")
        self._read = -1
        self.redraw()

    def action_model(self) -> None:
        if self._set_aside:
            earlier, self._set_aside = self._set_aside, None
            self._show(earlier)
            earlier.start()
        else:
            self._go_live(self.session)

    @work(exclusive=True, group="model")
    async def _go_live(self, session: Session[Any]) -> None:
        from llm_lattice_tui.app.screens.dialogs import ChoiceScreen

        try:
            names = await in_background(partial(candidates, session, self.shared.model))
            model = names[0] if len(names) == 1 else None
            if not model and self.is_active and session is self.session:
                question = "Which of your server's models shall answer this prompt?"
                model = await self.app.push_screen_wait(ChoiceScreen("Go live", question, names))
            if model and session is self.session:
                self._show(live_session(session, model), set_aside=True)
                self.session.start()
        except LatticeError as error:
            self.shared.warn(str(error))

    def action_reset(self) -> None:
        with self._changing():
            self.session.reset()

    async def action_panes(self, kind: str, action: str) -> None:
        with self._changing():
            await self._panes[kind].run_action(action)

    @on(CrowdPanes.Changed)
    def _panes_changed(self, event: CrowdPanes.Changed) -> None:
        self.set_class(self.panes.selected is not None, "-selected")
        self._show_hints()
        self._read = -1
        with self._changing():
            if event.change:
                event.change()

    def action_inspect(self) -> None:
        with self.session.crowd() as crowd:
            asked = crowd.question_to(self.panes.selected)
        text = Static(in_full(asked, live=self.session.source.live))
        self.app.push_screen(TextScreen(printable(f"Agent {asked.agent}"), text))

    def action_save(self) -> None:
        from llm_lattice_tui.app.screens.save import SaveScreen

        self.app.push_screen(SaveScreen(self.session, self.app.export_screenshot()))

    def action_queue(self) -> None:
        from llm_lattice_tui.app.screens.sweep_form import SweepForm

        controls = self.session.controls
        fields = {"sizes": str(controls.size), "temperatures": f"{controls.temperature:g}"}
        fields["set"] = " ".join(self.session.queued_settings())
        if controls.altered:
            self.shared.warn(
                "A study runs the original agents, without the coupling and bias that you set."
            )
        self.app.push_screen(SweepForm(self.shared, self.session.asked, fields))

    def action_presets(self) -> None:
        from llm_lattice_tui.app.screens.dialogs import PresetScreen

        def chosen(entry: Entry | None) -> None:
            if entry:
                self.action_open(entry.name, self.shared.model if entry.agent == "model" else None)

        self.app.push_screen(PresetScreen(self.session.preset.name), chosen)

    def action_open(self, name: str, model: str | None = None) -> None:
        overrides = {"agent.model": model} if model else {}
        with self._changing():
            self.open(open_session(load_preset(name, overrides), self.shared.hosts))

    def open(self, session: Session[Any]) -> None:
        """Show this session in the place of the present crowd, or begin its lesson."""
        self._show(self._first_page(session))
        self.session.start()

    def _first_page(self, session: Session[Any]) -> Session[Any]:
        lesson = self.query_one(LessonPane)
        lesson.begin(session.asked)
        self.set_class(bool(lesson.pages), "-lesson")
        if lesson.pages and session is not self.session:
            self.app.clear_notifications()  # they would cover its text
        try:
            return lesson.turn_to(0, session) if lesson.pages else session
        except LatticeError as error:
            self.shared.warn(str(error))
            return session

    def action_page(self, by: int) -> None:
        lesson = self.query_one(LessonPane)
        if 0 <= lesson.number + by < len(lesson.pages):
            with self._changing():
                self._show(lesson.turn_to(lesson.number + by, self.session))
            self.session.start()

    def _show(self, session: Session[Any], *, set_aside: bool = False) -> None:
        """Show this session. The present one is closed, or with `set_aside` only stands still."""
        if set_aside:
            self._set_aside = self.session
            self.session.hold(True)
        elif session is not self.session:
            self._close_sessions()
        session.hold(self.app.current_mode != self.TAB)
        self.session, self._drawn, self._read = session, -1, -1
        self.action_unzoom()
        self.remove_class("-selected")
        for kind in VIEWS:
            self.set_class(kind == session.preset.kind, f"-{kind}")
        for panes in self._panes.values():
            panes.display = panes is self.panes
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
        self._show_hints()
        self.redraw()
