"""Saving what the Live screen shows. Nothing that exists is ever replaced."""

from pathlib import Path
from typing import Any

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.live.base import Session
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


def shown_preset(session: Session[Any], name: str, changes: dict[str, Any] | None = None) -> Preset:
    """Return the session's preset, with the controls as they stand."""
    return build_preset(session.shown_settings(), {"name": name, **(changes or {})}, name)


def save_preset(session: Session[Any], path: Path) -> None:
    write_new(path, to_toml(shown_preset(session, path.stem or "saved")))


def _refuse(cost: str) -> None:
    raise InputError(f"{cost} Let the Live screen measure it first, or queue the study.")


def save_results(session: Session[Any], path: Path, progress: Progress) -> None:
    """Write a study of the size and temperature on screen, which its preset can repeat."""
    from llm_lattice_tui.studies.plan import Plan, Setup
    from llm_lattice_tui.studies.run import run_study

    changes, replies = session.saved_study()
    changes |= {
        f"{session.preset.kind}.sizes": [session.controls.size],
        "run.temperatures": [session.controls.temperature],
    }
    preset = shown_preset(session, path.name or "saved", changes)
    plan = Plan.of(preset, path, Setup(session.hosts, max_calls=0 if session.source.live else None))
    if plan.source.model:
        plan.source.model.heard = replies
    for model in plan.source.models:
        model.stored.trust()  # the session has just been using them
    progress.before_many_calls = _refuse
    run_study(plan, progress)
