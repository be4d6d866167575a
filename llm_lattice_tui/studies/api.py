"""The Python API."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from llm_lattice_tui.agents.model import Access
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.files.folder import Folder
from llm_lattice_tui.files.presets import build_preset, load_preset
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.studies.findings import Findings
from llm_lattice_tui.studies.plan import Plan
from llm_lattice_tui.studies.run import run_study

Location = str | os.PathLike[str]


class Study:
    """A results folder: its estimates, and its tables as Polars frames."""

    def __init__(self, findings: Findings) -> None:
        self._folder = findings.folder
        document = findings.document()
        self.name: str = document["name"]
        self.path = self._folder.path
        self.status: str = document["status"]
        self.model: str = document["model"]
        self.source: str = document["source"]
        self.mode: str | None = document["mode"]
        self.calls: int = document["calls"]
        self.points = _estimates(document["points"])
        self.warnings: list[dict[str, str]] = document["warnings"]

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
        # Runs finish in any order; the rows within one are already in theirs.
        frame = self._folder.read(name)
        keys = [key for key in ("size", "temperature", "replica") if key in frame]
        return frame.sort(keys, maintain_order=True)

    def __repr__(self) -> str:
        return f"<Study {self.name!r}: {self.model}, {self.source}, {len(self.points)} points>"


def _estimates(rows: list[dict[str, Any]]) -> pl.DataFrame:
    return pl.DataFrame(rows, infer_schema_length=None).cast({pl.Null: pl.Float64})


def run(
    preset: Location | Mapping[str, Any],
    *,
    out: Location | None = None,
    model: str | None = None,
    host: str | Sequence[str] | None = None,
    set: Mapping[str, Any] | None = None,
    workers: int | None = None,
) -> Study:
    """Run a study, or continue it, as `llm-lattice run` does.

    `preset` is a bundled name, a path, or a dict shaped like the TOML file. `set` changes it by
    dotted key: `{"run.replicas": 12}`.
    """
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, but is {workers}")
    overrides = {**(set or {}), **({} if model is None else {"agent.model": model})}
    if isinstance(preset, Mapping):
        settings = build_preset({"name": "study", **preset}, overrides, "preset")
    else:
        settings = load_preset(os.fspath(preset), overrides)
    hosts = [host] if isinstance(host, str) else host or []
    plan = Plan.of(settings, None if out is None else Path(out), Access(hosts))
    run_study(plan, Progress(), workers)
    return load(plan.path)


def load(path: Location) -> Study:
    """Open a results folder, also one whose study is still running."""
    return Study(Findings.of(Folder(Path(path).expanduser().absolute())))
