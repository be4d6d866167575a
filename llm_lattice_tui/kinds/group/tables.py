"""The tables of a study of groups."""

from typing import ClassVar

import numpy as np
import polars as pl

from llm_lattice_tui.agents.curve import AdoptionCurve, opinion
from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.crowd.recorder import Result
from llm_lattice_tui.crowd.tables import CrowdLayout, format_1_schemas
from llm_lattice_tui.study.tables import Columns, Schemas

FORMAT_1 = format_1_schemas(
    situation={"others_up": pl.Int32, "swapped": pl.Boolean},
    of_run={"consensus_time": pl.Float64},
    of_policy={"size": pl.Int32, "temperature": pl.Float64, "others_up": pl.Int32},
)


class GroupLayout(CrowdLayout):
    SCHEMAS: ClassVar[dict[int, Schemas]] = {1: FORMAT_1}
    POLICY_KEY = ("size", "temperature", "others_up")

    def situation(self, result: Result, index: Ints) -> Columns:
        swapped, others_up = np.divmod(index, result.run.size)
        if self.preset.agent.mode == "live":
            return {"others_up": others_up, "swapped": swapped.astype(bool)}
        # Compiled runs have the swap folded into their table.
        return {"others_up": others_up}

    def policy_rows(
        self, curve: AdoptionCurve, size: int | None, temperature: float
    ) -> pl.DataFrame:
        assert size
        others_up = (curve.m + 1) * (size - 1) / 2
        if not np.allclose(others_up, np.rint(others_up), rtol=0):
            # A log's own values of m fall between agents, so the rows are what the runs follow.
            curve = AdoptionCurve(opinion(np.arange(size), size), curve.everywhere(size))
        return super().policy_rows(curve, size, temperature)

    def measured(self, curve: AdoptionCurve, size: int | None) -> Columns:
        assert size
        return {"others_up": np.rint((curve.m + 1) * (size - 1) / 2)}

    def series(self, result: Result) -> Columns:
        sweeps, m = result.series.sweeps, result.series.m
        return {"sweep": np.append(0, sweeps), "m": np.append(result.first_m, m)}


LAYOUT = GroupLayout
