"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import os
import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from llm_lattice_tui import __version__
from llm_lattice_tui.cli import (
    committee,
    doctor,
    fit,
    open,
    presets,
    probe,
    queue,
    report,
    run,
    tune,
)
from llm_lattice_tui.cli.options import Command, CommandGroup
from llm_lattice_tui.errors import InputError, LatticeError, is_disk_full, write_failure

# Python searches for garbage after so many new objects.
GARBAGE_THRESHOLD = 50_000

app = typer.Typer(
    cls=CommandGroup,
    pretty_exceptions_enable=False,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
app.command("open", cls=Command)(open.open_app)
for function in (
    probe.probe,
    tune.tune,
    committee.committee,
    run.run,
    report.report,
    fit.fit,
    presets.presets,
    doctor.doctor,
):
    app.command(cls=Command)(function)
app.add_typer(queue.app, name="queue")


@app.callback(invoke_without_command=True)
def start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
    slow_link: open.SlowLink = False,
) -> None:
    """When a crowd of LLM agents agrees, is that cooperation or one shared bias repeated?

    With no command, open the app on a recording of a real model.
    """
    if version:
        print(f"llm-lattice {__version__}")
        raise typer.Exit
    if slow_link and context.invoked_subcommand:
        raise InputError("--slow-link is for the app: give it alone, or after `open PRESET`")
    _revive_worker()
    if context.invoked_subcommand is None:
        open.open_app(slow_link=slow_link)
    # Under nohup a hang-up is ignored, and must stay so.
    elif context.invoked_subcommand != "open" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _hang_up)


def _hang_up(*_: object) -> None:
    """End as Ctrl-C does, although the terminal may be gone."""
    # Both the shell and the kernel send one, and the second must not cut the saving short.
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    for stream in (sys.stdout, sys.stderr):
        try:
            os.write(stream.fileno(), b"")
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    raise KeyboardInterrupt


def _revive_worker() -> None:
    """Start another worker for the queue if the last one has died."""
    from llm_lattice_tui.jobs.queue import Queue

    with suppress(LatticeError):  # `queue` and `doctor` say what is wrong with it
        Queue().jobs()


def _run_app() -> None:
    try:
        app(prog_name="llm-lattice")
    except OSError as error:
        if not is_disk_full(error):
            raise
        raise write_failure(error, error.filename or "the output") from None


def main() -> None:
    # The libraries' many objects live to the end. Searching them for garbage, over and over and
    # once more at the exit, takes a third of a short command's time.
    gc.set_threshold(GARBAGE_THRESHOLD)
    atexit.register(gc.freeze)
    # We use none, and pydantic's search for them reads the files of every installed package.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")
    # A scheduler's polite kill should save as much as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every locale can write χ
    try:
        _run_app()
    except LatticeError as error:
        from llm_lattice_tui.base.text import printable

        for line in (f"error: {error}", *getattr(error, "__notes__", ())):
            print(printable(line), file=sys.stderr)
        sys.exit(error.exit_status)
    finally:
        gc.enable()  # `open` holds it off until a first frame, which may never have come
