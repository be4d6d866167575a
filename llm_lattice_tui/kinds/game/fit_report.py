"""The report on a game's log."""

from functools import partial

from llm_lattice_tui.base.text import counted, listed
from llm_lattice_tui.kinds.game import answer, listings
from llm_lattice_tui.kinds.game.fits import FittedGame
from llm_lattice_tui.kinds.game.plots import PLOTS, mirror_images, one_and_the_crowd
from llm_lattice_tui.report.document import Chapter
from llm_lattice_tui.report.plot import Gallery, Plot

FIT_PLOTS = Gallery[FittedGame](like=PLOTS)


@FIT_PLOTS.plot("wins")
def wins(fit: FittedGame) -> Plot:
    return one_and_the_crowd(fit.points, fit.labels)


@FIT_PLOTS.plot("mirrors")
def mirrors(fit: FittedGame) -> Plot:
    return mirror_images([(fit.odds, fit.mirrors)], fit.labels)


def chapter_of(fit: FittedGame) -> Chapter:
    runs = fit.play.runs
    about = [counted(len(runs), "run"), counted(sum(len(run.words) for run in runs), "meeting")]
    about.append(f"memory {fit.memory}")
    if fit.temperature is not None:
        about.append(f"T = {fit.temperature:g}")
    summary = listings.summary(fit.points, fit.biases, fit.labels)
    tables = [summary, listings.mirrors(fit.mirrors, fit.labels)]
    return Chapter(
        fit.name,
        " · ".join(about),
        fit.caveats,
        fit.answer.sentences,
        [each for each in tables if each.rows],
        summary=summary if summary.rows else None,
        notes=[*_winners(fit), *answer.describe_mirrors(fit.mirrors, fit.labels), *_memory(fit)],
        plots=partial(FIT_PLOTS.draw, fit),
    )


def _winners(fit: FittedGame) -> list[str]:
    """Return how many runs each word won, in the crowd that the answer is about."""
    if not (fit.points and (point := answer.shown_point(fit.points)).agreed):
        return []
    ranked = sorted(range(len(fit.labels)), key=lambda word: -point.won[word])
    counts = (
        f"{answer.name_of(fit.labels, word)} wins {point.won[word]:,}"
        for word in ranked
        if point.won[word]
    )
    return [f"Of {counted(point.runs, 'run')} of {point.agents:,} agents, {listed(counts)}."]


def _memory(fit: FittedGame) -> list[str]:
    return [f"{remark} Give another with --memory." for remark in fit.memory_remarks]
