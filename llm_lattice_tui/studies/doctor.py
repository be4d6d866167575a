"""Checks of the server, its models, the terminal and the folders."""

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from llm_lattice_tui import __version__, paths
from llm_lattice_tui.agents.ollama import Ollama
from llm_lattice_tui.agents.server import LOGPROBS_SINCE
from llm_lattice_tui.errors import ServerError
from llm_lattice_tui.studies.machine import hardware

LOW_DISK = 2**30


@dataclass(frozen=True)
class Diagnosis:
    topic: str
    level: Literal["ok", "warning", "problem"]
    message: str


def examine(hosts: Sequence[str]) -> Iterator[Diagnosis]:
    machine = hardware()
    python = ".".join(map(str, sys.version_info[:3]))
    about = f"llm-lattice {__version__}, Python {python}, {machine['system']}"
    yield Diagnosis("machine", "ok", f"{about}, {machine['cores']} cores")
    for host in [*hosts] or (None,):
        try:
            yield from _server(Ollama(host))
        except ServerError as error:
            yield Diagnosis("server", "problem", f"{error}. Recordings and rules need no server")
    yield _terminal()
    yield _folder("cache", paths.cache_dir())
    yield _folder("results", paths.results_dir())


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
        listed = ", ".join(f"{model.name} ({model.size / 1e9:.1f} GB)" for model in models)
        yield Diagnosis("models", "ok", listed)
    else:
        yield Diagnosis("models", "warning", "none; get one with `ollama pull llama3.1:8b`")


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
    level: Literal["ok", "warning"] = "warning" if free < LOW_DISK else "ok"
    return Diagnosis(topic, level, f"{path}, {free / 1e9:,.1f} GB free")
