"""The last state of a stored run, found by repeating it, and what its graph's parts then hold."""

import numpy as np
import polars as pl

from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.crowd.graphs.graph import Graph
from llm_lattice_tui.crowd.graphs.opening import read_as_set, shape_graph
from llm_lattice_tui.crowd.graphs.seating import Seating
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.network.dynamics import new_network
from llm_lattice_tui.kinds.network.parts import describe_parts, parts_of
from llm_lattice_tui.kinds.network.policy import NetworkPolicy
from llm_lattice_tui.kinds.network.settings import STUBBORN, NetworkSettings
from llm_lattice_tui.kinds.network.situations import Situations
from llm_lattice_tui.kinds.network.tables import NODES, POLICY
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.pictures import after_updates, follows
from llm_lattice_tui.study.simulation import Simulation

# A repeat for a run's last state is compared with so many sweeps of its series.
CHECKS = 16
# The shapes that can fall apart. No shape has communities by design.
LOOSE_SHAPES = ("random", "regular", "small-world")
# Runs are repeated for their last states, up to so many runs and updates, so in a few seconds.
MAX_RUNS, MAX_UPDATES = 50, 10**8
# Making a graph again would delay every report if its degrees added up to more.
MAX_TIES = 400_000


def stored_graph(folder: Folder, size: int) -> Graph | None:
    """Return the graph of a folder's runs, or None if it cannot be had again."""
    settings = NetworkSettings.of(folder.preset)
    if settings.shape:
        graph = shape_graph(folder.preset, size, settings.sees)
    else:
        try:
            read = read_as_set(folder.path / str(settings.file), settings)
        except InputError:
            return None
        graph = Graph.of(len(read.names), read.edges, settings.sees, directed=settings.directed)
    degrees = NODES.read(folder.path, needed=True).filter(size=size).sort("agent")["degree"]
    return graph if np.array_equal(graph.neighbours.lengths, degrees.to_numpy()) else None


def last_state(folder: Folder, run: RunId, graph: Graph) -> Ints | None:
    """Return each agent's label at the end of a network's run, if that can be repeated."""
    own = [pl.col(name) == value for name, value in run._asdict().items()]
    series = folder.read("series", *own).sort("sweep")
    # A few sweeps along the way prove the repeat, and each costs a call of the kernel.
    checked = series.reverse().gather_every(max(1, len(series) // CHECKS)).reverse()
    return _on_graph(folder, run, graph, folder.read("updates", *own), checked)


def replay(folder: Folder, run: RunId, log: pl.DataFrame, series: pl.DataFrame) -> Ints | None:
    graph = stored_graph(folder, run.size)
    return _on_graph(folder, run, graph, log, series) if graph else None


def _on_graph(
    folder: Folder, run: RunId, graph: Graph, log: pl.DataFrame, series: pl.DataFrame
) -> Ints | None:
    preset, settings = folder.preset, NetworkSettings.of(folder.preset)
    names = [member.name for member in preset.members()]
    seated = NODES.read(folder.path, needed=True).filter(size=run.size).sort("agent")["member"]
    places = seated.replace_strict(names, list(range(len(names))), default=0).to_numpy()
    seating = Seating(graph, len(names), places.astype(np.uint8), (seated == STUBBORN).to_numpy())
    crowd = new_network(preset, run, seating)
    if not log.is_empty():
        return after_updates(crowd.held.astype(np.int64), log, "agent")
    rows = POLICY.read(folder.path, needed=True).filter(temperature=run.temperature)
    situations, odds = Situations(crowd.labels, rows["neighbours"].list.sum()), []
    for name in names:
        own = rows.filter(member=name)
        invalid = own["p_invalid"].to_numpy()[:, None]
        chances = np.zeros((len(situations), crowd.labels, crowd.labels + 1))
        where = situations.numbers(np.array(own["neighbours"].to_list())), own["own"].to_numpy()
        chances[where] = np.hstack([np.array(own["p"].to_list()) * (1 - invalid), invalid])
        odds.append(NetworkPolicy.of(chances).table(situations, settings.protocol(preset)))
    simulation = Simulation(crowd.follow(situations, np.array(odds)))
    return simulation.state if follows(simulation, series) else None


def parts_sentences(folder: Folder, size: int, temperature: float, labels: int) -> list[str]:
    """Return a sentence on the graph's parts at this point, if it has any."""
    settings = NetworkSettings.of(folder.preset)
    if not (settings.file or settings.shape in LOOSE_SHAPES):
        return []
    nodes = NODES.read(folder.path, needed=True).filter(size=size).sort("agent")
    if nodes["degree"].sum() > MAX_TIES:
        return []
    graph = stored_graph(folder, size)
    if not (graph and (parts := parts_of(graph, communities=bool(settings.file)))):
        return []
    runs = folder.read("runs").filter(size=size, temperature=temperature).sort("replica")
    affordable = runs.filter(runs["sweeps"].cum_sum() * graph.agents <= MAX_UPDATES).head(MAX_RUNS)
    states = [
        state
        for replica in affordable["replica"]
        if (state := last_state(folder, RunId(size, temperature, replica), graph)) is not None
    ]
    free = (nodes["member"] != STUBBORN).to_numpy()
    return [describe_parts(parts, states, free, labels, temperature, len(runs))]
