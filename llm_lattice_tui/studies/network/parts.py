"""What the pieces or communities of a stored network held at the end of its runs."""

from llm_lattice_tui.analysis.network.parts import describe_parts, parts_of
from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.preset.network import STUBBORN
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.store.network import NODES
from llm_lattice_tui.studies.pictures import last_state, stored_graph

# The shapes that can fall apart. No shape has communities by design.
LOOSE_SHAPES = ("random", "regular", "small-world")
# Runs are repeated for their last states, up to so many runs and updates, so in a few seconds.
MAX_RUNS, MAX_UPDATES = 50, 10**8
# Making a graph again would delay every report if its degrees added up to more.
MAX_TIES = 400_000


def parts_sentences(folder: Folder, size: int, temperature: float, labels: int) -> list[str]:
    """Return a sentence on the graph's parts at this point, if it has any."""
    settings = folder.preset.network
    assert settings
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
