"""What the Python functions return."""

import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from llm_lattice_tui.base.paths import expanded
from llm_lattice_tui.base.text import printable, suggestion
from llm_lattice_tui.crowd.probing.probe import Probed
from llm_lattice_tui.crowd.probing.report import document_of_probes
from llm_lattice_tui.crowd.probing.verify import verification_document
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.report.document import Document
from llm_lattice_tui.report.kind import REPORTS
from llm_lattice_tui.report.studies import document_of
from llm_lattice_tui.stats.estimate import Caveat, Estimates
from llm_lattice_tui.study.findings import Findings
from llm_lattice_tui.study.fits import LogFit

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class _Result:
    """The estimates under the keys of the JSON output. Those of another kind of study are empty."""

    def __init__(
        self, name: str, model: str | None, estimates: Estimates, caveats: list[Caveat]
    ) -> None:
        self.name = name
        self.model = model
        self.points = _frame(estimates.get("points", []))
        self.couplings = _frame(estimates.get("couplings", []))
        self.majority_force = _frame(estimates.get("majority_force", []))
        self.critical_size = estimates.get("critical_size", [])
        self.tipping = _frame(estimates.get("tipping", []))
        self.mirrors = _frame(estimates.get("mirrors", []))
        self.conclusion = estimates.get("conclusion", {})
        self.warnings: list[dict[str, str]] = [asdict(caveat) for caveat in caveats]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} of {self.model}>"


class Fit(_Result):
    """What the logs or curves of one model give, or one vote log."""

    def __init__(self, fitted: LogFit, pool: int) -> None:
        estimates = fitted.estimates()
        super().__init__(fitted.name, fitted.model, estimates, fitted.caveats)
        self._fitted, self._pool = fitted, pool
        self.panel = estimates.get("panel", {})
        self.topic: str | None = None
        # The files of the same call that could not be fitted.
        self.left_out: list[dict[str, str]] = []

    def _repr_html_(self) -> str:
        return _displayed(REPORTS[self._fitted.kind].fits([self._fitted], self._pool, None))


class Study(_Result):
    """A results folder: its estimates, and its tables as Polars frames."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._folder = folder = findings.folder.whole
        manifest, estimates = folder.manifest, findings.estimates()
        super().__init__(folder.preset.name, manifest.model, estimates, findings.caveats)
        self.path = folder.path
        self.status: str = manifest.status
        self.source = manifest.source
        self.mode = manifest.mode
        self.calls = manifest.calls
        self.scaling = estimates.get("scaling", {})
        self.committees = _frame(estimates.get("committees", []))
        self.worst_cases = estimates.get("worst_cases", [])
        self.target = estimates.get("target")
        self.recommended = estimates.get("recommended")

    def save_recommended(self, path: str | os.PathLike[str] | None = None) -> Path:
        """Save the design for the `target` as a preset, and return its file.

        By default that is a new one in the working folder. No other file is ever replaced.
        """
        if not self.recommended:
            why = self._findings.answer.sentences[0] if self.target else "Give a target."
            raise InputError(f"this study recommends no design. {why}")
        self._findings = self._findings.with_saved_design(
            None if path is None else expanded(Path(path))
        )
        self.recommended = self._findings.estimates()["recommended"]
        return Path(self.recommended["preset"])

    def figure(
        self, name: str, *, size: int | None = None, temperature: float | None = None
    ) -> "Figure":
        """Return one of the figures of `llm-lattice report --figures`, by the name of its file.

        `size` and `temperature` are as `--size` and `-T` there.
        """
        from llm_lattice_tui.report.render.figures import styled_figure

        pictured = [] if temperature is None else [temperature]
        (chapter,) = document_of([self._findings], size, temperature, pictured=pictured).chapters
        plots = chapter.plots()
        if name not in plots:
            plots |= chapter.pictures()
        if name not in plots:
            known = f"; it has {', '.join(plots) or 'none yet'}"
            raise InputError(
                f"this study has no figure {printable(name)}{known}{suggestion(name, plots)}"
            )
        return styled_figure(plots[name])

    def _repr_html_(self) -> str:
        return _displayed(document_of([self._findings]))

    @property
    def answers(self) -> pl.DataFrame:
        return self._table("answers")

    @property
    def decisions(self) -> pl.DataFrame:
        """What each committee decided, with its question's place in the file and its text."""
        if not (decisions := self._table("decisions")).width:
            return decisions
        asked = self.questions.select("question", "where", "text")
        return decisions.join(asked, on="question", how="left", maintain_order="left")

    @property
    def questions(self) -> pl.DataFrame:
        return self._table("questions")

    @property
    def runs(self) -> pl.DataFrame:
        return self._table("runs")

    @property
    def series(self) -> pl.DataFrame:
        return self._table("series")

    @property
    def updates(self) -> pl.DataFrame:
        return self._table("updates")

    @property
    def counts(self) -> pl.DataFrame:
        return self._table("counts")

    @property
    def policy(self) -> pl.DataFrame:
        return self._table("policy")

    def _table(self, name: str) -> pl.DataFrame:
        """Return a table of the folder, which is empty if this kind of study has none such."""
        if side := self._folder.layout.SIDE_TABLES.get(name):
            return side.read(self.path, needed=False)
        if name not in self._folder.layout.newest_schemas:
            return pl.DataFrame()
        # Runs finish in any order; the rows within one are already in theirs.
        frame = self._folder.read(name)
        keys = [key for key in ("size", "temperature", "question", "replica") if key in frame]
        return frame.sort(keys, maintain_order=True)


class Probe:
    """What the probe of one model found: the keys of the JSON output."""

    def __init__(self, probed: Probed) -> None:
        self._probed = probed
        self.name = probed.target.name
        self.model = probed.source.name
        self.source = probed.source.kind
        self.mode = probed.source.mode
        self.calls = probed.calls
        self.temperatures = _frame([result.row(probed.source.labels) for result in probed.results])
        self.tipping = _frame(probed.tipping_rows())
        self.replies = [vars(reply) for reply in probed.replies]
        self.verify = verification_document(probed.verification)
        self.audit = probed.audit_document()
        self.warnings = [vars(caveat) for caveat in probed.caveats]
        self.error = str(probed.error) if probed.error else None

    def __repr__(self) -> str:
        verdicts = self.error or ", ".join(self.temperatures["verdict"].unique(maintain_order=True))
        return f"<Probe of {self.name}: {verdicts}>"

    def _repr_html_(self) -> str | None:
        # Without HTML, a notebook shows the line above, which has the error.
        return None if self.error else _displayed(document_of_probes([self._probed]))


def _displayed(document: Document) -> str:
    from llm_lattice_tui.report.render.html import fragment

    return fragment(document.chapters[0])


def _frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})
