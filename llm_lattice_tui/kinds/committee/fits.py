"""The figures of a panel of agents from a log of their answers, with no model."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from llm_lattice_tui.base.paths import unpacked_name
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted, listed, printable, quoted, shortened
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.scoring.answer import against_constant
from llm_lattice_tui.kinds.committee.scoring.panel import MIN_TO_SPLIT, Panel, assess
from llm_lattice_tui.kinds.committee.scoring.votes import ABSTAINS, BLANK, RIGHT, UNASKED
from llm_lattice_tui.kinds.committee.votes.columns import COLUMNS, USUAL_NAMES, is_vote_log
from llm_lattice_tui.kinds.committee.votes.joining import by_task, join
from llm_lattice_tui.kinds.committee.votes.log import VoteLog, read_votes
from llm_lattice_tui.kinds.committee.votes.parts import Part
from llm_lattice_tui.kinds.committee.votes.readings import Reading
from llm_lattice_tui.kinds.committee.votes.replies import ReadReply
from llm_lattice_tui.kinds.committee.votes.rows import Rows, read_rows
from llm_lattice_tui.kinds.committee.votes.singles import REPLIES, read_table
from llm_lattice_tui.kinds.committee.votes.tools import read_tool_log, stands_beside_logs
from llm_lattice_tui.stats.estimate import Caveat, Estimates
from llm_lattice_tui.stats.shares import share
from llm_lattice_tui.study.fits import FitOptions, LeftOut, LogFiles, LogFit
from llm_lattice_tui.study.form import FIRST_ROWS, Understood
from llm_lattice_tui.study.gate import Gated
from llm_lattice_tui.tables.delimited import tidy
from llm_lattice_tui.tables.sheets import Sheet, require_known

# Models leave some replies unreadable, but more blanks than this suggest questions never put.
FEW_BLANKS = 0.2
NO_VOTES = {BLANK: "(blank)", ABSTAINS: "(no vote)", UNASKED: "(unasked)"}


@dataclass(frozen=True)
class FittedVotes(LogFit):
    """The panel of one vote log. It has no J̃, since hard questions mislead all agents alike."""

    kind = "committee"

    panel: Panel
    # The panel under each other reading that the log allows, by what sets that reading apart.
    other_readings: dict[str, Panel]
    understood: Understood
    replies: list[ReadReply]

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
                panel.verdict or "missing, since a vote needs two agents",
                panel.estimates,
                panel.recall,
                against_constant(panel.constant, panel.subject, panel.last.vote),
            )
            for label, panel in {self.name: self.panel, **others}.items()
        ]


class VoteLogs(LogFiles):
    """The logs of what agents answered. Those of one model each are joined, task by task."""

    HINTS = USUAL_NAMES
    WHAT, PLACE = "vote log", 3

    def __init__(self, options: FitOptions) -> None:
        super().__init__(options)
        self._reading = Reading(options.blank, options.abstain)
        self._fits: list[FittedVotes] = []
        self._parts: list[Part] = []
        # A table that is joined with no other is fitted as it stands.
        self._tables: dict[Path, tuple[Sheet, Rows]] = {}

    @property
    def own_options(self) -> str:
        return "" if self._reading == Reading() else "--blank and --abstain"

    def needs_every_column(self, names: list[str]) -> bool:
        return is_vote_log(names, self.options.columns)

    def take_file(self, path: Path) -> bool:
        if stands_beside_logs(path):
            return True
        if part := read_tool_log(path, self.options.columns.get("score")):
            self._parts.append(part)
        return bool(part)

    def take(self, sheet: Sheet) -> bool:
        if not self.needs_every_column(sheet.names):
            return False
        sheet, rows, part = read_table(sheet, self.options.columns)
        if part:
            self._parts.append(part)
            self._tables[part.path] = sheet, rows
        else:
            self._fits.append(fit_votes(sheet, rows, self.options.columns, self._reading))
        return True

    def fits(self, in_trees: Set[Path], progress: Progress) -> list[FittedVotes]:
        joined = []
        for parts in by_task(self._parts, in_trees):
            progress.check()
            try:
                joined.append(self._joined(parts))
            except InputError as error:
                self.left_out.append(LeftOut(parts[0].path, str(error), bad=True))
        return self._fits + joined

    def require_whole(self, unread: Sequence[LeftOut]) -> None:
        """Refuse such a file beside those of one model each, since the vote may lack an agent."""
        folders = {part.path.parent for part in self._parts}
        for each in unread:
            if each.path.parent in folders:
                raise InputError(
                    f"{each.message}. Without that file the vote may lack an agent, so mend it, "
                    "or name only the others"
                )

    def _joined(self, parts: list[Part]) -> FittedVotes:
        """Return the fit to files of one model each."""
        given, first = self.options.columns, parts[0]
        if len(parts) == 1 and first.path in self._tables:
            sheet, rows = self._tables[first.path]
            agent = pl.lit(first.model or unpacked_name(first.path).stem)
            if first.model or tidy(rows.frame["agent"][0]) in REPLIES:
                rows = replace(rows, frame=rows.frame.with_columns(agent=agent))
            return fit_votes(sheet, rows, given, self._reading)
        require_known(given, COLUMNS)
        sheet = join(parts, given.get("question"))
        columns = {ours: given[ours] for ours in ("agents", "score") if ours in given}
        rows = read_rows(sheet, {**columns, "answer": "answer"})
        fit = fit_votes(sheet, rows, columns, self._reading)
        models = {part.model for part in parts}
        return replace(
            fit,
            name=max(part.task for part in parts) or sheet.path.name,
            paths=[part.path for part in parts],
            model=models.pop() if len(models) == 1 else None,
            caveats=fit.caveats + [each for part in parts for each in part.caveats],
        )


LOGS = VoteLogs


def fit_votes(
    sheet: Sheet, rows: Rows, columns: Mapping[str, str], reading: Reading
) -> FittedVotes:
    """Return the fit to one vote log. `columns` gives the file's names for some of ours."""
    log = read_votes(sheet, rows, columns, reading)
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
    return FittedVotes(name, [sheet.path], None, caveats, panel, others, understood, log.replies)


def _understood(log: VoteLog) -> Understood:
    """Return what each agent is taken to have answered to the first questions, at first."""
    votes = log.votes

    def cell(code: int, gold: str) -> str:
        if code > RIGHT:
            # Answers are compared in lower case.
            wrong = votes.wrong[code - RIGHT - 1]
            return wrong.upper() if gold.isupper() else wrong
        return f"{gold} ✓" if code == RIGHT else NO_VOTES[code]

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
    if not panel.has_vote:
        figures = {"single": "the agent's accuracy"}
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
    if not panel.has_vote:
        return []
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
