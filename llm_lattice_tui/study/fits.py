"""What every fit has, whichever kind of study its files came from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar

from llm_lattice_tui.base.paths import unpacked_name
from llm_lattice_tui.base.text import counted, printable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.stats.estimate import Caveat, Estimates
from llm_lattice_tui.study.gate import Gated


@dataclass(frozen=True)
class Fit(ABC):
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
            **self.estimates().document(),
            "warnings": [vars(caveat) for caveat in self.caveats],
        }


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

    fits: list[Fit]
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
