"""What an agent in a group is shown: lists of the others, with so many at each label."""

import random
from copy import copy
from typing import Self

import numpy as np

from llm_lattice_tui.agents.agent import View
from llm_lattice_tui.agents.curve import AdoptionCurve, measured_at, opinion
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.recording import Measured, Recording
from llm_lattice_tui.agents.rules import RULES
from llm_lattice_tui.agents.situations import SpinPrompts
from llm_lattice_tui.base import seeds
from llm_lattice_tui.kinds.group.settings import GroupSettings
from llm_lattice_tui.preset import Preset

# Log-probabilities are read on at most this many arrangements of the list.
MAX_ARRANGEMENTS = 24
# The views that a function is asked for odds list about so many agents in all, at most.
MAX_LISTED = 2_000_000
# The tokens beyond one that a random name takes.
EXTRA_NAME_TOKENS = 1.5


class GroupSituations(SpinPrompts):
    # Among so many arrangements, a few may fairly have no usable reply.
    UNUSABLE_ALLOWED = 0.1
    size: int

    def __init__(self, preset: Preset, size: int | None) -> None:
        assert size
        super().__init__(preset, size)
        self.others_up: list[int] = measured_at(size, GroupSettings.of(preset).points).tolist()
        self.arrangements = max(2, min(preset.agent.samples, MAX_ARRANGEMENTS))
        self.extra_tokens = EXTRA_NAME_TOKENS * (size - 1)
        self.where = f" at N = {size}"

    def __len__(self) -> int:
        return len(self.others_up)

    def name(self, index: int) -> str:
        return f"{self.others_up[index]}/{self.size}"

    def view(self, index: int, arrangement: int) -> View:
        # Each arrangement has names and an order of its own, which are the same in any study.
        rng = random.Random(seeds.seed(self.name(index), arrangement))
        ups, others = self.others_up[index], self.size - 1
        spins = rng.sample([1] * ups + [-1] * (others - ups), others)
        return self.wording.view(self.wording.write(spins, rng), spins, arrangement)

    def for_function(self) -> Self:
        """Return every number of others at +1, so that none is interpolated, or very many."""
        dense, size = copy(self), self.size
        if "points" not in GroupSettings.of(self.preset).model_fields_set:
            dense.others_up = measured_at(size, max(len(self), MAX_LISTED // 2 // size)).tolist()
        dense.arrangements = max(2, min(MAX_ARRANGEMENTS, MAX_LISTED // size // len(dense)))
        return dense

    def unmeasured(self) -> Measured:
        return Measured(size=self.size, others_up=self.others_up)

    def recorded_curve(self, recording: Recording, temperature: float) -> AdoptionCurve:
        return recording.curve(temperature, self.size)

    def rule_curve(self, rule: str, temperature: float) -> AdoptionCurve:
        policy = RULES[rule].policy(self.size, **self.preset.agent.rule_parameters)
        return AdoptionCurve(opinion(np.arange(self.size), self.size), policy, np.zeros(self.size))

    def everywhere(self, curve: AdoptionCurve) -> Policy:
        return curve.everywhere(self.size)


SITUATIONS = GroupSituations
