"""A committee's part of the Live screen."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from textual import on
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.content import Content
from textual.events import Resize
from textual.widgets import OptionList

from llm_lattice_tui.app.keys import hidden
from llm_lattice_tui.app.view import CrowdPanes, KindView
from llm_lattice_tui.app.widgets.pane import TextPane
from llm_lattice_tui.app.widgets.plot import PlotPane
from llm_lattice_tui.kinds.committee.panes import choices, words
from llm_lattice_tui.kinds.committee.panes.cases import WorstCases
from llm_lattice_tui.kinds.committee.panes.replies import RepliesPane
from llm_lattice_tui.report.plot import Axis, Curve, Plot

if TYPE_CHECKING:
    from llm_lattice_tui.kinds.committee.live import CommitteeSession
    from llm_lattice_tui.kinds.committee.live.minutes import CommitteeSnapshot
    from llm_lattice_tui.study.folder import Folder

# From this width on, the replies have a column of their own.
ROOMY = 140
# The width of the score in a dialog.
DIALOG_SCORE = 60
CHANCE = "Gaps may be chance: a study (a) gives their ranges."
RUNNING_HELP = """
### Running accuracy
How often each way to answer has been right so far, against the number of questions. The colours
are those of the names above. The first few questions decide little.
"""
TERMS = """
Is a committee better than asking once, and can its agreement be trusted?

- **One call** asks a single agent: at T = 0 for its likeliest answer, or at the committee's T.
- The **vote** takes the commonest of the answers given alone, before anyone has seen another.
- The **discussion** takes the commonest answer after the last round. A tie counts in part.

Where the model's odds are known, one call and the vote count by those, and not by the answers that
happened to be drawn. Copies of one model share its mistakes, so all can agree and be wrong.
A study adds error bars, and a vote that costs as much as the discussion.
"""


class QuestionPane(TextPane):
    HELP = """
### The question
Each choice has a colour and a glyph, and before it stand the agents who hold it now. Free answers
are listed as they come, after the right one, and agents never see their letters. **[** and
**]** go to the previous and the next question, and the committee then waits there until you press
space. **j** and **k** step through the worst cases, and **J** through those on which all agreed and
were wrong. Page up and page down scroll a long question.
"""


class RoundsPane(TextPane):
    HELP = """
### Who moved whom
Each row is an agent, with its answer alone and after each round. ✓ is right, ✗ is wrong, and ? is
no usable answer. An arrow marks a change of mind. "Joined 2,4" names the agents whom it
had just seen holding its new answer. At a temperature above 0, some changes are mere chance.
"""


class EarlierPane(TextPane):
    HELP = "### Concluded\nHow the latest questions ended, each with its place in the file."


class ScorePane(TextPane):
    HELP = f"### The score{TERMS}"

    def on_resize(self) -> None:
        self.post_message(CrowdPanes.Changed())  # the bars fill its width


class CommitteePanes(CrowdPanes):
    """The question, each agent's answers, and the running score."""

    HELP = """
### Committee
Several agents answer the same questions: first alone, and then again after seeing
each other. A step is one answer. A recording offers only its own sizes and temperatures.
"""
    KEYS = (
        hidden("left_square_bracket", "question(-1)", "Previous question"),
        hidden("right_square_bracket", "question(1)", "Next question"),
        hidden("j", "case(1)", "Next of the worst cases"),
        hidden("k", "case(-1)", "Previous of the worst cases"),
        hidden("J,shift+j", "wrong", "Next question on which all agreed and were wrong"),
    )
    TERMS = TERMS
    session: "CommitteeSession"
    _drawn: object = None

    def compose(self) -> ComposeResult:
        with Container(id="hearing"):
            with Vertical(id="answers"):
                yield QuestionPane()
                yield RoundsPane()
                yield EarlierPane()
            yield RepliesPane()
        with Vertical(id="scores"):
            yield ScorePane()
            yield PlotPane(RUNNING_HELP, id="running")
            yield WorstCases()

    def on_resize(self, event: Resize) -> None:
        self.set_class(event.size.width >= ROOMY, "-roomy")

    @property
    def hints(self) -> dict[str, str]:
        return {"[]": "Question", "j/k": "Worst", "i": "Prompt"}

    @property
    def takes_arrows(self) -> bool:
        return self.is_mounted and isinstance(self.screen.focused, WorstCases)

    @property
    def label_styles(self) -> Sequence[str]:
        return choices.STYLES

    @on(OptionList.OptionSelected)
    def _open_case(self) -> None:
        if case := self.query_one(WorstCases).selected:
            self.post_message(self.Changed(partial(self.session.turn_to, case.item.number)))

    def action_case(self, by: int) -> None:
        self.session.turn_case(by)

    def action_question(self, by: int) -> None:
        self.session.turn_question(by)

    def action_wrong(self) -> None:
        self.session.turn_to_wrong()

    def show(self, snapshot: "CommitteeSnapshot", *, readings: bool) -> None:
        if not readings:
            return
        question, rounds = self.query_one(QuestionPane), self.query_one(RoundsPane)
        item = snapshot.hearing.item
        if (item.number, item.text) != self._drawn:
            self._drawn = item.number, item.text
            question.scroll_home(animate=False)
        question.border_title = (
            f"Question {snapshot.place:,} of {snapshot.questions:,} · {item.where}"
        )
        onward = "r starts again" if snapshot.score.heard == snapshot.questions else "space goes on"
        notes = [words.failure(snapshot.hearing), onward if snapshot.waiting else ""]
        question.border_subtitle = " · ".join(filter(None, notes))
        rounds.border_title = "Each agent's answers"
        rounds.border_subtitle = words.outcome(
            snapshot.hearing, len(snapshot.members), snapshot.rounds
        )
        (earlier := self.query_one(EarlierPane)).border_title = "Concluded"
        earlier.write(words.earlier(snapshot))
        question.write(words.question(snapshot))
        # A short screen has no pane for the replies.
        short = self.screen.has_class("-short")
        reasons = short and (self.session.source.settings.exchange == "reasons" or bool(item.form))
        rounds.write(words.rounds(snapshot, reasons=reasons))
        self.query_one(RepliesPane).show(snapshot)
        self.query_one(WorstCases).show(snapshot)
        self.set_class(bool(snapshot.score.worst), "-failed")
        self._show_score(snapshot)

    def in_words(self) -> Content:
        snapshot = self.session.snapshot()
        score = self._score(snapshot, DIALOG_SCORE, plotted=False)
        return Content("\n").join([self._setting(snapshot), *score])

    def _setting(self, snapshot: "CommitteeSnapshot") -> Content:
        source = self.session.source
        are_models = all(each.agent.model or each.agent.recording for each in source.members)
        return words.setting(snapshot, source.settings.shape, are_models=are_models)

    def _ways(self, snapshot: "CommitteeSnapshot") -> list[str]:
        greedy = not self.session.source.no_greedy
        return words.ways(snapshot, self.session.controls.temperature, greedy=greedy)

    def _score(self, snapshot: "CommitteeSnapshot", width: int, *, plotted: bool) -> list[Content]:
        lines = words.score(snapshot.score, self._ways(snapshot), width, plotted=plotted)
        return [*lines, Content.styled(CHANCE, "dim")] if snapshot.score.marked else lines

    def _show_score(self, snapshot: "CommitteeSnapshot") -> None:
        pane, score = self.query_one(ScorePane), snapshot.score
        short, names = self.screen.has_class("-short"), self._ways(snapshot)
        # One column is left for the scroll bar.
        lines = self._score(snapshot, pane.size.width - 1, plotted=not short)
        # On a short screen, the worst cases take the room of the words on what a committee is.
        crowded = short and bool(score.worst)
        if not (only_score := crowded or self.screen.has_class("-lesson")):
            lines = [self._setting(snapshot), Content(), *lines]
        pane.border_title = "The score" if only_score else "What you see"
        pane.write(Content("\n").join(lines))
        asked, *shares = score.history.T
        curves = [Curve(name, asked, each) for name, each in zip(names, shares, strict=False)]
        plot = Plot(curves, y=Axis(limits=(0, 1))) if score.marked > 1 else None
        self.query_one(PlotPane).show(plot or "fills in as questions are marked", "Right so far")


def _progress_plot(study: "Folder") -> Plot | None:
    from llm_lattice_tui.kinds.committee.analysis import CommitteeFindings, CommitteeFocus
    from llm_lattice_tui.kinds.committee.plots import accuracy

    focus = CommitteeFocus.on(CommitteeFindings.of(study), "", None, None)
    return accuracy(focus) if focus.design and focus.design.summary.verdict else None


VIEW = KindView(
    panes=CommitteePanes,
    progress_plot=_progress_plot,
    progress_title="How often each way to answer is right",
    names_curves=True,
)
