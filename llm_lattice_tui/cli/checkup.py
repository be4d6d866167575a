"""Checks of the server, its models, the terminal and the folders."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from llm_lattice_tui import __version__
from llm_lattice_tui.base import paths
from llm_lattice_tui.base.machine import cards, hardware
from llm_lattice_tui.base.text import counted
from llm_lattice_tui.errors import LatticeError, ServerError
from llm_lattice_tui.jobs.gpu import Diagnosis, Level, card_report, loaded_report
from llm_lattice_tui.jobs.queue import Queue
from llm_lattice_tui.llm.ollama import Ollama
from llm_lattice_tui.llm.openai import OpenAI
from llm_lattice_tui.llm.overlap import works_side_by_side
from llm_lattice_tui.llm.server import LOGPROBS_SINCE

LOW_DISK = 2**30
MORE_SLOTS = "start it with OLLAMA_NUM_PARALLEL=16, or as many as fit in the GPU's memory"


def examine(hosts: Sequence[str]) -> Iterator[Diagnosis]:
    machine = hardware()
    python = ".".join(map(str, sys.version_info[:3]))
    about = f"llm-lattice {__version__}, Python {python}, {machine['system']}"
    yield Diagnosis("machine", "ok", f"{about}, {machine['cores']} cores")
    found = cards()
    yield from card_report(found)
    for host in [*hosts] or (None,):
        try:
            server = Ollama(host)
            yield from _server(server)
            yield from loaded_report(server, has_card=bool(found))
            yield from _parallel_calls(server)
        except ServerError as error:
            yield Diagnosis("server", "problem", f"{error}. Recordings and rules need no server")
    if os.environ.get("OPENAI_BASE_URL"):
        yield _compatible_server()
    yield _terminal()
    yield _folder("cache", paths.cache_dir())
    yield _folder("results", paths.results_dir())
    yield _queue()
    if kills_on_logout(Path("/")):
        message = (
            "systemd ends your processes at logout (KillUserProcesses), the queue's worker too; "
            "ask for an exemption, or run `loginctl enable-linger` and add jobs under "
            "`systemd-run --user --scope`"
        )
        yield Diagnosis("logout", "warning", message)


def _queue() -> Diagnosis:
    queue = Queue()
    try:
        active = sum(job.active for job in queue.jobs())
    except LatticeError as error:
        return Diagnosis("queue", "problem", str(error))
    return Diagnosis("queue", "ok", f"{queue.folder}, {counted(active, 'job')} to do")


def kills_on_logout(root: Path) -> bool:
    """Return whether logind ends a user's processes at logout. Later files override earlier."""
    folders = [root / top / "systemd" for top in ("usr/lib", "run", "etc")]
    extras = {file.name: file for each in folders for file in each.glob("logind.conf.d/*.conf")}
    settings = []
    for file in [*(each / "logind.conf" for each in folders), *map(extras.get, sorted(extras))]:
        if file and os.access(file, os.R_OK):
            text = file.read_text(errors="replace")
            settings += re.findall(r"(?m)^\s*KillUserProcesses\s*=\s*(\w+)", text)
    return bool(settings) and settings[-1].lower() in ("yes", "true", "on", "1")


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)[:3]]


def _server(server: Ollama) -> Iterator[Diagnosis]:
    version = server.version()
    found = f"Ollama {version} at {server.address}"
    if _numbers(version) < _numbers(LOGPROBS_SINCE):
        advice = f"log-probabilities need {LOGPROBS_SINCE}, so policies must be sampled; upgrade it"
        yield Diagnosis("server", "warning", f"{found}: {advice}")
    else:
        yield Diagnosis("server", "ok", found)
    if models := server.models():
        listed = ", ".join(f"{name} ({each.size / 1e9:.1f} GB)" for name, each in models.items())
        yield Diagnosis("models", "ok", listed)
    else:
        yield Diagnosis("models", "warning", "none; get one with `ollama pull llama3.1:8b`")


def _parallel_calls(server: Ollama) -> Iterator[Diagnosis]:
    """Yield whether each loaded model takes several calls at once. None is loaded for this."""
    found = {
        name: works_side_by_side(server, name, model.context)
        for name, model in server.loaded().items()
    }
    for name, is_parallel in found.items():
        if is_parallel:
            yield Diagnosis("parallel", "ok", f"{name} answers several calls at once")
        elif is_parallel is not None:
            # Other calls in all of its further slots would look the same.
            message = (
                f"{name} answered two calls one after the other. Unless it was busy with others, "
                "Ollama answers one call at a time, which leaves a GPU idle"
            )
            yield Diagnosis("parallel", "warning", f"{message}; {MORE_SLOTS}")
    if all(each is None for each in found.values()):
        message = "unknown until a loaded model answers. By default Ollama takes one call at once"
        yield Diagnosis("parallel", "ok", f"{message}; {MORE_SLOTS}")


def _compatible_server() -> Diagnosis:
    try:
        server = OpenAI()
        names = sorted(server.models())
    except LatticeError as error:
        return Diagnosis("openai", "warning", str(error))
    return Diagnosis("openai", "ok", f"{server.address} has {', '.join(names)[:300]}")


def _terminal() -> Diagnosis:
    if not sys.stdout.isatty():
        return Diagnosis("terminal", "ok", "none: the output goes to a file or a pipe")
    columns, lines = shutil.get_terminal_size()
    if os.environ.get("NO_COLOR"):
        colours = "no colour"
    elif os.environ.get("COLORTERM") in ("truecolor", "24bit"):
        colours = "true colour"
    else:
        colours = "256 colours" if "256" in os.environ.get("TERM", "") else "16 colours"
    found = f"{columns}×{lines}, {colours}"
    if "utf" not in sys.stdout.encoding.lower():
        return Diagnosis("terminal", "warning", f"{found}; set LANG to a UTF-8 locale")
    if columns < 80 or lines < 24:
        return Diagnosis("terminal", "warning", f"{found}; the app needs 80×24")
    return Diagnosis("terminal", "ok", found)


def _folder(topic: str, path: Path) -> Diagnosis:
    nearest = next(each for each in (path, *path.parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        return Diagnosis(topic, "problem", f"{path} cannot be written; set LLM_LATTICE_HOME")
    free = shutil.disk_usage(nearest).free
    level: Level = "warning" if free < LOW_DISK else "ok"
    return Diagnosis(topic, level, f"{path}, {free / 1e9:,.1f} GB free")
