"""One study from top to bottom: load, plan, obtain the policy, simulate, write and analyse."""

from collections.abc import Mapping
from contextlib import nullcontext
from typing import Any

from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted, listed
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.llm.pulling import pull_missing
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.preset.loading import load_variants
from llm_lattice_tui.stats.estimate import Caveat
from llm_lattice_tui.study.cluster import connected
from llm_lattice_tui.study.findings import Findings
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.kind import STUDY_KINDS, Assignment, analyse
from llm_lattice_tui.study.plan import Plan
from llm_lattice_tui.study.simulation import Simulation
from llm_lattice_tui.study.writing import writing


def simulation_of(
    preset: str | Mapping[str, Any],
    overrides: Mapping[str, Any],
    size: int | None,
    temperature: float | None,
    access: Access,
    *,
    pull: bool = False,
) -> Simulation:
    """Return the first run of a preset at one point, by default its first size and temperature."""
    variants = load_variants(preset, overrides)
    if len(variants.presets) > 1:
        raise InputError(f"the preset varies {listed(variants.varied)}; choose one value with set")
    name = next(iter(variants.presets.values())).kind
    point = {f"{name}.sizes": size, "run.temperatures": temperature}
    chosen = {key: [value] for key, value in point.items() if value is not None}
    (narrowed,) = load_variants(preset, {**overrides, **chosen}).presets.values()
    source = STUDY_KINDS[name].open_source(narrowed, access)
    if pull:
        pull_missing(source.models, Progress())
    run = RunId(source.preset.sizes[0], source.preset.run.temperatures[0], 0)
    return STUDY_KINDS[name].simulation(source, run)


def run_study(plan: Plan, progress: Progress) -> None:
    """Make the runs that the plan's folder lacks, from the start or from where it stopped."""
    source, scheduler = plan.source, plan.setup.scheduler
    # Servers first, before the folder exists: a wrong address leaves nothing behind.
    source.identity()
    for function in source.functions.values():
        function.code.load()
    source.require_temperatures(progress)
    with (
        connected(scheduler) if scheduler else nullcontext() as cluster,
        writing(plan, progress) as writer,
    ):
        runs, finished = plan.runs(), Folder(plan.path, mending=True).finished_runs()
        # Runs of an earlier grid count too, since one that was damaged must be made again.
        earlier = sorted((finished | writer.lost).difference(runs))
        plan.kind.prepare(plan, earlier, writer, progress)
        if source.at_own_temperature:  # perhaps only since the model's first call
            runs = plan.runs()
            earlier = sorted(set(earlier).difference(runs))
        progress.runs_done = len(finished.intersection(runs))
        left = [run for run in runs + earlier if run not in finished]
        plan.kind.simulate(Assignment(plan, left, writer, progress, cluster))


def findings_of(plan: Plan) -> Findings:
    """Analyse the plan's folder, with a warning if it holds more than was asked for."""
    folder = Folder(plan.path)
    more = len(folder.finished_runs() - set(plan.runs()))
    fate = "left out here" if more and plan.kind.narrow(plan, folder) else "included here"
    findings = analyse(folder)
    if more:
        message = f"The folder also holds {counted(more, 'run')} of an earlier grid, {fate}."
        findings.caveats.insert(0, Caveat("earlier-runs", message))
    return findings
