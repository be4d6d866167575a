"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import atexit
import gc
import io
import signal
import sys
from contextlib import suppress
from typing import Annotated

import typer

from llm_lattice_tui import __version__
from llm_lattice_tui.cli import doctor, fit, open, presets, probe, queue, report, run, tune
from llm_lattice_tui.errors import InputError, LatticeError

app = typer.Typer(
    pretty_exceptions_enable=False,
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("open")(open.open_app)
app.command()(probe.probe)
app.command()(tune.tune)
app.command()(run.run)
app.command()(report.report)
app.command()(fit.fit)
app.add_typer(queue.app, name="queue")
app.command()(presets.presets)
app.command()(doctor.doctor)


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


def _revive_worker() -> None:
    """Start another worker for the queue if the last one has died."""
    from llm_lattice_tui.jobs.queue import Queue

    with suppress(LatticeError):  # `queue` and `doctor` say what is wrong with it
        Queue().jobs()


def main() -> None:
    # The libraries' many objects live to the end. Searching them for garbage, over and over and
    # once more at the exit, takes a third of a short command's time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    # A scheduler's polite kill should save as much as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every locale can write χ
    try:
        app(prog_name="llm-lattice")
    except LatticeError as error:
        from llm_lattice_tui.text import printable

        print(f"error: {printable(str(error))}", file=sys.stderr)
        sys.exit(error.exit_status)
    finally:
        gc.enable()  # `open` holds it off until a first frame, which may never have come
