from llm_lattice_tui.agents.sources import Source
from llm_lattice_tui.analysis.group.majority_force import Force, fit_force
from llm_lattice_tui.engine.dynamics import warm_up
from llm_lattice_tui.live.group.crowd import LiveGroup
from llm_lattice_tui.live.kind import LiveKind


class GroupKind(LiveKind):
    """Each size of a group needs a policy of its own, so only the preset's sizes are offered."""

    crowd = LiveGroup
    speed = 2

    def warm_up(self) -> None:
        warm_up(group=True)

    def fit(self, source: Source, size: int, temperature: float) -> Force:
        return fit_force(size, temperature, source.curve(temperature, size))
