"""`queue`: studies that run in the background."""

import time
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from llm_lattice_tui.cli import options
from llm_lattice_tui.cli.options import Command, CommandGroup
from llm_lattice_tui.cli.planning import Printing, with_study_options

if TYPE_CHECKING:
    from llm_lattice_tui.jobs.database import Job
    from llm_lattice_tui.jobs.queue import Verb
    from llm_lattice_tui.study.plan import Plan


POLL = 0.3

app = typer.Typer(cls=CommandGroup, help="Run studies one after another, also after you log out.")

Number = Annotated[int, typer.Argument(metavar="JOB", help="The number that `queue list` shows.")]
Numbers = Annotated[list[int] | None, typer.Argument(metavar="[JOB]...", show_default=False)]


@app.callback(invoke_without_command=True)
def _start(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        print(context.get_help())
        raise typer.Exit(2)


def _show(jobs: list["Job"], as_json: bool, otherwise: str) -> None:
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.jobs.listing import listing

    if as_json:
        output.show_json({"jobs": [job.document() for job in jobs]})
    else:
        print("\n".join(listing(jobs)) if jobs else otherwise)


@app.command(cls=Command)
@partial(with_study_options, without=["require", "target"])
def add(plans: list["Plan"], printing: Printing, _: object) -> None:
    """Queue a study, with the arguments of `run`."""
    from llm_lattice_tui.base.paths import shown_path
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.jobs.queue import Queue
    from llm_lattice_tui.jobs.tasks import enqueue, preflight_warnings
    from llm_lattice_tui.study.placing import foreseen

    jobs = enqueue(foreseen(plans, output.tell), Queue())
    if printing.as_json:
        _show(jobs, True, "")
    else:
        output.show(*(f"Queued job {job.id}: {shown_path(job.out)}" for job in jobs))
    for warning in preflight_warnings(plans):
        output.tell(f"warning: {warning}")


@app.command("list", cls=Command)
def list_jobs(as_json: options.Json = False) -> None:
    """Show the jobs: first those still to do, in their order."""
    from llm_lattice_tui.jobs.queue import Queue

    _show(Queue().jobs(), as_json, "The queue is empty. Add to it: llm-lattice queue add PRESET")


@app.command(cls=Command)
def wait(numbers: Numbers = None, as_json: options.Json = False) -> None:
    """Wait for these jobs, or all. Exit 1 if one is failed or paused, or named but not done."""
    from llm_lattice_tui.base.progress import Progress
    from llm_lattice_tui.cli import output
    from llm_lattice_tui.jobs.queue import Queue

    queue, progress = Queue(), Progress()
    with output.showing(progress):
        while active := [job for job in queue.jobs(numbers or ()) if job.active]:
            job, phase = active[0], f"Job {active[0].id}"
            if progress.phase != phase:
                progress.begin(phase, 10**6)
            progress.done, progress.notice = int(job.share * progress.total), job.message
            time.sleep(POLL)
    jobs = queue.jobs(numbers or ())
    _show(jobs, as_json, "The queue is empty.")
    # A cancelled job is a failure only for someone who waits for that very job.
    failures = ("failed", "paused", "cancelled") if numbers else ("failed", "paused")
    if any(job.state in failures for job in jobs):
        raise typer.Exit(1)


def _change(verb: "Verb", numbers: list[int] | None) -> None:
    from llm_lattice_tui.jobs.queue import Queue

    _show(Queue().change(verb, numbers or ()), False, f"There is nothing to {verb}.")


@app.command(cls=Command)
def pause(numbers: Numbers = None) -> None:
    """Pause these jobs, or all. Their work is kept."""
    _change("pause", numbers)


@app.command(cls=Command)
def resume(numbers: Numbers = None) -> None:
    """Resume these jobs, or all paused ones."""
    _change("resume", numbers)


@app.command(cls=Command)
def cancel(numbers: Annotated[list[int], typer.Argument(metavar="JOB...")]) -> None:
    """Cancel these jobs. Their folders stay, and `retry` continues them."""
    _change("cancel", numbers)


@app.command(cls=Command)
def retry(numbers: Numbers = None) -> None:
    """Queue these failed or cancelled jobs again, or all failed ones."""
    _change("retry", numbers)


@app.command(cls=Command)
def move(
    number: Number,
    place: Annotated[
        int, typer.Argument(metavar="[PLACE]", help="The job at place 1 runs next.")
    ] = 1,
) -> None:
    """Move a job to another place among those that wait."""
    from llm_lattice_tui.jobs.queue import Queue

    queue = Queue()
    queue.move(number, place)
    _show([job for job in queue.jobs() if not job.ended], False, "")


@app.command(cls=Command)
def log(
    number: Number,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Until the job stops.")] = False,
) -> None:
    """Print a job's log."""
    from llm_lattice_tui.jobs.queue import Queue

    queue, printed = Queue(), 0
    while True:
        (job,), text = queue.jobs([number]), queue.log(number)
        print(text[printed:], end="", flush=True)
        if not (follow and job.active):
            return
        printed = len(text)
        time.sleep(POLL)
