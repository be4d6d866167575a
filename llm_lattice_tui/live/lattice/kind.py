from typing import Any

from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.analysis.lattice.fingerprint import Fingerprint, fingerprint
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.live.controls import Controls
from llm_lattice_tui.live.kind import LiveKind
from llm_lattice_tui.live.lattice.comparison import Comparison, twins_for
from llm_lattice_tui.physics.lattice import warm_up_in_background
from llm_lattice_tui.preset import Preset

# A saved study is as long as the run on screen, but at least this long.
FEWEST_SWEEPS = 1000


class LatticeKind(LiveKind):
    crowd = Comparison
    speed = 20
    live_size = 6
    sizes = (4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256)

    def adapted(self, preset: Preset) -> Preset:
        if (preset.view.beside or "none") not in twins_for(preset):
            raise InputError(
                'view.beside: a live model has no policy, so only "ising" can be its twin'
            )
        if preset.run.flip != "none":
            return preset
        # Sector +1 is the same under every protocol, and the flip key needs one.
        return preset.model_copy(update={"run": preset.run.model_copy(update={"flip": "relabel"})})

    def warm_up(self) -> None:
        warm_up_in_background()

    def fit(self, source: PolicySource, controls: Controls) -> Fingerprint | None:
        return fingerprint(source.policy(controls.temperature))

    def saved_settings(self, controls: Controls) -> dict[str, Any]:
        view = {"view.sector": controls.sector, "view.beside": controls.beside}
        return {**view, "lattice.outside_field": controls.outside_field}

    def saved_sweeps(self, preset: Preset, shown: int) -> int:
        return max(shown, FEWEST_SWEEPS)
