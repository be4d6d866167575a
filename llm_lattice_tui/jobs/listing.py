"""Jobs in words, the same on the command line and on the screen."""

from collections import Counter
from collections.abc import Sequence

from llm_lattice_tui.base.paths import shown_path
from llm_lattice_tui.base.text import bar, duration, printable
from llm_lattice_tui.jobs.database import Job

HEADINGS = ("job", "name", "state", "progress", "runs", "calls/s", "left")


def progress(job: Job) -> str:
    return f"{bar(job.share, 8, '·')} {int(job.share * 100):3}%"


def state(job: Job) -> str:
    if job.retry_at:
        return "paused (server)"
    if job.state == "running" and job.phase not in ("", "Running", "Starting"):
        return "measuring"
    return job.state


def cells(job: Job) -> tuple[str, ...]:
    return (
        str(job.id),
        printable(job.name),
        state(job),
        progress(job),
        f"{job.done:,}/{job.total:,}",
        "" if job.calls_per_second is None else f"{job.calls_per_second:,.1f}",
        "" if job.seconds_left is None else duration(job.seconds_left),
    )


def listing(jobs: Sequence[Job]) -> list[str]:
    """Return the jobs as plain lines, since Rich is slow to lay out a table of hundreds."""
    rows = [(*HEADINGS, "folder"), *((*cells(job), shown_path(job.out)) for job in jobs)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = []
    for row, job in zip(rows, [None, *jobs], strict=True):
        lines.append("  ".join(map(str.ljust, row, widths)).rstrip())
        if job and job.message:
            lines.append(f"{'':{widths[0]}}  {printable(job.message)}")
    return lines


def one_line(jobs: Sequence[Job]) -> str:
    parts = []
    for job in jobs:
        if job.state == "running":
            left = "" if job.seconds_left is None else f", {duration(job.seconds_left)} left"
            flying = f", {job.in_flight} in flight" if job.in_flight else ""
            parts.append(f"{printable(job.name)[:24]} {progress(job)}{left}{flying}")
    counts = Counter(map(state, jobs))
    words = {"queued": "waiting", "paused (server)": "without a server"}
    for name in ("paused (server)", "queued", "paused", "failed", "done"):
        if counts[name]:
            parts.append(f"{counts[name]} {words.get(name, name)}")
    return " · ".join(parts) or "empty"
