"""What the viewer has opened on the Results screen, and the jobs that write it."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from llm_lattice_tui.app.shared import Opened
from llm_lattice_tui.jobs.database import Job

if TYPE_CHECKING:
    from llm_lattice_tui.app.reading import FolderReading
    from llm_lattice_tui.jobs.browse import Listed


class Shelf:
    """The folders and logs that were opened, the latest first."""

    def __init__(self, folder: Path | None) -> None:
        self._opened = [Opened(folder)] if folder else []
        # Where the cursor is to go, once that is listed.
        self.goal: Path | None = None

    def put(self, opened: Opened) -> None:
        self._opened = [opened, *(each for each in self._opened if each.path != opened.path)]
        self.goal = opened.path

    def follow(self, jobs: Sequence[Job], selected: Path | None) -> None:
        """Keep up with a job that has moved to a new folder, as it does when its model changed."""
        folders = {job.id: Path(job.out) for job in jobs}
        for at, opened in enumerate(self._opened):
            if (folder := folders.get(opened.job or 0, opened.path)) != opened.path:
                self._opened[at] = opened._replace(path=folder)
                if opened.path == (self.goal or selected):
                    self.goal = folder

    def rows(self, jobs: Sequence[Job]) -> list["Listed"]:
        """On a thread, return the logs and then all studies, those that were opened first."""
        from llm_lattice_tui.jobs.browse import Listed, find_studies

        opened = [*self._opened]
        logs = [Listed(each.path, (), "done") for each in opened if each.fit]
        return logs + find_studies([each.path for each in opened if not each.fit], jobs)

    def fit_of(self, paths: Sequence[Path]) -> "FolderReading | None":
        """Return the fit, if the paths are just that of one log."""
        return next((each.fit for each in self._opened if [each.path] == paths), None)


def jobs_in(folders: Sequence[Path], jobs: Sequence[Job]) -> list[Job]:
    """Return the latest job of each study in these folders."""
    latest = {job.out: job for job in sorted(jobs, key=lambda job: job.id)}
    return [job for out, job in latest.items() if any(map(Path(out).is_relative_to, folders))]


def why_stopped(jobs: Sequence[Job]) -> str:
    """Return which of these jobs will not finish its study by itself, and why, or ""."""
    for job in jobs:
        if not job.active and job.state != "done":
            state = "has failed" if job.state == "failed" else f"is {job.state}"
            return f"Job {job.id} {state}. {job.message}".strip()
    return ""


def why_empty(jobs: Sequence[Job]) -> str:
    """Return why the folder of these jobs holds no study."""
    if not jobs:
        return "Nothing has been written here."
    job = jobs[0]
    if job.active and not job.message:
        return f"Job {job.id} is {job.state}. Its results fill in here."
    return why_stopped(jobs) or f"Job {job.id} has written nothing. {job.message}"
