"""A user's data file, of which it is not yet known whether it holds questions, a graph or a log."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, get_args

from llm_lattice_tui.base.disk import MIB
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.jobs.fields import (
    NONE,
    Texts,
    assignments,
    named_in,
    offered,
    settings_of,
    words,
)
from llm_lattice_tui.jobs.fitting import fit_logs
from llm_lattice_tui.preset.loading import build_preset
from llm_lattice_tui.preset.overrides import split_assignment
from llm_lattice_tui.preset.prompt import Flip
from llm_lattice_tui.study.fits import LOG_FILES, FitOptions, Fits
from llm_lattice_tui.study.form import FIRST_ROWS, FORMS, Field, Understood, column_field
from llm_lattice_tui.tables.sheets import MissingColumn, read_sheet

# A file is read as the input of a kind, which goes by that kind's name, or as a log.
LOG = "log"
# The rows of a larger file are shown only as its reader gives them.
MAX_PREVIEWED = 64 * MIB
_LOG_COLUMNS = {
    "gold": "The column with the right answers.",
    "question": "The column that tells the questions apart.",
    "agents": "The columns that each hold one agent's answers.",
    "agent": "The column that says who answered.",
    "answer": "The column with what was answered.",
    "round": "The column with the round of the discussion.",
    "score": "The score of an evaluation tool that says which replies are right.",
    "after": "The column with an agent's spin after its update.",
    "n": "The column with the number of updates in a row's bin.",
    "size": "The column with the size of the crowd.",
}
LOG_FIELDS = (
    *(
        replace(
            column_field(f"column.{name}", f"{name.title()} in", about, several=name == "agents"),
            is_rare=True,
        )
        for name, about in _LOG_COLUMNS.items()
    ),
    Field(
        "log.blank",
        "Blank answers",
        "Whether an empty answer in a vote log is wrong, or was never asked for.",
        "choice",
        ("wrong", "unasked"),
        option="--blank ",
    ),
    Field(
        "log.abstain",
        "No vote",
        "The answers that cast no vote, besides the usual ones.",
        "answers",
        option="--abstain ",
    ),
    Field(
        "log.flip",
        "Flip",
        "How a lattice log's sector −1 was flipped.",
        "choice",
        get_args(Flip),
        option="--flip ",
    ),
    Field(
        "columns",
        "Other columns",
        "The file's names for ours, as in k=sum after=spin.",
        "text",
        option="--column OURS=",
    ),
)


def ways_to_read() -> dict[str, str]:
    """Return what a file holds if it is read in each way. Of kinds that read alike, the first."""
    kinds: dict[str, str] = {}
    for kind, form in FORMS.items():
        if form.file and form.file.what not in kinds.values():
            kinds[kind] = form.file.what
    return kinds | {LOG: "a log"}


def reading_fields(way: str) -> Sequence[Field]:
    if way == LOG:
        return LOG_FIELDS
    file = FORMS[way].file
    return file.reading if file else ()


def as_saved(path: Path) -> Understood:
    """Return a table's first rows before any cell has a meaning, or no rows if it is no table."""
    names = {name for files in LOG_FILES.values() for name in (*files.NAMES, *files.HINTS)}
    names |= {name for form in FORMS.values() if form.file for name in form.file.names}
    try:
        sheet = read_sheet(path, names, verbatim=True, limit=MAX_PREVIEWED)
        records = [dict(cells) for _, cells in sheet.records(FIRST_ROWS)]
    except InputError:  # its reader names the cause
        return Understood("", is_raw=True)
    headings = [*dict.fromkeys(name for record in records for name in record if name)]
    rows = [[_cell(record.get(name)) for name in headings] for record in records]
    return Understood(sheet.remark, headings, rows, is_raw=True)


def _cell(value: object) -> str:
    return "" if value is None else " ".join(str(value).split())


class FileReading(NamedTuple):
    """A file that was read in one way."""

    way: str
    understood: Understood
    # Only a log has these.
    fits: Fits | None = None


def read_as(path: Path, way: str, texts: Texts, progress: Progress) -> FileReading:
    """Return the file as it is read in this way with these fields, or raise InputError."""
    settings = settings_of(reading_fields(way), texts)
    if way != LOG:
        file = FORMS[way].file
        assert file
        # The agent has no bearing on how a file is read.
        new = {"name": way, "agent": {"model": "any"}, **FORMS[way].new}
        preset = build_preset(new, {file.field.key: str(path), **settings}, path.name)
        return FileReading(way, file.read(path, preset))
    typed = assignments("columns", texts.get("columns", ""))
    pairs = (split_assignment(each, "--column") for each in typed)
    columns = {ours: theirs.strip("\"'") for ours, theirs in pairs}
    for key, theirs in settings.items():
        if key.startswith("column."):
            columns[key.removeprefix("column.")] = theirs
    abstain = texts.get("log.abstain", "")
    no_votes = [""] if abstain == NONE else words(abstain) or None
    flip, blank = settings.get("log.flip"), settings.get("log.blank")
    fits = fit_logs([path], FitOptions(flip, 1, columns, blank, no_votes), progress)
    what = " and ".join(dict.fromkeys(LOG_FILES[each.kind].WHAT for each in fits.fits))
    understood = fits.fits[0].first_rows() or as_saved(path)._replace(
        sentences=f"Read as a {what}."
    )
    return FileReading(way, understood, fits)


@dataclass(frozen=True)
class DataFile:
    """A file, and what came of reading it in each way with nothing said about it."""

    path: Path
    outcomes: dict[str, FileReading | InputError]

    @classmethod
    def of(cls, path: Path, progress: Progress) -> "DataFile":
        """Try every way. Raise InputError if one fault, such as a damaged file, stops them all."""
        outcomes: dict[str, FileReading | InputError] = {}
        for way in [LOG] if path.is_dir() else ways_to_read():
            try:
                outcomes[way] = read_as(path, way, {}, progress)
            except InputError as error:
                outcomes[way] = error
            progress.check()
        errors = [each for each in outcomes.values() if isinstance(each, InputError)]
        if len(errors) == len(outcomes) and len({*map(str, errors)}) == 1:
            raise errors[0]
        return cls(path, outcomes)

    def _reads_or_asks(self, way: str) -> bool:
        """Return whether a way reads the file, or would with one of the values that it offers."""
        outcome = self.outcomes[way]
        if isinstance(outcome, FileReading):
            return True
        return any(offered(field, str(outcome)) for field in reading_fields(way))

    def _has_columns_for(self, way: str) -> bool:
        """Return whether a way that failed found the columns that mark its kind of file."""
        error = self.outcomes[way]
        form = FORMS.get(way)
        if form and form.file and not form.file.names:
            # A graph needs no header, so only a question about its settings shows that it is one.
            return bool(named_in(reading_fields(way), str(error)))
        return not isinstance(error, MissingColumn)

    @property
    def likely(self) -> list[str]:
        """The ways in which the file may be meant, the likeliest first."""
        # A log of votes holds its questions too, so of the two it is the likelier.
        ways = sorted(self.outcomes, key=lambda way: way != LOG)
        fitting = [way for way in ways if self._reads_or_asks(way)]
        return fitting + [way for way in ways if way not in fitting and self._has_columns_for(way)]

    @property
    def certain(self) -> FileReading | None:
        """The reading of the file, if there can be no other."""
        first, *others = self.likely or [""]
        outcome = self.outcomes.get(first)
        if not isinstance(outcome, FileReading):
            return None
        if first == LOG:
            others = [way for way in others if isinstance(self.outcomes[way], FileReading)]
        return None if others else outcome

    def doubt(self) -> str:
        """Return why the viewer has to say what the file holds, or "" if that is clear."""
        whats = ways_to_read()
        if len(self.likely) > 1:
            return f"This could be {' or '.join(whats[way] for way in self.likely)}. Which is it?"
        if self.likely:
            return ""
        return printable(f"Say what {self.path.name} holds: no columns of it are known by name.")
