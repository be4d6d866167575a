"""Networks and committees."""

import json
import os
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

from benchmarks.measure import Figure, command, flags, scratch, timed
from benchmarks.scaling import tenfold

AGENTS, TEMPERATURE, SWEEPS = 1024, 2.89, 4000


def _regular(agents: int, sweeps: int) -> dict[str, object]:
    run = {"temperatures": [TEMPERATURE], "replicas": 1, "sweeps": sweeps}
    return {
        "agent": {"rule": "ising"},
        "network": {"shape": "regular", "sizes": [agents]},
        "run": run,
    }


def kernel() -> Iterator[Figure]:
    """One run on a random 4-regular graph at its critical temperature, beside dwave-samplers."""
    import numpy as np

    from benchmarks.simulation import annealer, beside_annealer
    from llm_lattice_tui.base.progress import Progress
    from llm_lattice_tui.kinds.network.dynamics import NetworkTables, run_network
    from llm_lattice_tui.kinds.network.run import NetworkKind
    from llm_lattice_tui.llm.model import Access
    from llm_lattice_tui.preset.grid import RunId
    from llm_lattice_tui.preset.loading import load_preset

    preset = load_preset(_regular(AGENTS, 2 * SWEEPS))
    source = NetworkKind().open_source(preset, Access())
    situations, lists = source.situations([AGENTS]), source.graph(AGENTS).neighbours
    source.measure(situations, [TEMPERATURE], Progress())
    (policy,) = source.policies[TEMPERATURE]
    tables = NetworkTables(
        {"as-set": source.seating(AGENTS)}, situations, np.array([policy.outcomes()])
    )
    work = partial(run_network, preset, RunId(AGENTS, TEMPERATURE, 0), tables, Progress())
    work()
    bonds = [
        (a, b) for a, b in zip(lists.owners.tolist(), lists.agents.tolist(), strict=True) if a < b
    ]

    def ours() -> float:
        return 1e9 * timed(work) / (2 * SWEEPS * AGENTS)

    yield beside_annealer("a network", ours, annealer(SWEEPS, bonds, TEMPERATURE), at_least=1.5)


def _run(preset: dict[str, object], **options: object) -> None:
    from llm_lattice_tui import run

    run(preset, workers=1, out=scratch(), **options)


def agents() -> Iterator[Figure]:
    """A study of a random 4-regular graph with ten times the agents."""
    jobs = (partial(_run, _regular(count, 1000)) for count in (100, 30_000, 300_000))
    return tenfold("agents of a network", *jobs, flat=False, most_time=20)


def million() -> Iterator[Figure]:
    """A cubic lattice of a million agents, through the command line."""
    settings = {"network.shape": "cubic", "network.sizes": 100, "run.temperatures": 4}
    settings |= {"prompt.labels": "[yes,no]", "run.sweeps": 100, "run.replicas": 2}
    started = time.perf_counter()
    (study,) = json.loads(command("run", "potts", *flags(settings), "--json"))["studies"]
    detail = f"two runs of 100 sweeps with {study['points'][0]['agents']:,} agents"
    yield Figure("a cubic lattice", time.perf_counter() - started, "s", detail)


def _hold_committees(count: int, address: str) -> None:
    import fake_committee

    # An empty cache, so that every prompt is asked.
    path = fake_committee.questions_file(Path(home := scratch()), count)
    with patch.dict(os.environ, LLM_LATTICE_HOME=home):
        _run(fake_committee.design(path, agent={"mode": "logprobs"}), host=address)


def questions() -> Iterator[Figure]:
    """A study of committees with ten times the questions, on the tests' stand-in model."""
    sys.path.append(str(Path(__file__).parent.parent / "tests"))
    import fake_committee
    from fake_server import FakeServer

    with FakeServer() as server:
        fake_committee.install(server, fake_committee.varied_odds, coupling=0.4)
        jobs = (partial(_hold_committees, count, server.host) for count in (3, 20, 200))
        yield from tenfold("questions of a committee", *jobs, flat=False)
