"""Opening a session of any kind, switching it to a live model, and saving what it shows."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from llm_lattice_tui.app.session import Session
from llm_lattice_tui.app.shared import Shared
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.registry import Parts
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import model_names
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import build_preset, to_toml

SESSIONS = Parts[Callable[[Preset, Sequence[str]], Session[Any]]]("live", "SESSION")


def open_session(preset: Preset, hosts: Sequence[str]) -> Session[Any]:
    """Return a session of any kind, which has not started yet."""
    return SESSIONS[preset.kind](preset, hosts)


def candidates(session: Session[Any], shared: Shared) -> Sequence[str]:
    """Return the one model to go live with, or else all that the server has to choose from."""
    agents = [member.agent for member in session.preset.members() if not member.agent.rule]
    if known := agents[0].model or shared.model:
        return [known]
    api = shared.api or session.live_settings("")["agent"]["api"]
    if not (names := model_names(api, shared.hosts)):
        raise InputError("Your server has no model yet. Put one on it, and press m again.")
    return [session.source.name] if session.source.name in names else names


def live_session(session: Session[Any], shared: Shared, model: str) -> Session[Any]:
    """Return a session that asks `model` the same prompt at the same T, once for each update."""
    api = {"agent.api": shared.api} if shared.api else {}
    preset = build_preset(session.live_settings(model), api, session.preset.name)
    return open_session(preset, shared.hosts)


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
    from llm_lattice_tui.study.plan import Plan, Setup
    from llm_lattice_tui.study.running import run_study

    if session.source.functions:
        raise InputError("A study calls the function anew. Press esc and then a to queue one")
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
