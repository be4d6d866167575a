"""The settings that a viewer can change, and the agents as the dials alter them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from llm_lattice_tui.agents.policy import Policy, bounded_logits
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.view import Beside

Value = TypeVar("Value", int, float)

SPEEDS = [0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0, 200.0, 500.0, 1000.0, 5000.0]
TEMPERATURES = [0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.25, 1.5, 1.75, 2, 2.5]
TEMPERATURES += [3, 4, 5]
FIELDS = sorted(
    {sign * size for sign in (1, -1) for size in (0.0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1)}
)
COUPLINGS = [0.0, 0.25, 0.5, 0.75, 1.0, 1.25, 1.5, 2.0, 3.0, 5.0, 10.0]
BIASES = sorted({sign * size for sign in (1, -1) for size in (0.0, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0)})
# A preset with this many temperatures needs no others between them.
DENSE = 8


@dataclass(frozen=True)
class Controls:
    size: int
    temperature: float
    # Sweeps a second.
    speed: float
    sector: int = 1
    paused: bool = False
    outside_field: float = 0.0
    beside: Beside = "none"
    # The factor on the agents' coupling, and the bias that replaces their own.
    coupling: float = 1.0
    bias: float | None = None

    @property
    def altered(self) -> bool:
        """Whether the agents differ from those of the rule, the recording or the model."""
        return self.coupling != 1 or self.bias is not None

    @property
    def view(self) -> dict[str, float]:
        """The keys of [view] that every kind has."""
        return {"size": self.size, "temperature": self.temperature, "speed": self.speed}

    def same_dynamics(self, other: "Controls") -> bool:
        """Return whether the two differ in nothing that bears on what the agents do."""
        return replace(other, speed=self.speed, paused=self.paused, beside=self.beside) == self

    @classmethod
    def first(cls, preset: Preset, size: int, speed: float) -> "Controls":
        """Return the controls that a preset opens with. `size` and `speed` serve as defaults."""
        view, grid = preset.view, preset.run.temperatures
        temperature = grid[len(grid) // 2] if view.temperature is None else view.temperature
        sector, beside = view.sector or 1, view.beside or "none"
        return cls(view.size or size, temperature, view.speed or speed, sector, beside=beside)


def own_temperatures(preset: Preset) -> list[float]:
    """Return the temperatures that the preset names."""
    grid, start = preset.run.temperatures, preset.view.temperature
    return sorted({*grid} if start is None else {*grid, start})


def free_temperatures(preset: Preset) -> list[float]:
    """Return the preset's temperatures with round ones, for agents who can take any."""
    grid = preset.run.temperatures
    free = [each for each in TEMPERATURES if len(grid) < DENSE or not grid[0] < each < grid[-1]]
    return sorted({*own_temperatures(preset), *map(float, free)})


def stepped(values: Sequence[Value], current: Value, direction: int) -> Value:
    """Return the next value up or down, or the current one at the end."""
    if direction > 0:
        return min((value for value in values if value > current), default=current)
    return max((value for value in values if value < current), default=current)


def _finite_logits(policy: Policy) -> Floats:
    return np.nan_to_num(bounded_logits(policy)[0])


def bias_of(policy: Policy) -> float:
    """Return the mean of ½ logit P(first label) over all situations, which on a lattice is h̃."""
    return round(float(_finite_logits(policy).mean()) / 2, 12)


def altered(policy: Policy, controls: Controls) -> Policy:
    """Return the policy with its coupling scaled, and its bias replaced, as the controls say.

    A bias that is set is the same in every situation, so at 0 the labels are exactly alike.
    With a coupling of 0, the agents ignore each other completely.
    """
    if not controls.altered:
        return policy
    logit, bias = _finite_logits(policy), controls.bias
    if bias is None:
        bias = bias_of(policy)
        from_others = logit - 2 * bias
    else:
        from_others = (logit - logit[::-1]) / 2
    return Policy(controls.coupling * from_others + 2 * bias, policy.p_invalid)
