from typing import Any, TypeVar

from textual.await_complete import AwaitComplete
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget

from llm_lattice_tui.text import printable

Result = TypeVar("Result")
Frame = TypeVar("Frame", bound=Widget)


class Dialog(ModalScreen[Result]):
    def dismiss(self, result: Any = None) -> AwaitComplete:
        # A double click asks for this twice.
        if not self.is_active:
            return AwaitComplete()
        # Otherwise its workers would outlive its widgets.
        self.workers.cancel_node(self)
        return super().dismiss(result)


def framed(widget: Frame, title: str, keys: str) -> Frame:
    widget.add_class("dialog")
    widget.border_title, widget.border_subtitle = Content(printable(title)), f"{keys} · esc close"
    return widget
