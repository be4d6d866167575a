"""Each run of a results folder, judged by what its free agents held in its late window."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import polars as pl

from llm_lattice_tui.crowd.ended import Ended, Run
from llm_lattice_tui.stats.agreement import AGREED, least_order
from llm_lattice_tui.stats.estimate import POINT, Estimate, mean_over_replicas
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.states import State, States

RUN = [*POINT, "replica"]
# The shares of two labels as the model said them, in the `runs` and `series` of spins.
SPIN_SHARES = [(1 + side * pl.col("sector") * pl.col("m")) / 2 for side in (1, -1)]
# An order that lies on the threshold must not fall below it by rounding.
ROUNDING = 1e-9
LEAST = AGREED - ROUNDING


def judge_runs(
    folder: Folder,
    runs: pl.DataFrame,
    shares: Sequence[pl.Expr],
    labels: Sequence[str],
    stubborn: Callable[[int], int],
) -> dict[tuple[int, float], Ended]:
    """Return how the runs ended, by size and temperature.

    `shares` gives each label's share of all agents in a row of `runs` or `series`, and `stubborn`
    the number of stubborn agents at a size. A run that wanders between labels ended at its last.
    """
    if runs.is_empty():
        return {}
    agents = folder.preset.agents
    pinned = {size: stubborn(size) / agents(size) for size in runs["size"].unique()}
    part = pl.col("size").replace_strict(pinned, return_dtype=pl.Float64)
    free = [each / (1 - part) for each in (*shares[:-1], shares[-1] - part)]
    stopped = pl.col("consensus_time").is_not_null() if "consensus_time" in runs else pl.lit(False)
    runs = runs.select(
        *RUN,
        early=pl.col("sweeps") - pl.col("late_sweeps"),
        stopped=stopped,
        order="abs_m",
        steady=_order(free) >= LEAST,
        label=_commonest(free),
    )
    # The stored moments count the stubborn too, and do not say where a run was last.
    wanders = (pl.col("order") >= LEAST) & ~pl.col("steady")
    unclear = ((part > 0) | pl.col("stopped") | wanders).fill_null(True)
    judged = runs.filter(~unclear).select(*RUN, "label", "order")
    if not (others := runs.filter(unclear)).is_empty():
        judged = pl.concat([judged, _from_series(folder, others, free, part > 0)])
    # Two or three agents reach the usual threshold by chance alone.
    least = {n: least_order(AGREED, agents(n) - stubborn(n), len(labels)) for n in pinned}
    enough = pl.col("size").replace_strict(least, return_dtype=pl.Float64) - ROUNDING
    judged = judged.with_columns(label=pl.when(pl.col("order") >= enough).then("label"))
    found = {}
    for (size, temperature), rows in judged.sort(RUN).partition_by(POINT, as_dict=True).items():
        own = [Run(*row) for row in rows.select(Run._fields).iter_rows()]
        found[size, temperature] = Ended(own, labels, agents(size) - stubborn(size), stubborn(size))
    return found


def _order(shares: Sequence[pl.Expr]) -> pl.Expr:
    return (len(shares) * pl.max_horizontal(shares) - 1) / (len(shares) - 1)


def _commonest(shares: Sequence[pl.Expr]) -> pl.Expr:
    return pl.concat_list(shares).list.arg_max()


def _from_series(
    folder: Folder, runs: pl.DataFrame, free: Sequence[pl.Expr], steered: pl.Expr
) -> pl.DataFrame:
    """Return the label and the order of these runs from their series."""
    among = [pl.col(name).is_in(runs[name].unique().to_list()) for name in POINT]
    sweep, held = pl.col("sweep"), [pl.col(f"held{n}") for n in range(len(free))]
    late = (
        folder.read("series", *among)
        .join(runs, on=RUN)
        .filter((sweep > pl.col("early")) | (sweep == sweep.max().over(RUN)))
        .with_columns(each.alias(f"held{n}") for n, each in enumerate(free))
        .with_columns(now=_order(held), leader=_commonest(held))
        .group_by(RUN)
        .agg(
            *(each.mean() for each in held),
            pl.first("order", "stopped"),
            pl.mean("now"),
            last=pl.col("leader").sort_by("sweep").last(),
        )
    )
    steady = ~pl.col("stopped") & (_order(held) >= LEAST)
    return late.select(
        *RUN,
        label=pl.when(steady).then(_commonest(held)).otherwise("last"),
        order=pl.when("stopped").then(1.0).when(steered).then("now").otherwise("order"),
    )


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
