"""One study from top to bottom: load, plan, obtain the policy, simulate, write and analyse."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

import polars as pl

from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.engine.simulate import Result, Tables, run_live
from llm_lattice_tui.errors import CallsSpent
from llm_lattice_tui.machine import cores
from llm_lattice_tui.preset.loading import load_variants
from llm_lattice_tui.progress import Progress, for_each
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.store.writer import Writer
from llm_lattice_tui.studies.cluster import Cluster, connected
from llm_lattice_tui.studies.findings import Findings
from llm_lattice_tui.studies.kinds import analyse
from llm_lattice_tui.studies.live_replies import LiveReplies
from llm_lattice_tui.studies.plan import Plan, Setup, plans_of
from llm_lattice_tui.studies.writing import writing
from llm_lattice_tui.text import counted


def run_preset(
    preset: str | Mapping[str, Any],
    overrides: Mapping[str, Any],
    vary: Mapping[str, Any],
    out: Path | None,
    setup: Setup,
) -> Findings | list[Findings]:
    """Run a preset and return its findings, as a list when anything is varied."""
    variants = load_variants(preset, overrides, vary)
    plans = plans_of(variants, out, setup)
    for plan in share_budget(plans):
        with suppress(CallsSpent):  # the study's status and a warning say so
            run_study(plan, Progress())
    findings = [findings_of(plan) for plan in plans]
    return findings if variants.varied else findings[0]


def run_study(plan: Plan, progress: Progress) -> None:
    """Make the runs that the plan's folder lacks, from the start or from where it stopped."""
    source, scheduler = plan.source, plan.setup.scheduler
    # Servers first, before the folder exists: a wrong address leaves nothing behind.
    source.identity()
    if source.model:
        source.model.require_temperatures(plan.preset.run.temperatures)
    with (
        connected(scheduler) if scheduler else nullcontext() as cluster,
        writing(plan, progress) as writer,
    ):
        finished = Folder(plan.path, mending=True).finished_runs()
        # Runs of an earlier grid count too, since one that was damaged must be made again.
        earlier = sorted((finished | writer.lost).difference(plan.runs()))
        _obtain_policy(plan, earlier, writer, progress)
        _simulate(plan, plan.runs() + earlier, finished, writer, progress, cluster)


def _obtain_policy(plan: Plan, earlier: list[RunId], writer: Writer, progress: Progress) -> None:
    """Measure or read the policy wherever the folder has runs, and write it."""
    source, preset = plan.source, plan.preset
    source.prepare(preset.run.temperatures, preset.policy_sizes, progress)
    if not source.live:
        places = list(product(preset.policy_sizes, preset.run.temperatures))
        others = {(preset.policy_size(run.size), run.temperature) for run in earlier}
        for size, temperature in sorted(others.difference(places)):
            source.prepare([temperature], [size], progress)
            places.append((size, temperature))
        rows = [
            writer.layout.policy_rows(source.curve(temperature, size), size, temperature)
            for size, temperature in places
        ]
        writer.keep_policy(pl.concat(rows), source.recording)
    reason = source.recording.reason if source.model and source.recording else ""
    writer.note(mode=source.mode, reason=reason, **source.provenance())


def _simulate(
    plan: Plan,
    runs: list[RunId],
    finished: set[RunId],
    writer: Writer,
    progress: Progress,
    cluster: Cluster | None,
) -> None:
    """Make those of the runs that are not finished, and hand each result to the writer."""
    source, preset, kind = plan.source, plan.preset, plan.kind
    passes = kind.passes(preset, source.mode)

    def updates(run: RunId) -> int:
        return plan.updates(run)[0] * passes

    left, done = [run for run in runs if run not in finished], finished.intersection(plan.runs())
    updates_done = sum(map(updates, done))
    progress.runs_done = len(done)
    progress.begin("Running", updates_done + sum(map(updates, left)), updates_done)

    @cache
    def by_sector(size: int | None, temperature: float, sector: int) -> Tables:
        return kind.tables(preset, source.policy(temperature, size), temperature, sector)

    def tables(run: RunId) -> Tables:
        return by_sector(preset.policy_size(run.size), run.temperature, preset.sector(run.replica))

    def write(result: Result) -> None:
        writer.add(result)
        progress.finish_run()

    def compiled(run: RunId) -> None:
        write(kind.simulate(preset, run, tables(run), progress))

    def live(run: RunId) -> None:
        write(run_live(preset, run, LiveReplies(source, run, writer, progress), progress))

    if source.live and source.model:
        # Each thread has a run of its own, so that every run's updates stay in sequence.
        for_each(live, left, source.model.threads, progress)
    elif cluster:
        cluster.run(preset, left, tables, updates, write, progress)
    else:
        for_each(compiled, left, plan.setup.workers or cores(), progress)


def findings_of(plan: Plan) -> Findings:
    """Analyse the plan's whole folder, with a warning if it holds more than was asked for."""
    findings = analyse(Folder(plan.path))
    if more := len(findings.folder.finished_runs() - set(plan.runs())):
        message = f"The folder also holds {counted(more, 'run')} of an earlier grid, included here."
        findings.caveats.insert(0, Caveat("earlier-runs", message))
    return findings


def share_budget(plans: Sequence[Plan]) -> Iterator[Plan]:
    """Yield the plans in turn, each with the calls that those before it have left."""
    spent = 0
    for plan in plans:
        if plan.source.model and plan.setup.max_calls is not None:
            plan.source.model.calls_left = plan.setup.max_calls - spent
        yield plan
        spent += plan.source.calls
