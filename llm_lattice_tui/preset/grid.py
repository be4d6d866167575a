"""[lattice], [group] and [run]: the runs of a study."""

from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    field_validator,
    model_validator,
)

from llm_lattice_tui.physics.crowd import Start
from llm_lattice_tui.physics.table import Flip
from llm_lattice_tui.preset.section import Section

MAX_SIZE = 4096
MAX_GROUP = 100_000
MAX_TEMPERATURES = 10_000
MAX_RUNS = 1_000_000
MAX_SWEEPS = 10**10


def round_temperature(value: float) -> float:
    return float(f"{value:.6g}") + 0.0  # adding zero turns -0.0 into 0.0


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, int | float) else value


def _ascending(values: list[Any]) -> list[Any]:
    values = sorted(values)
    for value, following in pairwise(values):
        if value == following:
            raise ValueError(f"holds {value:g} twice")
    return values


def _temperature(value: float) -> float:
    if 0 < value < 1e-9:
        raise ValueError("must be 0, or at least 1e-9")
    return round_temperature(value)


Size = Annotated[int, Field(ge=2, le=MAX_SIZE)]
GroupSize = Annotated[int, Field(ge=2, le=MAX_GROUP)]
Temperature = Annotated[float, Field(ge=0, le=1e6), AfterValidator(_temperature)]


class Lattice(Section):
    sizes: Annotated[
        list[Size], Field(min_length=1), BeforeValidator(_listed), AfterValidator(_ascending)
    ]
    stubborn: float = Field(0.0, ge=0, lt=1)
    outside_field: float = Field(0.0, ge=-100, le=100)

    def stubborn_agents(self, size: int) -> int:
        return round(self.stubborn * size**2)

    @model_validator(mode="after")
    def _whole_agents(self) -> Self:
        for size in self.sizes if self.stubborn else ():
            if not 0 < self.stubborn_agents(size) < size**2:
                raise ValueError(
                    f"has stubborn = {self.stubborn:g}, which is {self.stubborn_agents(size)} of "
                    f"the {size**2} agents at L = {size}; change it, or the sizes"
                )
        return self


class Group(Section):
    sizes: Annotated[
        list[GroupSize], Field(min_length=1), BeforeValidator(_listed), AfterValidator(_ascending)
    ]
    points: int = Field(21, ge=3, le=1001)


class TemperatureRange(Section):
    first: float = Field(alias="from", ge=0)
    to: float = Field(ge=0)
    count: int = Field(ge=2, le=MAX_TEMPERATURES)
    spacing: Literal["linear", "log"] = "linear"

    @model_validator(mode="after")
    def _log_of_positive(self) -> Self:
        if self.spacing == "log" and not (self.first and self.to):
            raise ValueError('cannot reach 0 with spacing = "log"')
        return self

    def values(self) -> list[float]:
        shares = [index / (self.count - 1) for index in range(self.count)]
        if self.spacing == "log":
            return [self.first * (self.to / self.first) ** share for share in shares]
        return [self.first * (1 - share) + self.to * share for share in shares]


def _spread(value: Any) -> Any:
    if isinstance(value, dict):
        return TemperatureRange.model_validate(value).values()
    return _listed(value)


class Run(Section):
    temperatures: Annotated[
        list[Temperature],
        Field(min_length=1, max_length=MAX_TEMPERATURES),
        BeforeValidator(_spread),
        AfterValidator(_ascending),
    ]
    replicas: int = Field(6, ge=1, le=MAX_RUNS)
    sweeps: int | Literal["paper", "auto"] = "paper"
    burn_in: float = Field(0.7, ge=0, lt=1)
    flip: Flip = "relabel"
    start: Start = "random"
    log_updates: bool = False

    @field_validator("sweeps", mode="before")
    @classmethod
    def _length(cls, sweeps: Any) -> Any:
        if isinstance(sweeps, float) and sweeps.is_integer():
            sweeps = int(sweeps)  # 1e5
        if sweeps in ("paper", "auto") or (type(sweeps) is int and 1 <= sweeps <= MAX_SWEEPS):
            return sweeps
        raise ValueError(f'must be "paper", "auto" or a whole number from 1 to {MAX_SWEEPS:,}')
