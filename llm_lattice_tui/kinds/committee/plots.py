"""The plots of a report on committees."""

from collections.abc import Sequence

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.kinds.committee.analysis import CommitteeFocus
from llm_lattice_tui.kinds.committee.designs import Design
from llm_lattice_tui.kinds.committee.listings import ARMS, arms_of
from llm_lattice_tui.report.plot import Axis, Curve, Gallery, Plot, floats, split

PLOTS = Gallery[CommitteeFocus]()
COMPARISONS = Gallery[Sequence[CommitteeFocus]](like=PLOTS)

ROUND = "round of discussion"

Labelled = Sequence[tuple[str, Design]]


def _beside(places: Sequence[int], index: int, count: int, spread: float = 0.15) -> Floats:
    """Return the places of one of `count` curves, moved a little so that all bars show."""
    return floats(places) + spread * ((index + 0.5) / count - 0.5)


def _steps(label: str, values: Sequence[int]) -> Axis:
    """Return an axis with ticks only at whole numbers."""
    ticks = {float(value): str(value) for value in values[:: 1 + len(values) // 8]}
    return Axis(label, reach=(values[0] - 0.3, values[-1] + 0.3), ticks=ticks)


def accuracy_plot(designs: Labelled, rounds: int) -> Plot:
    arms = arms_of(rounds, max((design.summary.size for _, design in designs), default=1))
    curves = [
        Curve(
            label if len(designs) > 1 else "",
            _beside(range(len(arms)), index, len(designs), 0.4),
            *split([design.summary.estimates[arm] for arm in arms]),
            style="points",
        )
        for index, (label, design) in enumerate(designs)
    ]
    ticks = {float(place): ARMS[arm][1] for place, arm in enumerate(arms)}
    if any(any(design.summary.greedy_temperatures) for _, design in designs):
        ticks[float(arms.index("greedy"))] = "call to beat"
    x = Axis("way to answer", limits=(-0.5, len(arms) - 0.5), ticks=ticks)
    return Plot(curves, x, Axis("accuracy"), "Accuracy of each way to answer")


@PLOTS.plot("accuracy", "Accuracy", "How often each way to answer is right.")
def accuracy(focus: CommitteeFocus) -> Plot:
    designs = [
        each for each in focus.findings.designs if each.summary.temperature == focus.temperature
    ]
    return accuracy_plot([(each.label, each) for each in designs], focus.findings.settings.rounds)


@PLOTS.plot("rounds", "Rounds", "Whether agreement and accuracy grow together, round by round.")
def rounds(focus: CommitteeFocus) -> Plot:
    if not focus.design or len(found := focus.design.rounds) < 2:
        return Plot([])
    lines = {
        "the plurality is right": [each.vote for each in found],
        "an agent is right": [each.single for each in found],
        "unanimous": [each.unanimous for each in found],
    }
    curves = [
        Curve(label, _beside(range(len(found)), index, len(lines)), *split(values), style="path")
        for index, (label, values) in enumerate(lines.items())
    ]
    title = f"Agreement and accuracy, {focus.design.label}"
    return Plot(curves, _steps(ROUND, range(len(found))), Axis("share", limits=(0, 1)), title)


@PLOTS.plot("trust", "Trust", "How often decisions are right, by the votes that they need.")
def trust(focus: CommitteeFocus) -> Plot:
    design, size, advice = focus.design, focus.size, focus.findings.advice
    if not (design and size and size > 1 and design.margins):
        return Plot([])
    votes, before = (
        [round(each.accept * size) for each in margins]
        for margins in (design.margins, design.margins_before)
    )
    lines = {
        "right when trusted": (votes, [each.accuracy for each in design.margins]),
        "the same before discussion": (before, [each.accuracy for each in design.margins_before]),
        "trusted": (votes, [each.answered for each in design.margins]),
    }
    curves = [
        Curve(label, _beside(places, index, len(lines)), *split(values), style="path")
        for index, (label, (places, values)) in enumerate(lines.items())
    ]
    x = _steps("votes needed", range(min(votes + before), size + 1))
    marks = {"target": advice.choice.target.accuracy} if advice else {}
    title = f"What agreement is worth, {design.label}"
    return Plot(curves, x, Axis("share", limits=(0, 1), marks=marks), title)


def _labelled(studies: Sequence[CommitteeFocus]) -> Labelled:
    return [(each.label, each.design) for each in studies if each.design]


@COMPARISONS.plot("accuracy")
def compared_accuracy(studies: Sequence[CommitteeFocus]) -> Plot:
    most = max(each.findings.settings.rounds for each in studies)
    return accuracy_plot(_labelled(studies), most)


@COMPARISONS.plot("rounds")
def compared_rounds(studies: Sequence[CommitteeFocus]) -> Plot:
    designs = _labelled(studies)
    curves = [
        Curve(
            label,
            _beside(range(len(design.rounds)), index, len(designs)),
            *split([each.vote for each in design.rounds]),
            style="path",
        )
        for index, (label, design) in enumerate(designs)
    ]
    most = max((len(design.rounds) for _, design in designs), default=1)
    return Plot(curves, _steps(ROUND, range(most)), Axis("accuracy"), "Accuracy of the plurality")
