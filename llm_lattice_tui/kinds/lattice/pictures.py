"""The state of a stored run of a lattice, from its log of updates or by repeating it."""

import numpy as np
import polars as pl

from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.crowd.spins import new_crowd
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.pictures import after_updates, follows
from llm_lattice_tui.study.simulation import Simulation
from llm_lattice_tui.study.sources import open_source


def replay(folder: Folder, run: RunId, log: pl.DataFrame, series: pl.DataFrame) -> Ints | None:
    preset, crowd = folder.preset, new_crowd(folder.preset, run)
    if not log.is_empty():
        spins = after_updates(2 * crowd.held.astype(np.int64) - 1, log, "site")
        return (1 - spins) // 2 if abs(spins.mean() - series["m"][-1]) < 1e-9 else None
    policy = (folder.recording() or open_source(preset, Access())).policy(run.temperature)
    simulation = Simulation(crowd.follow(Table.of(policy, preset.protocol(1))))
    return (1 - simulation.state) // 2 if follows(simulation, series) else None
