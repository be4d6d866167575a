"""A committee's part of the Live screen."""

from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content

from llm_lattice_tui.app.keys import hidden
from llm_lattice_tui.app.view import CrowdPanes, KindView
from llm_lattice_tui.app.widgets.pane import TextPane
from llm_lattice_tui.app.widgets.plot import PlotPane
from llm_lattice_tui.kinds.committee.panes import words
from llm_lattice_tui.report.plot import Axis, Curve, Plot

if TYPE_CHECKING:
    from llm_lattice_tui.kinds.committee.live import CommitteeSession
    from llm_lattice_tui.kinds.committee.live.minutes import CommitteeSnapshot
    from llm_lattice_tui.study.folder import Folder

CHANCE = "Gaps may be chance: a study (a) gives their ranges."
RUNNING_HELP = """
### Running accuracy
How often each way to answer has been right so far, against the number of questions. The colours
are those of the bars above. The first few questions decide little.
"""


class QuestionPane(TextPane):
    HELP = """
### The question
Before each choice stand the agents who hold it now. **[** and **]** go to the previous and the next
question, and the committee then waits there until you press space. **w** goes to a question on
which all agreed and were wrong. Page up and page down scroll a long one.
"""


class RoundsPane(TextPane):
    HELP = """
### Who moved whom
Each row is an agent, with its answer alone and after each round. ✓ is right, ✗ is wrong, and ? is
no usable answer. A highlighted answer is a change of mind. "Joined 2,4" names the agents whom it
had just seen holding its new answer. At a temperature above 0, some changes are mere chance.
"""


class EarlierPane(TextPane):
    HELP = "### Concluded\nHow the latest questions ended, each with its place in the file."


class ScorePane(TextPane):
    HELP = """
### The score
Is a committee better than asking once, and can its agreement be trusted?

- **One call** asks a single agent: at T = 0 for its likeliest answer, or at the committee's T.
- The **vote** takes the commonest of the answers given alone, before anyone has seen another.
- The **discussion** takes the commonest answer after the last round. A tie counts in part.

Where the model's odds are known, one call and the vote count by those, and not by the answers that
happened to be drawn. Copies of one model share its mistakes, so all can agree and be wrong.
A study adds error bars, and a vote that costs as much as the discussion.
"""

    def on_resize(self) -> None:
        self.post_message(CrowdPanes.Changed())  # the bars fill its width


class CommitteePanes(CrowdPanes):
    """The question, each agent's answers, and the running score."""

    HELP = """
### Committee
Several agents answer the same multiple-choice questions: first alone, and then again after seeing
each other. A step is one answer. A recording offers only its own sizes and temperatures.
"""
    KEYS = (
        hidden("left_square_bracket", "question(-1)", "Previous question"),
        hidden("right_square_bracket", "question(1)", "Next question"),
        hidden("w", "wrong", "Next question on which all agreed and were wrong"),
    )
    session: "CommitteeSession"
    _drawn: object = None

    def compose(self) -> ComposeResult:
        with Vertical(id="hearing"):
            yield QuestionPane()
            yield RoundsPane()
            yield EarlierPane()
        with Vertical(id="scores"):
            yield ScorePane()
            yield PlotPane(RUNNING_HELP, id="running")

    @property
    def hints(self) -> dict[str, str]:
        return {"[]": "Question", "w": "All wrong", "i": "Prompt"}

    def action_question(self, by: int) -> None:
        self.session.turn_question(by)

    def action_wrong(self) -> None:
        self.session.turn_to_wrong()

    def show(self, snapshot: "CommitteeSnapshot", *, readings: bool) -> None:
        if not readings:
            return
        question, rounds = self.query_one(QuestionPane), self.query_one(RoundsPane)
        item = snapshot.hearing.item
        if item is not self._drawn:
            self._drawn = item
            question.scroll_home(animate=False)
        question.border_title = (
            f"Question {snapshot.place:,} of {snapshot.questions:,} · {item.where}"
        )
        onward = "r starts again" if snapshot.score.heard == snapshot.questions else "space goes on"
        question.border_subtitle = onward if snapshot.waiting else ""
        rounds.border_title = "Each agent's answers"
        rounds.border_subtitle = words.outcome(
            snapshot.hearing, len(snapshot.members), snapshot.rounds
        )
        (earlier := self.query_one(EarlierPane)).border_title = "Concluded"
        earlier.write(words.earlier(snapshot))
        question.write(words.question(snapshot))
        rounds.write(words.rounds(snapshot))
        self._show_score(snapshot)

    def _show_score(self, snapshot: "CommitteeSnapshot") -> None:
        pane, score = self.query_one(ScorePane), snapshot.score
        greedy = not self.session.source.no_greedy
        names = words.ways(snapshot, self.session.controls.temperature, greedy=greedy)
        # One column is left for the scroll bar.
        lines = words.score(score, names, pane.size.width - 1)
        if score.marked:
            lines.append(Content.styled(CHANCE, "dim"))
        if not self.screen.has_class("-lesson"):
            source = self.session.source
            are_models = all(each.agent.model or each.agent.recording for each in source.members)
            setting = words.setting(snapshot, source.settings.shape, are_models=are_models)
            lines = [setting, Content(), *lines]
        pane.border_title = "The score" if self.screen.has_class("-lesson") else "What you see"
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
