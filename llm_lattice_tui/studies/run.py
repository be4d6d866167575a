"""Running a study into its folder, from the start or from where it stopped."""

import copy
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from functools import cache, partial
from itertools import product

import polars as pl

from llm_lattice_tui import __version__, seeds
from llm_lattice_tui.agents.sources import Source
from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.engine.simulate import Result, Tables, run_compiled, run_live
from llm_lattice_tui.errors import LatticeError, ServerAway, Stopped
from llm_lattice_tui.llm.server import Question
from llm_lattice_tui.machine import cores, hardware
from llm_lattice_tui.progress import Progress, for_each
from llm_lattice_tui.store.folder import Folder, Manifest, Status
from llm_lattice_tui.store.tables import policy_rows
from llm_lattice_tui.store.writer import Writer, locked
from llm_lattice_tui.studies.cluster import Cluster, connected
from llm_lattice_tui.studies.group.findings import GroupFindings
from llm_lattice_tui.studies.kinds import analyse
from llm_lattice_tui.studies.lattice.findings import LatticeFindings
from llm_lattice_tui.studies.plan import Plan
from llm_lattice_tui.text import counted

SYNC_POLL = 0.5


def run_study(plan: Plan, progress: Progress) -> None:
    source, scheduler = plan.source, plan.setup.scheduler
    # Servers first, before the folder exists: a wrong address leaves nothing behind.
    identity = source.identity()
    if source.model:
        source.model.require_temperatures(plan.preset.run.temperatures)
    try:
        with connected(scheduler) if scheduler else nullcontext() as cluster, locked(plan.path):
            if folder := plan.folder():
                plan.resume(folder)
            manifest = _manifest(plan, folder, identity)
            writer = Writer(plan.path, manifest, folder)
            try:
                with closing(writer), _syncing(writer, plan, manifest.calls, progress):
                    _work(plan, writer, progress, cluster)
            except LatticeError:
                if not folder and not source.recording and source.model and not source.live:
                    writer.discard()
                raise
            finally:
                progress.remarks += [f"Mended {file}, which was damaged." for file in writer.mended]
    except ServerAway as error:
        raise ServerAway(f"{error}. The replies so far are kept") from None
    except OSError as error:
        file = error.filename2 or error.filename or plan.path
        raise LatticeError(
            f"cannot write {file}: {error.strerror}. Nothing is lost: "
            "once that is put right, run the same command again"
        ) from None


def share_budget(plans: Sequence[Plan]) -> Iterator[Plan]:
    """The plans in turn, each with the calls that those before it have left."""
    spent = 0
    for plan in plans:
        if plan.source.model and plan.setup.max_calls is not None:
            plan.source.model.calls_left = plan.setup.max_calls - spent
        yield plan
        spent += plan.source.calls


def findings_of(plan: Plan) -> LatticeFindings | GroupFindings:
    """Of the whole folder, with a word if that is more than was asked for."""
    findings = analyse(Folder(plan.path))
    if more := len(findings.folder.finished_runs() - set(plan.runs())):
        message = f"The folder also holds {counted(more, 'run')} of an earlier grid, included here."
        findings.caveats.insert(0, Caveat("earlier-runs", message))
    return findings


def _work(plan: Plan, writer: Writer, progress: Progress, cluster: Cluster | None) -> None:
    source, preset = plan.source, plan.preset
    source.prepare(preset.run.temperatures, preset.policy_sizes, progress)
    folder, asked = plan.folder(), plan.runs()
    held = folder.finished_runs() if folder else set()
    earlier = (held | writer.lost).difference(asked)
    if not source.live:
        rows = pl.concat([policy_rows(source), *_earlier_policies(source, earlier, progress)])
        writer.keep_policy(rows, source.recording)
    reason = source.recording.reason if source.model and source.recording else ""
    writer.note(mode=source.mode, reason=reason, **source.provenance())

    left, passes = [run for run in asked if run not in held], plan.passes(source.mode)
    progress.runs_done = preset.run_count - len(left)
    left += (again := sorted(earlier - held))

    def updates(run: RunId) -> int:
        return plan.updates(run)[0] * passes

    total = sum(map(updates, asked + again))
    progress.begin("Running", total, total - sum(map(updates, left)))

    @cache
    def by_sector(size: int | None, temperature: float, sector: int) -> Tables:
        return Tables.of(preset, source.policy(temperature, size), temperature, sector)

    def tables(run: RunId) -> Tables:
        return by_sector(preset.policy_size(run.size), run.temperature, preset.sector(run.replica))

    def finished(result: Result) -> None:
        writer.add(result)
        progress.finish_run()

    def compiled(run: RunId) -> None:
        finished(run_compiled(preset, run, tables(run), progress))

    def live(run: RunId) -> None:
        journal = writer.journal(run)

        def ask(question: Question) -> str:
            assert source.model
            # Under its whole question, so that a lost line cannot shift the replies after it.
            key = seeds.digest(question.prompt, question.seed)[:20]
            return journal.recall(key, partial(source.model.ask, question, progress)).text

        finished(run_live(preset, run, ask, progress))

    if source.live and source.model:
        # Each thread has a run of its own, so that every run's updates stay in sequence.
        for_each(live, left, source.model.threads, progress)
    elif cluster:
        cluster.run(preset, left, tables, updates, finished, progress)
    else:
        for_each(compiled, left, plan.setup.workers or cores(), progress)


def _earlier_policies(
    source: Source, runs: set[RunId], progress: Progress
) -> Iterator[pl.DataFrame]:
    """The policy's rows where only an earlier grid has runs, so that those can be mended too."""
    preset = source.preset
    places = {(preset.policy_size(run.size), run.temperature) for run in runs}
    places -= set(product(preset.policy_sizes, preset.run.temperatures))
    for size, temperature in sorted(places):
        source.prepare([temperature], [size], progress)
        narrow = {"run": preset.run.model_copy(update={"temperatures": [temperature]})}
        group = {"group": preset.group.model_copy(update={"sizes": [size]})} if preset.group else {}
        there = copy.copy(source)
        there.preset = preset.model_copy(update={**narrow, **group})
        yield policy_rows(there)


@contextmanager
def _syncing(writer: Writer, plan: Plan, earlier_calls: int, progress: Progress) -> Iterator[None]:
    """Put finished runs on disk every few seconds, and once more however the work ends."""
    ended, failures = threading.Event(), list[Exception]()

    def keep_up() -> None:
        try:
            while not ended.wait(SYNC_POLL):
                writer.sync_if_due()
                writer.note(calls=earlier_calls + plan.source.calls)
        except Exception as failure:
            failures.append(failure)
            progress.stop()

    def finish(status: Status) -> None:
        ended.set()
        thread.join()
        if failures:
            raise failures[0]
        # The calls first, so that the batch's spare copy of the manifest has them.
        writer.note(calls=earlier_calls + plan.source.calls)
        writer.sync()
        writer.note(status=status)

    thread = threading.Thread(target=keep_up, daemon=True)
    thread.start()
    try:
        yield
    except (KeyboardInterrupt, Stopped, ServerAway):
        finish("interrupted")
        raise
    except Exception:
        with suppress(OSError):  # the first failure is the one to tell
            finish("failed")
        raise
    finish("done")


def _manifest(plan: Plan, folder: Folder | None, identity: dict[str, object]) -> Manifest:
    preset, source = plan.preset, plan.source
    if folder:
        grown = plan.grown(folder.preset).resolved()
        return folder.manifest.model_copy(update={"status": "running", "preset": grown})
    agent = source.recording.agent if source.recording else preset.resolved()["agent"]
    return Manifest.model_validate(
        {
            "source": source.kind,
            "model": source.name,
            "mode": source.mode,
            "preset": preset.resolved(),
            "sampler": agent.get("sampler"),
            **identity,
            "hardware": hardware(),
            "version": __version__,
        }
    )
