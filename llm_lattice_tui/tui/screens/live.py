import time
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.files.presets import Entry, load_preset
from llm_lattice_tui.report.jobs import one_line
from llm_lattice_tui.studies.scene import GroupPicture
from llm_lattice_tui.studies.watch import Status, Watch
from llm_lattice_tui.text import printable
from llm_lattice_tui.tui.keys import dial
from llm_lattice_tui.tui.screens.main import MainScreen
from llm_lattice_tui.tui.screens.presets import PresetScreen
from llm_lattice_tui.tui.screens.sweep_form import SweepForm
from llm_lattice_tui.tui.shared import Shared
from llm_lattice_tui.tui.widgets.adoption import AdoptionPane
from llm_lattice_tui.tui.widgets.controls import Controls
from llm_lattice_tui.tui.widgets.exchange import ExchangePane
from llm_lattice_tui.tui.widgets.group import AgentsPane, GroupPanes
from llm_lattice_tui.tui.widgets.lattice import LatticePane
from llm_lattice_tui.tui.widgets.top_bar import TopBar
from llm_lattice_tui.tui.widgets.traces import Traces

# Seconds between frames, and between readings: numbers that change with every frame cannot be
# read, and plots are dear.
FRAME, READING = 1 / 25, 0.2
SLOW_FRAME, SLOW_READING = 0.2, 3.0
# After so long without a change, the screen looks for one only this often.
IDLE_SECONDS = 0.25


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
    ]

    def __init__(self, watch: Watch, shared: Shared) -> None:
        super().__init__(shared)
        self.watched = watch
        self._drawn = self._read = -1
        self._drawn_at = self._read_at = 0.0
        self._status: Status | None = None

    def body(self) -> ComposeResult:
        with Horizontal(id="panes"):
            yield LatticePane()
            with Vertical(id="readings"):
                yield Traces()
                yield AdoptionPane()
        yield GroupPanes()
        yield Controls(classes="stays")
        yield ExchangePane()
        yield Static(id="status", classes="stays")
        yield Static(id="queue")

    def on_mount(self) -> None:
        frame = SLOW_FRAME if self.shared.link.slow else FRAME
        self._frames = self.set_interval(frame, self._next_frame)
        self.set_interval(IDLE_SECONDS, self._look)
        self.app.mode_change_signal.subscribe(self, lambda _: self._look())
        self._show_kind()
        self.redraw()
        self._show_queue()
        self.shared.polled.subscribe(self, lambda _: self._show_queue())
        self.after_first_frame(self.watched.start)

    def on_unmount(self) -> None:
        self.watched.close()

    def _show_queue(self) -> None:
        state = printable(self.shared.trouble) or one_line(self.shared.jobs)
        line = Content.assemble(
            ("Queue ", "bold"), state, "  ", ("a", "bold $primary"), (" adds what is shown", "dim")
        )
        if (widget := self.query_one("#queue", Static)).content != line:
            widget.update(line, layout=False)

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

    def redraw(self, *, readings: bool = True) -> None:
        watch, version = self.watched, self.watched.version
        if (status := watch.status()) != self._status:
            self._status = status
            line = self.query_one("#status", Static)
            line.update(Content(printable(status.trouble or status.busy)))
            line.set_class(bool(status.trouble), "-trouble")
            self.set_class(status != Status(), "-waiting")
        if version == (self._read if readings else self._drawn):
            return
        if self._drawn >= 0 and not self.shared.link.ready:
            # A key is answered at once, and the rest follows when the link is free.
            self.query_one(Controls).show(watch)
            self._read_at = 0
            return
        picture, self._drawn, self._drawn_at = watch.picture(), version, time.monotonic()
        self._frames.resume()
        if isinstance(picture, GroupPicture):
            self.query_one(GroupPanes).show(picture, watch, readings=readings)
        else:
            self.query_one(LatticePane).show(picture)
            if readings:
                self.query_one(LatticePane).describe(picture, watch)
                self.query_one(Traces).show(picture, watch.dials)
                self.query_one(AdoptionPane).show(picture.adoption, watch.source.labels[0])
        if readings:
            self._read, self._read_at = version, self._drawn_at
            self._name_source()
            self.query_one(Controls).show(watch)
            self.query_one(ExchangePane).show(picture.exchange, watch.source)

    def _name_source(self) -> None:
        source = self.watched.source
        mode = f" ({source.mode})" if source.model and source.mode and not source.live else ""
        self.query_one(TopBar).show(self.watched.preset.name, source.name, source.kind + mode)

    def _show_kind(self) -> None:
        self.set_class(bool(self.watched.preset.group), "-group")
        self.query_one(AgentsPane if self.watched.preset.group else LatticePane).focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "flip":
            return bool(self.watched.preset.lattice)
        return super().check_action(action, parameters)

    def action_pause(self) -> None:
        self.watched.toggle_pause()
        self.redraw()

    def action_step(self) -> None:
        self.watched.step()
        self.redraw()

    def action_temperature(self, direction: int) -> None:
        self.watched.turn_temperature(direction)
        self.redraw()

    def action_speed(self, direction: int) -> None:
        self.watched.turn_speed(direction)
        self.redraw()

    def action_size(self, direction: int) -> None:
        self.watched.turn_size(direction)
        self.redraw()

    def action_flip(self) -> None:
        self.watched.flip()
        self.redraw()

    def action_reset(self) -> None:
        self.watched.reset()
        self.redraw()

    def action_queue(self) -> None:
        dials = self.watched.dials
        fields = {"sizes": str(dials.size), "temperatures": f"{dials.temperature:g}"}
        self.app.push_screen(SweepForm(self.shared, self.watched.asked, fields))

    def action_presets(self) -> None:
        self.app.push_screen(PresetScreen(self.watched.preset.name), self._open_preset)

    def _open_preset(self, entry: Entry | None) -> None:
        if entry is None:
            return
        model = self.shared.model
        overrides = {"agent.model": model} if model and entry.agent == "model" else {}
        try:
            watch = Watch(load_preset(entry.name, overrides), self.shared.hosts)
        except LatticeError as error:
            self.notify(printable(str(error)), severity="error", markup=False)
            return
        self.open(watch)

    def open(self, watch: Watch) -> None:
        """Show this in the place of the present crowd."""
        self.watched.close()
        self.watched, self._drawn, self._read = watch, -1, -1
        watch.start()
        self.action_unzoom()
        self._show_kind()
        self.redraw()
