import time
from collections.abc import Callable
from functools import partial
from typing import ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.live.crowd import GroupSnapshot, Snapshot
from llm_lattice_tui.live.session import LiveSession, Status
from llm_lattice_tui.preset.loading import Entry, load_preset
from llm_lattice_tui.text import printable
from llm_lattice_tui.tui.keys import dial
from llm_lattice_tui.tui.screens.main import MainScreen
from llm_lattice_tui.tui.screens.presets import PresetScreen
from llm_lattice_tui.tui.screens.save import SaveScreen
from llm_lattice_tui.tui.screens.sweep_form import SweepForm
from llm_lattice_tui.tui.screens.text import TextScreen
from llm_lattice_tui.tui.shared import Shared
from llm_lattice_tui.tui.widgets.controls import ControlsBar
from llm_lattice_tui.tui.widgets.exchange import ExchangePane, in_full
from llm_lattice_tui.tui.widgets.group import AgentsPane, GroupPanes
from llm_lattice_tui.tui.widgets.hints import Hints
from llm_lattice_tui.tui.widgets.lattice_panes import LatticePanes
from llm_lattice_tui.tui.widgets.lesson import LessonPane
from llm_lattice_tui.tui.widgets.steering import SteeredPane
from llm_lattice_tui.tui.widgets.top_bar import TopBar

# Seconds between frames, and between readings: numbers that change with every frame cannot be
# read, and plots are dear.
FRAME, READING = 1 / 25, 0.2
SLOW_FRAME, SLOW_READING = 0.2, 3.0
# After so long without a change, the screen looks for one only this often.
IDLE_SECONDS = 0.25
# A shorter wait, as after each turn of a dial, is not worth laying out the screen twice.
BUSY_SECONDS = 0.2


class LiveScreen(MainScreen):
    TAB = "live"
    AUTO_FOCUS = ""
    HELP = """
### Live
When the crowd agrees, is that because agents follow each other, or because they share a bias?
**T** is the sampler's temperature. The top bar says where the answers come from. Each pane has its
own help: move there with tab, or click it. For numbers to publish, queue a study.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "pause", "Pause", id="pause", tooltip="Pause or resume"),
        Binding("n", "step", "Step", id="step", tooltip="Step: one sweep, or one live update"),
        *dial("left right", "temperature", "T", "←→", "Lower temperature / Higher temperature"),
        *dial("down up", "speed", "Speed", "↑↓", "Lower speed / Higher speed"),
        *dial("minus plus,equals_sign", "size", "Size", "+-", "Smaller size / Larger size"),
        Binding("f", "flip", "Flip", id="flip", tooltip="Flip: swap what the two labels mean"),
        Binding("r", "reset", "Reset", id="reset", tooltip="Reset: start from a new crowd"),
        Binding("p", "presets", "Preset", id="presets", tooltip="Choose a preset"),
        Binding("a", "queue", "Queue", show=False, id="queue", tooltip="Queue what is shown"),
        Binding("s", "save", "Save a preset, a results folder or a picture", show=False, id="save"),
        Binding("v", "beside", "Side by side: the next kind of twin", show=False, id="beside"),
        # As early as the dials, whose arrows it takes over.
        Binding(
            "e",
            "steer",
            "Steer: select, paint and pin agents",
            show=False,
            id="steer",
            priority=True,
        ),
        Binding("i", "inspect", "Read an agent's whole prompt and odds", show=False, id="inspect"),
        Binding(
            "left_square_bracket", "field(-1)", "Lower outside field", show=False, id="field-down"
        ),
        Binding(
            "right_square_bracket", "field(1)", "Higher outside field", show=False, id="field-up"
        ),
        Binding("backspace", "let_go", "Free all pins, and end the field", show=False, id="let-go"),
        Binding("l", "open('tour')", "Take the tour", show=False, id="tour"),
        Binding(
            "full_stop,pagedown", "page(1)", "Next page", show=False, id="next-page", priority=True
        ),
        Binding(
            "comma,pageup",
            "page(-1)",
            "Previous page",
            show=False,
            id="previous-page",
            priority=True,
        ),
    ]

    def __init__(self, watch: LiveSession, shared: Shared) -> None:
        super().__init__(shared)
        self.watched = watch
        self._drawn = self._read = -1
        self._drawn_at = self._read_at = 0.0
        self._status = Status()
        self._preparing_since: float | None = None
        self._picture: Snapshot | GroupSnapshot | None = None

    def body(self) -> ComposeResult:
        yield LatticePanes()
        yield GroupPanes()
        yield LessonPane()
        yield ControlsBar(classes="stays")
        yield ExchangePane()
        yield Static(id="status", classes="stays")
        yield Hints()

    def on_mount(self) -> None:
        frame = SLOW_FRAME if self.shared.link.slow else FRAME
        self._frames = self.set_interval(frame, self._next_frame)
        self.set_interval(IDLE_SECONDS, self._look)
        self.app.mode_change_signal.subscribe(self, lambda _: self._look())
        self._show(self._first_page(self.watched))
        self.shared.polled.subscribe(self, lambda _: self._show_hints())
        self.after_first_frame(lambda: self.watched.start())

    def on_unmount(self) -> None:
        self.watched.close()

    def _show_hints(self) -> None:
        lattice, steering = bool(self.watched.preset.lattice), self.has_class("-selected")
        self.query_one(Hints).show(self.shared, lattice=lattice, steering=steering)

    def _look(self) -> None:
        """Frames run only while something changes, so that a paused app costs next to nothing."""
        # A lattice that nobody sees should cost no model calls.
        self.watched.hold(self.app.current_mode != self.TAB)
        changed = self.watched.version != self._drawn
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
            rare = self.watched.dials.paused or (self.watched.source.live and not link.slow)
            self.redraw(readings=due or rare)

    def _show_status(self) -> None:
        status, now = self.watched.status(), time.monotonic()
        self._preparing_since = (self._preparing_since or now) if status.preparing else None
        if self._preparing_since and now - self._preparing_since < BUSY_SECONDS:
            status = Status()
        if status != self._status:
            self._status = status
            line = self.query_one("#status", Static)
            line.update(Content(printable(status.trouble or status.busy)))
            line.set_class(bool(status.trouble), "-trouble")
            self.set_class(status != Status(), "-waiting")

    def redraw(self, *, readings: bool = True) -> None:
        watch, version = self.watched, self.watched.version
        self._show_status()
        if version == (self._read if readings else self._drawn):
            return
        if self._drawn >= 0 and not self.shared.link.ready:
            # A key is answered at once, and the rest follows when the link is free.
            self.query_one(ControlsBar).show(watch, self._picture)
            self._read_at = 0
            return
        cursor = self.query_one(SteeredPane).cursor
        with watch.stage() as stage:
            picture, twin = stage.scene.picture(), stage.twin.picture() if stage.twin else None
            asked = None if cursor is None else stage.question_to(cursor)
        self._picture, self._drawn, self._drawn_at = picture, version, time.monotonic()
        self._frames.resume()
        if isinstance(picture, GroupSnapshot):
            self.query_one(GroupPanes).show(picture, watch, readings=readings)
        else:
            self.query_one(LatticePanes).show(picture, twin, watch, readings=readings)
        if readings:
            self._read, self._read_at = version, self._drawn_at
            self._name_source()
            self.query_one(ControlsBar).show(watch, picture)
            self.query_one(ExchangePane).show(
                asked or picture.exchange, watch.source, selected=bool(asked)
            )

    def _name_source(self) -> None:
        source = self.watched.source
        mode = f" ({source.mode})" if source.model and source.mode and not source.live else ""
        self.query_one(TopBar).show(self.watched.preset.name, source.name, source.kind + mode)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("flip", "beside", "steer", "field", "let_go"):
            return bool(self.watched.preset.lattice)
        if action in ("temperature", "speed"):
            return self.query_one(SteeredPane).cursor is None
        if action == "page":
            return bool(self.query_one(LessonPane).pages)
        return super().check_action(action, parameters)

    def _do(self, change: Callable[[], object]) -> None:
        try:
            change()
        except LatticeError as error:
            self.shared.warn(str(error))
        # While it runs, the plots follow in a moment, and the key need not wait for them.
        self.redraw(readings=self.watched.dials.paused or self._read < 0)
        self.query_one(ControlsBar).show(self.watched, self._picture)

    def action_pause(self) -> None:
        self._do(self.watched.toggle_pause)

    def action_step(self) -> None:
        self._do(self.watched.step)

    def action_temperature(self, direction: int) -> None:
        self._do(partial(self.watched.turn_temperature, direction))

    def action_speed(self, direction: int) -> None:
        self._do(partial(self.watched.turn_speed, direction))

    def action_size(self, direction: int) -> None:
        self._do(partial(self.watched.turn_size, direction))

    def action_field(self, direction: int) -> None:
        self._do(partial(self.watched.turn_field, direction))

    def action_flip(self) -> None:
        self._do(self.watched.flip)

    def action_reset(self) -> None:
        self._do(self.watched.reset)

    def action_beside(self) -> None:
        self.action_unzoom()
        self._do(self.watched.next_twin)

    def action_let_go(self) -> None:
        self._do(self.watched.let_go)

    def action_steer(self) -> None:
        if self.maximized is not (pane := self.query_one(SteeredPane)):
            self.action_unzoom()
        pane.toggle_cursor()

    @on(SteeredPane.Steered)
    def _steered(self, event: SteeredPane.Steered) -> None:
        self.set_class(self.query_one(SteeredPane).cursor is not None, "-selected")
        self._show_hints()
        if self.watched.preset.lattice:
            self._read = -1
            self._do(partial(self.watched.steer, event.action) if event.action else tuple)

    def action_inspect(self) -> None:
        cursor = self.query_one(SteeredPane).cursor
        with self.watched.stage() as stage:
            asked = stage.question_to(cursor)
        text = Static(in_full(asked, self.watched.source))
        self.app.push_screen(TextScreen(f"Agent {asked.agent}", text))

    def action_save(self) -> None:
        self.app.push_screen(SaveScreen(self.watched, self.app.export_screenshot()))

    def action_queue(self) -> None:
        dials = self.watched.dials
        fields = {"sizes": str(dials.size), "temperatures": f"{dials.temperature:g}"}
        if dials.outside_field != self.watched.preset.protocol(1).outside_field:
            fields["set"] = f"lattice.outside_field={dials.outside_field:g}"
        self.app.push_screen(SweepForm(self.shared, self.watched.asked, fields))

    def action_presets(self) -> None:
        def chosen(entry: Entry | None) -> None:
            if entry:
                self.action_open(entry.name, self.shared.model if entry.agent == "model" else None)

        self.app.push_screen(PresetScreen(self.watched.preset.name), chosen)

    def action_open(self, name: str, model: str | None = None) -> None:
        overrides = {"agent.model": model} if model else {}
        self._do(lambda: self.open(LiveSession(load_preset(name, overrides), self.shared.hosts)))

    def open(self, watch: LiveSession) -> None:
        """Show this in the place of the present crowd, or begin its lesson."""
        self._show(self._first_page(watch))
        self.watched.start()

    def _first_page(self, watch: LiveSession) -> LiveSession:
        lesson = self.query_one(LessonPane)
        lesson.begin(watch.asked)
        self.set_class(bool(lesson.pages), "-lesson")
        if lesson.pages and watch is not self.watched:
            self.app.clear_notifications()  # they would cover its text
        try:
            return lesson.turn_to(0, watch) if lesson.pages else watch
        except LatticeError as error:
            self.shared.warn(str(error))
            return watch

    def action_page(self, by: int) -> None:
        lesson = self.query_one(LessonPane)
        if 0 <= lesson.number + by < len(lesson.pages):
            self._do(lambda: self._show(lesson.turn_to(lesson.number + by, self.watched)))
            self.watched.start()

    def _show(self, watch: LiveSession) -> None:
        if watch is not self.watched:
            self.watched.close()
        self.watched, self._drawn, self._read = watch, -1, -1
        self.action_unzoom()
        self.query_one(SteeredPane).cursor = None
        self.set_class(bool(watch.preset.group), "-group")
        self.remove_class("-selected")
        self.query_one(AgentsPane if watch.preset.group else SteeredPane).focus()
        self._show_hints()
        self.redraw()
