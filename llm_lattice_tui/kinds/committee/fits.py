"""The figures of a panel of agents from a log of their answers, with no model."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from llm_lattice_tui.base.paths import unpacked_name
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted, listed, printable, quoted, shortened
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.scoring.answer import against_constant
from llm_lattice_tui.kinds.committee.scoring.panel import MIN_TO_SPLIT, Panel, assess
from llm_lattice_tui.kinds.committee.scoring.votes import ABSTAINS, BLANK, RIGHT, UNASKED
from llm_lattice_tui.kinds.committee.votes.columns import USUAL_NAMES, is_vote_log
from llm_lattice_tui.kinds.committee.votes.log import VoteLog, read_votes
from llm_lattice_tui.kinds.committee.votes.readings import Reading
from llm_lattice_tui.stats.estimate import Caveat, Estimates
from llm_lattice_tui.stats.shares import share
from llm_lattice_tui.study.fits import FitOptions, LogFiles, LogFit
from llm_lattice_tui.study.form import FIRST_ROWS, Understood
from llm_lattice_tui.study.gate import Gated
from llm_lattice_tui.tables.sheets import Sheet

# Models leave some replies unreadable, but more blanks than this suggest questions never put.
FEW_BLANKS = 0.2


@dataclass(frozen=True)
class FittedVotes(LogFit):
    """The panel of one vote log. It has no J̃, since hard questions mislead all agents alike."""

    kind = "committee"

    panel: Panel
    # The panel under each other reading that the log allows, by what sets that reading apart.
    other_readings: dict[str, Panel]
    understood: Understood

    def estimates(self) -> Estimates:
        return Estimates(panel=self.panel.row())

    def first_rows(self) -> Understood:
        return self.understood

    def gated(self) -> list[Gated]:
        """Return what a gate sees. A condition must hold however the log is read."""
        others = {f"{self.name} with {how}": each for how, each in self.other_readings.items()}
        return [
            Gated(
                printable(label),
                panel.verdict,
                panel.estimates,
                panel.recall,
                against_constant(panel.constant, "the vote", panel.last.vote),
            )
            for label, panel in {self.name: self.panel, **others}.items()
        ]


class VoteLogs(LogFiles):
    """The logs of what several agents answered, each of which is fitted by itself."""

    HINTS = USUAL_NAMES
    WHAT, PLACE = "vote log", 3

    def __init__(self, options: FitOptions) -> None:
        super().__init__(options)
        self._reading = Reading(options.blank, options.abstain)
        self._fits: list[FittedVotes] = []

    @property
    def own_options(self) -> str:
        return "" if self._reading == Reading() else "--blank and --abstain"

    def needs_every_column(self, names: list[str]) -> bool:
        return is_vote_log(names, self.options.columns)

    def take(self, sheet: Sheet) -> bool:
        if is_own := self.needs_every_column(sheet.names):
            self._fits.append(fit_votes(sheet, self.options.columns, self._reading))
        return is_own

    def fits(self, in_trees: Set[Path], progress: Progress) -> list[FittedVotes]:
        return self._fits


LOGS = VoteLogs


def fit_votes(sheet: Sheet, columns: Mapping[str, str], reading: Reading) -> FittedVotes:
    """Return the fit to one vote log. `columns` gives the file's names for some of ours."""
    log = read_votes(sheet, columns, reading)
    panel, others = assess(log.votes), {}
    for doubt in log.doubts:
        others[doubt.label] = assess(doubt.votes, with_subset=False)
        if changed := _what_changes(panel, others[doubt.label]):
            raise InputError(
                printable(
                    f"{sheet.path}: {doubt.cause}, and {changed} depends on what that means. "
                    f"Add {doubt.advice}"
                )
            )
    caveats = log.caveats + _caveats(panel)
    name, understood = unpacked_name(sheet.path).stem, _understood(log)
    return FittedVotes(name, [sheet.path], None, caveats, panel, others, understood)


def _understood(log: VoteLog) -> Understood:
    """Return what each agent is taken to have answered to the first questions, at first."""
    votes = log.votes

    def cell(code: int, gold: str) -> str:
        if code > RIGHT:
            # Answers are compared in lower case.
            wrong = votes.wrong[code - RIGHT - 1]
            return wrong.upper() if gold.isupper() else wrong
        return {RIGHT: f"{gold} ✓", BLANK: "(blank)", ABSTAINS: "(no vote)", UNASKED: "(unasked)"}[
            code
        ]

    first = zip(votes.golds, votes.answers[0, :FIRST_ROWS].tolist(), strict=False)
    rows = [[gold, *(cell(code, gold) for code in codes)] for gold, codes in first]
    counts = f"{counted(len(votes.golds), 'question')} and {counted(len(votes.agents), 'agent')}"
    sentences = [f"Read as a vote log: {counts}.", *(each.message for each in log.caveats)]
    return Understood(" ".join(sentences), ["right answer", *votes.agents], rows)


def _what_changes(panel: Panel, other: Panel) -> str:
    """Return the conclusion that another reading of the log overturns, or "" if all stand."""
    if panel.verdict != other.verdict:
        return "the verdict"
    figures = {
        "vote": "the vote's accuracy",
        "best_single": "the best agent's accuracy",
        "gain_over_best_single": "the vote's gain",
    }
    for name, words in figures.items():
        ours, theirs = panel.estimates[name], other.estimates[name]
        if ours and theirs and not ours.low <= theirs.value <= ours.high:
            return words
    accuracies = {agent.name: agent.accuracy.value for agent in other.agents}
    for agent in panel.agents:
        moved = accuracies.get(agent.name, 0) > agent.accuracy.high
        silent = share((np.arange(agent.questions) < agent.silent).astype(float))
        if moved and silent and silent.low > FEW_BLANKS:
            return f"the accuracy of {quoted(agent.name, 40)}"
    return ""


def _caveats(panel: Panel) -> list[Caveat]:
    caveats = []
    count = counted(panel.put_to_all, "question")
    if panel.put_to_all < panel.questions:
        count += " that all agents were asked"
        message = "Each agent is scored, and compared, only on the questions that it was asked."
        caveats.append(Caveat("unasked", message))
    if panel.put_to_all < MIN_TO_SPLIT:
        caveats.append(Caveat("few-questions", f"With {count}, no subset of agents is chosen."))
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
    if not panel.put_to_all:
        return "no question was put to all agents"
    return "an agent has too few right answers, or too few wrong ones"
