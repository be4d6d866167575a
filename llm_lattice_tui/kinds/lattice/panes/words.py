"""A lattice in plain words: a line or two under the panes, and the whole explanation."""

from collections import Counter

from textual.content import Content
from textual.widget import Widget

from llm_lattice_tui.app.crowd_session import SpinSession
from llm_lattice_tui.app.widgets.guide import explanation, no_verdict, standing, tally, verdict_name
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.crowd.live_spins import SPIN_NAMES
from llm_lattice_tui.kinds.lattice.live.crowd import LatticeSnapshot

SPINS = [*SPIN_NAMES.values()]
SETTING = "Each cell is {agent}. It sees what its 4 neighbours say."
# A smaller bias is shown as 0.00.
LEAST_BIAS = 0.005
TERMS = """
- **m(t)**: the crowd's mean answer over time. At 0 it is split.
- **χ**: how much the agreement wavers. It peaks where a crowd is about to agree.
- **Adoption**: how often agents give the first label, by what their neighbours say.
- **Coupling J̃**: how much they follow each other. **c** and **C** turn it.
- **Bias h̃**: how much they prefer one label anyway. **b** and **B** turn it.
"""


def labels_of(session: SpinSession) -> list[str]:
    """Return the first and the second label. A rule has no words."""
    return SPINS if session.preset.agent.rule else session.source.labels


def is_swapped(session: SpinSession, snapshot: LatticeSnapshot) -> bool:
    """Return whether +1 stands for the second label. A rule has no words to swap."""
    return snapshot.sector < 0 and not session.preset.agent.rule


def spin_labels(session: SpinSession, snapshot: LatticeSnapshot) -> list[str]:
    """Return what +1 and −1 are called in this sector."""
    return labels_of(session)[:: -1 if is_swapped(session, snapshot) else 1]


def wins_by_label(snapshot: LatticeSnapshot, *, swapped: bool) -> Counter[int | None]:
    """Return the tally with +1 for the first label."""
    sign = -1 if swapped else 1
    return Counter({spin and sign * spin: runs for spin, runs in snapshot.wins.items()})


def _note(snapshot: LatticeSnapshot) -> str:
    """Return how this lattice may differ from the five agents of a cooperative verdict."""
    verdict = snapshot.verdict
    if not (verdict and verdict.name == "cooperative" and verdict.field):
        return ""
    if abs(verdict.field.value) >= LEAST_BIAS:
        return "In a larger crowd, even a small bias can pick the winner."
    return "" if snapshot.winner else "A larger crowd needs more coupling, or more time."


def in_full(session: SpinSession, snapshot: LatticeSnapshot, *, plain: bool) -> Content:
    """Return what is shown, how the crowd stands, the verdict and the tally."""
    swapped = is_swapped(session, snapshot)
    return explanation(
        snapshot,
        session,
        spin_labels(session, snapshot),
        tally(wins_by_label(snapshot, swapped=swapped), labels_of(session), plain=plain),
        setting=SETTING,
        note=_note(snapshot),
    )


class VerdictLines(Widget):
    """How the crowd stands and the verdict, in as many words as fit in two lines."""

    # The choices for each line, from the fullest to the shortest.
    _first: tuple[Content, ...] = (Content(),)
    _second: tuple[Content, ...] = (Content(),)

    def show(self, session: SpinSession, snapshot: LatticeSnapshot) -> None:
        labels = spin_labels(session, snapshot)
        now = Content(standing(snapshot, labels))
        if snapshot.wins:
            wins = wins_by_label(snapshot, swapped=is_swapped(session, snapshot))
            score = tally(wins, labels_of(session), plain=self.app.no_color)
            first: tuple[Content, ...] = (score + " · " + now, score)
        else:
            sorts = {"rule": "a rule-bound agent", "function": "a Python agent"}
            agent = sorts.get(session.preset.agent.source, "an AI agent")
            settings = (SETTING.format(agent=agent), f"Each cell is {agent}.", "Cells are agents.")
            first = (*(Content(f"{each} ") + now for each in settings), now)
        second = self._verdict(session, snapshot, labels)
        if (first, second) != (self._first, self._second):
            self._first, self._second = first, second
            self.refresh()

    def _verdict(
        self, session: SpinSession, snapshot: LatticeSnapshot, labels: list[str]
    ) -> tuple[Content, ...]:
        if reason := no_verdict(snapshot, session):
            return (Content.styled(reason, "bold"),)
        assert snapshot.verdict
        clause = printable(snapshot.verdict.clause(labels, "five such agents")) + "."
        if session.controls.outside_field:
            clause += " The outside field counts as bias."
        bold = Content.styled(clause, "bold")
        return (
            Content.assemble("Verdict ", verdict_name(snapshot.verdict), ": ", bold),
            Content.assemble("Verdict: ", bold),
            Content.styled(clause[0].upper() + clause[1:], "bold"),
        )

    def render(self) -> Content:
        first, second = (self._fitting(choices) for choices in (self._first, self._second))
        if second.cell_length > self.size.width:
            return self._first[-1] + " " + second  # it runs on into the second line
        return first.truncate(self.size.width, ellipsis=True) + "\n" + second

    def _fitting(self, choices: tuple[Content, ...]) -> Content:
        return next((each for each in choices if each.cell_length <= self.size.width), choices[-1])
