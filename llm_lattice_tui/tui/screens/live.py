from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.screen import Screen
from textual.widgets import Footer, Static

from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.files.presets import Entry, load_preset
from llm_lattice_tui.report.jobs import one_line
from llm_lattice_tui.studies.scene import GroupPicture
from llm_lattice_tui.studies.watch import Status, Watch
from llm_lattice_tui.text import printable
from llm_lattice_tui.tui.screens.presets import PresetScreen
from llm_lattice_tui.tui.screens.sweep_form import SweepForm
from llm_lattice_tui.tui.shared import Shared
from llm_lattice_tui.tui.widgets.adoption import AdoptionPane
from llm_lattice_tui.tui.widgets.controls import Controls
from llm_lattice_tui.tui.widgets.exchange import ExchangePane
from llm_lattice_tui.tui.widgets.group import GroupPanes
from llm_lattice_tui.tui.widgets.lattice import LatticePane
from llm_lattice_tui.tui.widgets.top_bar import TopBar
from llm_lattice_tui.tui.widgets.traces import Traces

FRAME = 1 / 25
# Numbers that change with every frame cannot be read, and plots are dear.
FRAMES_PER_READING = 5


def _dial(keys: str, name: str, label: str, display: str, tooltip: str) -> list[Binding]:
    """Two keys that turn one setting down and up, shown as one in the footer."""
    down, up = keys.split()
    return [
        Binding(down, f"{name}(-1)", f"{tooltip} down", show=False, id=f"{name}-down"),
        Binding(up, f"{name}(1)", label, key_display=display, id=f"{name}-up", tooltip=tooltip),
    ]


class LiveScreen(Screen[None]):
    HELP = """
Each cell is an agent. It sees its four neighbours, and answers with one of two labels.
When the crowd agrees, is that because agents follow each other, or because they share a bias?

| Symbol | Meaning |
|---|---|
| **T** | The sampler's temperature |
| **m** | The crowd's mean answer, from −1 to +1 |
| **χ** | How much the crowd fluctuates. It is easiest to steer where χ peaks |
| **k** | An agent's four neighbours added up, from −4 to +4 |
| **J̃** | Coupling: how much agents follow neighbours. Order arises near 0.44 |
| **h̃** | Field: how much they prefer one label, whatever the neighbours say |

J̃ and h̃ are fitted to the recent updates, over the rows that hold each answer at least five
times. The other rows are dimmed. "Rough fit" means that the rows do not follow one J̃ and h̃,
so the values depend on which rows the crowd visits; the verdict is then the policy's own.
For numbers to publish, use `llm-lattice run`.

In a group, each agent sees all the others. **β**, the majority force, is how steeply it follows
them. Above 1 a group tends to consensus; below 1 it gets there only by chance.

| Key | Action |
|---|---|
| space | Pause or resume |
| n | Step: one sweep, or one update of a live model |
| ← → | Temperature |
| ↑ ↓ | Speed |
| + − | Lattice size |
| f | Flip: swap what the two labels mean |
| r | Reset the lattice |
| p | Choose a preset |
| a | Queue a study of this lattice |
| 2 | The Sweeps screen |
| q | Quit |
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("space", "pause", "Pause", id="pause", tooltip="Pause or resume"),
        Binding("n", "step", "Step", id="step", tooltip="One sweep, or one live update"),
        *_dial("left right", "temperature", "T", "←→", "Temperature"),
        *_dial("down up", "speed", "Speed", "↑↓", "Speed"),
        *_dial("minus plus,equals_sign", "size", "Size", "+-", "Lattice size"),
        Binding("f", "flip", "Flip", id="flip", tooltip="Swap what the two labels mean"),
        Binding("r", "reset", "Reset", id="reset", tooltip="Start again from a new lattice"),
        Binding("p", "presets", "Preset", id="presets", tooltip="Choose a preset"),
        Binding("a", "queue", "Queue", show=False, id="queue", tooltip="Queue what is shown"),
    ]

    def __init__(self, watch: Watch, shared: Shared) -> None:
        super().__init__()
        self.watched = watch
        self._shared = shared
        self._drawn = self._read = -1
        self._frames = 0
        self._status: Status | None = None

    def compose(self) -> ComposeResult:
        yield TopBar("live")
        with Horizontal(id="panes"):
            yield LatticePane(classes="pane")
            with Vertical(id="readings"):
                yield Traces()
                yield AdoptionPane(classes="pane")
        yield GroupPanes()
        yield Controls()
        yield ExchangePane()
        yield Static(id="status")
        yield Static(id="queue")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.redraw()
        self._show_queue()
        self._shared.polled.subscribe(self, lambda _: self._show_queue())
        self.call_after_refresh(self.watched.start)
        self.set_interval(FRAME, self._next_frame)

    def on_unmount(self) -> None:
        self.watched.close()

    def _show_queue(self) -> None:
        state = printable(self._shared.trouble) or one_line(self._shared.jobs)
        line = Content.assemble(
            ("Queue ", "bold"), state, "  ", ("a", "bold $primary"), (" adds what is shown", "dim")
        )
        if (widget := self.query_one("#queue", Static)).content != line:
            widget.update(line, layout=False)

    def _next_frame(self) -> None:
        # A lattice that nobody sees should cost no model calls.
        self.watched.hold(self.app.current_mode != "live")
        if self.is_current:
            self._frames += 1
            slow = self.watched.source.live or self.watched.dials.paused
            self.redraw(readings=slow or self._frames % FRAMES_PER_READING == 0)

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
        picture, self._drawn = watch.picture(), version
        self.set_class(isinstance(picture, GroupPicture), "-group")
        if isinstance(picture, GroupPicture):
            self.query_one(GroupPanes).show(picture, watch, readings=readings)
        else:
            self.query_one(LatticePane).show(picture)
            if readings:
                self.query_one(LatticePane).describe(picture, watch)
                self.query_one(Traces).show(picture, watch.dials)
                self.query_one(AdoptionPane).show(picture.adoption, watch.source.labels[0])
        if readings:
            self._read = version
            self.query_one(TopBar).show(watch)
            self.query_one(Controls).show(watch)
            self.query_one(ExchangePane).show(picture.exchange, watch.source)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "flip" or bool(self.watched.preset.lattice)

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
        self.app.push_screen(SweepForm(self._shared, self.watched.asked, fields))

    def action_presets(self) -> None:
        self.app.push_screen(PresetScreen(self.watched.preset.name), self._open)

    def _open(self, entry: Entry | None) -> None:
        if entry is None:
            return
        model = self._shared.model
        overrides = {"agent.model": model} if model and entry.agent == "model" else {}
        try:
            watch = Watch(load_preset(entry.name, overrides), self._shared.hosts)
        except LatticeError as error:
            self.notify(printable(str(error)), severity="error", markup=False)
            return
        self.watched.close()
        self.watched, self._drawn, self._read = watch, -1, -1
        watch.start()
        self.refresh_bindings()
        self.redraw()
