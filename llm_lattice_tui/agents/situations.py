"""The prompts that a crowd's policy is measured on."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import ClassVar, Self

from llm_lattice_tui.agents.agent import Ask, Draw, View
from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.recording import Measured, Recording
from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.preset import Preset

# Live replies to each prompt and temperature in the check of `auto`.
CHECK_SAMPLES = 2


class Prompts(ABC):
    """What one member is shown when its policy is measured, and the draws that it is asked for."""

    # The modes in which an unusable reply can cost another call.
    RETRIED_MODES: ClassVar[tuple[str, ...]] = ("live",)
    # Whether a recording keeps the checks, by which a T with many late labels is withheld.
    KEEPS_CHECKS: ClassVar[bool] = True
    # The preset as it would be if all agents were this member.
    preset: Preset
    check_samples = CHECK_SAMPLES
    # The tokens that a prompt takes beyond a guess from its words.
    extra_tokens = 0.0

    @abstractmethod
    def __len__(self) -> int:
        """Return the number of situations, each of which is sampled by itself."""

    @abstractmethod
    def views(self) -> Iterator[View]:
        """Yield the views whose odds make up the policy."""

    @property
    @abstractmethod
    def view_count(self) -> int: ...

    def for_function(self) -> Self:
        """Return the situations in which a function is asked for odds, which cost little."""
        return self

    @cached_property
    @abstractmethod
    def check_views(self) -> list[View]:
        """The few views at which `auto` checks the odds."""

    @property
    def longest(self) -> str:
        """A prompt that no other is much longer than."""
        return self.check_views[0].prompt

    @abstractmethod
    def check_asks(self, temperature: float, samples: int) -> Iterator[Ask]:
        """Yield so many live calls for each of `check_views`."""

    @abstractmethod
    def sample_asks(self, temperature: float, samples: int) -> Iterator[Ask]:
        """Yield so many calls for each situation.

        One situation's calls go together, since a server answers a repeated prompt faster.
        """


class SpinPrompts(Prompts):
    """The prompts of a crowd with two labels, at one of `preset.policy_sizes`."""

    # The share of prompts whose likeliest reply may be unusable, if log-probabilities are to serve.
    UNUSABLE_ALLOWED: ClassVar[float] = 0.0
    # How many views each situation has for its odds.
    arrangements = 1
    # Names the size in a line of progress, such as " at N = 50".
    where = ""

    def __init__(self, preset: Preset, size: int | None) -> None:
        self.preset = preset
        self.size = size
        self.wording = Wording(preset.prompt)

    @abstractmethod
    def name(self, index: int) -> str:
        """Return a name for the situation, which is the same in every study."""

    @abstractmethod
    def view(self, index: int, arrangement: int) -> View:
        """Return what an agent in this situation is shown."""

    def views(self) -> Iterator[View]:
        return (self.view(i, n) for i in range(len(self)) for n in range(self.arrangements))

    @property
    def view_count(self) -> int:
        return len(self) * self.arrangements

    @cached_property
    def check_views(self) -> list[View]:
        return [self.view(index, 0) for index in range(len(self))]

    def ask(self, index: int, temperature: float, sample: int, arrangement: int) -> Ask:
        """Return the call for one sample of a situation."""
        view, name = self.view(index, arrangement), f"{self.name(index)} {temperature!r} {sample}"
        # The server restarts its generator at each call, so a shared seed would correlate them.
        seed = seeds.seed(self.preset.seed, view.prompt, name, bits=31)
        return Ask(view, Draw(temperature, seed, sample))

    def check_asks(self, temperature: float, samples: int) -> Iterator[Ask]:
        for index in range(len(self)):
            # Only arrangements whose odds are read can be compared with them.
            yield from (
                self.ask(index, temperature, n, n % self.arrangements) for n in range(samples)
            )

    def sample_asks(self, temperature: float, samples: int) -> Iterator[Ask]:
        for index in range(len(self)):
            yield from (self.ask(index, temperature, n, n) for n in range(samples))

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


SITUATIONS_OF = Parts[type[SpinPrompts]]("prompts", "SITUATIONS")


def situations_of(preset: Preset, size: int | None) -> SpinPrompts:
    """Return the preset's situations at one of its `policy_sizes`."""
    return SITUATIONS_OF[preset.kind](preset, size)
