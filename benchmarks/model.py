"""Work that needs a real Ollama server with the models that `.ci/ollama start` makes."""

import json
import os
import threading
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import ollama

from benchmarks.measure import Figure, Skipped, command, scratch, timed
from llm_lattice_tui import load, run
from llm_lattice_tui.agents.policy import SPINS
from llm_lattice_tui.agents.source import open_model
from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.llm.server import Question, Reply, Request
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import load_preset
from llm_lattice_tui.study.plan import Plan, Setup
from llm_lattice_tui.study.running import run_study

MODEL = "smollm2-1.7b"
# The quicker the server, the more our own share of a call shows.
QUICK_MODEL = "smollm2-135m"
# The bare client's threads, and the live study's runs.
IN_FLIGHT = 4
# A real server's speed varies by a tenth from one round to the next.
LIVE_ROUNDS = 16

# For each thread, what it asks in turn.
Script = Sequence[Sequence[Question]]


def _loaded(preset: Preset) -> Request:
    """Return the part that all calls share, once the server has the model in memory."""
    if not os.environ.get("OLLAMA_HOST"):
        raise Skipped('needs a real server in OLLAMA_HOST: eval "$(.ci/ollama start)"')
    model = open_model(preset, Access())
    model.ask(Question(preset.prompt.template, 0, 0), Progress())
    return model.request


def _bare(request: Request, script: Script) -> float:
    """Return the seconds that the plain `ollama` client takes."""
    client = ollama.Client()

    def ask_in_turn(questions: Sequence[Question]) -> None:
        for question in questions:
            own = {"temperature": question.temperature, "seed": question.seed}
            options = request.options | own | {"num_predict": request.max_tokens}
            messages = [{"role": "user", "content": question.prompt}]
            client.chat(request.model, messages, think=request.think, options=options)

    with ThreadPoolExecutor(len(script)) as pool:
        return timed(lambda: list(pool.map(ask_in_turn, script)))


def _typical_calls(preset: Preset) -> Iterator[Script]:
    """Yield samples of the calls that live mode would make, with a few at each temperature.

    A server answers a repeated prompt sooner, and hot replies ramble. So the prompts come as often
    as agents meet them in this very grid, which the model's recording tells.
    """
    counts = run("paper-llama", set={"agent.recording": MODEL}, out=scratch()).counts
    wording, rng = Wording(preset.prompt), np.random.default_rng(1)

    def draw(temperature: float) -> Question:
        met = counts.filter(temperature=temperature)
        pattern = rng.choice(met["pattern"].to_numpy(), p=(met["n"] / met["n"].sum()).to_numpy())
        return Question(wording.write(SPINS[pattern]), temperature, int(rng.integers(2**31)))

    while True:
        yield [[*map(draw, preset.run.temperatures)] for _ in range(IN_FLIGHT)]


def paper() -> Iterator[Figure]:
    """The paper-llama grid from an empty cache, beside one call per update. Needs a server."""
    preset = load_preset("paper-llama", {"agent.model": MODEL})
    request, samples, out = _loaded(preset), _typical_calls(preset), scratch()
    before, after = next(samples), next(samples)
    arguments = ("run", "paper-llama", "--model", MODEL, "--out", out, "--json")

    bare = _bare(request, before)
    started = time.perf_counter()
    (study,) = json.loads(command(*arguments, NUMBA_CACHE_DIR=scratch()))["studies"]
    ours = time.perf_counter() - started
    bare += _bare(request, after)

    rate = sum(map(len, [*before, *after])) / bare
    updates = load(out).counts["n"].sum()
    detail = (
        f"{ours:.0f} s and {study['calls']} calls, against {updates:,} calls "
        f"at {rate:.1f} a second ({updates / rate / 86_400:,.0f} days)"
    )
    ratio = updates / rate / ours
    yield Figure("paper-llama beside a call per update", ratio, "times as fast", detail, 300_000)


def _live(preset: Preset) -> tuple[float, Script]:
    """Return the seconds that a live study takes, writing included, and the calls it made."""
    plan, asked = Plan.of(preset, Path(scratch()), Setup()), defaultdict(list)
    ask = plan.source.model.ask

    def noted(question: Question, progress: Progress) -> Reply:
        asked[threading.get_ident()].append(question)
        return ask(question, progress)

    plan.source.model.ask = noted
    return timed(partial(run_study, plan, Progress())), [*asked.values()]


def live() -> Iterator[Figure]:
    """Live mode, beside a bare client that makes the same calls. Needs a server."""
    # The small model answers this prompt. Each new unusable text would cost calls of its own.
    settings = {"agent.model": QUICK_MODEL, "agent.mode": "live", "prompt.on_invalid": "keep"}
    settings |= {"prompt.template": "Team: {neighbours}\nOne word, billing or technical:"}
    settings |= {"prompt.labels": ["billing", "technical"], "agent.max_tokens": 2}
    settings |= {"lattice.sizes": 4, "run.sweeps": 1, "run.temperatures": 0.5}
    settings |= {"run.replicas": IN_FLIGHT}
    request = _loaded(load_preset("paper-llama", settings))
    ours = theirs = calls = 0
    for seed in range(LIVE_ROUNDS):
        seconds, script = _live(load_preset("paper-llama", settings | {"seed": seed}))
        ours, calls = ours + seconds, calls + sum(map(len, script))
        theirs += _bare(request, script)
    detail = f"{calls / ours:.1f} against {calls / theirs:.1f} calls a second"
    yield Figure("live mode beside a bare client", 100 * theirs / ours, "% of its rate", detail, 90)
