"""The state of a stored run, from its log of updates or by repeating it.

Runs are deterministic, so a folder needs no stored states. A repeat must give the stored series.
"""

from collections.abc import Callable

import numpy as np
import polars as pl

from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.simulation import Simulation

# A longer run is pictured at an earlier sweep, so that a picture takes seconds.
MAX_UPDATES, MAX_SWEEPS = 6 * 10**8, 10**6
# Each gives the agents' labels at the last sweep of a series, from the log if that has rows.
Replay = Callable[[Folder, RunId, pl.DataFrame, pl.DataFrame], Ints | None]
REPLAYS = Parts[Replay]("pictures", "replay")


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


def follows(simulation: Simulation, series: pl.DataFrame) -> bool:
    """Step the crowd along the stored series, and return whether it kept to it."""
    steps = np.diff(series["sweep"].to_numpy(), prepend=0).tolist()
    return all(
        abs(simulation.step(n)[-1] - m) < 1e-9 for n, m in zip(steps, series["m"], strict=True)
    )


def after_updates(held: Ints, log: pl.DataFrame, agent: str) -> Ints:
    last = log.sort("step").unique(agent, keep="last")
    held[last[agent].to_numpy()] = last["after"].to_numpy()
    return held
