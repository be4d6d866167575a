"""The detached process that runs the queue's jobs one after another, and exits when idle."""

import json
import os
import sys
import threading
import time
import traceback
from contextlib import suppress
from functools import partial
from pathlib import Path

from llm_lattice_tui.errors import CallsSpent, LatticeError, RetryableError, ServerAway, Stopped
from llm_lattice_tui.jobs.database import Job, Jobs, State, Task, transaction
from llm_lattice_tui.jobs.queue import Queue, set_state
from llm_lattice_tui.jobs.tasks import has_its_key, key_fingerprints, plan_of
from llm_lattice_tui.progress import Pace, Progress
from llm_lattice_tui.studies.plan import Plan
from llm_lattice_tui.studies.run import findings_of, run_study
from llm_lattice_tui.text import counted

POLL = 0.5
RETRY_SECONDS = 5
LOG_SECONDS = 300
# A job that takes its worker down, as by running out of memory, must not do so for ever.
MAX_DEATHS = 8


class Worker:
    def __init__(self, queue: Queue, lock: int) -> None:
        self._queue = queue
        self._lock = lock

    def serve(self) -> None:
        with suppress(OSError):
            self._queue.keys.write_text(json.dumps(key_fingerprints()))
        while True:
            with transaction(self._queue.database) as jobs:
                self._requeue_orphans(jobs)
                if not (active := [job for job in jobs.all() if job.active]):
                    self._queue.keys.unlink(missing_ok=True)
                    os.close(self._lock)
                    return
            if job := next((j for j in active if (j.retry_at or 0) <= time.time()), None):
                self._attempt(job)
            else:
                time.sleep(POLL)

    def _requeue_orphans(self, jobs: Jobs) -> None:
        """Queue again each job that a dead worker left running, unless it keeps killing them."""
        for job in jobs.all():
            if job.state == "running":
                headway = job.done + job.share
                deaths = 1 if headway > job.headway else job.deaths + 1
                jobs.update(job.id, deaths=deaths, headway=max(headway, job.headway))
                if deaths < MAX_DEATHS:
                    set_state(jobs, job.id, "queued")
                    self._note(job, "Its worker died. Continuing")
                else:
                    message = f"its worker died {deaths} times at one place; is memory short?"
                    set_state(jobs, job.id, "failed", message)
                    self._note(job, f"Failed: {message}")

    def _attempt(self, job: Job) -> None:
        state = job.state
        try:
            with transaction(self._queue.database) as jobs:
                task = jobs.task(job.id)
            plan = plan_of(job, task)
            if not has_its_key(plan, task):
                message = (
                    "the worker's server key is not the one that it was added with. Once the "
                    "queue is idle, resume it from a shell that has that key"
                )
                self._change_state(job, state, "paused", message)
                return
            plan.source.identity()  # a job whose server is still away stays paused
            if self._change_state(job, state, "running"):
                state = "running"
                self._run(job, plan)
                self._change_state(job, state, "done")
        except CallsSpent:
            self._change_state(
                job, state, "paused", "it reached --max-calls; resume allows as many again"
            )
        except Stopped:
            return
        except RetryableError as error:
            # A server that restarts behind a proxy or a tunnel drops calls, and does not refuse.
            if (
                state == "running"
                and not isinstance(error, ServerAway)
                and _server_answers(job, task)
            ):
                self._change_state(job, state, "failed", str(error))
                return
            message = f"{error}. It goes on by itself when the server is back"
            self._change_state(job, state, "paused", message, time.time() + RETRY_SECONDS)
        except LatticeError as error:
            self._change_state(job, state, "failed", str(error))
        except Exception as error:
            self._note(job, *traceback.format_exc().splitlines())
            self._change_state(
                job, state, "failed", f"{error!r}; see `llm-lattice queue log {job.id}`"
            )

    def _change_state(
        self, job: Job, old: State, new: State, message: str = "", retry_at: float | None = None
    ) -> bool:
        """Change a job's state, unless its user changed it meanwhile."""
        with transaction(self._queue.database) as jobs:
            now = jobs.get(job.id)
            if now.state != old or not now.active:
                return False
            set_state(jobs, job.id, new, message, retry_at)
            if new == "done":
                jobs.update(job.id, done=job.total, share=1)
            if (new, message) != (now.state, now.message):
                self._note(job, new.capitalize() + (f": {message}" if message else ""))
        return True

    def _run(self, job: Job, plan: Plan) -> None:
        progress, ended = Progress(), threading.Event()
        progress.runs_done = job.done
        progress.before_many_calls = partial(self._note, job)
        reporter = threading.Thread(target=self._report, args=(job, plan, progress, ended))
        reporter.start()
        try:
            run_study(plan, progress)
        finally:
            ended.set()
            reporter.join()
        findings = findings_of(plan)
        calls = [f"Made {counted(plan.source.calls, 'model call')}"] if plan.source.model else []
        warnings = [f"! {each.code}: {each.message}" for each in findings.caveats]
        self._note(job, *progress.remarks, *calls, *warnings, *findings.sentences)

    def _report(self, job: Job, plan: Plan, progress: Progress, ended: threading.Event) -> None:
        """Publish the progress, and stop the work when the job is paused or cancelled."""
        pace, said, said_at, last = Pace(), ("Starting", ""), time.monotonic(), False
        while not last:
            last = ended.wait(POLL)
            share = progress.done / progress.total if progress.total else job.share
            with suppress(LatticeError), transaction(self._queue.database) as jobs:
                jobs.update(job.id, done=progress.runs_done, share=share, phase=progress.phase)
                jobs.update(job.id, calls=job.calls + plan.source.calls)
                if jobs.get(job.id).state != "running":
                    progress.stop()
                    continue
                jobs.update(
                    job.id,
                    message=progress.notice,
                    seconds_left=progress.seconds_left(),
                    calls_per_second=pace.of(plan.source.calls) if plan.source.model else None,
                )
            news = (progress.phase, progress.notice)
            if not last and (news != said or time.monotonic() - said_at > LOG_SECONDS):
                self._note(job, progress.notice or f"{progress.phase}: {share:.0%}")
                said, said_at = news, time.monotonic()

    def _note(self, job: Job, *lines: str) -> None:
        with suppress(OSError):  # a full disk fails the job by itself
            self._queue.note(job.id, *lines)


def _server_answers(job: Job, task: Task) -> bool:
    try:
        plan_of(job, task).source.identity()
    except LatticeError as error:
        return not isinstance(error, RetryableError)
    return True


if __name__ == "__main__":
    Worker(Queue(Path(sys.argv[1])), int(sys.argv[2])).serve()
