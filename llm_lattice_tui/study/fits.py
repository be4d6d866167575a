"""What every fit has, whichever kind of study its files came from."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

import polars as pl

from llm_lattice_tui.agents.logged import LogOrigin
from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.base.paths import unpacked_name
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.base.text import counted, listed, printable, shortened
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset.grid import round_temperature
from llm_lattice_tui.stats.estimate import Caveat, Estimates
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.form import Understood
from llm_lattice_tui.study.gate import Gated
from llm_lattice_tui.tables.sheets import Sheet

MAX_SAMPLES = 10**9


@dataclass(frozen=True)
class LogFit(ABC):
    """The fit to the files of one model."""

    # The kind of study, spelled as in `preset.kind`.
    kind: ClassVar[str]

    name: str
    paths: list[Path]
    model: str | None
    caveats: list[Caveat]

    @property
    def path(self) -> Path:
        """Return the file that was fitted, or the folder of the first if there are several."""
        return self.paths[0] if len(self.paths) == 1 else self.paths[0].parent

    @abstractmethod
    def estimates(self) -> Estimates:
        """Return the fitted numbers."""

    def gated(self) -> list[Gated]:
        """Return what a gate sees of this fit."""
        raise InputError(printable(f"--require is for vote logs, and {self.path} is none"))

    def recording(self) -> Recording:
        """Return an agent who answers as those in the log did, or raise InputError."""
        raise InputError(
            printable(
                f"--save: {self.path} holds answers to its own questions, which make no agent. "
                "It takes a lattice's updates, a group's curves or a game's log"
            )
        )

    def origin(self, temperatures: Iterable[float | None], remarks: Iterable[str]) -> LogOrigin:
        """Return what a recording says of this log. A temperature that it lacks is None."""
        stated = sorted({each for each in temperatures if each is not None})
        return LogOrigin(name=printable(self.path.name), temperatures=stated, remarks=[*remarks])

    def first_rows(self) -> Understood | None:
        """Return the log's first rows as they were understood, if that says more than the file."""
        return None

    def settings(self) -> dict[str, Any]:
        """Return the choices that shaped this kind of fit, as JSON data."""
        return {}

    def document(self) -> dict[str, Any]:
        """Return the whole fit as JSON data."""
        return {
            "name": self.name,
            "path": str(self.path),
            "model": self.model,
            "source": "log",
            **self.settings(),
            **self.estimates(),
            "warnings": [vars(caveat) for caveat in self.caveats],
        }


@dataclass(frozen=True)
class FitOptions:
    """What the user said about the files, under the names of the options of `fit`."""

    flip: str | None = None
    pool: int = 1
    # The files' names for some of our columns.
    columns: Mapping[str, str] = field(default_factory=dict)
    blank: str | None = None
    abstain: Sequence[str] | None = None
    # That of the files which state none.
    temperature: float | None = None
    # The replies behind each chance of a curve that has no counts.
    samples: int | None = None
    # The meetings that the agents of a game remembered.
    memory: int | None = None
    # The words of a game, in their order.
    labels: Sequence[str] | None = None

    def __post_init__(self) -> None:
        if self.temperature is not None and not (
            self.temperature == 0 or 1e-9 <= self.temperature <= 1e6
        ):
            raise InputError(f"-T {self.temperature:g} is not a possible temperature")
        if self.samples is not None and not 1 <= self.samples <= MAX_SAMPLES:
            raise InputError(f"--samples must be from 1 to {MAX_SAMPLES:,}, but is {self.samples}")

    def with_temperature(self, path: Path, rows: pl.DataFrame) -> pl.DataFrame:
        """Return a file's rows with the given temperature, unless the file states another."""
        if self.temperature is None:
            return rows
        given = round_temperature(self.temperature)
        if other := {*rows["temperature"].drop_nulls().unique()} - {given}:
            raise InputError(
                f"{path} is at T = {min(other):g}, and -T {given:g} is for logs that state none"
            )
        return rows.with_columns(temperature=pl.lit(given))


class LogFiles(ABC):
    """Gathers the files of one kind among those that `fit` reads, and then fits them."""

    # The names of columns that mark a header, and further ones that make a line likely to be it.
    NAMES: ClassVar[Set[str]] = frozenset()
    HINTS: ClassVar[Set[str]] = frozenset()
    # What one such file is called.
    WHAT: ClassVar[str]
    # Where its fits stand among those of other kinds.
    PLACE: ClassVar[int]
    HAS_TEMPERATURE: ClassVar[bool] = False

    def __init__(self, options: FitOptions) -> None:
        self.options = options
        self.paths: list[Path] = []
        # The files that were taken, and then could not be fitted.
        self.left_out: list[LeftOut] = []

    @staticmethod
    def in_study(folder: Folder) -> list[Path]:
        """Return the files of a results folder of this kind that can be fitted."""
        return []

    def needs_every_column(self, names: list[str]) -> bool:
        """Return whether a table with these columns is of this kind, and must be read whole."""
        return False

    def take_file(self, path: Path) -> bool:
        """Read a file that is no table if it is of this kind, and return whether it is."""
        return False

    @abstractmethod
    def take(self, sheet: Sheet) -> bool:
        """Read a table if it is of this kind, and return whether it is."""

    @abstractmethod
    def fits(self, in_trees: Set[Path], progress: Progress) -> Sequence[LogFit]:
        """Return the fits of the files that were taken. A folder held those `in_trees`."""

    def require_whole(self, unread: Sequence["LeftOut"]) -> None:  # noqa: B027
        """Refuse files that could not be read, if the fits would be wrong without them."""

    @property
    def own_options(self) -> str:
        """The names of the options that only this kind has a use for, if any was given."""
        return ""


LOG_FILES = Parts[type[LogFiles]]("fits", "LOGS")


@dataclass(frozen=True)
class LeftOut:
    """A file that could not be fitted."""

    path: Path
    # The file's name and the cause.
    message: str
    # False for a table that has none of the columns of a curve or a log.
    bad: bool

    @property
    def brief(self) -> str:
        return self.message if self.bad else f"{self.path}: no curve, log of updates or votes"


@dataclass(frozen=True)
class Fits:
    """All that some files gave."""

    fits: list[LogFit]
    # The bad files come first.
    left_out: list[LeftOut]
    # A sentence on each file that is not in Unicode.
    encodings: list[str] = field(default_factory=list)

    def gated(self) -> list[Gated]:
        """Return what a gate sees. A file that could not be read meets no condition."""
        unread = [
            Gated(printable(unpacked_name(each.path).stem), objection=each.message)
            for each in self.left_out
            if each.bad
        ]
        return [gated for each in self.fits for gated in each.gated()] + unread

    def recording(self) -> Recording:
        """Return the recording of the one agent in the files, all of which must have been read."""
        if bad := [each for each in self.left_out if each.bad]:
            raise InputError(f"--save needs every file, but {bad[0].message}")
        if len(self.fits) > 1:
            names = shortened(listed(each.name for each in self.fits), 200)
            raise InputError(
                printable(
                    f"--save takes the logs of one agent, but these give {len(self.fits)} fits "
                    f"({names}); name the files of one"
                )
            )
        return self.fits[0].recording()

    def left_out_rows(self) -> list[dict[str, str]]:
        return [{"path": str(each.path), "message": each.message} for each in self.left_out]

    def caveats(self) -> list[Caveat]:
        """Return a warning on the files that were left out, and on those that are not Unicode."""
        caveats = [Caveat("encoding", sentence) for sentence in self.encodings]
        if not self.left_out:
            return caveats
        bad = sum(each.bad for each in self.left_out)
        counts = {"could not be read": bad, "held no curve or log": len(self.left_out) - bad}
        parts = [f"{counted(count, 'file')} {fate}" for fate, count in counts.items() if count]
        first = printable(self.left_out[0].brief)
        return [Caveat("left-out", f"{', and '.join(parts)}. The first: {first}"), *caveats]
