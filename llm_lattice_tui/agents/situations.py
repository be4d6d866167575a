"""The prompts that a policy is measured on."""

import random
from dataclasses import dataclass

from llm_lattice_tui import seeds
from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.physics.group import measured_at
from llm_lattice_tui.physics.patterns import PATTERNS, SPINS
from llm_lattice_tui.preset import Preset

# Log-probabilities are read on at most this many arrangements of a group's list.
MAX_ARRANGEMENTS = 24


@dataclass(frozen=True)
class Situations:
    """A lattice's 16 patterns, or the measured values of m in a group of one size."""

    wording: Wording
    # None for a lattice, whose policy is the same at every size.
    size: int | None = None
    others_up: tuple[int, ...] = ()
    arrangements: int = 1

    @classmethod
    def of(cls, preset: Preset, size: int | None) -> "Situations":
        wording = Wording(preset.prompt)
        if not (preset.group and size):
            return cls(wording)
        others_up = tuple(measured_at(size, preset.group.points).tolist())
        return cls(wording, size, others_up, max(2, min(preset.agent.samples, MAX_ARRANGEMENTS)))

    def __len__(self) -> int:
        return len(self.others_up) or PATTERNS

    def name(self, index: int) -> str:
        return str(index) if self.size is None else f"{self.others_up[index]}/{self.size}"

    def prompt(self, index: int, arrangement: int) -> str:
        """In a group, each arrangement has names and an order of its own, the same in any study."""
        if self.size is None:
            return self.wording.write(SPINS[index])
        rng = random.Random(seeds.seed(self.name(index), arrangement))
        ups = self.others_up[index]
        return self.wording.write(
            rng.sample([1] * ups + [-1] * (self.size - 1 - ups), self.size - 1), rng
        )
