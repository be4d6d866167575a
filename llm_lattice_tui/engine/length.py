"""How long a run is."""

import math

from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunSettings

# With sweeps = "auto", the late window must span this many autocorrelation times.
AUTO_TAUS = 50
AUTO_FIRST_WINDOW = 128
AUTO_MAX_SWEEPS = 2**21
AUTO_MAX_UPDATES = 10**10


def fixed_sweeps(run: RunSettings, agents: int) -> int | None:
    """Return the length of a run in sweeps, or None when the run decides for itself."""
    if run.sweeps == "auto":
        return None
    return 2 * agents if run.sweeps == "paper" else run.sweeps


def late_sweeps(run: RunSettings, sweeps: int) -> int:
    """Return the number of sweeps after the burn-in."""
    # Rounded first, because 0.7 * 10 falls just short of 7.
    return max(1, sweeps - math.floor(round(run.burn_in * sweeps, 6)))


def auto_trials(run: RunSettings, agents: int) -> list[int]:
    """Return the lengths at which an "auto" run tests itself: doublings, up to the cap."""
    cap = min(AUTO_MAX_SWEEPS, AUTO_MAX_UPDATES // agents)
    trials = [min(cap, math.ceil(AUTO_FIRST_WINDOW / (1 - run.burn_in)))]
    while 2 * trials[-1] <= cap:
        trials.append(2 * trials[-1])
    return trials


def sweep_range(run: RunSettings, agents: int) -> tuple[int, int]:
    """Return the fewest and the most sweeps that a run can take."""
    if sweeps := fixed_sweeps(run, agents):
        return sweeps, sweeps
    trials = auto_trials(run, agents)
    return trials[0] + late_sweeps(run, trials[0]), trials[-1] + late_sweeps(run, trials[-1])


def update_range(preset: Preset, size: int) -> tuple[int, int]:
    """Return the fewest and the most updates that a run of this size can take."""
    fewest, most = sweep_range(preset.run, preset.agents(size))
    return fewest * preset.agents(size), most * preset.agents(size)
