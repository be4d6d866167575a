"""What the screens need to know of a kind of study."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from textual.binding import Binding
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from llm_lattice_tui.app.widgets.pane import LABEL_STYLES
from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.report.plot import Plot

if TYPE_CHECKING:
    from llm_lattice_tui.study.folder import Folder


class CrowdPanes(Widget):
    """The part of the Live screen that draws one kind of crowd."""

    # Keys for this widget's actions. The screen binds them, so they work wherever the focus is.
    KEYS: ClassVar[Sequence[Binding]] = ()
    # What the words and the symbols on the screen stand for, in Markdown.
    TERMS: ClassVar[str]
    # It has none until `open`, which comes some time after it is mounted.
    session: Any = None

    @dataclass
    class Changed(Message):
        """The selection has moved, or the viewer asks for this change to the crowd."""

        change: Callable[[], None] | None = None

    @property
    def selected(self) -> int | None:
        """The agent under the cursor."""
        return None

    @property
    def takes_arrows(self) -> bool:
        """Whether the arrows move a cursor in these panes, and so turn no control."""
        return self.selected is not None

    @property
    def hints(self) -> Mapping[str, str]:
        """The kind's own keys for the line of hints, with a word for each."""
        return {}

    @property
    def label_styles(self) -> Sequence[str]:
        """The style of each label, as the prompt line shows it."""
        return LABEL_STYLES

    def open(self, session: Any) -> None:
        self.session = session
        self.query(".pane").first().focus()

    def show(self, snapshot: Any, *, readings: bool) -> None:
        """Draw the kind's snapshot: the agents always, and with `readings` the plots too."""
        raise NotImplementedError

    def in_words(self) -> Content:
        """Return all that there is to say of what is shown, however little room the panes have."""
        raise NotImplementedError


@dataclass(frozen=True)
class KindView:
    panes: type[CrowdPanes]
    # A job's main result so far, on the Sweeps screen. Its imports must wait until it is called.
    progress_plot: Callable[["Folder"], Plot | None]
    progress_title: str
    names_curves: bool
    # The title of the plot on the Models screen, and whether that screen can edit the prompt.
    probe_title: str = ""
    edits_prompt: bool = False


VIEWS = Parts[KindView]("panes", "VIEW")
