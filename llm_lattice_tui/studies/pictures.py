"""The state of a stored run, from its log of updates or by repeating it.

Runs are deterministic, so a folder needs no stored states. A repeat must give the stored series.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from llm_lattice_tui import seeds
from llm_lattice_tui.agents.policy_source import open_source
from llm_lattice_tui.arrays import Ints
from llm_lattice_tui.engine.dynamics import RunId, new_crowd
from llm_lattice_tui.engine.network.run import new_network
from llm_lattice_tui.engine.simulation import CrowdSimulation, NetworkSimulation, Simulation
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.importers.graphs import read_graph
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.physics.network.crowd import Seating
from llm_lattice_tui.physics.network.graph import Graph, shape_edges
from llm_lattice_tui.physics.network.policy import NetworkPolicy
from llm_lattice_tui.physics.network.situations import Situations
from llm_lattice_tui.physics.table import Table
from llm_lattice_tui.preset.network import STUBBORN
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.store.network import NODES, POLICY

# A longer run is pictured at an earlier sweep, so that a picture takes seconds.
MAX_UPDATES, MAX_SWEEPS = 6 * 10**8, 10**6
# A repeat for a run's last state is compared with so many sweeps of its series.
CHECKS = 16


def pictured_temperatures(folder: Folder, size: int) -> list[float]:
    """Return the temperatures at which the first replica is finished, if the crowd is a square."""
    if folder.preset.agents(size) != size * size:
        return []
    return sorted(folder.read("runs").filter(size=size, replica=0)["temperature"])


def picture_of(folder: Folder, size: int, temperature: float) -> tuple[int, Ints | None]:
    """Return a sweep of the first replica and the labels then, if the run can be repeated."""
    run = RunId(size, temperature, 0)
    own = [pl.col(name) == value for name, value in run._asdict().items()]
    series, log = folder.read("series", *own).sort("sweep"), folder.read("updates", *own)
    if log.is_empty():
        early = (series["sweep"] <= min(MAX_SWEEPS, MAX_UPDATES // size**2)).sum()
        series = series.head(max(1, int(early)))
    sweep = int(series["sweep"][-1])
    labels = REPLAYS[folder.preset.kind](
        folder, run, log.filter(pl.col("step") < sweep * size**2), series
    )
    return sweep, None if labels is None else labels.reshape(size, size)


def _follows(simulation: Simulation, series: pl.DataFrame) -> bool:
    """Step the crowd along the stored series, and return whether it kept to it."""
    steps = np.diff(series["sweep"].to_numpy(), prepend=0).tolist()
    return all(
        abs(simulation.step(n)[-1] - m) < 1e-9 for n, m in zip(steps, series["m"], strict=True)
    )


def _after(held: Ints, log: pl.DataFrame, agent: str) -> Ints:
    last = log.sort("step").unique(agent, keep="last")
    held[last[agent].to_numpy()] = last["after"].to_numpy()
    return held


def _lattice(folder: Folder, run: RunId, log: pl.DataFrame, series: pl.DataFrame) -> Ints | None:
    preset, crowd = folder.preset, new_crowd(folder.preset, run)
    if not log.is_empty():
        spins = _after(2 * crowd.spins.astype(np.int64) - 1, log, "site")
        return (1 - spins) // 2 if abs(spins.mean() - series["m"][-1]) < 1e-9 else None
    policy = (folder.recording() or open_source(preset, Access())).policy(run.temperature)
    simulation = CrowdSimulation(crowd, Table.of(policy, preset.protocol(1)))
    return (1 - simulation.state) // 2 if _follows(simulation, series) else None


def stored_graph(folder: Folder, size: int) -> Graph | None:
    """Return the graph of a folder's runs, or None if it cannot be had again."""
    preset, settings = folder.preset, folder.preset.network
    assert settings
    if settings.shape:
        drawn = (settings.shape, size, settings.degree, settings.rewiring)
        edges = shape_edges(*drawn, seeds.seed(preset.seed, size), directed=settings.directed)
    else:
        try:
            edges = read_graph(folder.path / str(settings.file), directed=settings.directed).edges
        except InputError:
            return None
    degrees = NODES.read(folder.path, needed=True).filter(size=size).sort("agent")["degree"]
    if edges.max(initial=0) >= len(degrees):
        return None
    graph = Graph.of(len(degrees), edges, settings.sees, directed=settings.directed)
    return graph if np.array_equal(graph.neighbours.lengths, degrees.to_numpy()) else None


def last_state(folder: Folder, run: RunId, graph: Graph) -> Ints | None:
    """Return each agent's label at the end of a network's run, if that can be repeated."""
    own = [pl.col(name) == value for name, value in run._asdict().items()]
    series = folder.read("series", *own).sort("sweep")
    # A few sweeps along the way prove the repeat, and each costs a call of the kernel.
    checked = series.reverse().gather_every(max(1, len(series) // CHECKS)).reverse()
    return _on_graph(folder, run, graph, folder.read("updates", *own), checked)


def _network(folder: Folder, run: RunId, log: pl.DataFrame, series: pl.DataFrame) -> Ints | None:
    graph = stored_graph(folder, run.size)
    return _on_graph(folder, run, graph, log, series) if graph else None


def _on_graph(
    folder: Folder, run: RunId, graph: Graph, log: pl.DataFrame, series: pl.DataFrame
) -> Ints | None:
    preset, settings = folder.preset, folder.preset.network
    assert settings
    names = [member.name for member in preset.members()]
    seated = NODES.read(folder.path, needed=True).filter(size=run.size).sort("agent")["member"]
    places = seated.replace_strict(names, list(range(len(names))), default=0).to_numpy()
    seating = Seating(graph, len(names), places.astype(np.uint8), (seated == STUBBORN).to_numpy())
    crowd = new_network(preset, run, seating)
    if not log.is_empty():
        return _after(crowd.held.astype(np.int64), log, "agent")
    rows = POLICY.read(folder.path, needed=True).filter(temperature=run.temperature)
    situations, odds = Situations(crowd.labels, rows["neighbours"].list.sum()), []
    for name in names:
        own = rows.filter(member=name)
        invalid = own["p_invalid"].to_numpy()[:, None]
        chances = np.zeros((len(situations), crowd.labels, crowd.labels + 1))
        where = situations.numbers(np.array(own["neighbours"].to_list())), own["own"].to_numpy()
        chances[where] = np.hstack([np.array(own["p"].to_list()) * (1 - invalid), invalid])
        odds.append(NetworkPolicy.of(chances).table(situations, settings.protocol(preset)))
    simulation = NetworkSimulation(crowd, (graph.agents,), situations, np.array(odds))
    return simulation.state if _follows(simulation, series) else None


# By kind: each agent's label at the last sweep of the series, from the log if that has rows.
REPLAYS: dict[str, Callable[[Folder, RunId, pl.DataFrame, pl.DataFrame], Ints | None]] = {
    "lattice": _lattice,
    "network": _network,
}
