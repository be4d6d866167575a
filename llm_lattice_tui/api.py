"""The Python API."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import polars as pl
from numpy.typing import ArrayLike

from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.analysis.results import Estimates
from llm_lattice_tui.engine.simulation import Simulation
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.fitting import result as fitting
from llm_lattice_tui.fitting.files import fit_logs
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset.vary import with_models
from llm_lattice_tui.probing.probe import Checks, Probed, prepare_probes, run_probes
from llm_lattice_tui.probing.targets import PATIENCE, targets_of
from llm_lattice_tui.probing.verify import verification_document
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.report.document import Document
from llm_lattice_tui.report.probes import document_of_probes
from llm_lattice_tui.report.studies import FIT_REPORTS, document_of
from llm_lattice_tui.store.folder import Folder, studies_in
from llm_lattice_tui.studies.findings import Findings
from llm_lattice_tui.studies.kinds import analyse
from llm_lattice_tui.studies.plan import Setup
from llm_lattice_tui.studies.run import run_preset, simulation_of
from llm_lattice_tui.text import printable, suggestion

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Location = str | os.PathLike[str]
Found = TypeVar("Found")


class _Result:
    """The estimates under the keys of the JSON output. Those of another kind of crowd are empty."""

    def __init__(
        self, name: str, model: str | None, estimates: Estimates, caveats: list[Caveat]
    ) -> None:
        self.name = name
        self.model = model
        self.points = _frame(estimates.points or [])
        self.couplings = _frame(estimates.couplings or [])
        self.majority_force = _frame(estimates.majority_force or [])
        self.critical_size = estimates.critical_size or []
        self.tipping = _frame(estimates.tipping or [])
        self.warnings: list[dict[str, str]] = [asdict(caveat) for caveat in caveats]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} of {self.model}>"


class Fit(_Result):
    """What the logs or curves of one model give, or one vote log."""

    def __init__(self, fitted: fitting.Fit, pool: int) -> None:
        estimates = fitted.estimates()
        super().__init__(fitted.name, fitted.model, estimates, fitted.caveats)
        self._fitted, self._pool = fitted, pool
        self.panel = estimates.panel or {}
        self.topic: str | None = None
        # The files of the same call that could not be fitted.
        self.left_out: list[dict[str, str]] = []

    def _repr_html_(self) -> str:
        return _displayed(FIT_REPORTS[self._fitted.kind]([self._fitted], self._pool, None))


class Study(_Result):
    """A results folder: its estimates, and its tables as Polars frames."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._folder = folder = findings.folder
        manifest, estimates = folder.manifest, findings.estimates()
        super().__init__(folder.preset.name, manifest.model, estimates, findings.caveats)
        self.path = folder.path
        self.status: str = manifest.status
        self.source = manifest.source
        self.mode = manifest.mode
        self.calls = manifest.calls
        self.scaling = estimates.scaling or {}
        self.conclusion = estimates.conclusion or {}
        self.committees = _frame(estimates.committees or [])
        self.worst_cases = estimates.worst_cases or []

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
        self.replies = [vars(reply) for reply in probed.source.commonest_replies()]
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


def _at_least_one(name: str, value: int | None) -> None:
    if value is not None and value < 1:
        raise InputError(f"{name} must be at least 1, but is {value}")


def _one_or_all(found: list[Found]) -> Found | list[Found]:
    return found[0] if len(found) == 1 else found


def _frame(rows: list[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})


def run(
    preset: Location | Mapping[str, Any],
    *,
    out: Location | None = None,
    model: str | Sequence[str] | None = None,
    host: str | Sequence[str] | None = None,
    set: Mapping[str, Any] | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    workers: int | None = None,
    in_flight: int = Setup.in_flight,
    scheduler: str | None = None,
    max_calls: int | None = None,
) -> Study | list[Study]:
    """Run a study, or continue it, as `llm-lattice run` does.

    `preset` is a bundled name, a path, or a dict shaped like the TOML file. `set` changes it by
    dotted key: `{"run.replicas": 12}`. When anything is varied, the result is a list.
    """
    _at_least_one("workers", workers)
    _at_least_one("in_flight", in_flight)
    source = preset if isinstance(preset, Mapping) else os.fspath(preset)
    overrides, varied = with_models(set or {}, vary or {}, _listed(model))
    setup = Setup(
        _listed(host), in_flight, max_calls=max_calls, workers=workers, scheduler=scheduler
    )
    found = run_preset(source, overrides, varied, None if out is None else Path(out), setup)
    return [*map(Study, found)] if isinstance(found, list) else Study(found)


def simulate(
    preset: Location | Mapping[str, Any],
    *,
    size: int | None = None,
    temperature: float | None = None,
    set: Mapping[str, Any] | None = None,
    model: str | None = None,
    host: str | Sequence[str] | None = None,
    state: ArrayLike | None = None,
) -> Simulation:
    """Return a lattice, a group or a network with `step(sweeps)`, `state` and `m`.

    Unless `state` is given, the crowd repeats replica 0 of the study. Nothing is written.
    """
    source = preset if isinstance(preset, Mapping) else os.fspath(preset)
    overrides, _ = with_models(set or {}, {}, [model] if model else [])
    simulation = simulation_of(source, overrides, size, temperature, Access(_listed(host)))
    if state is not None:
        simulation.state = state
    return simulation


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def probe(
    models: Location | Sequence[Location] | None = None,
    *,
    preset: Location | Mapping[str, Any] | None = None,
    temperatures: float | Sequence[float] | None = None,
    set: Mapping[str, Any] | None = None,
    host: str | Sequence[str] | None = None,
    verify: int | None = None,
    audit: bool = False,
    save: Location | None = None,
) -> Probe | list[Probe]:
    """Judge models by their policies alone, as `llm-lattice probe` does.

    Several give a list, with the best first. One of them that fails has an `error`.
    """
    names = [models] if isinstance(models, str | os.PathLike) else list(models or ())
    source = preset if preset is None or isinstance(preset, Mapping) else os.fspath(preset)
    overrides = {
        **(set or {}),
        **({} if temperatures is None else {"run.temperatures": temperatures}),
    }
    access, checks = (
        Access(_listed(host), patience=PATIENCE),
        Checks(verify, audit, None if save is None else Path(save)),
    )
    probes = prepare_probes(
        targets_of([os.fspath(name) for name in names], source, overrides, access), access, checks
    )
    return _one_or_all([Probe(probed) for probed in run_probes(probes, access, checks, Progress())])


def load(
    path: Location, *, fit_sizes: Sequence[int] | None = None, pool: int = 1
) -> Study | list[Study]:
    """Open a results folder, also one whose study is still running.

    A folder of several studies gives a list. `fit_sizes` and `pool` are as in `llm-lattice report`.
    """
    _at_least_one("pool", pool)
    folders = map(Folder, studies_in(Path(path)))
    return _one_or_all([Study(analyse(folder, fit_sizes, pool)) for folder in folders])


def fit(
    files: Location | Iterable[Location],
    *,
    flip: str | None = None,
    pool: int = 1,
    columns: Mapping[str, str] | None = None,
) -> Fit | list[Fit]:
    """Fit J̃ and h̃ to update logs, or β to curves, or assess vote logs, as `llm-lattice fit` does.

    A folder stands for all tables below it. Several models, topics or vote logs give a list.
    `columns` maps our names to the file's:
    `{"after": "new_state"}`.
    """
    _at_least_one("pool", pool)
    paths = [Path(files)] if isinstance(files, str | os.PathLike) else [*map(Path, files)]
    found = fit_logs(paths, flip, pool, columns or {})
    fits = []
    for each in found.fits:
        fits.append(Fit(replace(each, caveats=each.caveats + found.caveats()), pool))
        fits[-1].topic, fits[-1].left_out = each.settings().get("topic"), found.left_out_rows()
    return _one_or_all(fits)
