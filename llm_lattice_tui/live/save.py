"""Saving what the Live screen shows. Nothing that exists is ever replaced."""

from pathlib import Path
from typing import Any

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.live.session import LiveSession
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import build_preset, to_toml
from llm_lattice_tui.progress import Progress


def write_new(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except FileExistsError:
        raise InputError(f"{path} exists; give another name") from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from None


def shown_preset(session: LiveSession, name: str, changes: dict[str, Any] | None = None) -> Preset:
    """Return the session's preset, with the controls as they stand."""
    controls, running = session.controls, session.preset.resolved()
    # The running preset may have gained a flip, which is saved only where it is in use.
    data = running if controls.sector < 0 or controls.beside == "flip" else session.asked.resolved()
    if session.asked.agent.recording:
        data |= {section: running[section] for section in ("prompt", session.preset.kind)}
    view = {"size": controls.size, "temperature": controls.temperature, "speed": controls.speed}
    own = {"name": name, "view": view, **session.kind.saved_settings(controls)}
    return build_preset(data, own | (changes or {}), name)


def save_preset(session: LiveSession, path: Path) -> None:
    write_new(path, to_toml(shown_preset(session, path.stem or "saved")))


def _refuse(cost: str) -> None:
    raise InputError(f"{cost} Let the Live screen measure it first, or queue the study.")


def save_results(session: LiveSession, path: Path, progress: Progress) -> None:
    """Write a study of the size and temperature on screen, which its preset can repeat.

    A live model's study is the very run that was shown, from the replies that it gave.
    """
    from llm_lattice_tui.studies.plan import Plan, Setup
    from llm_lattice_tui.studies.run import run_study

    with session.crowd() as live:
        replies = None if live.replies is None else dict(live.replies)
        sweeps, seed = int(live.sweeps), live.preset.seed
        if live.crowd.finished:
            sweeps += 1  # the sweep in which it finished
    changes: dict[str, Any] = {
        "seed": seed,
        f"{session.preset.kind}.sizes": [session.controls.size],
        "run.temperatures": [session.controls.temperature],
    }
    if session.source.live:
        if replies is None or not sweeps:
            raise InputError(
                "A live run can be saved once it has made a whole sweep in sector +1, with no "
                "steering and no change of T. Press r to start one"
            )
        changes |= {"run.sweeps": sweeps, "run.replicas": 1}
    else:
        changes["run.sweeps"] = session.kind.saved_sweeps(session.preset, sweeps)
    preset = shown_preset(session, path.name or "saved", changes)
    plan = Plan.of(preset, path, Setup(session.hosts, max_calls=0 if session.source.live else None))
    if plan.source.model:
        plan.source.model.heard = replies or {}
    progress.before_many_calls = _refuse
    run_study(plan, progress)
