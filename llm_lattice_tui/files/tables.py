"""The tables of a results folder: their columns, and their rows from finished runs."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from llm_lattice_tui.engine.simulate import Result
from llm_lattice_tui.physics.patterns import K_VALUES, PATTERNS, K
from llm_lattice_tui.physics.policy import Policy

Columns = dict[str, Any]

_RUN = {"size": pl.Int32, "temperature": pl.Float64, "replica": pl.Int32, "sector": pl.Int8}
_MOMENTS = dict.fromkeys(["m", "abs_m", "m2", "m4"], pl.Float64)
_SITUATION = {"pattern": pl.Int8, "k": pl.Int8}
_BY_K = pl.Array(pl.Int64, len(K_VALUES))

SCHEMAS: dict[str, Columns] = {
    "series": {**_RUN, "sweep": pl.Int64, "m": pl.Float64},
    "updates": {
        **_RUN,
        "step": pl.Int64,
        "site": pl.Int32,
        **_SITUATION,
        "before": pl.Int8,
        "after": pl.Int8,
        "reply": pl.String,
    },
    "counts": {
        **_RUN,
        **_SITUATION,
        "before": pl.Int8,
        "late": pl.Boolean,
        **dict.fromkeys(["n", "n_up", "n_invalid"], pl.Int64),
    },
    "shifts": {**_RUN, "shift": pl.Int32, **_MOMENTS, "n": _BY_K, "n_up": _BY_K},
    "runs": {**_RUN, "sweeps": pl.Int64, **_MOMENTS, "tau": pl.Float64, "late_sweeps": pl.Int64},
    "policy": {
        "temperature": pl.Float64,
        **_SITUATION,
        "p_up": pl.Float64,
        "p_invalid": pl.Float64,
        "samples": pl.Int64,
    },
}


def _series(result: Result) -> Columns:
    return {"sweep": result.series.sweeps, "m": result.series.m}


def _updates(result: Result) -> Columns:
    if not result.logs:
        return {}
    events = np.concatenate([log.events for log in result.logs]).astype(np.int8)
    columns = {
        "step": np.arange(len(events)),
        "site": np.concatenate([log.sites for log in result.logs]),
        "pattern": events >> 2,
        "k": K.astype(np.int8)[events >> 2],
        "before": (events & 2) - 1,
        "after": 2 * (events & 1) - 1,
    }
    replies = [reply for log in result.logs for reply in log.replies or ()]
    return columns | ({"reply": np.array(replies, dtype=object)} if replies else {})


def _counts(result: Result) -> Columns:
    n = result.counts.sum(axis=-1)
    late, pattern, before = seen = np.nonzero(n)
    return {
        "pattern": pattern,
        "k": K[pattern],
        "before": 2 * before - 1,
        "late": late.astype(bool),
        "n": n[seen],
        "n_up": result.counts[..., 1][seen],
        "n_invalid": result.unusable[seen],
    }


def _shifts(result: Result) -> Columns:
    if not result.shifts:
        return {}
    moments = np.array([shift.moments for shift in result.shifts])
    by_k = np.array([shift.by_k for shift in result.shifts])
    return {
        "shift": np.arange(len(moments)),
        **dict(zip(_MOMENTS, moments.T, strict=True)),
        "n": by_k.sum(axis=-1),
        "n_up": by_k[..., 1],
    }


def _runs(result: Result) -> Columns:
    return {
        "sweeps": [result.sweeps],
        **dict(zip(_MOMENTS, result.moments[:, None], strict=True)),
        "tau": [np.nan if result.tau is None else result.tau],
        "late_sweeps": [result.late_sweeps],
    }


# In the order in which a batch becomes visible. A run is finished once it is in `runs`.
RUN_TABLES: dict[str, Callable[[Result], Columns]] = {
    "series": _series,
    "updates": _updates,
    "counts": _counts,
    "shifts": _shifts,
    "runs": _runs,
}


def empty(table: str) -> pl.DataFrame:
    return pl.DataFrame(schema=SCHEMAS[table])


def rows_of(table: str, results: Sequence[Result]) -> pl.DataFrame:
    parts = [(result, columns) for result in results if (columns := RUN_TABLES[table](result))]
    if not parts:
        return empty(table)
    lengths = [len(next(iter(columns.values()))) for _, columns in parts]
    keys = pl.DataFrame([(*result.run, result.sector) for result, _ in parts], _RUN, orient="row")
    data = {name: np.concatenate([columns[name] for _, columns in parts]) for name in parts[0][1]}
    return _typed(table, keys[np.repeat(np.arange(len(parts)), lengths)].hstack(_frame(data)))


def policy_rows(policies: dict[float, Policy]) -> pl.DataFrame:
    data = {
        "temperature": np.repeat(list(policies), PATTERNS),
        "pattern": np.tile(np.arange(PATTERNS), len(policies)),
        "k": np.tile(K, len(policies)),
        "p_up": np.concatenate([policy.p_up for policy in policies.values()]),
        "p_invalid": np.concatenate([policy.p_invalid for policy in policies.values()]),
    }
    if tallies := [each.tallies for each in policies.values() if each.tallies is not None]:
        data["samples"] = np.concatenate(tallies).sum(axis=1)
    return _typed("policy", _frame(data))


def _frame(data: Columns) -> pl.DataFrame:
    texts = {name: values.tolist() for name, values in data.items() if values.dtype == object}
    return pl.DataFrame(data | texts, nan_to_null=True)


def _typed(table: str, frame: pl.DataFrame) -> pl.DataFrame:
    return frame.select(
        (pl.col(name) if name in frame else pl.lit(None)).cast(kind).alias(name)
        for name, kind in SCHEMAS[table].items()
    )
