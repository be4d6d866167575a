"""Pictures of a study's crowd at some temperatures."""

from collections.abc import Sequence

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.report.kind import Focus, matching_temperature
from llm_lattice_tui.report.plot import Pictures, Plot
from llm_lattice_tui.study.findings import Findings
from llm_lattice_tui.study.pictures import REPLAYS, picture_of, pictured_temperatures

CROWD = "crowd"
MAX_PICTURES = 12
CAPTION = (
    "The agents' labels in the study's first replica, after so many sweeps. Each cell is one "
    "agent, and the edges join up. The data file has the index of each label, from 0."
)


def pictures_of(study: Findings, focus: Focus, asked: Sequence[float]) -> dict[str, Plot]:
    """Return the crowd at these temperatures, by default the lowest, the focus and the highest."""
    folder, size = study.folder, focus.size or 0
    if not (folder.preset.kind in REPLAYS and (grid := pictured_temperatures(folder, size))):
        if asked:
            raise InputError(f"{folder.path} has no finished run on a 2D lattice to picture")
        return {}
    if len(asked) > MAX_PICTURES:
        raise InputError(f"--picture-at is given {len(asked)} times; the limit is {MAX_PICTURES}")
    chosen = set() if asked else {grid[0], grid[-1], focus.temperature} & set(grid)
    for wanted in asked:
        if (nearest := matching_temperature(grid, wanted)) is None:
            held = ", ".join(f"{each:.4g}" for each in grid)
            raise InputError(
                f"{folder.path} has no run to picture at T = {wanted:g}, only at {held}"
            )
        chosen.add(nearest)
    states = {}
    for temperature in (each for each in grid if each in chosen):
        sweep, state = picture_of(folder, size, temperature)
        states[f"T = {temperature:.5g}\nsweep {sweep:,}"] = state
    pictures = Pictures(study.labels, states)
    return {CROWD: Plot([], title=f"The crowd, L = {size}", caption=CAPTION, pictures=pictures)}
