"""What every fit has, whichever kind of study its files came from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.analysis.results import Estimates


@dataclass(frozen=True)
class Fit(ABC):
    """The fit to the files of one model."""

    # The kind of study, spelled as in `preset.kind`, or "votes".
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
