"""The policies and the graphs of a network study, as tables of its folder."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.physics.network.crowd import Seating
from llm_lattice_tui.physics.network.policy import NetworkPolicy
from llm_lattice_tui.physics.network.situations import Situations
from llm_lattice_tui.preset.network import STUBBORN
from llm_lattice_tui.store.network import NODES, POLICY, TIES
from llm_lattice_tui.store.tables import typed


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
    TIES.write(folder, pl.concat([_ties(size, each, names) for size, each in seatings.items()]))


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


def _ties(size: int, seating: Seating, names: pl.Series) -> pl.DataFrame:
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
