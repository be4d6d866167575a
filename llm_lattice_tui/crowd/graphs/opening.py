"""The graph that a preset names: read from its file, or drawn from its shape."""

import re
from pathlib import Path

from llm_lattice_tui.base import seeds
from llm_lattice_tui.crowd.graphs.files.reader import GraphFile, read_graph
from llm_lattice_tui.crowd.graphs.graph import Graph, shape_edges
from llm_lattice_tui.crowd.graphs.settings import GraphSettings
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import build_preset

# The reader's advice names the keys of a network.
_ADVISED_KEY = re.compile(r"(?<= )network(?=\.(weights =|directed =|file a ))")


def read_as_set(path: Path, settings: GraphSettings) -> GraphFile:
    """Return the graph in a file, with the directions and the weights that the settings ask for."""
    directed = settings.directed if "directed" in settings.model_fields_set else None
    return read_graph(path, directed=directed, ignore_weights=settings.weights == "ignore")


def with_own_graph(preset: Preset, sees: int) -> tuple[Preset, Graph | None, str]:
    """Return the preset with its file's size, the file's graph, and how that was understood."""
    settings = GraphSettings.of(preset)
    if not settings.file:
        return preset, None, ""
    try:
        read = read_as_set(Path(settings.file), settings)
    except InputError as error:
        error.args = (_ADVISED_KEY.sub(preset.kind, str(error)),)
        raise
    agents = len(read.names)
    if settings.sizes not in ([], [agents]):
        raise InputError(f"{settings.file} has {agents:,} nodes; remove {preset.kind}.sizes")
    # Checked again, now that the size is known.
    build_preset(preset.resolved(), {f"{preset.kind}.sizes": [agents]}, settings.file)
    sized = preset.model_copy(update={"section": settings.model_copy(update={"sizes": [agents]})})
    graph = Graph.of(agents, read.edges, sees, directed=settings.directed, names=read.names)
    return sized, graph, _ADVISED_KEY.sub(preset.kind, read.understood)


def shape_graph(preset: Preset, size: int, sees: int) -> Graph:
    """Return the preset's shape at this size. A random shape has one for each seed and size."""
    settings, seed = GraphSettings.of(preset), seeds.seed(preset.seed, size)
    assert settings.shape
    drawn = (settings.shape, size, settings.degree, settings.rewiring, seed)
    edges = shape_edges(*drawn, directed=settings.directed)
    return Graph.of(settings.agents(size), edges, sees, directed=settings.directed)
