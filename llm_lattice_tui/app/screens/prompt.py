"""The dialog in which a prompt of one's own is written."""

from typing import TYPE_CHECKING, ClassVar

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, VerticalScroll
from textual.content import Content
from textual.widgets import Input, Label, Static, TextArea

from llm_lattice_tui.app.screens.dialogs import Dialog, framed
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.crowd.probing.catalogue import example, prompt_fields, reworded
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.preset import Preset

if TYPE_CHECKING:
    from textual.widget import Widget


class PromptScreen(Dialog[tuple[Preset, bool]]):
    """Edits a prompt. Returns the preset with the new prompt, and whether to open it afterwards."""

    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Close", id="close-prompt", priority=True),
        Binding("enter", "probe(False)", "Probe", id="probe-prompt", priority=True),
        Binding("ctrl+o", "probe(True)", "Probe and watch", id="probe-and-watch"),
    ]

    def __init__(self, preset: Preset) -> None:
        super().__init__()
        self._preset = preset

    def compose(self) -> ComposeResult:
        with framed(
            VerticalScroll(can_focus=False),
            f"Prompt for {self._preset.agent.model}",
            "tab field · enter probe · ctrl+o probe and watch",
        ):
            with Grid():
                for name, text in prompt_fields(self._preset.prompt).items():
                    field: Widget = Input(text, id=name, compact=True, select_on_focus=False)
                    if name == "template":
                        field = TextArea(text, id=name, compact=True, highlight_cursor_line=False)
                    yield from (Label(name.title()), field)
            yield Static(id="outcome")

    def on_mount(self) -> None:
        self._edited()

    @on(Input.Changed)
    @on(TextArea.Changed)
    def _edited(self) -> Preset | None:
        fields = {each.id or "": each.value for each in self.query(Input)}
        fields["template"] = self.query_one(TextArea).text
        try:
            preset = reworded(self._preset, fields)
        except LatticeError as error:
            self.say(str(error).removeprefix(": "), "$error")
            return None
        lines = "\n".join(map(printable, example(preset).split("\n")))
        self.query_one("#outcome", Static).update(
            Content.assemble((r"An agent reads (\n is a line break):" + "\n", "dim"), lines)
        )
        return preset

    def action_probe(self, then_open: bool) -> None:
        if preset := self._edited():
            self.dismiss((preset, then_open))
        else:
            self.app.bell()
