"""Each run of a results folder, judged by what its free agents held in its late window."""

from collections.abc import Callable, Sequence

import polars as pl

from llm_lattice_tui.analysis.agreement import AGREED
from llm_lattice_tui.analysis.ended import Ended, Run
from llm_lattice_tui.analysis.estimate import POINT
from llm_lattice_tui.store.folder import Folder

RUN = [*POINT, "replica"]
# The shares of two labels as the model said them, in the `runs` and `series` of spins.
SPIN_SHARES = [(1 + side * pl.col("sector") * pl.col("m")) / 2 for side in (1, -1)]
# An order that lies on the threshold must not fall below it by rounding.
LEAST = AGREED - 1e-9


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
    judged = judged.with_columns(label=pl.when(pl.col("order") >= LEAST).then("label"))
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
