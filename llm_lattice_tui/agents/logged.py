"""Agents who come from someone's log: where that was, and what it leaves unsaid."""

from collections.abc import Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from llm_lattice_tui.base.text import printable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.server import OWN_TEMPERATURE
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import Temperature

# The key in the provenance of a recording that `fit --save` made, and of the studies of it.
LOG = "log"
# Stands where a prompt would, since a log of updates or a curve holds none.
NO_PROMPT = "(The log does not give its prompt.) {neighbours}"


class LogOrigin(BaseModel):
    """The log behind a recording."""

    model_config = ConfigDict(frozen=True)

    # The name of its file, or of the folder of its files.
    name: str
    # Empty if the log states none. Its answers are then stored under `OWN_TEMPERATURE`.
    temperatures: list[Temperature] = []
    # Sentences on what the recording had to assume or leave out.
    remarks: list[str] = []
    # Whose log it is, and under which licence.
    credit: str = ""

    @classmethod
    def of(cls, provenance: Mapping[str, Any]) -> Self | None:
        """Return the log that a provenance names, or None if the answers were measured here."""
        return cls.model_validate(provenance[LOG]) if LOG in provenance else None

    def __str__(self) -> str:
        return f"the log {printable(self.name)}"

    def applied(self, preset: Preset) -> Preset:
        """Return the preset at the log's own temperature, where the preset's could not act."""
        if self.temperatures:
            is_settled = preset.temperature_is_open and len(self.temperatures) == 1
            return preset.at_temperature(self.temperatures[0]) if is_settled else preset
        if len(set(preset.run.temperatures)) > 1:
            raise InputError(
                f"{self} states no temperature, so its agents answer alike at any; give one "
                f"only, as with --set run.temperatures={OWN_TEMPERATURE:g}"
            )
        view = preset.view.model_copy(update={"temperature": None})
        return preset.at_temperature(OWN_TEMPERATURE).model_copy(update={"view": view})
