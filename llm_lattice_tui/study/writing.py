"""Opening a study's folder for writing, and keeping it up to date while the study runs."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from typing import Any

from llm_lattice_tui import __version__
from llm_lattice_tui.agents.source import unidentified
from llm_lattice_tui.base.machine import hardware
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import listed
from llm_lattice_tui.errors import (
    CallsSpent,
    InputError,
    LatticeError,
    RetryableError,
    ServerAway,
    Stopped,
    write_failure,
)
from llm_lattice_tui.llm.exchanges import KEPT
from llm_lattice_tui.llm.tally import left_by_a_kill, tallying
from llm_lattice_tui.study.folder import Folder, Manifest, Status
from llm_lattice_tui.study.mending import keep_edits
from llm_lattice_tui.study.plan import Plan
from llm_lattice_tui.study.writer import Writer, locked

SYNC_POLL = 0.5
# The manifest lags behind the calls, and lacks those in flight. This file has them after a kill.
TALLY = ".calls"


@contextmanager
def writing(plan: Plan, progress: Progress) -> Iterator[Writer]:
    """Lock, mend or start the plan's folder, and give it its last status however the work ends."""
    source = plan.source
    try:
        with locked(plan.path):
            if folder := plan.folder():
                plan.resume(folder)
                _check_upgraded_servers(plan, progress)
                _require_same_answers(plan, folder, progress)
                progress.remarks += _of_stored_results(plan, folder)
            # A study without calls left still gets its folder, and stops at its first question.
            with suppress(CallsSpent):
                source.check_caches(progress)
            manifest = _manifest(plan, folder)
            kept = _keep_edits(plan, folder, progress)
            writer = Writer(plan.path, manifest, folder, plan.preset.files())
            earlier = max(manifest.calls, left_by_a_kill(plan.path / TALLY) if folder else 0)
            try:
                with (
                    closing(writer),
                    tallying(source.budget, plan.path / TALLY, earlier + source.calls),
                    _syncing(writer, plan, earlier, progress),
                ):
                    yield writer
            except LatticeError as error:
                # A study that its server let down keeps its folder, which names that server.
                let_down = source.calls and isinstance(error, RetryableError)
                # Without its folder, a fresh study would leave the old one as the newest.
                newest = plan.afresh and not plan.named
                if not (folder or source.has_results or let_down or newest):
                    writer.discard()
                raise
            finally:
                mended = (file for file in writer.mended if file not in kept)
                progress.remarks += [f"Mended {file}, which was damaged." for file in mended]
    except ServerAway as error:
        raise ServerAway(f"{error}. The replies so far are kept") from None
    except OSError as error:
        raise write_failure(error, plan.path) from None


def _keep_edits(plan: Plan, folder: Folder | None, progress: Progress) -> list[Path]:
    """Set aside the user's changes to the files that the writer replaces, and return those."""
    asked = plan.preset.with_copies()
    originals = {plan.path / asked.files()[key]: file for key, file in plan.preset.files().items()}
    presets = [asked, folder.preset, plan.grown(folder.preset).with_copies()] if folder else [asked]
    kept = keep_edits(plan.path, originals, presets)
    progress.remarks += [
        f"Mended {file}, which differed from what this study runs. If that was an edit, it was "
        f"not used, and is kept as {aside}."
        for file, aside in kept.items()
    ]
    return [*kept]


def _of_stored_results(plan: Plan, folder: Folder) -> list[str]:
    """Return a remark if results of functions are used again, since no hash shows all they do."""
    names = dict.fromkeys(function.name for function in plan.source.functions.values())
    if not (names and folder.manifest.calls):
        return []
    return [
        f"The earlier results of {listed(names)} were kept, since the code is the same. If "
        "anything that it calls or reads has changed, add --fresh."
    ]


def _require_same_answers(plan: Plan, folder: Folder, progress: Progress) -> None:
    if change := plan.change_of_answers(folder, progress):
        raise InputError(
            f"{change}, so the study in {plan.path} cannot go on; give --out another folder, or "
            "add --fresh to move that study aside"
        )


def _check_upgraded_servers(plan: Plan, progress: Progress) -> None:
    """Raise unless each model answers as it did before its server's upgrade, if there was one."""
    for model in plan.source.models:
        if not model.upgrades.pending():
            continue
        # Version 0.1 kept no references, and a cache can be deleted.
        if not model.stored.references.replies:
            for question, reply in islice(plan.kind.stored_exchanges(plan), sum(KEPT.values())):
                model.stored.references.offer(question, reply)
        # With nothing to compare, the study can still go on for as long as it needs no call.
        if model.stored.references.replies:
            model.upgrades.check(progress)


@contextmanager
def _syncing(writer: Writer, plan: Plan, earlier_calls: int, progress: Progress) -> Iterator[None]:
    """Put finished runs on disk every few seconds, and once more however the work ends."""
    ended, failures = threading.Event(), list[Exception]()

    def note_calls(least: int = 0) -> None:
        changes = plan.source.model.changes() if plan.source.model else {}
        writer.note(calls=max(least, earlier_calls + plan.source.calls), **changes)

    def keep_up() -> None:
        try:
            while not ended.wait(SYNC_POLL):
                writer.sync_if_due()
                note_calls()
        except Exception as failure:
            failures.append(failure)
            progress.stop()

    def finish(status: Status) -> None:
        ended.set()
        thread.join()
        if failures:
            raise failures[0]
        # The calls first, so that the batch's spare copy of the manifest has them.
        # As after a kill, they include those that a stop leaves in flight.
        note_calls(left_by_a_kill(plan.path / TALLY) if progress.in_flight else 0)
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


def _manifest(plan: Plan, folder: Folder | None) -> Manifest:
    """Return the folder's manifest with its grid grown, or a new one."""
    preset, source = plan.preset, plan.source
    if folder:
        grown = plan.grown(folder.preset).with_copies().resolved()
        changes = {"status": "running", "preset": grown, **source.identity()}
        return folder.manifest.model_copy(update=changes)
    return Manifest.model_validate(
        {
            "source": source.kind,
            "model": source.name,
            "mode": source.mode,
            "preset": preset.with_copies().resolved(),
            "varied": plan.varied,
            "sampler": source.sampler(),
            **source.identity(),
            **_origin_of_replies(plan),
            "hardware": hardware(),
            "version": __version__,
        }
    )


def _origin_of_replies(plan: Plan) -> dict[str, Any]:
    """Return what a new manifest says of the cache and of unknown weights. Most say nothing."""
    generations = [model.stored.generation for model in plan.source.models]
    facts = {
        "fresh": plan.setup.stamp if plan.afresh else "",
        "cache_generations": generations if any(generations) else [],
        "without_digest": unidentified(plan.source.models),
    }
    return {key: value for key, value in facts.items() if value}
