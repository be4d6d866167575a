"""The tables of a study of networks."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.crowd.graphs.seating import Seating
from llm_lattice_tui.crowd.recorder import Measures
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.kinds.network.crowd import order_of
from llm_lattice_tui.kinds.network.dynamics import NetworkRun
from llm_lattice_tui.kinds.network.policy import NetworkPolicy
from llm_lattice_tui.kinds.network.settings import AS_SET, STUBBORN
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study.tables import Columns, Layout, Schemas, SideTable, stacked, typed

_RUN = {"size": pl.Int32, "temperature": pl.Float64, "replica": pl.Int32}
_BY_LABEL = pl.List(pl.Float64)
_LATE = {**dict.fromkeys(["abs_m", "m2", "m4"], pl.Float64), "shares": _BY_LABEL}
_SITUATION = {"member": pl.String, "neighbours": pl.List(pl.Int32), "own": pl.Int32}

FORMAT_2: Schemas = {
    "series": {**_RUN, "sweep": pl.Int64, "m": pl.Float64, "shares": _BY_LABEL},
    "updates": {
        **_RUN,
        "step": pl.Int64,
        "agent": pl.Int32,
        "member": pl.String,
        "before": pl.Int8,
        "after": pl.Int8,
        "reply": pl.String,
    },
    "counts": {**_RUN, **_SITUATION, "said": pl.Int32, "n": pl.Int64},
    "shifts": {**_RUN, "shift": pl.Int32, **_LATE},
    "members": {
        **_RUN,
        "seating": pl.String,
        "member": pl.String,
        "agents": pl.Int32,
        "shares": _BY_LABEL,
    },
    "runs": {
        **_RUN,
        "agents": pl.Int32,
        "sweeps": pl.Int64,
        **_LATE,
        "tau": pl.Float64,
        "late_sweeps": pl.Int64,
    },
}
# Each member's odds among usable replies. `shifted` has them under each copy of a noisy policy.
POLICY = SideTable(
    "policy",
    {
        "temperature": pl.Float64,
        **_SITUATION,
        "p": _BY_LABEL,
        "p_invalid": pl.Float64,
        "shifted": pl.List(_BY_LABEL),
    },
)
# Each node of each graph, with the number of its neighbours and of those who can see it.
NODES = SideTable(
    "nodes",
    {
        "size": pl.Int32,
        "agent": pl.Int32,
        "name": pl.String,
        "member": pl.String,
        "degree": pl.Int32,
        "seen_by": pl.Int32,
    },
)
# For the agents of one member who are shown so many neighbours: how many of those are of another.
TIES = SideTable(
    "ties",
    {
        "size": pl.Int32,
        "member": pl.String,
        "degree": pl.Int32,
        "agents": pl.Int32,
        "other": pl.String,
        "shown": pl.Float64,
    },
)


class NetworkLayout(Layout):
    SCHEMAS: ClassVar[dict[int, Schemas]] = {2: FORMAT_2}
    RUN_TABLES = ("series", "updates", "counts", "shifts", "members", "runs")
    RUN_ID = RunId
    SIDE_TABLES: ClassVar[dict[str, SideTable]] = {"policy": POLICY, "nodes": NODES, "ties": TIES}

    def batch_tables(self, mode: str | None) -> set[str]:
        return set(self.RUN_TABLES)

    def row_count(self, result: NetworkRun) -> int:
        return result.series.m.size + len(result.log)

    def rows(self, table: str, results: Sequence[NetworkRun]) -> pl.DataFrame:
        parts = [(each.run, getattr(self, table)(each)) for each in results]
        return stacked(self.schemas[table], _RUN, parts)

    @property
    def _names(self) -> Any:
        return np.array([*(member.name for member in self.preset.members()), STUBBORN], object)

    # Each method below returns one run's columns in the table of its name.

    def series(self, result: NetworkRun) -> Columns:
        shares = result.series.m
        return {"sweep": result.series.sweeps, "m": order_of(shares), "shares": shares}

    def updates(self, result: NetworkRun) -> Columns:
        if not len(result.log):
            return {}
        agents, before, after = result.log.T
        columns = {
            "step": np.arange(len(agents)),
            "agent": agents,
            "before": before,
            "after": after,
        }
        columns["member"] = self._names[result.seating.member[agents]]
        return columns | ({"reply": np.array(result.replies, object)} if result.replies else {})

    def counts(self, result: NetworkRun) -> Columns:
        if not result.heard:
            return {}
        members, neighbours, owns, said = zip(*result.heard, strict=True)
        return {
            "member": self._names[list(members)],
            "neighbours": np.array(neighbours),
            "own": owns,
            "said": np.array(said, np.float64),
            "n": [*result.heard.values()],
        }

    def shifts(self, result: NetworkRun) -> Columns:
        count = len(result.shifts)
        return {"shift": np.arange(count), **_late(result, result.shifts)} if count else {}

    def members(self, result: NetworkRun) -> Columns:
        seatings = {AS_SET: result, **result.reseated}
        tallies = np.concatenate([_mean_tally(result, each) for each in seatings.values()])
        agents, names = tallies.sum(axis=1), self._names
        seated = agents > 0
        return {
            "seating": np.repeat(np.array([*seatings], object), len(names))[seated],
            "member": np.tile(names, len(seatings))[seated],
            "agents": agents[seated].round(),
            "shares": tallies[seated] / agents[seated, None],
        }

    def runs(self, result: NetworkRun) -> Columns:
        return {
            "agents": [result.seating.graph.agents],
            "sweeps": [result.series.length],
            **_late(result, [result]),
            "tau": [np.nan if result.tau is None else result.tau],
            "late_sweeps": [result.late_sweeps],
        }


def _mean_tally(result: NetworkRun, measures: Measures) -> Floats:
    """Return the mean of `Network.tally` over the late window of a run, or of a repeat of it."""
    return np.asarray(measures.counts[1] / result.late_sweeps)


def _late(result: NetworkRun, repeats: Sequence[Measures]) -> Columns:
    _, abs_m, m2, m4 = np.transpose([each.moments for each in repeats])
    tallies = [_mean_tally(result, each) for each in repeats]
    shares = np.array([tally.sum(axis=0) / tally.sum() for tally in tallies])
    return {"abs_m": abs_m, "m2": m2, "m4": m4, "shares": shares}


LAYOUT = NetworkLayout


def policy_rows(
    member: str,
    temperature: float,
    situations: Situations,
    policy: NetworkPolicy,
    copies: Sequence[NetworkPolicy],
    on_invalid: str,
) -> pl.DataFrame:
    labels = situations.labels
    columns = {
        "neighbours": np.repeat(situations.counts, labels, axis=0),
        "own": np.tile(np.arange(labels), len(situations)),
        "p": policy.among_usable(on_invalid).reshape(-1, labels),
        "p_invalid": policy.unusable.ravel(),
    }
    if copies:
        shifted = [each.among_usable(on_invalid).reshape(-1, labels) for each in copies]
        columns["shifted"] = np.stack(shifted, axis=1)
    rows = pl.DataFrame(columns).with_columns(member=pl.lit(member), temperature=temperature)
    return typed(POLICY.schema, rows)


def keep_policies(folder: Path, parts: Sequence[pl.DataFrame], compared: str) -> None:
    """Write the policies, whose column `compared` must be as it was for the finished runs."""
    rows = pl.concat([pl.DataFrame(schema=POLICY.schema), *parts])
    both = rows.join(
        POLICY.read(folder, needed=False), on=["temperature", "member", "neighbours", "own"]
    )
    if ((both[compared] - both[f"{compared}_right"]).explode().abs() > 1e-9).any():
        raise LatticeError(
            f"the replies in {folder} are lost or damaged, and a new measurement differs from the "
            "policy behind the finished runs; restore them, or give --out another folder"
        )
    POLICY.write(folder, rows)


def keep_graphs(folder: Path, seatings: Mapping[int, Seating], members: Sequence[str]) -> None:
    """Write each graph's nodes and ties, which must be those behind the finished runs."""
    names = pl.Series([*members, STUBBORN])
    nodes = pl.concat([_nodes(size, each, names) for size, each in seatings.items()])
    both = nodes.join(NODES.read(folder, needed=False), on=["size", "agent"])
    if (both["degree"] != both["degree_right"]).any():
        raise LatticeError(
            f"this version of networkx makes another graph than the one in {folder}; go back to "
            "the earlier version, or give --out another folder"
        )
    NODES.write(folder, nodes)
    TIES.write(folder, pl.concat([ties_of(size, each, names) for size, each in seatings.items()]))


def _nodes(size: int, seating: Seating, names: pl.Series) -> pl.DataFrame:
    graph = seating.graph
    columns = {
        "agent": np.arange(graph.agents),
        "member": names.gather(seating.groups),
        "degree": graph.neighbours.lengths,
        "seen_by": graph.audience,
    }
    rows = pl.DataFrame(columns | ({"name": graph.names} if graph.names else {}))
    return typed(NODES.schema, rows.with_columns(size=size))


def ties_of(size: int, seating: Seating, names: pl.Series) -> pl.DataFrame:
    graph, groups, count = seating.graph, seating.groups, len(names)
    classes, of_agent, agents = np.unique(
        graph.shown * count + groups, return_inverse=True, return_counts=True
    )
    owners = graph.neighbours.owners
    # An agent with more neighbours than it is shown sees each of them only at times.
    often = graph.shown / np.maximum(graph.neighbours.lengths, 1)
    cells = of_agent[owners] * count + groups[graph.neighbours.agents]
    shown = np.bincount(cells, often[owners], len(classes) * count)
    columns = {
        "member": names.gather(np.repeat(classes % count, count)),
        "degree": np.repeat(classes // count, count),
        "agents": np.repeat(agents, count),
        "other": names.gather(np.tile(np.arange(count), len(classes))),
        "shown": shown / np.repeat(agents, count),
    }
    return pl.DataFrame(columns).with_columns(size=size)
