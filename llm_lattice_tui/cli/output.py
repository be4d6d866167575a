"""Results go to stdout, and progress to stderr."""

import json
import shlex
import sys
import threading
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.segment import Segment, Segments
from rich.table import Table
from rich.text import Text

from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import duration, printable

if TYPE_CHECKING:
    from llm_lattice_tui.report.document import Document


# Without a terminal, progress is a line this often.
LINE_SECONDS = 10


def show(*things: RenderableType) -> None:
    console = Console(markup=False, highlight=False, emoji=False)
    for thing in things:
        if isinstance(thing, str):
            # A plain line is not wrapped, so that a path in it can be copied.
            console.print(thing, soft_wrap=True)
        else:
            console.print(Segments(_unpadded(console.render(thing))), crop=False)


def _unpadded(segments: Iterable[Segment]) -> Iterator[Segment]:
    """Yield the lines without the spaces that Rich pads a table's last column with."""
    for line in Segment.split_lines(segments):
        while line and not line[-1].text.strip():
            line.pop()
        if line:
            line[-1] = line[-1]._replace(text=line[-1].text.rstrip())
        yield from (*line, Segment.line())


def show_report(
    document: "Document", closing: Sequence[str], *, details: bool, every_size: bool = False
) -> None:
    """Print the short report and its closing lines or, with `details`, the full one."""
    from llm_lattice_tui.report.render import terminal

    if details:
        show(terminal.full_report(document, width(), every_size=every_size))
    else:
        show(terminal.short_report(document, closing))


def next_step(purpose: str, *words: object) -> str:
    """Return a line that names a command to run next, ready to be copied."""
    return f"{purpose}: llm-lattice {shlex.join(map(str, words))}"


def width() -> int:
    return Console().width


def tell(*messages: str) -> None:
    for message in messages:
        Console(stderr=True).print(Text(printable(message)), soft_wrap=True)


def tell_of_recording(path: Path) -> None:
    tell(f"Wrote {path}. Replay it with --set agent.recording={shlex.quote(str(path))}")


def show_json(document: Any) -> None:
    print(json.dumps(document, indent=2, allow_nan=False))


def _state(progress: Progress) -> str:
    if not progress.total:
        return ""
    left = progress.seconds_left()
    share = progress.done / progress.total
    parts = [f"{share:.0%}"]
    if left is not None:
        parts.append(f"{duration(left)} left")
    rate = progress.calls_per_second()
    if progress.in_flight:
        parts += [f"{rate:,.1f} calls/s"] if rate else []
        parts.append(f"{progress.in_flight} in flight")
    return " · ".join(parts)


def _doing(progress: Progress) -> str:
    return f"{progress.subject}: {progress.phase}" if progress.subject else progress.phase


def _bar(progress: Progress) -> RenderableType:
    line = Table.grid(padding=(0, 1))
    bar = ProgressBar(progress.total or None, progress.done, width=24)
    line.add_row(Text(printable(_doing(progress))), bar, _state(progress))
    notice = [Text(printable(progress.notice), "yellow")] if progress.notice else []
    return Group(line, *notice)


@contextmanager
def showing(progress: Progress) -> Iterator[None]:
    """Show the progress on stderr, and the notice that comes before many model calls."""
    # What a user's function prints must not get into the JSON.
    with _shown(progress), redirect_stdout(sys.stderr):
        yield


@contextmanager
def _shown(progress: Progress) -> Iterator[None]:
    console = Console(stderr=True)
    # Through the bar's own console, which prints above the bar.
    progress.before_many_calls = lambda notice: console.print(
        Text(printable(notice), "yellow"), soft_wrap=True
    )
    if console.is_terminal:
        with Live(console=console, get_renderable=lambda: _bar(progress), transient=True):
            yield
        return
    ended = threading.Event()

    def write_lines() -> None:
        said, said_at = ("", ""), 0.0
        while not ended.wait(0.25):
            news, state = (progress.phase, progress.notice), _state(progress)
            if state and (news != said or time.monotonic() - said_at > LINE_SECONDS):
                tell(f"{_doing(progress)} {state}. {progress.notice}".strip())
                said, said_at = news, time.monotonic()

    thread = threading.Thread(target=write_lines, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
