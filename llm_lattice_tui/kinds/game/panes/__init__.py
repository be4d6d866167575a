"""A game's part of the Live screen."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from llm_lattice_tui.app.view import KindView
from llm_lattice_tui.app.widgets.canvas import Look, looks_of
from llm_lattice_tui.app.widgets.graph import GraphPane, wins_line
from llm_lattice_tui.app.widgets.pane import TextPane
from llm_lattice_tui.app.widgets.plot import NOT_STARTED, PlotPane
from llm_lattice_tui.app.widgets.steering import STEER_KEY, STUBBORN_KEYS, SteeredPanes
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.crowd.live import TALLY_SWEEPS
from llm_lattice_tui.kinds.game.panes import words
from llm_lattice_tui.kinds.game.settings import (
    FIRST_VERDICT,
    MATCHED_PERCENT,
    WINDOW,
    WINNER_PERCENT,
)
from llm_lattice_tui.report.plot import Axis, Curve, Plot, floats, split

if TYPE_CHECKING:
    from llm_lattice_tui.kinds.game.live import GameSession
    from llm_lattice_tui.kinds.game.live.crowd import GameSnapshot
    from llm_lattice_tui.study.folder import Folder

# Its place in the palette.
GREY = 4
NO_WORD = Look("no word", "·", GREY)
COURSE_HELP = """
### Words and matches
Each word's share of those said in a sweep, and the share of its meetings that **match**: in which
both agents say the same word. Of many words, the six that now lead are drawn.
"""
RULES = f"""
A **sweep** has as many meetings as there are agents. They **agree** when, after {FIRST_VERDICT}
sweeps or more, {MATCHED_PERCENT}% of the last {WINDOW} sweeps' meetings matched. On a graph, one
word must also be {WINNER_PERCENT}% of those said. A run ends there, as in a study, unless you
steer it.

**Alone** is what an agent says with no memory, and **Crowd** is the word that each said last.
**r** restarts, and adds the run to the **Wins** if nothing was changed in it. One that has not
agreed counts for no word, if it lasted {TALLY_SWEEPS} sweeps. A word that keeps winning, though an
agent alone does not prefer it, shows a **collective** bias. For its size and error, queue a study.
"""


class PlayersPane(GraphPane):
    HELP = """
### The crowd
Each mark is an agent, in the colour and the glyph of the word that it said last. A dot has met
nobody yet. Where not all can meet, the graph is drawn, and **z** makes more room for it.

### Steering
Click an agent, or press **e**, to see its memory, odds and prompt. The arrows then move the cursor
◆. **enter**, or a drag, gives agents a full memory of matching on the last word, or on the first
if the last one leads. **x** makes an agent stubborn: the one under the cursor, or else one more.
It always says that word, and is marked ×. **X** frees one, and **backspace** frees all.
"""


class StandingPane(TextPane):
    HELP = f"### What is going on{RULES}"


class MemoriesPane(TextPane):
    HELP = f"""
### Memories
What the free agents remember now, the commonest first. Each pair of glyphs is a meeting, oldest
first: the agent's own word, and then its partner's. **says** is the likeliest word with that
memory. **image** is the chance of the other word with the mirror image, in which the two words
have changed places. For an even-handed agent both are equal, up to the noise of its replies.

– means that the odds are not known. A star means: {words.NOT_IN_LOG}
"""


class AgentPane(TextPane):
    HELP = """
### One agent
The agent under the cursor as it would be asked now, or else one who has just spoken as it was
then. The order in which a prompt lists the words changes from turn to turn.
"""


class GamePanes(SteeredPanes):
    """The crowd and its course, with the words, the memories and one agent beside them."""

    PICTURE = PlayersPane
    KEYS = (STEER_KEY, *STUBBORN_KEYS)
    TERMS = RULES
    session: "GameSession"

    def compose(self) -> ComposeResult:
        with Vertical(id="players"):
            yield PlayersPane()
            yield PlotPane(COURSE_HELP, id="course")
            yield PlotPane(COURSE_HELP, id="matches")
        with Vertical(id="about"):
            yield StandingPane()
            yield MemoriesPane()
            yield AgentPane()

    @property
    def _looks(self) -> list[Look]:
        return looks_of(self.session.source.labels)

    @property
    def label_styles(self) -> list[str]:
        return [f"$curve-{look.colour}" for look in self._looks]

    def in_words(self) -> Content:
        return self._standing(self.session.snapshot(), setting=True, mirrors=True)

    def show(self, snapshot: "GameSnapshot", *, readings: bool) -> None:
        looks, picture = self._looks, self.query_one(PlayersPane)
        picture.show(snapshot, snapshot.layout, [NO_WORD, *looks])
        if not readings:
            return
        agents, is_live = len(snapshot.held), self.session.source.live
        time = (
            f"meeting {snapshot.updates:,}" if is_live else f"sweep {snapshot.updates // agents:,}"
        )
        picture.border_title = f"{agents:,} agents · {time}"
        is_tall, in_lesson = self.screen.has_class("-tall"), self.screen.has_class("-lesson")
        self._show_course(snapshot, looks, together=not is_tall)
        standing, agent = self.query_one(StandingPane), self.query_one(AgentPane)
        standing.border_title = "What you see"
        standing.write(self._standing(snapshot, setting=not in_lesson, mirrors=is_tall))
        memories = self.query_one(MemoriesPane)
        memories.border_title = "Memories"
        with self.session.crowd() as live:
            exchange = live.question_to(self.selected)
            if is_tall or self.screen.has_class("-details"):
                memories.write(words.memories(live, looks))
        agent.border_title = Content(printable(f"Agent {exchange.agent}"))
        agent.write(words.agent(exchange, looks, live=is_live))

    def _standing(self, snapshot: "GameSnapshot", *, setting: bool, mirrors: bool) -> Content:
        source, looks = self.session.source, self._looks
        lines = [words.setting(source)] if setting else []
        lines.append(words.standing(snapshot, source.labels))
        with self.session.crowd() as live:
            lines += words.alone_and_crowd(live, snapshot, looks)
        lines += [self.query_one(PlayersPane).stubborn_line(), wins_line(snapshot, looks)]
        if source.preset.prompt.shuffle_labels:
            lines.append(Content("The words are shuffled at each turn."))
        lines.append(words.origin(source))
        if mirrors:
            lines += [Content(printable(each)) for each in self.session.mirrors or ()]
        return Content("\n").join(filter(None, lines))

    def _show_course(
        self, snapshot: "GameSnapshot", looks: Sequence[Look], *, together: bool
    ) -> None:
        sweeps, *shares, matched = snapshot.trace
        curves = [
            Curve(looks[word].swatch.plain[:10], sweeps, shares[word], colour=looks[word].colour)
            for word in words.leading(snapshot.shares[1:])
        ]
        matches = [Curve("matches", sweeps, matched, colour=GREY)]
        plots = {"#course": ("Words", curves), "#matches": ("Matches", matches)}
        if together:
            plots = {"#course": ("Shares", matches + curves)}
        for name, (title, own) in plots.items():
            plot = Plot(own, y=Axis(limits=(0, 1))) if len(sweeps) > 1 else NOT_STARTED
            self.query_one(name, PlotPane).show(plot, f"{title}, by sweep", key=True)


def _progress_plot(study: "Folder") -> Plot | None:
    from llm_lattice_tui.kinds.game.analysis import GameFindings

    points, curves = GameFindings.of(study).points, []
    for temperature in sorted({each.temperature for each in points}):
        line = [each for each in points if each.temperature == temperature]
        wins = split([each.wins[0] if each.wins else None for each in line])
        agents = floats([each.agents for each in line])
        curves.append(Curve(f"T = {temperature:g}", agents, *wins, style="path"))
    return Plot(curves, Axis("N", log=True), Axis(limits=(0, 1))) if curves else None


VIEW = KindView(
    panes=GamePanes,
    progress_plot=_progress_plot,
    progress_title="The first word's share of the wins, by N",
    names_curves=True,
)
