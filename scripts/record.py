"""Measure the bundled recordings from SmolLM2-1.7B-Instruct on a real Ollama server.

eval "$(.ci/ollama start)"
.venv/bin/python scripts/record.py

With --logs FOLDER, make those of the naming game from its authors' logs instead, with no server.
"""

import argparse
import os
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from llm_lattice_tui import run
from llm_lattice_tui.agents.logged import LOG
from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.base import paths
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.jobs.fitting import fit_logs
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset.loading import load_preset
from llm_lattice_tui.study.fits import FitOptions
from llm_lattice_tui.study.sources import open_source

# Each recording takes its prompt from the preset that replays it.
RECORDINGS = {
    "smollm2-1.7b": "quick",
    "smollm2-1.7b-follow": "demo",
    "smollm2-1.7b-group": "group-demo",
}
# A committee's or a network's recording is its replies, which running the preset leaves behind.
REPLIES = {"smollm2-1.7b-tickets": "committee-demo", "smollm2-1.7b-colours": "network-demo"}
# The models that played the naming game, by the name of their log.
GAMES = {
    "claude-3.5-sonnet": "Claude 3.5 Sonnet",
    "llama-2-70b": "Llama 2 70B",
    "llama-3-70b": "Llama 3 70B",
    "llama-3.1-70b": "Llama 3.1 70B",
}
# What their paper says of the runs, and the logs do not.
AS_PUBLISHED = FitOptions(temperature=0.5, memory=5, labels=["Q", "M"])
CREDIT = (
    "The log is that of Ashery, Aiello and Baronchelli (arXiv:2410.08948), "
    "copyright (c) 2024 Ariel Flint Ashery, under the MIT licence."
)


def game_recording(name: str, logs: Path) -> Recording:
    """Return what `fit --save` makes of a published log, with the model's name and the credit."""
    (fitted,) = fit_logs([logs / f"{name}.csv"], AS_PUBLISHED).fits
    recording = replace(fitted, model=GAMES[name]).recording()
    log = recording.provenance[LOG] | {"credit": CREDIT}
    return recording.model_copy(update={"provenance": {LOG: log}})


def record_games(logs: Path) -> None:
    for name in GAMES:
        text = game_recording(name, logs).to_json()
        (paths.GAME_RECORDINGS / f"{name}-game.json").write_text(text, "utf-8")


def record_replies(name: str, model: str, host: str | None) -> None:
    study = run(REPLIES[name], model=model, host=host, in_flight=1)
    if study.mode != "logprobs":
        raise SystemExit(f"{name}: log-probabilities do not serve")
    shutil.copy(study.path / "recording.json", paths.REPLY_RECORDINGS / f"{name}.json")
    print(f"{name}: {study.calls} calls")


def record(name: str, model: str, host: str | None) -> None:
    # A hot temperature brings in the hottest check against live replies.
    overrides = {"agent.model": model, "run.temperatures": [0.3, 3.0]}
    if name.endswith("group"):
        overrides |= {"agent.samples": 12, "group.points": 9, "run.temperatures": [0.3]}
    preset = load_preset(RECORDINGS[name], overrides)
    source = open_source(preset, Access([host] if host else []))
    source.prepare(preset.run.temperatures, preset.policy_sizes, Progress())
    assert source.recording
    if source.mode != "logprobs":
        raise SystemExit(f"{name}: not valid at every temperature: {source.recording.first.reason}")
    (paths.RECORDINGS / f"{name}.json").write_text(source.recording.to_json(), "utf-8")
    print(f"{name}: {source.calls} calls; {source.recording.first.reason}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[*RECORDINGS, *REPLIES])
    parser.add_argument("--model", default="smollm2-1.7b")
    parser.add_argument("--host")
    parser.add_argument("--logs", type=Path, metavar="FOLDER")
    arguments = parser.parse_args()
    if arguments.logs:
        record_games(arguments.logs)
        raise SystemExit
    with tempfile.TemporaryDirectory() as home:
        os.environ["LLM_LATTICE_HOME"] = home  # an empty cache, so that every reply is fresh
        for each in arguments.names:
            make = record_replies if each in REPLIES else record
            make(each, arguments.model, arguments.host)
