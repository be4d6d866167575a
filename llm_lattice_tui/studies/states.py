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
        measures = {name: mean_over_replicas(own[name].to_numpy()) for name in ("lean", "order")}
        measures |= {name: each for name, each in better.get(place, {}).items() if each}
        lengths = own["sweeps"].to_list()
        at_first = int((own["lean"] > 0).sum())
        agreed = len(ended[place].agreed) - len(ended[place].opposed)
        states[place] = State(measures, len(own), at_first, (min(lengths), max(lengths)), agreed)
    return states


def lean_of_share(share: Estimate, labels: int) -> Estimate:
    """Return the first label's share less the mean share of the others."""
    scale = labels / (labels - 1)
    noise = None if share.noise is None else scale * share.noise
    value = scale * share.value - 1 / (labels - 1)
    return replace(share, value=value, noise=noise, shifts=scale * share.shifts)
