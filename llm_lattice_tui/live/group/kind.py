import numpy as np

from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.analysis.group.majority_force import fit_force
from llm_lattice_tui.analysis.group.tipping import tipping_of
from llm_lattice_tui.analysis.group.verdict import judge_curve
from llm_lattice_tui.live.altering import altered
from llm_lattice_tui.live.controls import Controls
from llm_lattice_tui.live.group.crowd import GroupFit, LiveGroup
from llm_lattice_tui.live.kind import LiveKind
from llm_lattice_tui.physics.group import AdoptionCurve, Group, opinion


class GroupKind(LiveKind):
    """Each size of a group needs a policy of its own, so only the preset's sizes are offered."""

    crowd = LiveGroup
    speed = 2

    def warm_up(self) -> None:
        Group(2, "up", 0).advance(np.ones((2, 2)), 1)

    def fit(self, source: PolicySource, controls: Controls) -> GroupFit:
        size, temperature = controls.size, controls.temperature
        curve = source.curve(temperature, size)
        if controls.altered:
            policy = altered(source.policy(temperature, size), controls)
            curve = AdoptionCurve(opinion(np.arange(size), size), policy, np.zeros(size))
        force = fit_force(size, temperature, curve)
        protocol = source.preset.protocol(controls.sector)
        tipping = tipping_of(size, temperature, curve, protocol, int(source.preset.run.sweeps))
        return GroupFit(force, judge_curve(force, protocol), tipping)
