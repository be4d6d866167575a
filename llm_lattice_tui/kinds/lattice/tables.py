"""The tables of a study of lattices."""

from collections.abc import Sequence
from typing import ClassVar

import numpy as np
import polars as pl

from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.policy import HAS_K, K_VALUES, PATTERNS, K
from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.crowd.recorder import Result
from llm_lattice_tui.crowd.tables import MOMENTS, RUN, CrowdLayout, format_1_schemas
from llm_lattice_tui.study.tables import Columns, Schemas

_SITUATION = {"pattern": pl.Int8, "k": pl.Int8}
_ENTROPY = {"entropy_production": pl.Float64}
_BY_K = pl.Array(pl.Int64, len(K_VALUES))

FORMAT_1 = format_1_schemas(_SITUATION, _ENTROPY, {"temperature": pl.Float64} | _SITUATION) | {
    "shifts": {**RUN, "shift": pl.Int32, **MOMENTS, "n": _BY_K, "n_up": _BY_K, **_ENTROPY}
}


class LatticeLayout(CrowdLayout):
    SCHEMAS: ClassVar[dict[int, Schemas]] = {1: FORMAT_1}
    POLICY_KEY = ("temperature", "pattern")

    def batch_tables(self, mode: str | None) -> set[str]:
        tables = super().batch_tables(mode)
        return tables | {"shifts"} if mode == "sampled" else tables

    def optional_tables(self, results: Sequence[Result]) -> set[str]:
        # Runs from log-probabilities had no repeats before version 0.3.
        return {"shifts"} if any(each.shifts for each in results) else set()

    def situation(self, result: Result, index: Ints) -> Columns:
        return {"pattern": index.astype(np.int8), "k": K.astype(np.int8)[index]}

    def measured(self, curve: AdoptionCurve, size: int | None) -> Columns:
        return {"pattern": np.arange(PATTERNS), "k": K}

    def shifts(self, result: Result) -> Columns:
        if not result.shifts:
            return {}
        moments = np.array([shift.moments for shift in result.shifts])
        counts = [self.unflipped(result.run, shift.counts) for shift in result.shifts]
        by_k = np.array([HAS_K @ each.sum(axis=(0, 2)) for each in counts])
        return {
            "shift": np.arange(len(moments)),
            **dict(zip(MOMENTS, moments.T, strict=True)),
            "n": by_k.sum(axis=-1),
            "n_up": by_k[..., 1],
            "entropy_production": [shift.entropy_production for shift in result.shifts],
        }


LAYOUT = LatticeLayout
