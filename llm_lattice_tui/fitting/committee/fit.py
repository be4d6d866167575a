"""The figures of a panel of agents from a log of their answers, with no model."""

from collections.abc import Mapping
from dataclasses import dataclass

from llm_lattice_tui.analysis.committee.panel import MIN_TO_SPLIT, MISSING, Panel, Votes, assess
from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.analysis.results import Estimates
from llm_lattice_tui.fitting.result import Fit
from llm_lattice_tui.importers.sheets import Sheet
from llm_lattice_tui.importers.votes.log import read_votes
from llm_lattice_tui.text import counted, listed, printable, shortened


@dataclass(frozen=True)
class FittedVotes(Fit):
    """The panel of one vote log. It has no J̃, since hard questions mislead all agents alike."""

    kind = "votes"

    panel: Panel

    def estimates(self) -> Estimates:
        return Estimates(panel=self.panel.row())


def fit_votes(sheet: Sheet, columns: Mapping[str, str]) -> FittedVotes:
    """Return the fit to one vote log. `columns` gives the file's names for some of ours."""
    log = read_votes(sheet, columns)
    panel = assess(log.votes)
    caveats = log.caveats + _caveats(log.votes, panel)
    return FittedVotes(sheet.path.stem, [sheet.path], None, caveats, panel)


def _caveats(votes: Votes, panel: Panel) -> list[Caveat]:
    caveats = []
    if missing := int((votes.answers == MISSING).sum()):
        count = f"{missing:,} of {votes.answers.size:,}"
        message = f"Missing answers ({count}) count as wrong, and cast no vote."
        caveats.append(Caveat("missing-answers", message))
    if panel.questions < MIN_TO_SPLIT:
        message = f"With {counted(panel.questions, 'question')}, no subset of agents is chosen."
        caveats.append(Caveat("few-questions", message))
    if panel.correlation.effective_size is None:
        message = f"There is no effective size: {_why_no_size(panel)}."
        caveats.append(Caveat("no-correlation", printable(message)))
    return caveats


def _why_no_size(panel: Panel) -> str:
    for accuracy, word in ((0, "never"), (1, "always")):
        if names := [each.name for each in panel.agents if each.accuracy.value == accuracy]:
            verb = "is" if len(names) == 1 else "are"
            return f"{shortened(listed(names), 200)} {verb} {word} right"
    if panel.correlation.error_correlation:
        return "the agents' errors cancel exactly"
    return "an agent has too few right answers, or too few wrong ones"
