"""The table of sessions, by kind of study."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

from llm_lattice_tui.live.base import Session
from llm_lattice_tui.preset import Preset

# By name, so that the first frame waits for the imports of no other kind.
SESSIONS = {
    "lattice": "llm_lattice_tui.live.session:LiveSession",
    "group": "llm_lattice_tui.live.session:LiveSession",
    "committee": "llm_lattice_tui.live.committee.session:CommitteeSession",
    "network": "llm_lattice_tui.live.network.session:NetworkSession",
}


def open_session(preset: Preset, hosts: Sequence[str]) -> Session[Any]:
    """Return a session of any kind, which has not started yet."""
    session: Session[Any] = resolve_name(SESSIONS[preset.kind])(preset, hosts)
    return session
