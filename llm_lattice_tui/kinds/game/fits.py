"""Who wins, and why, in the logs of a naming game, with no model and no results folder."""

from collections import defaultdict
from collections.abc import Sequence, Set
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from llm_lattice_tui.agents.logged import LOG, NO_PROMPT
from llm_lattice_tui.agents.recording import MemoryTallies, RecordedMember, Recording
from llm_lattice_tui.base.paths import unpacked_name
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted, printable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.game import answer
from llm_lattice_tui.kinds.game.answer import Place, shown_point
from llm_lattice_tui.kinds.game.files import GAME_COLUMNS, REPLICA, is_game_log, read_game
from llm_lattice_tui.kinds.game.logged import LoggedRun, Play, play_of
from llm_lattice_tui.kinds.game.memory import Memory, parsed_memory
from llm_lattice_tui.kinds.game.mirrors import Mirrors, mirrors_of
from llm_lattice_tui.kinds.game.points import Bias, Ends, Point, apart_of, bias_of, point_of
from llm_lattice_tui.kinds.game.policy import Odds
from llm_lattice_tui.kinds.game.rows import mirror_rows, point_row
from llm_lattice_tui.kinds.game.settings import FIRST_VERDICT, MAX_MEMORY, GameSettings
from llm_lattice_tui.kinds.game.stored import alone_of
from llm_lattice_tui.llm.server import OWN_TEMPERATURE
from llm_lattice_tui.preset.member import ONLY_MEMBER
from llm_lattice_tui.preset.prompt import PromptSettings
from llm_lattice_tui.stats.agreement import PlainAnswer
from llm_lattice_tui.stats.estimate import Caveat, Estimate, Estimates
from llm_lattice_tui.study.fits import FitOptions, LeftOut, LogFiles, LogFit
from llm_lattice_tui.tables import cells
from llm_lattice_tui.tables.sheets import Sheet

PAPERS_MEMORY: int = GameSettings.model_fields["memory"].default


@dataclass(frozen=True)
class FittedGame(LogFit):
    """The play of one model at one temperature."""

    kind = "game"

    labels: list[str]
    temperature: float | None
    memory: int
    is_memory_given: bool
    play: Play

    @cached_property
    def odds(self) -> dict[Memory, Odds]:
        return {
            parsed_memory(key): Odds(np.array(tally) / sum(tally), replies=sum(tally))
            for key, tally in self.play.tallies.items()
        }

    @cached_property
    def _originals(self) -> list[Point]:
        """The points of the runs that are no copies, on which every error and claim rests."""
        return self._points([run for run in self.play.runs if not run.is_copy])

    @cached_property
    def points(self) -> list[Point]:
        """The points of all runs that are long enough to agree, by size."""
        both = zip(self._points(self.play.runs), self._originals, strict=True)
        return [_with_errors_of(*pair) for pair in both]

    def _points(self, runs: Sequence[LoggedRun]) -> list[Point]:
        words, alone, points = len(self.labels), alone_of(self.odds[()]), []
        temperature = OWN_TEMPERATURE if self.temperature is None else self.temperature
        runs = [run for run in runs if run.sweeps >= FIRST_VERDICT]
        for size in sorted({run.size for run in runs}):
            own = [run for run in runs if run.size == size]
            ends = Ends(*np.array([run.end(words) for run in own]).T)
            point = point_of(size, temperature, size, ends, alone, words)
            left = [own[index] for index in np.flatnonzero(ends.winners < 0)]
            matches = np.array([run.last_matches for run in left])
            apart = apart_of(matches, np.array([run.last_shares(words) for run in left]))
            points.append(replace(point, apart=apart and apart._replace(divided=0)))
        return points

    @cached_property
    def mirrors(self) -> Mirrors:
        has_many_words = len(self.labels) > 2
        word = shown_point(self.points).favourite if self.points and has_many_words else 0
        return mirrors_of(self.odds, word)

    @cached_property
    def biases(self) -> dict[Place, Bias]:
        return {
            (each.size, each.temperature): bias_of(each, self.mirrors.unequal, len(self.points))
            for each in self._originals
        }

    @property
    def answer(self) -> PlainAnswer:
        if not self.points:
            return PlainAnswer(["The runs are too short to tell whether the agents agree."])
        point = shown_point(self.points)
        longest = max(run.sweeps for run in self.play.runs)
        sentences = answer.agreement(self.points, longest, labels=self.labels)
        sentences += answer.who_picks(self.points, self.biases, self.labels)
        word = self.biases[point.size, point.temperature].word
        return PlainAnswer(sentences, None if word is None else self.labels[word])

    @property
    def memory_remarks(self) -> list[str]:
        if self.is_memory_given:
            return []
        return [f"A log does not say how long a memory is; the paper's {self.memory} is assumed."]

    def estimates(self) -> Estimates:
        stated, found = {"temperature": self.temperature}, self.answer
        shown = shown_point(self.points) if self.points else None
        return Estimates(
            points=[
                point_row(each, self.biases[each.size, each.temperature], self.labels) | stated
                for each in self.points
            ],
            mirrors=[
                stated | {"member": ONLY_MEMBER} | row
                for row in mirror_rows(self.mirrors, self.labels)
            ],
            conclusion={
                "text": " ".join(found.sentences),
                "winner": found.winner,
                "bias": shown and self.biases[shown.size, shown.temperature].name,
            },
        )

    def settings(self) -> dict[str, Any]:
        return {"memory": self.memory, "labels": self.labels}

    def recording(self) -> Recording:
        longer = [each.message for each in self.caveats if each.code == "longer-memory"]
        log = self.origin([self.temperature], self.memory_remarks + longer)
        member = RecordedMember(
            name=ONLY_MEMBER,
            model=self.model or self.name,
            mode="sampled",
            system="",
            memories=MemoryTallies(temperature=self.temperature, tallies=self.play.tallies),
        )
        return Recording(
            kind=self.kind,
            memory=self.memory,
            prompt=PromptSettings(template=NO_PROMPT, labels=self.labels),
            provenance={LOG: log.model_dump()},
            members=[member],
        )


def _with_errors_of(point: Point, other: Point) -> Point:
    def with_error(estimate: Estimate, source: Estimate) -> Estimate:
        return Estimate(estimate.value, source.err)

    fraction = with_error(point.consensus_fraction, other.consensus_fraction)
    point = replace(point, consensus_fraction=fraction)
    if not (point.consensus_time and other.consensus_time and point.wins and other.wins):
        return point
    time = with_error(point.consensus_time, other.consensus_time)
    return replace(point, consensus_time=time, wins=[*map(with_error, point.wins, other.wins)])


class GameLogs(LogFiles):
    """The logs of games. Files are joined if they name one model, or each hold a single run."""

    NAMES = frozenset({*GAME_COLUMNS, REPLICA})
    WHAT, PLACE = "game log", 4
    HAS_TEMPERATURE = True

    def __init__(self, options: FitOptions) -> None:
        if options.memory is not None and not 1 <= options.memory <= MAX_MEMORY:
            raise InputError(f"--memory must be from 1 to {MAX_MEMORY:,}, but is {options.memory}")
        super().__init__(options)
        self._meetings: dict[tuple[Any, ...], dict[Path, pl.DataFrame]] = defaultdict(dict)
        self._labels: dict[tuple[Any, ...], list[str]] = {}

    @property
    def own_options(self) -> str:
        return "--memory and --label" if self.options.memory or self.options.labels else ""

    def take(self, sheet: Sheet) -> bool:
        if not is_game_log(sheet.names, self.options.columns):
            return False
        path, log = sheet.path, read_game(sheet, self.options.columns, self.options.labels)
        meetings = self.options.with_temperature(path, log.meetings)
        is_one_run = meetings["run"].has_nulls()
        run = pl.concat_str(pl.lit(f"{len(self.paths)} "), "run", ignore_nulls=True)
        parts = meetings.with_columns(run=run).partition_by("model", "temperature", as_dict=True)
        for (model, temperature), own in parts.items():
            origin = model or (path.parent if is_one_run else path)
            key = origin, temperature, *map(cells.spelling, log.words)
            self._meetings[key][path] = own
            self._labels.setdefault(key, log.words)
        return True

    def fits(self, in_trees: Set[Path], progress: Progress) -> list[FittedGame]:
        fits = []
        for key, files in self._meetings.items():
            fit = self._fit(files, self._labels[key])
            if fit.is_memory_given or not fit.play.remembers_more:
                fits.append(fit)
                continue
            message = (
                f"{fit.path}: what its agents say depends on more than their last {fit.memory} "
                "meetings, the paper's memory; give theirs with --memory"
            )
            self.left_out.append(LeftOut(fit.path, printable(message), bad=True))
        names = [each.name for each in fits]
        return [_told_apart(each) if names.count(each.name) > 1 else each for each in fits]

    def _fit(self, files: dict[Path, pl.DataFrame], labels: list[str]) -> FittedGame:
        meetings, paths, given = pl.concat(files.values()), [*files], self.options.memory
        model, temperature = meetings["model"][0], meetings["temperature"][0]
        memory = given or PAPERS_MEMORY
        play = play_of(meetings, memory, len(labels))
        name = model or (unpacked_name(paths[0]).stem if len(paths) == 1 else paths[0].parent.name)
        fit = FittedGame(
            printable(name), paths, model, [], labels, temperature, memory, bool(given), play
        )
        fit.caveats.extend(_caveats(fit))
        return fit


LOGS = GameLogs


def _told_apart(fit: FittedGame) -> FittedGame:
    """Return the fit with its temperature and its words in its name."""
    at = "" if fit.temperature is None else f" at T = {fit.temperature:g}"
    return replace(fit, name=printable(f"{fit.name}{at} ({', '.join(fit.labels)})"))


def _caveats(fit: FittedGame) -> list[Caveat]:
    runs, found = fit.play.runs, {}
    if copies := sum(run.is_copy for run in runs):
        found["copied-runs"] = (
            f"The log repeats {counted(copies, 'run')}, meeting for meeting. The counts and shares "
            f"of runs include the repeats, but errors and tallies rest on the other "
            f"{len(runs) - copies:,}."
        )
    if short := sum(run.sweeps < FIRST_VERDICT for run in runs):
        found["short-run"] = (
            f"No run is judged before sweep {FIRST_VERDICT}, which leaves out "
            f"{counted(short, 'run')}. The tallies include every run."
        )
    if cut := sum(each.runs - each.agreed for each in fit.points):
        found["time-limit"] = (
            f"The log ends before agreement in {counted(cut, 'run')}, which might have agreed "
            "later. The time and the wins are those of the other runs."
        )
    if fit.play.remembers_more:
        found["longer-memory"] = (
            f"The log's agents heed more than their last {counted(fit.memory, 'meeting')}. They "
            "remember more, or are not all alike, and the tallies average over that."
        )
    if len(fit.paths) > 1 and not fit.model:
        found["pooled-files"] = f"Each of {len(fit.paths):,} files is taken as a run of one model."
    return [Caveat(*each) for each in found.items()]
