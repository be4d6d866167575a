"""The pane that shows a lesson page by page."""

from collections.abc import Sequence
from typing import Any

from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.app.session import Session
from llm_lattice_tui.app.widgets.pane import TextPane
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import pages_of
from llm_lattice_tui.preset.view import Step


class LessonPane(TextPane):
    HELP = """
### Lesson
Each page sets up the screen that it speaks of, and all keys still work. **.** or page down goes
on, and **,** or page up goes back. To write your own: `llm-lattice presets tour > mine.toml`.
"""

    number = 0
    _steps: tuple[Step, ...] = ()
    pages: tuple[Preset, ...] = ()

    def begin(self, preset: Preset) -> None:
        """Take up this preset's lesson. A preset without steps ends the present one."""
        self._steps, self.pages = tuple(preset.step), tuple(pages_of(preset, preset.name))
        self.number = 0

    def turn_to(self, number: int, last: Session[Any], hosts: Sequence[str]) -> Session[Any]:
        """Show this page, and return its session, which is paused if the last one is."""
        session = open_session(self.pages[number], hosts)
        if last.controls.paused and not session.controls.paused:
            session.toggle_pause()
        self.number, step, count = number, self._steps[number], len(self._steps)
        self.border_title = Content.assemble(
            f"{number + 1}/{count} ", (printable(step.title), "bold")
        )
        onward = ". next" if number + 1 < count else "p presets"
        self.border_subtitle = f", back · {onward}" if number else onward
        paragraphs = (printable(" ".join(each.split())) for each in step.text.split("\n\n"))
        self.query_one(Static).update(Content("\n".join(paragraphs)))
        self.scroll_home(animate=False)
        return session
