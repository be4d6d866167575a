"""The processor and the GPUs of this machine."""

import os
import platform
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any


def cores() -> int:
    """Return how many cores this process may use. A cluster's scheduler can narrow them."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def hardware() -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return {
        "system": f"{platform.system()} {platform.machine()}",
        "cpu": names[0] if names else platform.processor(),
        "cores": cores(),
        "gpus": [card.name for card in cards()],
    }


@dataclass(frozen=True)
class Card:
    name: str
    # Each is None where the driver will not tell, as for unified memory or a partitioned card.
    memory: tuple[int, int] | None
    load: int | None

    def __str__(self) -> str:
        parts = [self.name]
        if self.memory:
            parts.append("{:.1f} of {:.1f} GB used".format(*(each / 1e9 for each in self.memory)))
        if self.load is not None:
            parts.append(f"{self.load}% busy")
        return ", ".join(parts)


def cards() -> list[Card]:
    """Return this machine's NVIDIA GPUs, or none where the driver is missing."""
    import pynvml

    found = []
    with suppress(pynvml.NVMLError):
        pynvml.nvmlInit()
        try:
            for index in range(pynvml.nvmlDeviceGetCount()):
                # The count includes cards that this user has no permission to use.
                with suppress(pynvml.NVMLError):
                    found.append(_card(pynvml.nvmlDeviceGetHandleByIndex(index)))
        finally:
            pynvml.nvmlShutdown()
    return found


def _card(handle: object) -> Card:
    import pynvml

    memory = load = None
    with suppress(pynvml.NVMLError):
        info = pynvml.nvmlDeviceGetMemoryInfo(handle)
        memory = (info.used, info.total)
    with suppress(pynvml.NVMLError):
        load = pynvml.nvmlDeviceGetUtilizationRates(handle).gpu
    return Card(pynvml.nvmlDeviceGetName(handle), memory, load)
