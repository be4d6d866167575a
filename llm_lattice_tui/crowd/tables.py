"""The tables that lattices and groups share, and their rows from finished runs."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import polars as pl

from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.crowd.recorder import Result
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study.tables import Columns, Layout, Schemas, frame_of, stacked, typed

RUN = {"size": pl.Int32, "temperature": pl.Float64, "replica": pl.Int32, "sector": pl.Int8}
MOMENTS = dict.fromkeys(["m", "abs_m", "m2", "m4"], pl.Float64)


def format_1_schemas(situation: Columns, of_run: Columns, of_policy: Columns) -> Schemas:
    """Return the tables that lattices and groups share, with each kind's own columns in them."""
    step = {"step": pl.Int64, "site": pl.Int32}
    before, tallies = {"before": pl.Int8}, dict.fromkeys(["n", "n_up", "n_invalid"], pl.Int64)
    timing = {"tau": pl.Float64, "late_sweeps": pl.Int64}
    return {
        "series": RUN | {"sweep": pl.Int64, "m": pl.Float64},
        "updates": RUN | step | situation | before | {"after": pl.Int8, "reply": pl.String},
        "counts": RUN | situation | before | {"late": pl.Boolean} | tallies,
        "runs": RUN | {"sweeps": pl.Int64} | MOMENTS | timing | of_run,
        "policy": of_policy | {"p_up": pl.Float64, "p_invalid": pl.Float64, "samples": pl.Int64},
    }


class CrowdLayout(Layout):
    """The tables of a kind whose agents follow one policy, update by update."""

    RUN_TABLES = ("series", "updates", "counts", "shifts", "runs")
    RUN_ID = RunId
    # The columns that identify a row of `policy`. The last names the situation.
    POLICY_KEY: ClassVar[tuple[str, ...]]

    def row_count(self, result: Result) -> int:
        return len(result.series.m) + result.unusable.size + len(result.log)

    def batch_tables(self, mode: str | None) -> set[str]:
        tables = {"series", "counts", "runs"}
        return tables | {"updates"} if self.preset.run.log_updates or mode == "live" else tables

    def rows(self, table: str, results: Sequence[Result]) -> pl.DataFrame:
        columns, sector = getattr(self, table), self.preset.sector
        parts = [((*each.run, sector(each.run.replica)), columns(each)) for each in results]
        return stacked(self.schemas[table], RUN, parts)

    def policy_rows(
        self, curve: AdoptionCurve, size: int | None, temperature: float
    ) -> pl.DataFrame:
        """Return the rows of `policy` for the situations in which it was measured."""
        policy = curve.policy
        data = self.measured(curve, size) | {"p_up": policy.p_up, "p_invalid": policy.p_invalid}
        if policy.tallies is not None:
            data["samples"] = policy.tallies.sum(axis=1)
        frame = frame_of(data).with_columns(size=size, temperature=temperature)
        return typed(self.schemas["policy"], frame)

    def unflipped(self, run: RunId, counts: Ints) -> Ints:
        """Return a run's counts, or its unusable replies, as the model saw and said them."""
        protocol = self.preset.protocol(self.preset.sector(run.replica))
        return np.stack([*map(protocol.unflip, counts)])

    @abstractmethod
    def situation(self, result: Result, index: Ints) -> Columns:
        """Return the columns that describe these situations of a run."""

    @abstractmethod
    def measured(self, curve: AdoptionCurve, size: int | None) -> Columns:
        """Return the columns that describe the situations of a measured policy."""

    # Each method below returns one run's columns in the table of its name.

    def series(self, result: Result) -> Columns:
        return {"sweep": result.series.sweeps, "m": result.series.m}

    def updates(self, result: Result) -> Columns:
        if not len(result.log):
            return {}
        sites, events = result.log.T
        columns = {
            "step": np.arange(len(events)),
            "site": sites,
            **self.situation(result, events >> 2),
            "before": (events & 2).astype(np.int8) - 1,
            "after": 2 * (events & 1).astype(np.int8) - 1,
        }
        if result.replies:
            columns["reply"] = np.array(result.replies, dtype=object)
        return columns

    def counts(self, result: Result) -> Columns:
        counts = self.unflipped(result.run, result.counts)
        n = counts.sum(axis=-1)
        late, situation, before = seen = np.nonzero(n)
        return {
            **self.situation(result, situation),
            "before": 2 * before - 1,
            "late": late.astype(bool),
            "n": n[seen],
            "n_up": counts[..., 1][seen],
            "n_invalid": self.unflipped(result.run, result.unusable)[seen],
        }

    def runs(self, result: Result) -> Columns:
        return {
            "sweeps": [result.series.length],
            **dict(zip(MOMENTS, result.moments[:, None], strict=True)),
            "tau": [np.nan if result.tau is None else result.tau],
            "late_sweeps": [result.late_sweeps],
            "entropy_production": [result.entropy_production],
            "consensus_time": [np.nan if result.consensus_time is None else result.consensus_time],
        }
