"""How a study of networks is planned, run, costed and analysed."""

from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import TYPE_CHECKING

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.crowd.graphs.opening import with_own_graph
from llm_lattice_tui.crowd.graphs.seating import Seating
from llm_lattice_tui.crowd.grid import Runner, grid_runs, require_runnable
from llm_lattice_tui.crowd.members import MemberKind, export_recording, note_members
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.network import cost, upgrade
from llm_lattice_tui.kinds.network.analysis import NetworkFindings
from llm_lattice_tui.kinds.network.dynamics import (
    NetworkConversation,
    NetworkTables,
    new_network,
    run_live_network,
    run_network,
)
from llm_lattice_tui.kinds.network.policy import SHIFTED_COPIES, NetworkPolicy, repeats_are_brief
from llm_lattice_tui.kinds.network.prompts import NetworkPrompts
from llm_lattice_tui.kinds.network.sentences import UNJITTERED
from llm_lattice_tui.kinds.network.settings import NetworkSettings
from llm_lattice_tui.kinds.network.source import NetworkSource
from llm_lattice_tui.kinds.network.tables import keep_graphs, keep_policies, policy_rows
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study.folder import JOURNALS, Folder
from llm_lattice_tui.study.kind import Assignment, Work, refuse_live
from llm_lattice_tui.study.simulation import Simulation
from llm_lattice_tui.study.writer import Writer

if TYPE_CHECKING:
    from llm_lattice_tui.study.plan import Plan


class NetworkKind(MemberKind[NetworkSource]):
    def open_source(self, preset: Preset, access: Access) -> NetworkSource:
        sized, graph, understood = with_own_graph(preset, NetworkSettings.of(preset).sees)
        return NetworkSource(sized.with_fixed_temperatures(), access, graph, understood)

    def check(self, plan: "Plan[NetworkSource]") -> None:
        require_runnable(plan)
        plan.source.require_few_samples()

    def first_prompt(self, plan: "Plan[NetworkSource]") -> tuple[str, str]:
        source = plan.source
        member = next((each for each in source.members if not each.agent.rule), source.members[0])
        prompts = NetworkPrompts(plan.preset, member, source.situations(plan.preset.sizes))
        return member.system, prompts.first.prompt

    def outdated(self, folder: Folder) -> str:
        return upgrade.outdated(folder)

    def advice_on_inputs(self, folder: Folder) -> str:
        return upgrade.fault_of_graph(folder)

    def runs(self, plan: "Plan[NetworkSource]") -> list[RunId]:
        return grid_runs(plan.preset)

    def work(self, plan: "Plan[NetworkSource]", left: list[RunId], *, cached: bool) -> Work:
        return cost.network_work(plan.source, plan, left, cached=cached)

    def prepare(
        self, plan: "Plan[NetworkSource]", earlier: list[RunId], writer: Writer, progress: Progress
    ) -> None:
        """Measure the policies wherever the folder has runs, and write them and the graphs."""
        source, preset = plan.source, plan.preset
        sizes = sorted({*preset.sizes, *(run.size for run in earlier)})
        temperatures = sorted({*preset.run.temperatures, *(run.temperature for run in earlier)})
        situations = source.situations(sizes)
        source.keep_replies_in(plan.path / JOURNALS)
        source.measure(situations, temperatures, progress)
        note_members(source, writer)
        if UNJITTERED not in writer.manifest.provenance:
            held = Folder(plan.path, mending=True).finished_runs()
            writer.note(**{UNJITTERED: sorted({run.temperature for run in held})})
        on_invalid = preset.prompt.on_invalid
        rows = [
            policy_rows(member.name, temperature, situations, policy, copies, on_invalid)
            for temperature in temperatures
            for member, (policy, copies) in zip(
                source.members, _with_copies(source, temperature), strict=True
            )
            if policy
        ]
        # Without retries, version 0.2 made the same runs but averaged the column p another way.
        is_alike = on_invalid == "retry" or upgrade.UNANSWERED in writer.manifest.provenance
        writer.note(**{upgrade.UNANSWERED: source.unanswered})
        keep_policies(plan.path, rows, "p" if is_alike else "p_invalid")
        if source.settings.file:
            writer.note(**{upgrade.WEIGHTS: source.settings.weights})
        names = [member.name for member in source.members]
        keep_graphs(plan.path, {size: source.seating(size) for size in sizes}, names)
        writer.note(understood=source.understood)
        export_recording(source, plan.path, _design(writer))

    def simulate(self, task: Assignment[NetworkSource]) -> None:
        plan, writer, progress = task.plan, task.writer, task.progress
        source, preset = plan.source, plan.preset
        situations, protocol = source.measured, source.settings.protocol(preset)
        runner = Runner(task, partial(cost.passes, source, situations))

        def table(policy: NetworkPolicy) -> Floats:
            return policy.table(situations, protocol)

        @cache
        def seatings(size: int) -> dict[str, Seating]:
            return {name: source.seating(size, name) for name in source.seatings_compared}

        @lru_cache(64)
        def odds(temperature: float) -> tuple[Floats, list[Floats]]:
            members = [(p, copies) for p, copies in _with_copies(source, temperature) if p]
            copies = range(SHIFTED_COPIES if any(copies for _, copies in members) else 0)
            shifted = [
                np.array([table(own[n] if own else p) for p, own in members]) for n in copies
            ]
            return np.array([table(policy) for policy, _ in members]), shifted

        def tables(run: RunId) -> NetworkTables:
            brief = repeats_are_brief(source.policies[run.temperature])
            return NetworkTables(seatings(run.size), situations, *odds(run.temperature), brief)

        if not source.live:
            runner.compiled(run_network, tables)
            return

        def live(run: RunId) -> object:
            drawn = [
                table(policy) if policy else None for policy in source.policies[run.temperature]
            ]
            crowd = new_network(preset, run, source.seating(run.size))
            talk = NetworkConversation(crowd, preset, run.temperature, situations, drawn)
            return run_live_network(preset, run, talk, source.answerer(progress), progress)

        runner.each(live, source.threads)
        note_members(source, writer)
        export_recording(source, plan.path, _design(writer))

    def simulation(self, source: NetworkSource, run: RunId) -> Simulation:
        refuse_live(live=source.live)
        preset, progress, settings = source.preset, Progress(), source.settings
        situations, protocol = source.situations(preset.sizes), settings.protocol(preset)
        source.measure(situations, [run.temperature], progress)
        policies = filter(None, source.policies[run.temperature])
        odds = np.array([each.table(situations, protocol) for each in policies])
        crowd = new_network(preset, run, source.seating(run.size))
        crowd.shape = (run.size,) * (settings.dimension or 1)
        return Simulation(crowd.follow(situations, odds))

    def analyse(
        self, folder: Folder, fit_sizes: Sequence[int] | None, pool: int
    ) -> NetworkFindings:
        if pool > 1:
            raise InputError(f"{folder.path} holds networks; --pool is for lattices")
        return upgrade.with_faults(NetworkFindings.of(folder, fit_sizes))


def _with_copies(
    source: NetworkSource, temperature: float
) -> list[tuple[NetworkPolicy | None, list[NetworkPolicy]]]:
    """Return each member's policy with its shifted copies."""
    return [
        (policy, source.copies_of(policy, index, temperature) if policy else [])
        for index, policy in enumerate(source.policies[temperature])
    ]


def _design(writer: Writer) -> str:
    """Return in words what the replies in a folder cover."""
    preset = Preset.model_validate(writer.manifest.preset)
    keys = NetworkSettings.of(preset).model_dump(
        include={"shape", "sizes", "degree", "sees", "arrangements"}
    )
    if writer.manifest.mode != "logprobs":
        keys |= preset.run.model_dump(include={"temperatures"}) | {"seed": preset.seed}
    return ", ".join(f"{key} = {value}" for key, value in keys.items() if value)


STUDY = NetworkKind()
