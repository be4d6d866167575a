"""Putting a model on the user's server behind the prompt that is on the Live screen."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.live.session import LiveSession
from llm_lattice_tui.llm.model import model_names
from llm_lattice_tui.preset.loading import build_preset


def _agent(session: LiveSession) -> dict[str, Any]:
    """Return the settings under [agent] with which the answers on screen were obtained."""
    if session.preset.agent.rule:
        raise InputError("A rule has no prompt to put to a model. Press p and choose demo first.")
    if session.preset.agent.recording and session.source.recording:
        return {"api": session.preset.agent.api, **session.source.recording.agent}
    return dict(session.preset.resolved()["agent"])


def candidates(session: LiveSession, preferred: str | None) -> Sequence[str]:
    """Return the one model to go live with, or else all that the server has to choose from."""
    api = _agent(session)["api"]
    if known := session.preset.agent.model or preferred:
        return [known]
    if not (names := model_names(api, session.hosts)):
        raise InputError("Your server has no model yet. Put one on it, and press m again.")
    return [session.source.name] if session.source.name in names else names


def live_session(session: LiveSession, model: str) -> LiveSession:
    """Return a session that asks `model` the same prompt at the same T, once for each update."""
    controls = replace(session.controls, sector=1, outside_field=0.0, beside="none")
    size = session.kind.live_size or session.preset.sizes[0]
    data = session.preset.resolved() | {
        "agent": _agent(session) | {"model": model, "mode": "live"},
        "view": {"size": size, "temperature": controls.temperature},
        "step": [],
    }
    preset = build_preset(data, session.kind.saved_settings(controls), session.preset.name)
    return LiveSession(preset, session.hosts)
