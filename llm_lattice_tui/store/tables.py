"""The tables of a results folder: their columns, and their rows from finished runs."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from llm_lattice_tui.agents.sources import Source
from llm_lattice_tui.engine.simulate import Result
from llm_lattice_tui.physics.patterns import K_VALUES, PATTERNS, K
from llm_lattice_tui.preset import Preset

Columns = dict[str, Any]

_RUN = {"size": pl.Int32, "temperature": pl.Float64, "replica": pl.Int32, "sector": pl.Int8}
_MOMENTS = dict.fromkeys(["m", "abs_m", "m2", "m4"], pl.Float64)
_ENTROPY = {"entropy_production": pl.Float64}
_SITUATION = {"pattern": pl.Int8, "k": pl.Int8}
_BY_K = pl.Array(pl.Int64, len(K_VALUES))

LATTICE: dict[str, Columns] = {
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
    "shifts": {**_RUN, "shift": pl.Int32, **_MOMENTS, "n": _BY_K, "n_up": _BY_K, **_ENTROPY},
    "runs": {
        **_RUN,
        "sweeps": pl.Int64,
        **_MOMENTS,
        "tau": pl.Float64,
        "late_sweeps": pl.Int64,
        **_ENTROPY,
    },
    "policy": {
        "temperature": pl.Float64,
        **_SITUATION,
        "p_up": pl.Float64,
        "p_invalid": pl.Float64,
        "samples": pl.Int64,
    },
}


def _for_group(name: str, columns: Columns) -> Columns:
    situation = {"others_up": pl.Int32} | ({} if name == "policy" else {"swapped": pl.Boolean})
    changed: Columns = {"size": pl.Int32} if name == "policy" else {}
    for column, kind in columns.items():
        if column not in _ENTROPY:
            changed |= situation if column in _SITUATION else {column: kind}
    return changed | ({"consensus_time": pl.Float64} if name == "runs" else {})


GROUP = {name: _for_group(name, columns) for name, columns in LATTICE.items() if name != "shifts"}


def schemas_of(preset: Preset) -> dict[str, Columns]:
    return GROUP if preset.group else LATTICE


def _situation(result: Result, preset: Preset, index: Any) -> Columns:
    if not preset.group:
        return {"pattern": index.astype(np.int8), "k": K.astype(np.int8)[index]}
    swapped, others_up = np.divmod(index, result.run.size)
    # Compiled runs have the swap folded into their table.
    live = {"swapped": swapped.astype(bool)} if preset.agent.mode == "live" else {}
    return {"others_up": others_up, **live}


def _series(result: Result, preset: Preset) -> Columns:
    sweeps, m = result.series.sweeps, result.series.m
    if preset.group:
        return {"sweep": np.append(0, sweeps), "m": np.append(result.first_m, m)}
    return {"sweep": sweeps, "m": m}


def _updates(result: Result, preset: Preset) -> Columns:
    if not result.logs:
        return {}
    events = np.concatenate([log.events for log in result.logs])
    columns = {
        "step": np.arange(len(events)),
        "site": np.concatenate([log.sites for log in result.logs]),
        **_situation(result, preset, events >> 2),
        "before": (events & 2).astype(np.int8) - 1,
        "after": 2 * (events & 1).astype(np.int8) - 1,
    }
    replies = [reply for log in result.logs for reply in log.replies or ()]
    return columns | ({"reply": np.array(replies, dtype=object)} if replies else {})


def _counts(result: Result, preset: Preset) -> Columns:
    n = result.counts.sum(axis=-1)
    late, situation, before = seen = np.nonzero(n)
    return {
        **_situation(result, preset, situation),
        "before": 2 * before - 1,
        "late": late.astype(bool),
        "n": n[seen],
        "n_up": result.counts[..., 1][seen],
        "n_invalid": result.unusable[seen],
    }


def _shifts(result: Result, preset: Preset) -> Columns:
    if not result.shifts:
        return {}
    moments = np.array([shift.moments for shift in result.shifts])
    by_k = np.array([shift.by_k for shift in result.shifts])
    return {
        "shift": np.arange(len(moments)),
        **dict(zip(_MOMENTS, moments.T, strict=True)),
        "n": by_k.sum(axis=-1),
        "n_up": by_k[..., 1],
        "entropy_production": [shift.entropy_production for shift in result.shifts],
    }


def _runs(result: Result, preset: Preset) -> Columns:
    return {
        "sweeps": [result.sweeps],
        **dict(zip(_MOMENTS, result.moments[:, None], strict=True)),
        "tau": [np.nan if result.tau is None else result.tau],
        "late_sweeps": [result.late_sweeps],
        "entropy_production": [result.entropy_production],
        "consensus_time": [np.nan if result.consensus_time is None else result.consensus_time],
    }


# In the order in which a batch becomes visible. A run is finished once it is in `runs`.
RUN_TABLES: dict[str, Callable[[Result, Preset], Columns]] = {
    "series": _series,
    "updates": _updates,
    "counts": _counts,
    "shifts": _shifts,
    "runs": _runs,
}


def rows_of(table: str, results: Sequence[Result], preset: Preset) -> pl.DataFrame:
    schema = schemas_of(preset)[table]
    parts = [(each, columns) for each in results if (columns := RUN_TABLES[table](each, preset))]
    if not parts:
        return pl.DataFrame(schema=schema)
    lengths = [len(next(iter(columns.values()))) for _, columns in parts]
    keys = pl.DataFrame([(*result.run, result.sector) for result, _ in parts], _RUN, orient="row")
    data = {name: np.concatenate([columns[name] for _, columns in parts]) for name in parts[0][1]}
    return _typed(schema, keys[np.repeat(np.arange(len(parts)), lengths)].hstack(_frame(data)))


def policy_rows(source: Source) -> pl.DataFrame:
    """A group's are those at which it was measured."""
    preset, frames = source.preset, []
    for size, temperature in product(preset.policy_sizes, preset.run.temperatures):
        if size:
            curve = source.curve(temperature, size)
            policy, data = curve.policy, {"others_up": np.rint((curve.m + 1) * (size - 1) / 2)}
        else:
            policy, data = source.policy(temperature), {"pattern": np.arange(PATTERNS), "k": K}
        data |= {"p_up": policy.p_up, "p_invalid": policy.p_invalid}
        data |= {} if policy.tallies is None else {"samples": policy.tallies.sum(axis=1)}
        frame = _frame(data).with_columns(size=size, temperature=temperature)
        frames.append(_typed(schemas_of(preset)["policy"], frame))
    return pl.concat(frames)


def _frame(data: Columns) -> pl.DataFrame:
    texts = {name: values.tolist() for name, values in data.items() if values.dtype == object}
    return pl.DataFrame(data | texts, nan_to_null=True)


def _typed(schema: Columns, frame: pl.DataFrame) -> pl.DataFrame:
    missing = {name: pl.lit(None) for name in schema if name not in frame}
    return frame.with_columns(**missing).select(list(schema)).cast(pl.Schema(schema))
