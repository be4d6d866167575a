"""How a crowd that follows one policy is planned and run."""

from abc import abstractmethod
from collections.abc import Iterable, Sequence
from functools import cache, partial
from itertools import product
from typing import TYPE_CHECKING, NamedTuple

import polars as pl

from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.agents.situations import situations_of
from llm_lattice_tui.agents.table import Table
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.cost import crowd_work
from llm_lattice_tui.crowd.grid import Runner, grid_runs, require_runnable, require_samples
from llm_lattice_tui.crowd.recorder import Recorder, Result, run_live
from llm_lattice_tui.crowd.repeats import brief_repeats
from llm_lattice_tui.crowd.replies import LiveReplies, stored_exchanges
from llm_lattice_tui.crowd.spins import SpinCrowd, new_crowd
from llm_lattice_tui.crowd.tables import CrowdLayout
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study.folder import JOURNALS, Folder
from llm_lattice_tui.study.kind import Assignment, StudyKind, Work, refuse_live
from llm_lattice_tui.study.simulation import Simulation
from llm_lattice_tui.study.sources import open_source
from llm_lattice_tui.study.writer import Writer

if TYPE_CHECKING:
    from llm_lattice_tui.study.plan import Plan


class Tables(NamedTuple):
    """All that a compiled run needs."""

    measured: Table
    # The run is repeated under each of these, in whole or briefly.
    shifted: Sequence[Table] = ()
    brief: bool = False


class CrowdKind(StudyKind[PolicySource]):
    # What a dry run says about the cost of this kind.
    cost_notes: Sequence[str] = ()

    @abstractmethod
    def passes(self, preset: Preset, mode: str | None, temperature: float) -> float:
        """Return how often each run is made at this temperature."""

    @abstractmethod
    def update_seconds(self, size: int) -> float:
        """Return about how long one compiled update takes."""

    @abstractmethod
    def run_bytes(self, size: int) -> float:
        """Return about how much room a run's counts and means take."""

    def tables(self, preset: Preset, policy: Policy, temperature: float, sector: int) -> Tables:
        """Return the table of the policy, and any others under which a run is repeated."""
        return Tables(Table.of(policy, preset.protocol(sector)))

    @staticmethod
    def run_compiled(preset: Preset, run: RunId, tables: Tables, progress: Progress) -> Result:
        """Make one run, and its repeats. A cluster's workers call this too."""
        crowd = new_crowd(preset, run).follow(tables.measured, log=preset.run.log_updates)
        result = Recorder(preset, crowd, progress).run(run)

        def under(table: Table) -> SpinCrowd:
            return new_crowd(preset, run).follow(table)

        if tables.brief:
            every = [tables.measured, *tables.shifted]
            result.shifts = brief_repeats(preset, result, crowd, under, every, progress)
        else:
            recorders = (Recorder(preset, under(table), progress) for table in tables.shifted)
            result.shifts = [each.repeat(result) for each in recorders]
        return result

    def open_source(self, preset: Preset, access: Access) -> PolicySource:
        return open_source(preset, access)

    def check(self, plan: "Plan[PolicySource]") -> None:
        source, preset = plan.source, plan.preset
        require_runnable(plan)
        situations = situations_of(preset, preset.policy_sizes[-1])
        if not preset.agent.rule:
            situations.wording.require_room(preset.crowd.neighbours(preset.sizes[-1]))
        if not source.called:
            source.prepare(preset.run.temperatures, preset.policy_sizes, Progress())
        else:
            require_samples(len(situations) * preset.agent.samples)

    def first_prompt(self, plan: "Plan[PolicySource]") -> tuple[str, str]:
        preset = plan.preset
        situations = situations_of(preset, preset.policy_sizes[0])
        return preset.prompt.system, situations.view(0, 0).prompt

    def runs(self, plan: "Plan[PolicySource]") -> list[RunId]:
        return grid_runs(plan.preset)

    def work(self, plan: "Plan[PolicySource]", left: list[RunId], *, cached: bool) -> Work:
        return crowd_work(self, plan.source, plan, left, cached=cached)

    def simulation(self, source: PolicySource, run: RunId) -> Simulation:
        refuse_live(live=source.live)
        preset, size = source.preset, source.preset.policy_size(run.size)
        source.prepare([run.temperature], [size], Progress())
        protocol = preset.protocol(preset.sector(run.replica))
        table = Table.of(source.policy(run.temperature, size), protocol)
        return Simulation(new_crowd(preset, run).follow(table))

    def resume(self, plan: "Plan[PolicySource]", folder: Folder) -> bool:
        source = plan.source
        # One that is lost is measured again, and checked against the policy table.
        source.continue_with(folder.recording())
        replied = bool(folder.manifest.calls or source.recording or (plan.path / JOURNALS).exists())
        if source.model and replied:
            source.model.continue_from(folder.manifest.provenance)
        return replied

    def stored_exchanges(self, plan: "Plan[PolicySource]") -> Iterable[tuple[Question, Reply]]:
        return stored_exchanges(plan.source, plan.path, self.runs(plan))

    def prepare(
        self, plan: "Plan[PolicySource]", earlier: list[RunId], writer: Writer, progress: Progress
    ) -> None:
        """Measure or read the policy wherever the folder has runs, and write it."""
        source, preset, layout = plan.source, plan.preset, writer.layout
        assert isinstance(layout, CrowdLayout)
        # A model's replies are in its cache, and its policy is in the recording.
        source.keep_replies_in(plan.path / JOURNALS, of_models=False)
        source.prepare(preset.run.temperatures, preset.policy_sizes, progress)
        if not source.live:
            places = list(product(preset.policy_sizes, preset.run.temperatures))
            others = {(preset.policy_size(run.size), run.temperature) for run in earlier}
            for size, temperature in sorted(others.difference(places)):
                source.prepare([temperature], [size], progress)
                places.append((size, temperature))
            rows = [
                layout.policy_rows(source.curve(temperature, size), size, temperature)
                for size, temperature in places
            ]
            writer.keep_policy(pl.concat(rows), layout.POLICY_KEY, source.recording)
        writer.note(mode=source.mode, reason=source.reason, **source.provenance())

    def simulate(self, task: Assignment[PolicySource]) -> None:
        source, preset, progress = task.plan.source, task.plan.preset, task.progress
        runner = Runner(task, partial(self.passes, preset, source.mode))

        @cache
        def by_sector(size: int | None, temperature: float, sector: int) -> Tables:
            return self.tables(preset, source.policy(temperature, size), temperature, sector)

        def tables(run: RunId) -> Tables:
            size, sector = preset.policy_size(run.size), preset.sector(run.replica)
            return by_sector(size, run.temperature, sector)

        def live(run: RunId) -> Result:
            return run_live(preset, run, LiveReplies(source, run, task.writer, progress), progress)

        if source.live:
            runner.each(live, source.threads)
        else:
            runner.compiled(self.run_compiled, tables)
