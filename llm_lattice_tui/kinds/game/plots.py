"""The plots of a report on games."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.kinds.game.analysis import GameFocus
from llm_lattice_tui.kinds.game.answer import shown_point
from llm_lattice_tui.kinds.game.memory import Memory, shifted
from llm_lattice_tui.kinds.game.mirrors import Mirrors
from llm_lattice_tui.kinds.game.points import Point
from llm_lattice_tui.kinds.game.policy import Odds
from llm_lattice_tui.report.plot import Axis, Curve, Gallery, Plot, floats, split

PLOTS = Gallery[GameFocus]()
COMPARISONS = Gallery[Sequence[GameFocus]](like=PLOTS)
AGENTS = Axis("N", log=True, name="agents")
SHARE = (0, 1)
# The course of so many runs is drawn, and so many memories.
SHOWN_RUNS, SHOWN_MEMORIES = 12, 2000


def _agents(line: Sequence[Point]) -> Floats:
    return floats([each.agents for each in line])


def _columns(pairs: Sequence[tuple[float, float]]) -> tuple[Floats, Floats]:
    return floats([x for x, _ in pairs]), floats([y for _, y in pairs])


def _wins(label: str, line: Sequence[Point], word: int, colour: int | None = None) -> Curve:
    shares = split([each.wins[word] if each.wins else None for each in line])
    return Curve(label, _agents(line), *shares, style="path", colour=colour)


def _times(label: str, line: Sequence[Point]) -> Curve:
    return Curve(label, _agents(line), *split([each.consensus_time for each in line]), style="path")


def _favourite(focus: GameFocus) -> int:
    return shown_point(focus.line).favourite if focus.line else 0


@PLOTS.plot(
    "wins",
    "One agent and the crowd",
    "A word's share of the runs that agree, by the size of the crowd. At N = 1 stands how often an "
    "agent with no memory says it.",
)
def wins(focus: GameFocus) -> Plot:
    return one_and_the_crowd(focus.line, focus.findings.labels)


def one_and_the_crowd(line: Sequence[Point], labels: Sequence[str]) -> Plot:
    word = shown_point(line).favourite if line else 0
    curves = [_wins("the crowd", line, word, 0)]
    if line and (alone := line[-1].alone):
        curves.append(Curve("alone", floats([1]), *split([alone[word]]), style="points", colour=1))
    share = Axis(f"share of {labels[word]}", limits=SHARE, marks={"even": 1 / len(labels)})
    return Plot(curves, AGENTS, share, "Who picks the word")


@PLOTS.plot("agreement-time", "Time to agree", "The mean sweeps of the runs that agree, by size.")
def time(focus: GameFocus) -> Plot:
    return Plot([_times("", focus.line)], AGENTS, Axis("sweeps", limits=(0, None)), "Time to agree")


def _course(focus: GameFocus, value: pl.Expr) -> list[Curve]:
    own = [pl.col("size") == focus.size, pl.col("temperature") == focus.temperature]
    series = focus.findings.folder.read("series", *own, pl.col("replica") < SHOWN_RUNS)
    runs = series.sort("replica", "sweep").with_columns(y=value).partition_by("replica")
    return [Curve("", floats(each["sweep"]), floats(each["y"]), colour=0) for each in runs]


@PLOTS.plot(
    "matches", "Matches", "The share of each sweep's meetings that match, in the first runs."
)
def matches(focus: GameFocus) -> Plot:
    title = f"Matches at {focus.findings.settings.symbol} = {focus.size}"
    return Plot(
        _course(focus, pl.col("matches")), Axis("sweep"), Axis("matches", limits=SHARE), title
    )


@PLOTS.plot("words", "Words", "One word's share of those said in each sweep, in the first runs.")
def words(focus: GameFocus) -> Plot:
    word, findings = _favourite(focus), focus.findings
    share = Axis(f"share of {findings.labels[word]}", limits=SHARE)
    title = f"Words at {findings.settings.symbol} = {focus.size}"
    return Plot(_course(focus, pl.col("shares").list.get(word)), Axis("sweep"), share, title)


@PLOTS.plot(
    "mirrors",
    "Mirror images",
    "Each point is a memory and its mirror image. An even-handed agent lies on the diagonal, up to "
    "the noise of its replies.",
)
def mirrors(focus: GameFocus) -> Plot:
    findings = focus.findings
    own = [place for place in findings.policies if place[0] == focus.temperature]
    policies = [(findings.policies[place], findings.mirrors[place]) for place in own]
    return mirror_images(policies, findings.labels)


def mirror_images(
    policies: Sequence[tuple[Mapping[Memory, Odds], Mirrors]], labels: Sequence[str]
) -> Plot:
    alike, unequal = list[tuple[float, float]](), list[tuple[float, float]]()
    for known, found in policies if len(labels) == 2 else ():
        clear = {m for each in found.unequal for m in (each.memory, each.image)}
        for memory in sorted(known, key=len)[:SHOWN_MEMORIES]:
            if memory < (image := shifted(memory, 1, 2)) and image in known:
                chances = known[memory].chances[0], known[image].chances[1]
                (unequal if memory in clear else alike).append(chances)
    curves = [
        Curve(label, *_columns(pairs), style="points", colour=colour)
        for label, pairs, colour in (("not told apart", alike, 6), ("unequal", unequal, 5))
    ]
    if alike or unequal:
        curves.append(Curve("even-handed", floats(SHARE), floats(SHARE), dashed=True, colour=0))
    axes = f"P({labels[0]}) with a memory", f"P({labels[1]}) with its image"
    return Plot(curves, Axis(axes[0], limits=SHARE), Axis(axes[1], limits=SHARE), "Mirror images")


@PLOTS.plot(
    "tipping-share",
    "Tipping share",
    "The share of stubborn agents that turns half of the agreed crowds to each word, by size. A "
    "bound at 50% stands where half of the crowd is not enough.",
)
def tipping(focus: GameFocus) -> Plot:
    findings, curves = focus.findings, []
    for word, label in enumerate(findings.labels):
        found = [
            (point.agents, each.agents, each.lower, each.upper)
            for point in focus.line
            for each in findings.tipping_at(point)
            if each.word == word
        ]
        if not found:
            continue
        agents, *counts = floats(found).T
        share, lower, upper = (100 * each / agents for each in counts)
        # The 95% range spans four σ.
        error = (np.minimum(upper, 50) - np.minimum(lower, 50)) / 4
        holds = np.isinf(share)
        shown = np.where(holds, np.nan, share)
        curves += [
            Curve(f"to {label}", agents, shown, error, style="path", colour=word),
            Curve(
                f"to {label}: over half",
                agents[holds],
                np.full(holds.sum(), 50.0),
                style="bounds",
                colour=word,
            ),
        ]
    return Plot(curves, AGENTS, Axis("tipping share (%)", limits=(0, None)), "Tipping share")


@COMPARISONS.plot("wins", "Who picks the word", "The first word's share of the runs that agree.")
def compared_wins(studies: Sequence[GameFocus]) -> Plot:
    curves = [_wins(each.label, each.line, 0) for each in studies]
    firsts = {each.findings.labels[0] for each in studies}
    share = f"share of {firsts.pop() if len(firsts) == 1 else 'the first word'}"
    return Plot(curves, AGENTS, Axis(share, limits=SHARE), "Who picks the word")


@COMPARISONS.plot("agreement-time")
def compared_times(studies: Sequence[GameFocus]) -> Plot:
    curves = [_times(each.label, each.line) for each in studies]
    return Plot(curves, AGENTS, Axis("sweeps", limits=(0, None)), "Time to agree")
