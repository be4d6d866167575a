"""Putting a model on the user's server behind the prompt that is on the Live screen."""

from collections.abc import Sequence
from typing import Any

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.live.base import Session
from llm_lattice_tui.live.opening import open_session
from llm_lattice_tui.llm.model import model_names
from llm_lattice_tui.preset.loading import build_preset


def candidates(session: Session[Any], preferred: str | None) -> Sequence[str]:
    """Return the one model to go live with, or else all that the server has to choose from."""
    agents = [member.agent for member in session.preset.members() if not member.agent.rule]
    if known := agents[0].model or preferred:
        return [known]
    if not (names := model_names(session.live_settings("")["agent"]["api"], session.hosts)):
        raise InputError("Your server has no model yet. Put one on it, and press m again.")
    return [session.source.name] if session.source.name in names else names


def live_session(session: Session[Any], model: str) -> Session[Any]:
    """Return a session that asks `model` the same prompt at the same T, once for each update."""
    preset = build_preset(session.live_settings(model), {}, session.preset.name)
    return open_session(preset, session.hosts)
