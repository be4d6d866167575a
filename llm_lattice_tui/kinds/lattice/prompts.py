"""What an agent on a lattice is shown: the 16 patterns of its four neighbours."""

from functools import cached_property

import numpy as np

from llm_lattice_tui.agents.agent import View
from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.policy import PATTERNS, SPINS, K, Policy
from llm_lattice_tui.agents.recording import Measured, Recording
from llm_lattice_tui.agents.rules import RULES
from llm_lattice_tui.agents.situations import SpinPrompts


def lattice_curve(policy: Policy) -> AdoptionCurve:
    """Return a policy over the 16 patterns as a curve against the neighbours' mean spin."""
    return AdoptionCurve(K / 4, policy, np.full(PATTERNS, policy.jitter))


class LatticeSituations(SpinPrompts):
    def __len__(self) -> int:
        return PATTERNS

    def name(self, index: int) -> str:
        return str(index)

    def view(self, index: int, arrangement: int) -> View:
        return self._views[index]

    @cached_property
    def _views(self) -> list[View]:
        return [self.wording.view(self.wording.write(spins), spins) for spins in SPINS.tolist()]

    def unmeasured(self) -> Measured:
        return Measured()

    def recorded_curve(self, recording: Recording, temperature: float) -> AdoptionCurve:
        return lattice_curve(recording.policy(temperature))

    def rule_curve(self, rule: str, temperature: float) -> AdoptionCurve:
        return lattice_curve(RULES[rule].policy(temperature, **self.preset.agent.rule_parameters))

    def everywhere(self, curve: AdoptionCurve) -> Policy:
        return curve.policy


SITUATIONS = LatticeSituations
