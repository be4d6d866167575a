"""A network's part of the Live screen."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from llm_lattice_tui.app.view import KindView
from llm_lattice_tui.app.widgets.canvas import looks_of
from llm_lattice_tui.app.widgets.graph import GraphPane, wins_line
from llm_lattice_tui.app.widgets.pane import TextPane
from llm_lattice_tui.app.widgets.plot import NOT_STARTED, PlotPane
from llm_lattice_tui.app.widgets.steering import FIELD_KEYS, STEER_KEY, STUBBORN_KEYS, SteeredPanes
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.crowd.live import TALLY_SWEEPS
from llm_lattice_tui.kinds.network.panes import words
from llm_lattice_tui.report.plot import Axis, Curve, Plot

if TYPE_CHECKING:
    from llm_lattice_tui.kinds.network.live import NetworkSession
    from llm_lattice_tui.kinds.network.live.crowd import NetworkSnapshot
    from llm_lattice_tui.study.folder import Folder

SHARES_HELP = """
### Shares
Each label's share of the agents, against the time in sweeps.
"""
TERMS = f"""
The crowd agrees while its free agents are at least halfway from an even split to unanimity: with
two labels, three quarters hold one. That can come from following each other, or from a bias that
all share. "If they ignored each other" is worked out from the agents' odds: it
keeps their bias, their hold on their own label and the outside field, and drops the pull of
neighbours. Even then, a small bias can pick which label wins.

**r** restarts, and tallies the run that it ends, if that lasted {TALLY_SWEEPS} sweeps with nothing
changed. **d** shows the adoption table in place of the words.
"""


class NetworkPane(GraphPane):
    HELP = """
### Network
Each mark is an agent, and its colour and glyph are its answer. A lattice is drawn as a grid, whose
edges wrap around. Any other graph is laid out so that neighbours lie close, with dotted ties. One
of 500 agents or more gets no layout, and is shown row by row, hubs first. The frame says how many
agents are unseen for lack of room, and **z** makes more. In one **sweep**, each agent is asked once
on average.

### Steering
Click an agent, or press **e**, to see its prompt and its odds. The arrows then move the cursor ◆.
**enter**, or a drag, paints agents with the last label, or with the first if the last one leads.
**x**, or a drag with the right button, also pins them so that they never change: these stubborn
agents are marked × in reverse. Where several agents share a place, a stubborn one is drawn, unless
they would then fill over a quarter of the picture. **h** and **H** turn an outside field, which
favours the first label. Without a cursor, **x** makes one more agent stubborn, and **X** frees one.
"""


class SituationPane(TextPane):
    HELP = f"### What is going on{TERMS}"


class DegreesPane(TextPane):
    HELP = """
### Adoption by degree
Each row is the agents who see so many neighbours. The columns give the chance in per cent, at most
99, that such an agent takes a label which 0, 1, 2… of them hold, averaged over the labels. With
over eight neighbours, the columns are shares of them. A flat row means that nobody follows.

- **J̃**, the coupling: each neighbour at a label multiplies its odds by e^(2J̃).
- **inertia** does the same for the label that the agent holds itself.
- **h̃** is the bias towards each label, against the last.

These come from the agents' odds, before any shuffle or outside field. A live model's come from its
replies since the last change. A study adds the error of a measured policy.
"""


class NetworkPanes(SteeredPanes):
    """The picture of the crowd, with the words, the shares and the adoption table."""

    PICTURE = NetworkPane
    KEYS = (STEER_KEY, *STUBBORN_KEYS, *FIELD_KEYS)
    TERMS = TERMS
    session: "NetworkSession"

    def compose(self) -> ComposeResult:
        yield NetworkPane()
        with Vertical():
            yield SituationPane()
            yield PlotPane(SHARES_HELP, id="shares")
            yield DegreesPane()

    @property
    def label_styles(self) -> list[str]:
        return [f"$curve-{look.colour}" for look in looks_of(self.session.preset.prompt.labels)]

    def in_words(self) -> Content:
        return self._standing(self.session.snapshot(), setting=True)

    def _standing(self, snapshot: "NetworkSnapshot", *, setting: bool) -> Content:
        preset = self.session.preset
        looks = looks_of(preset.prompt.labels)
        lines = [words.setting(preset)] if setting else []
        lines += words.situation(snapshot, looks)
        lines += [self.query_one(NetworkPane).stubborn_line(), wins_line(snapshot, looks)]
        return Content("\n").join(filter(None, lines))

    def show(self, snapshot: "NetworkSnapshot", *, readings: bool) -> None:
        preset, picture = self.session.preset, self.query_one(NetworkPane)
        looks = looks_of(preset.prompt.labels)
        picture.show(snapshot, snapshot.layout, looks)
        if not readings:
            return
        agents = preset.agents(self.session.controls.size)
        time = f"sweep {snapshot.updates // agents:,}"
        if self.session.source.live:
            time = f"update {snapshot.updates:,}"
        picture.border_title = f"{agents:,} agents · {time}"
        situation, in_lesson = self.query_one(SituationPane), self.screen.has_class("-lesson")
        situation.border_title = "What you see"
        situation.write(self._standing(snapshot, setting=not in_lesson))
        time_axis, *shares = snapshot.trace
        curves = [
            Curve(f"{look.glyph} {printable(look.label)[:8]}", time_axis, each, colour=look.colour)
            for look, each in zip(looks, shares, strict=True)
        ]
        plot = Plot(curves, y=Axis(limits=(0, 1))) if len(time_axis) > 1 else NOT_STARTED
        self.query_one(PlotPane).show(plot, "Shares, by sweep", key=True)
        degrees = self.query_one(DegreesPane)
        degrees.border_title = "Adoption by degree"
        members = dict(zip((m.name for m in preset.members()), snapshot.adoption, strict=False))
        degrees.write(words.adoption(members, looks, wide=self.screen.has_class("-wide")))


def _progress_plot(study: "Folder") -> Plot | None:
    from llm_lattice_tui.crowd.scaling.plots import order_of
    from llm_lattice_tui.kinds.network.analysis import NetworkFindings

    points = NetworkFindings.of(study).points
    return order_of(points, study.preset.section.symbol) if points else None


VIEW = KindView(
    panes=NetworkPanes,
    progress_plot=_progress_plot,
    progress_title="Order, by T",
    names_curves=True,
)
