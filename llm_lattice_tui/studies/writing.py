"""Opening a study's folder for writing, and keeping it up to date while the study runs."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from llm_lattice_tui import __version__
from llm_lattice_tui.errors import LatticeError, RetryableError, ServerAway, Stopped, write_failure
from llm_lattice_tui.machine import hardware
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.store.folder import Folder, Manifest, Status
from llm_lattice_tui.store.writer import Writer, locked
from llm_lattice_tui.studies.plan import Plan
from llm_lattice_tui.studies.upgrade import check_upgraded_server

SYNC_POLL = 0.5


@contextmanager
def writing(plan: Plan, progress: Progress) -> Iterator[Writer]:
    """Lock, mend or start the plan's folder, and give it its last status however the work ends."""
    source = plan.source
    try:
        with locked(plan.path):
            if folder := plan.folder():
                plan.resume(folder)
                check_upgraded_server(plan, progress)
            manifest = _manifest(plan, folder)
            writer = Writer(plan.path, manifest, folder)
            try:
                with closing(writer), _syncing(writer, plan, manifest.calls, progress):
                    yield writer
            except LatticeError as error:
                # A study that its server let down keeps its folder, which names that server.
                begun = source.calls and (source.live or isinstance(error, RetryableError))
                if source.model and not (folder or source.recording or begun):
                    writer.discard()
                raise
            finally:
                progress.remarks += [f"Mended {file}, which was damaged." for file in writer.mended]
    except ServerAway as error:
        raise ServerAway(f"{error}. The replies so far are kept") from None
    except OSError as error:
        raise write_failure(error, plan.path) from None


@contextmanager
def _syncing(writer: Writer, plan: Plan, earlier_calls: int, progress: Progress) -> Iterator[None]:
    """Put finished runs on disk every few seconds, and once more however the work ends."""
    ended, failures = threading.Event(), list[Exception]()

    def note_calls() -> None:
        changes = plan.source.model.changes() if plan.source.model else {}
        writer.note(calls=earlier_calls + plan.source.calls, **changes)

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
        note_calls()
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
        grown = plan.grown(folder.preset).resolved()
        changes = {"status": "running", "preset": grown, **source.identity()}
        return folder.manifest.model_copy(update=changes)
    agent = source.recording.agent if source.recording else preset.resolved()["agent"]
    return Manifest.model_validate(
        {
            "format": preset.needed_format(),
            "source": source.kind,
            "model": source.name,
            "mode": source.mode,
            "preset": preset.resolved(),
            "sampler": agent.get("sampler"),
            **source.identity(),
            "hardware": hardware(),
            "version": __version__,
        }
    )
