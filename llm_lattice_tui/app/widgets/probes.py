"""The panes of the Models screen."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from rich.console import Group
from rich.text import Text
from textual.content import Content
from textual.widgets import Static

from llm_lattice_tui.app.session import Consent
from llm_lattice_tui.app.widgets.lists import ChoiceList
from llm_lattice_tui.app.widgets.pane import TextPane
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable

if TYPE_CHECKING:
    from llm_lattice_tui.crowd.probing.probe import Probed
    from llm_lattice_tui.crowd.probing.targets import Target
    from llm_lattice_tui.report.document import Chapter


@dataclass(eq=False)
class ProbeRow:
    target: "Target"
    probed: "Probed | None" = None
    chapter: "Chapter | None" = None
    # Set while it waits for its probe, or is probed.
    progress: Progress | None = None
    consent: Consent | None = None
    trouble: str = ""

    @property
    def question(self) -> str:
        """What the probe would take, while it waits for leave to make so many calls."""
        return self.consent.question if self.progress and self.consent else ""

    @property
    def state(self) -> tuple[str, str]:
        """The row's state in a word or two, and the style of those words."""
        if self.question:
            return "needs a yes", "$warning"
        if progress := self.progress:
            count = f"{progress.done}/{progress.total}"
            return count if progress.total else "waiting", "$primary"
        if self.trouble or not self.probed:
            return ("failed", "$error") if self.trouble else ("not probed", "dim")
        verdicts = {result.verdict.name for result in self.probed.results}
        verdict = verdicts.pop() if len(verdicts) == 1 else "mixed"
        return verdict, {"cooperative": "$success", "unusable": "$error"}.get(verdict, "")


class ModelList(ChoiceList):
    DEFAULT_CLASSES = "pane"
    HELP = """
### Models
The server's models, and below them the recordings (◉): the bundled ones, and those that
`probe --save` left in the working folder. **enter** probes a model under the lattice paper's
prompt. An edited prompt gets a row of its own. *Mixed* means that the verdict differs between
temperatures.
"""

    rows: Sequence[ProbeRow] = ()
    _shown: Sequence[Content] = ()

    @property
    def selected(self) -> ProbeRow | None:
        return None if self.highlighted is None else self.rows[self.highlighted]

    def on_resize(self) -> None:
        self.show(self.rows)

    def show(self, rows: Sequence[ProbeRow], chosen: ProbeRow | None = None) -> None:
        chosen, self.rows, lines = chosen or self.selected, list(rows), []
        for row in rows:
            state, room = row.state, max(8, self.size.width - len(row.state[0]) - 2)
            sign = "◉ " if row.target.preset.agent.recording else "  "
            name = Content(sign + printable(row.target.name)).truncate(
                room, ellipsis=True, pad=True
            )
            lines.append(Content.assemble(name, " ", state))
        if lines != self._shown:
            self._shown = lines
            self.set_options(lines)
        self.highlighted = (
            (self.rows.index(chosen) if chosen and chosen in rows else 0) if rows else None
        )


class ProbePane(TextPane):
    HELP = """
### Probe
The verdict says what five such agents would do, from their odds for all 16 patterns of neighbours.

- *cooperative*: they agree, and their own opinions decide on what.
- *amplified-bias*: they follow each other, but their shared bias picks the answer.
- *bias-dominated*: the bias outweighs the others. *copying*: they repeat one neighbour.
- *weak*: they listen, but only weakly.

**J̃** is how much an agent follows its neighbours, and **h̃** how much it prefers the first label.
A value in brackets is only a bound. For groups, **β** and the bias take their place. Scroll, or
zoom, for the model's replies and how each was read, the patterns, and detailed balance.
"""

    _shown: object = None

    def show(self, row: ProbeRow) -> None:
        progress = row.progress
        waiting = progress and (progress.notice or f"{progress.phase}. Press c to stop.")
        if row.question:
            waiting = f"{row.question} Press y to go ahead, or c to stop."
        if (row, row.chapter, waiting, row.trouble) == self._shown:
            return
        self._shown = (row, row.chapter, waiting, row.trouble)
        self.border_title = Content(printable(row.target.name))
        self.query_one(Static).update(self._content(row, waiting or row.trouble))
        self.scroll_home(animate=False)

    def _content(self, row: ProbeRow, message: str) -> Group:
        from llm_lattice_tui.crowd.probing.report import replies
        from llm_lattice_tui.report.render.terminal import paragraph, table, warnings

        shown = row.probed.source.preset if row.probed else row.target.preset
        prompt = Text(printable(shown.prompt.template.replace("\n", " ⏎ ")), "italic")
        if message or not (row.probed and (chapter := row.chapter)):
            advice = "Press enter to probe it with this prompt, or e to write your own."
            return Group(Text(printable(message or advice)), "", prompt)
        heard = replies(row.probed)
        return Group(
            *(Text(printable(each), "" if n else "bold") for n, each in enumerate(chapter.answer)),
            *(Text(printable(note), "dim") for note in chapter.notes),
            table(chapter.summary) if chapter.summary else Group(),
            table(heard) if heard.rows else paragraph(["This recording keeps no replies."]),
            warnings(chapter.caveats),
            paragraph(chapter.details),
            "",
            prompt,
            Text(printable(f"{chapter.origin}. {chapter.reason}"), "dim"),
            *map(table, chapter.listings),
        )
