"""A group's part of the Live screen."""

import math
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from llm_lattice_tui.app.themes import NEUTRAL
from llm_lattice_tui.app.view import KindView
from llm_lattice_tui.app.widgets.guide import GuidePane, explanation, tally
from llm_lattice_tui.app.widgets.pane import Pane, shares
from llm_lattice_tui.app.widgets.plot import MeanAnswerPane, PlotPane
from llm_lattice_tui.app.widgets.steering import STUBBORN_KEYS, StubbornPanes
from llm_lattice_tui.base.text import printable, quoted
from llm_lattice_tui.kinds.group.force import adoption
from llm_lattice_tui.kinds.group.live import GroupSnapshot
from llm_lattice_tui.kinds.group.stubborn import agents_in_words, chance_text, share_text
from llm_lattice_tui.kinds.group.tipping import Tipping
from llm_lattice_tui.report.plot import Axis, Curve, Plot

if TYPE_CHECKING:
    from llm_lattice_tui.study.folder import Folder

LASTS = {True: "A flip outlasts them.", False: "A flip fades without them.", None: ""}
M = np.linspace(-1, 1, 61)
# A curve with more points than this is a rule's, and its fit says it all.
MAX_DOTS = 60
LARGEST_BLOCK = 3
SETTING = "Each block is {agent}. It sees what all the others say."
SHUFFLED = "Shuffled labels hide the bias."
CURVE = """
**P** is the chance that an agent gives the first label, against the others' mean answer, from −1
to +1. **β**, the majority force, is how steeply it follows them. Above 1 a group tends to
consensus; below 1 it gets there only by chance. The **bias** is its preference for one label.
"""


def prediction(snapshot: GroupSnapshot, labels: Sequence[str]) -> str:
    """Return the stubborn agents' chance of a flip, or nothing if there have been none."""
    if not snapshot.steered:
        return ""
    tipping, side = snapshot.tipping, snapshot.stubborn_side
    label = quoted(labels[side], 12)
    if not snapshot.pins:
        return "None is stubborn." + (
            f" A flip to {label} {_takes(tipping, side)}" if tipping else ""
        )
    text = f"{snapshot.pins:,} stubborn × at {label}"
    if not tipping:
        return f"{text}."
    if snapshot.flip_chance is not None:
        chance = chance_text(snapshot.flip_chance)
        text += f" flip {chance} of unanimous groups in {tipping.sweeps:,} sweeps"
    return f"{text}. Tipping {_takes(tipping, side)} {LASTS[tipping.outlasts(side)]}".strip()


def _takes(tipping: Tipping, side: int) -> str:
    if not tipping.exact:
        return f"takes {share_text(tipping.shares[side])}."
    bounds = tipping.shares[side].bounds
    words = (agents_in_words(end, tipping.size) if end else "none" for end in bounds)
    return f"takes {' to '.join(dict.fromkeys(words))}."


class AgentsPane(Pane):
    """Draws each agent as a block, or a regular sample of them if there is too little room."""

    HELP = """
### Group
Each block is an agent. It sees all the others, and answers with one of two labels. The frame
gives each label's colour and its share of the agents. **t** is the time in sweeps.

### Stubborn agents
**x** makes an agent stubborn: it goes against the majority, never changes, and is marked ×. **X**
frees one, and **backspace** frees all. The group **flips** when over half of the rest have gone
over. The text gives the exact chance of that for a group that starts unanimous, and the fewest
stubborn agents with whom it is a half. The text and m(t) leave the stubborn out of the count.
"""

    spins = np.empty(0, np.uint8)
    pinned = np.empty(0, bool)

    def render(self) -> Content:
        (width, height), count = self.size, len(self.spins)
        if not (count and width and height):
            return Content()
        # In half lines, a block is as high as it is wide.
        shapes = [(2 * rows, rows, 1) for rows in range(LARGEST_BLOCK, 0, -1)] + [(1, 1, 0)]
        for wide, high, gap in shapes:
            across, down = (width + 2 * gap) // (wide + 2 * gap), (height + gap) // (high + gap)
            if across * down >= count:
                break
        shown = min(count, across * down)
        across = min(across, max(-(-shown // down), math.ceil(math.sqrt(shown * (2 - gap)))))
        spins = (self.spins + 2 * self.pinned)[np.arange(shown) * count // shown].tolist()
        plain, lines = self.app.no_color, list[Content]()
        block = "█" * wide + "  " * gap if gap else "■"
        hollow = block.replace("█", "░").replace("■", "□")
        looks = [(hollow, ""), (block, "")] if plain else [(block, "$down"), (block, "$up")]
        crossed = block.replace("█", "×").replace("■", "×")
        looks += [(crossed, f"{style} bold".strip()) for _, style in looks]
        for first in range(0, shown, across):
            runs = groupby(spins[first : first + across])
            line = Content.assemble(
                *((looks[up][0] * len([*run]), looks[up][1]) for up, run in runs)
            )
            lines += [line.truncate(across * len(block) - 2 * gap, pad=True)] * high
            lines += [Content()] * gap
        margin = " " * ((width - lines[0].cell_length) // 2)
        return Content("\n").join(Content(margin) + line for line in lines[: len(lines) - gap])


class GroupPanes(StubbornPanes):
    """The agents, the mean answer of the free ones over time, and the adoption curve."""

    KEYS = STUBBORN_KEYS
    TERMS = f"**m(t)** is the group's mean answer over time. At 0 it is split.\n{CURVE}"

    def compose(self) -> ComposeResult:
        with Vertical(id="group"):
            yield AgentsPane()
            yield MeanAnswerPane()
        with Vertical():
            yield GuidePane()
            yield PlotPane(f"### Adoption{CURVE}", id="force")

    def in_words(self) -> Content:
        return self._standing(self.session.snapshot(), SETTING)

    def _standing(self, snapshot: GroupSnapshot, setting: str) -> Content:
        session, labels = self.session, self.session.source.labels
        notes = [prediction(snapshot, labels)]
        # A bias that the viewer sets would otherwise seem to do nothing.
        if session.preset.prompt.shuffle_labels and session.controls.bias is not None:
            notes.append(SHUFFLED)
        wins = tally(snapshot.wins, labels, plain=self.app.no_color)
        note = " ".join(filter(None, notes))
        return explanation(snapshot, session, labels, wins, setting=setting, note=note)

    def show(self, snapshot: GroupSnapshot, *, readings: bool) -> None:
        agents = self.query_one(AgentsPane)
        agents.spins, agents.pinned = snapshot.held, snapshot.pinned
        agents.refresh()
        if not readings:
            return
        size = len(snapshot.held)
        agents.border_title = f"Group of {size:,} · t = {snapshot.updates / size:,.1f}"
        agents.border_subtitle = shares(
            snapshot.m, self.session.source.labels, plain=self.app.no_color
        )
        shuffled, labels = self.session.preset.prompt.shuffle_labels, self.session.source.labels
        setting = "" if self.screen.has_class("-lesson") else SETTING
        self.query_one(GuidePane).show(self._standing(snapshot, setting))
        self.query_one(MeanAnswerPane).follow(snapshot.trace, snapshot.free_m, labels)
        curve = self.query_one("#force", PlotPane)
        title = f"P({printable(self.session.source.labels[0])[:8]})"
        if not (force := snapshot.force):
            curve.show(snapshot.verdict.name if snapshot.verdict else "gathering", title)
            return
        curves = [Curve("dotted: β = 1", M, adoption(M, 1), dashed=True, colour=4)]
        beta, bias = force.beta, force.bias
        if bias and not shuffled:
            beta = force.beta_with_bias
        if beta:
            fit = adoption(M, beta.value, bias.value if bias and not shuffled else 0)
            curves.append(Curve("fit", M, fit, colour=NEUTRAL[0]))
        if len(force.curve.m) <= MAX_DOTS:
            known = force.curve.shuffled() if shuffled else force.curve
            seen = known.m, known.policy.p_up
            origin = "replies" if self.session.source.live else "measured"
            origin = "altered" if self.session.controls.altered else origin
            curves.append(Curve(origin, *seen, style="points", colour=NEUTRAL[1]))
        plot = Plot(curves, Axis(limits=(-1, 1)), Axis(limits=(0, 1)))
        name = "hidden bias" if shuffled else "bias"
        lean = f" · {name} {bias.value:z.2f}" if bias and bias.value else ""
        curve.show(plot, f"{title} · β {beta or 'has no fit yet'}{lean}", key=True)


def _progress_plot(study: "Folder") -> Plot | None:
    from llm_lattice_tui.kinds.group.analysis import GroupFindings
    from llm_lattice_tui.kinds.group.plots import consensus_times

    return consensus_times(GroupFindings.of(study).groups)


VIEW = KindView(
    panes=GroupPanes,
    progress_plot=_progress_plot,
    progress_title="log₁₀ of the time to consensus, by N",
    names_curves=False,
    probe_title="Majority force",
    edits_prompt=False,
)
