from typing import TYPE_CHECKING, ClassVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Grid, VerticalScroll
from textual.content import Content
from textual.widgets import Input, Label, Static, TextArea

from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.probing.catalogue import example, prompt_fields, reworded
from llm_lattice_tui.text import printable
from llm_lattice_tui.tui.screens.dialog import Dialog, framed

if TYPE_CHECKING:
    from textual.widget import Widget


class Template(TextArea):
    def on_key(self, event: events.Key) -> None:
        # Enter is the dialog's. A priority binding would overtake the text that was just typed.
        if event.key == "enter":
            event.prevent_default()


class PromptScreen(Dialog[tuple[Preset, bool]]):
    """Gives the preset with the new prompt, and whether to open it once it is measured."""

    AUTO_FOCUS = "TextArea"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "dismiss", "Close", id="close-prompt", priority=True),
        Binding("enter", "measure(False)", "Measure", id="measure"),
        Binding("ctrl+o", "measure(True)", "Measure and watch", id="measure-and-watch"),
    ]

    def __init__(self, preset: Preset) -> None:
        super().__init__()
        self._preset = preset

    def compose(self) -> ComposeResult:
        with framed(
            VerticalScroll(can_focus=False),
            f"Prompt for {self._preset.agent.model}",
            "tab field · enter measure · ctrl+o and watch",
        ):
            with Grid():
                for name, text in prompt_fields(self._preset.prompt).items():
                    field: Widget = Input(text, id=name, compact=True, select_on_focus=False)
                    if name == "template":
                        field = Template(text, id=name, compact=True, highlight_cursor_line=False)
                    yield from (Label(name.title()), field)
            yield Static(id="outcome")

    def on_mount(self) -> None:
        self._edited()

    @on(Input.Changed)
    @on(TextArea.Changed)
    def _edited(self) -> Preset | None:
        fields = {each.id or "": each.value for each in self.query(Input)}
        fields["template"] = self.query_one(TextArea).text
        outcome = self.query_one("#outcome", Static)
        try:
            preset = reworded(self._preset, fields)
        except LatticeError as error:
            outcome.update(Content.styled(printable(str(error)).removeprefix(": "), "$error"))
            return None
        lines = "\n".join(map(printable, example(preset).split("\n")))
        outcome.update(
            Content.assemble((r"An agent reads (\n is a line break):" + "\n", "dim"), lines)
        )
        return preset

    @on(Input.Submitted)
    def _submitted(self) -> None:
        self.action_measure(watch=False)

    def action_measure(self, watch: bool) -> None:
        if preset := self._edited():
            self.dismiss((preset, watch))
        else:
            self.app.bell()
