"""The GPU: what this machine has, and how much of each loaded model is on one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from llm_lattice_tui.base.machine import Card
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.llm.ollama import Ollama

Level = Literal["ok", "warning", "problem"]


@dataclass(frozen=True)
class Diagnosis:
    topic: str
    level: Level
    message: str


def card_report(found: Sequence[Card]) -> list[Diagnosis]:
    messages = [*map(str, found)] or ["no NVIDIA GPU on this machine"]
    return [Diagnosis("GPU", "ok", message) for message in messages]


def loaded_report(server: Ollama, *, has_card: bool) -> Iterator[Diagnosis]:
    if not (models := server.loaded()):
        yield Diagnosis("loaded", "ok", f"no model is loaded at {server.address}")
    for name, model in models.items():
        share = model.on_gpu / (model.size or 1)
        name = f"{name} ({model.size / 1e9:.1f} GB)"
        if share >= 1:
            yield Diagnosis("loaded", "ok", f"{name} is all on the GPU")
        elif share:
            message = (
                f"{name} has spilled to the CPU: only {min(share, 0.99):.0%} is on the GPU, which "
                "slows it many times. Free some memory, or use a smaller model or context"
            )
            yield Diagnosis("loaded", "warning", message)
        elif has_card:
            yield Diagnosis("loaded", "warning", f"{name} runs on the CPU, although a GPU is here")
        else:
            yield Diagnosis("loaded", "ok", f"{name} runs on the CPU")


class GpuView:
    """The state of the GPU and of the loaded models, for a screen that polls it."""

    def __init__(self) -> None:
        self._servers: dict[str | None, Ollama] = {}

    def look(self, found: Sequence[Card], hosts: Sequence[str]) -> list[Diagnosis]:
        report = card_report(found)
        for host in [*hosts] or (None,):
            try:
                if host not in self._servers:
                    self._servers[host] = Ollama(host)
                report += loaded_report(self._servers[host], has_card=bool(found))
            except LatticeError:
                report.append(Diagnosis("loaded", "ok", "no Ollama server answers"))
        return report
