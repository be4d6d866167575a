"""What the four main screens have in common."""

from collections.abc import Callable
from typing import Any, ClassVar

from textual import on, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.events import ScreenResume
from textual.screen import Screen
from textual.widget import Widget
from textual.widgets import Static

from llm_lattice_tui.app.shared import Shared
from llm_lattice_tui.app.widgets.bars import KeyBar, TopBar

WIDTH, HEIGHT = 80, 24
# What tmux takes of such a terminal.
STATUS_LINES = 1


def add_size_classes(screen: Screen[Any]) -> None:
    """A class that is set later restyles every widget, which would delay the first frame."""
    both = screen.app.HORIZONTAL_BREAKPOINTS, screen.app.VERTICAL_BREAKPOINTS
    for length, breakpoints in zip(screen.app.size, both, strict=True):
        reached = [name for least, name in breakpoints or () if least <= length]
        screen.add_class(*reached[-1:], update=False)


class MainScreen(Screen[None]):
    """One of the tabs, with the top bar, the footer, zooming, and the notice for a small terminal.

    Any widget of the class `pane` zooms, and those of the class `stays` remain beside it.
    """

    TAB: ClassVar[str]
    ALLOW_IN_MAXIMIZED_VIEW = "TopBar, Footer, .stays"
    ESCAPE_TO_MINIMIZE = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("escape", "unzoom", "Back", id="unzoom", tooltip="Back to all panes"),
        Binding(
            "tab", "app.focus_next", "Focus the next pane", show=False, id="next-pane", system=True
        ),
        Binding("z", "zoom", "Zoom the focused pane, or back", show=False, id="zoom", system=True),
    ]

    def __init__(self, shared: Shared) -> None:
        super().__init__()
        self.shared = shared
        add_size_classes(self)

    def body(self) -> ComposeResult:
        """Yield what stands between the top bar and the footer."""
        raise NotImplementedError

    def compose(self) -> ComposeResult:
        yield TopBar(self.TAB)
        yield from self.body()
        yield KeyBar(compact=True)
        yield Static(id="too-small", classes="stays")

    @work(group="first-frame")
    async def after_first_frame(self, begin: Callable[[], object]) -> None:
        """Put off heavy work. At the start, `call_after_refresh` alone waits for no frame."""
        await self.shared.started.wait()
        self.refresh()
        self.call_after_refresh(begin)

    @on(ScreenResume)
    def _spare_restyling(self, event: ScreenResume) -> None:
        # Before the first frame, every widget has only just been styled.
        event.refresh_styles &= self.shared.started.is_set()

    def on_resize(self) -> None:
        width, height = self.app.size
        notice = self.query_one("#too-small", Static)
        notice.display = width < WIDTH or height < HEIGHT - STATUS_LINES
        if notice.display:
            notice.update(
                f"The terminal is {width}×{height}, and the app needs {WIDTH}×{HEIGHT}.\n"
                "Enlarge it, or press q to quit."
            )

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "unzoom" or self.maximized is not None

    def action_zoom(self) -> None:
        if self.maximized is not None:
            self.action_unzoom()
        elif (focused := self.focused or self.focus_next()) is not None:
            panes = (each for each in focused.ancestors_with_self if each.has_class("pane"))
            if isinstance(pane := next(panes, None), Widget):
                self.maximized = pane
                self.refresh_bindings()

    def action_unzoom(self) -> None:
        self.maximized = None
        self.refresh_bindings()
