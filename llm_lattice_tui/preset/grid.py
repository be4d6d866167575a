"""[run]: the temperatures, replicas and length of the runs of a study."""

from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from llm_lattice_tui.preset.prompt import Flip
from llm_lattice_tui.preset.sections import Section, as_list, ascending

Start = Literal["random", "up", "down", "split", "first", "second"]
# The starts at which everyone holds one label, with the spin that it has in the sector +1.
LABEL_STARTS = {"first": 1, "second": -1}
# Those of a probe, and of a kind that has none from a paper.
USUAL_TEMPERATURES = [0.2, 0.5, 1.0]
MAX_GROUP = 100_000
GroupSize = Annotated[int, Field(ge=2, le=MAX_GROUP)]
MAX_TEMPERATURES = 10_000
MAX_RUNS = 1_000_000
MAX_SWEEPS = 10**10


def starting_spin(start: Start, sector: int = 1) -> int:
    """Return the spin that every agent starts with in this sector, or 0 for a mixed start."""
    return {"up": 1, "down": -1}.get(start) or sector * LABEL_STARTS.get(start, 0)


def in_sector(start: Start, sector: int) -> Start:
    """Return the start in terms of spins, of which the flip decides the labels."""
    if spin := starting_spin(start, sector):
        return "up" if spin > 0 else "down"
    return start


class RunId(NamedTuple):
    size: int
    temperature: float
    replica: int


def round_temperature(value: float) -> float:
    """Return the value to six digits, so that a typed temperature equals a computed one."""
    return float(f"{value:.6g}") + 0.0  # adding zero turns -0.0 into 0.0


def _temperature(value: float) -> float:
    if 0 < value < 1e-9:
        raise ValueError("must be 0, or at least 1e-9")
    return round_temperature(value)


Temperature = Annotated[float, Field(ge=0, le=1e6), AfterValidator(_temperature)]


class TemperatureRange(Section):
    """Temperatures written as `{ from = 0.1, to = 3, count = 20 }`."""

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
    return as_list(value)


class RunSettings(Section):
    """The runs that are made at each size."""

    temperatures: Annotated[
        list[Temperature],
        Field(min_length=1, max_length=MAX_TEMPERATURES),
        BeforeValidator(_spread),
        AfterValidator(ascending),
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
