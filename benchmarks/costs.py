"""What `--dry-run` foretells, beside what the run then takes."""

import json
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.measure import Figure, children_cpu, command, flags, scratch, timed

# A preset with its kind, size, replicas and sweeps, at one temperature.
CASES = {
    "many short lattices": ("ising", "lattice", 8, 4000, 20),
    "a few long lattices": ("ising", "lattice", 32, 2, 400_000),
    "many short groups": ("curie-weiss", "group", 50, 4000, 100),
    "groups that stop early": ("curie-weiss", "group", 20, 20, 10**7),
    "many short networks": ("potts", "network", 8, 3000, 20),
    "a few long networks": ("potts", "network", 32, 2, 100_000),
}


def dry_run() -> Iterator[Figure]:
    """The time and the disk of `--dry-run`, beside those of the run."""
    for name, (preset, kind, size, replicas, sweeps) in CASES.items():
        out, grid = Path(scratch()) / "out", {f"{kind}.sizes": [size], "run.temperatures": [2.3]}
        settings = flags(grid | {"run.replicas": replicas, "run.sweeps": sweeps})
        run = partial(command, "run", preset, *settings, "--workers", 1, "--out", out, "--json")
        (cost,) = json.loads(run("--dry-run"))["studies"]
        seconds = timed(run, children_cpu)
        disk = sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
        for what, told, real in (
            ("time", cost["seconds"], seconds),
            ("disk", cost["disk_bytes"], disk),
        ):
            detail = f"{told:,.1f} against {real:,.1f}"
            yield Figure(f"The {what} of {name}", told / real, "of the real", detail, 0.5, 2)
