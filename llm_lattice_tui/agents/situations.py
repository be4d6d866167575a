"""The prompts that a policy is measured on."""

from abc import ABC, abstractmethod
from typing import ClassVar

from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.recording import Measured, Recording
from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.study.preset import Preset


class Situations(ABC):
    """What an agent is shown when its policy is measured at one of `preset.policy_sizes`."""

    # The share of prompts whose likeliest reply may be unusable, if log-probabilities are to serve.
    UNUSABLE_ALLOWED: ClassVar[float] = 0.0
    # How many prompts each situation has for reading log-probabilities.
    arrangements = 1
    # The number of random names in a prompt.
    names = 0
    # Names the size in a line of progress, such as " at N = 50".
    where = ""

    def __init__(self, preset: Preset, size: int | None) -> None:
        self.preset = preset
        self.size = size
        self.wording = Wording(preset.prompt)

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def name(self, index: int) -> str:
        """Return a name for the situation, which is the same in every study."""

    @abstractmethod
    def prompt(self, index: int, arrangement: int) -> str:
        """Return the text that shows an agent this situation."""

    @abstractmethod
    def unmeasured(self) -> Measured:
        """Return the part of a recording that lists these situations, with no replies yet."""

    @abstractmethod
    def recorded_curve(self, recording: Recording, temperature: float) -> AdoptionCurve:
        """Return the recorded policy in these situations, with its errors."""

    @abstractmethod
    def rule_curve(self, rule: str, temperature: float) -> AdoptionCurve:
        """Return the policy of a reference rule in every situation that can arise."""

    @abstractmethod
    def everywhere(self, curve: AdoptionCurve) -> Policy:
        """Return the curve's policy in every situation that can arise in a run."""


SITUATIONS_OF = Parts[type[Situations]]("prompts", "SITUATIONS")


def situations_of(preset: Preset, size: int | None) -> Situations:
    """Return the preset's situations at one of its `policy_sizes`."""
    return SITUATIONS_OF[preset.kind](preset, size)
