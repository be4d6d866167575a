"""The states that a scan follows, from a table with a row for each run."""

from collections.abc import Mapping
from dataclasses import replace

import polars as pl

from llm_lattice_tui.analysis.ended import Ended
from llm_lattice_tui.analysis.estimate import POINT, Estimate, mean_over_replicas
from llm_lattice_tui.analysis.scan import State

# By (size, temperature).
States = dict[tuple[int, float], State]


def states_of(
    runs: pl.DataFrame,
    better: Mapping[tuple[int, float], Mapping[str, Estimate | None]],
    ended: Mapping[tuple[int, float], Ended],
) -> States:
    """Return the means of the runs' `lean` and `order`, unless there are `better` estimates."""
    states = {}
    for place, own in runs.sort(*POINT, "replica").partition_by(POINT, as_dict=True).items():
        estimates = {name: each for name, each in better.get(place, {}).items() if each}
        if ended[place].stubborn:
            own = _of_free_agents(own, ended[place])
            estimates = {name: each for name, each in estimates.items() if name == "chi"}
        measures = {name: mean_over_replicas(own[name].to_numpy()) for name in ("lean", "order")}
        measures |= estimates
        lengths = own["sweeps"].to_list()
        at_first = int((own["lean"] > 0).sum())
        agreed = len(ended[place].agreed) - len(ended[place].opposed)
        states[place] = State(measures, len(own), at_first, (min(lengths), max(lengths)), agreed)
    return states


def _of_free_agents(runs: pl.DataFrame, ended: Ended) -> pl.DataFrame:
    """Return the runs of one point with the stubborn left out of their lean and their order."""
    labels, free = len(ended.labels), ended.free / (ended.free + ended.stubborn)
    at_first = (1 + (labels - 1) * pl.col("lean")) / labels / free
    order = {run.replica: run.order for run in ended.runs}
    return runs.with_columns(
        lean=((labels * at_first - 1) / (labels - 1)).clip(upper_bound=1),
        order=pl.col("replica").replace_strict(order, return_dtype=pl.Float64),
    )


def lean_of_share(share: Estimate, labels: int) -> Estimate:
    """Return the first label's share less the mean share of the others."""
    scale = labels / (labels - 1)
    noise = None if share.noise is None else scale * share.noise
    value = scale * share.value - 1 / (labels - 1)
    return replace(share, value=value, noise=noise, shifts=scale * share.shifts)
