"""How a study of groups is run, costed and analysed."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from llm_lattice_tui.crowd.kind import CrowdKind
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.group.analysis import GroupFindings
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.kind import refuse_lattice_options

if TYPE_CHECKING:
    from llm_lattice_tui.study.plan import Plan


# The tables are held in memory, and have a row for each agent, size and temperature.
MAX_ROWS = 2 * 10**7
UPDATE_SECONDS = 5e-9


class GroupKind(CrowdKind):
    cost_notes = ("A group stops at consensus, so it may take far fewer updates.",)

    def check(self, plan: "Plan") -> None:
        preset = plan.preset
        if (rows := sum(preset.sizes) * len(preset.run.temperatures)) > MAX_ROWS:
            raise InputError(
                f"group.sizes added up, times the temperatures, make {rows:,}, and the limit is "
                f"{MAX_ROWS:,}; use fewer of either"
            )
        super().check(plan)

    def passes(self, preset: Preset, mode: str | None, temperature: float) -> int:
        # A group's errors follow from its exact time, with no further runs.
        return 1

    def update_seconds(self, size: int) -> float:
        return UPDATE_SECONDS

    def run_bytes(self, size: int) -> float:
        # The counts have rows for each number of others at +1 that the run met.
        return 30 + 1.5 * size

    def analyse(self, folder: Folder, fit_sizes: Sequence[int] | None, pool: int) -> GroupFindings:
        refuse_lattice_options(folder, fit_sizes, pool)
        return GroupFindings.of(folder)


STUDY = GroupKind()
