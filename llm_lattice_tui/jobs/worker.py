"""The detached process that runs the queue's jobs one after another, and exits when idle."""

import os
import sys
import threading
import time
import traceback
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from llm_lattice_tui.base.progress import Pace, Progress
from llm_lattice_tui.errors import CallsSpent, LatticeError, RetryableError, ServerAway, Stopped
from llm_lattice_tui.jobs.database import Job, Jobs, State, Task, transaction
from llm_lattice_tui.jobs.queue import Queue, set_state
from llm_lattice_tui.jobs.tasks import plan_of, server_settings_of, working_folder_of
from llm_lattice_tui.jobs.variables import SecretMissing, received_secrets, shell_secrets
from llm_lattice_tui.llm.tally import left_by_a_kill, tallying
from llm_lattice_tui.study.placing import settled
from llm_lattice_tui.study.plan import Plan
from llm_lattice_tui.study.running import findings_of, run_study

POLL = 0.5
RETRY_SECONDS = 5
LOG_SECONDS = 300
# A job that takes its worker down, as by running out of memory, must not do so for ever.
MAX_DEATHS = 8


class Worker:
    def __init__(self, queue: Queue, lock: int, pipe: int) -> None:
        self._queue = queue
        self._lock = lock
        self._pipe = pipe
        self._secrets = shell_secrets()
        # The running job's calls, so that a worker's death cannot take it past --max-calls.
        self._tally = queue.folder / "worker.calls"

    def serve(self) -> None:
        while True:
            with transaction(self._queue.database) as jobs:
                self._secrets |= received_secrets(self._pipe)
                self._requeue_orphans(jobs)
                if not (active := [job for job in jobs.all() if job.active]):
                    os.close(self._lock)
                    return
            if job := next((j for j in active if (j.retry_at or 0) <= time.time()), None):
                with ExitStack() as settings:
                    self._attempt(job, settings)
            else:
                time.sleep(POLL)

    def _requeue_orphans(self, jobs: Jobs) -> None:
        """Queue again each job that a dead worker left running, unless it keeps killing them."""
        for job in jobs.all():
            if job.state == "running":
                headway = job.done + job.share
                deaths = 1 if headway > job.headway else job.deaths + 1
                jobs.update(job.id, deaths=deaths, headway=max(headway, job.headway))
                jobs.update(job.id, calls=max(job.calls, left_by_a_kill(self._tally)))
                if deaths < MAX_DEATHS:
                    set_state(jobs, job.id, "queued")
                    self._note(job, "Its worker died. Continuing")
                else:
                    message = f"its worker died {deaths} times at one place; is memory short?"
                    set_state(jobs, job.id, "failed", message)
                    self._note(job, f"Failed: {message}")

    def _attempt(self, job: Job, settings: ExitStack) -> None:
        """Run a job as far as it goes. Its server settings hold until `settings` closes."""
        state = job.state
        try:
            with transaction(self._queue.database) as jobs:
                task = jobs.task(job.id)
            task = settings.enter_context(server_settings_of(task, self._secrets))
            settings.enter_context(working_folder_of(task))
            plan = plan_of(job, task, self._queue)
            plan.source.identity()  # a job whose server is still away stays paused
            if self._change_state(job, state, "running"):
                state = "running"
                with tallying(plan.source.budget, self._tally, job.calls):
                    self._run(job, plan)
                self._change_state(job, state, "done")
        except SecretMissing as secret:
            message = (
                f"the worker lacks {secret}, which is never stored. Resume the job from a shell "
                "that has it, or add it again"
            )
            self._change_state(job, state, "paused", message)
        except CallsSpent:
            message = "it reached --max-calls; resume allows as many again"
            self._change_state(job, state, "paused", message)
        except Stopped:
            return
        except RetryableError as error:
            # A server that restarts behind a proxy or a tunnel drops calls, and does not refuse.
            dropped_calls = state == "running" and not isinstance(error, ServerAway)
            if dropped_calls and _server_answers(job, task, self._queue):
                self._change_state(job, state, "failed", str(error))
                return
            message = f"{error}. It goes on by itself when the server is back"
            self._change_state(job, state, "paused", message, time.time() + RETRY_SECONDS)
        except LatticeError as error:
            self._note(job, *getattr(error, "__notes__", ()))
            self._change_state(job, state, "failed", str(error))
        except Exception as error:
            self._note(job, *traceback.format_exc().splitlines())
            message = f"{error!r}; see `llm-lattice queue log {job.id}`"
            self._change_state(job, state, "failed", message)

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
            (plan,) = settled([plan], partial(self._note, job), progress, stay=True)
            if plan.path != Path(job.out):
                with transaction(self._queue.database) as jobs:
                    jobs.update(job.id, out=str(plan.path))
                progress.runs_done = 0
            run_study(plan, progress)
        finally:
            ended.set()
            reporter.join()
        findings = findings_of(plan)
        if plan.source.called:
            progress.remarks.append(f"Made {plan.preset.calls_in_words(plan.source.calls)}")
        warnings = [f"! {each.code}: {each.message}" for each in findings.caveats]
        self._note(job, *progress.remarks, *warnings, *findings.sentences)

    def _report(self, job: Job, plan: Plan, progress: Progress, ended: threading.Event) -> None:
        """Publish the progress, and stop the work when the job is paused or cancelled."""
        pace, said, said_at, last = Pace(), ("Starting", ""), time.monotonic(), False
        while not last:
            last = ended.wait(POLL)
            share = progress.done / progress.total if progress.total else job.share
            with suppress(LatticeError), transaction(self._queue.database) as jobs:
                self._secrets |= received_secrets(self._pipe)  # before the pipe fills up
                jobs.update(job.id, done=progress.runs_done, share=share, phase=progress.phase)
                jobs.update(job.id, calls=job.calls + plan.source.calls)
                if jobs.get(job.id).state != "running":
                    progress.stop()
                    continue
                jobs.update(
                    job.id,
                    message=progress.notice,
                    seconds_left=progress.seconds_left(),
                    calls_per_second=pace.of(plan.source.calls) if plan.source.called else None,
                    in_flight=progress.in_flight if plan.source.model else None,
                )
            news = (progress.phase, progress.notice)
            if not last and (news != said or time.monotonic() - said_at > LOG_SECONDS):
                self._note(job, progress.notice or f"{progress.phase}: {share:.0%}")
                said, said_at = news, time.monotonic()

    def _note(self, job: Job, *lines: str) -> None:
        with suppress(OSError):  # a full disk fails the job by itself
            self._queue.note(job.id, *lines)


def _server_answers(job: Job, task: Task, queue: Queue) -> bool:
    try:
        plan_of(job, task, queue).source.identity()
    except LatticeError as error:
        return not isinstance(error, RetryableError)
    return True


if __name__ == "__main__":
    Worker(Queue(Path(sys.argv[1])), int(sys.argv[2]), int(sys.argv[3])).serve()
