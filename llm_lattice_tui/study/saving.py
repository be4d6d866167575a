"""Writing the recording that `--save` asks for, over nothing that could be missed."""

from os.path import lexists
from pathlib import Path

from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.base import checksums
from llm_lattice_tui.base.disk import parse_json, read_bytes, write_whole
from llm_lattice_tui.errors import InputError, write_failure
from llm_lattice_tui.study.folder import RECORDING, is_study
from llm_lattice_tui.study.sources import MAX_BYTES, parse_recording


def require_room(path: Path) -> None:
    """Refuse to save over anything but a recording as `--save` left it."""
    if not lexists(path):
        return
    try:
        held = parse_recording(text := read_bytes(path, MAX_BYTES), path)
    except (InputError, ValueError):
        held = None
    # Only a study makes a recording of replies.
    if not held or (held.kind and not held.log):
        raise InputError(f"--save {path} exists and is no recording; give another name")
    if path.name == RECORDING and is_study(path.parent):
        raise InputError(f"--save {path} is the recording of a study; give another name")
    if checksums.KEY not in parse_json(text):
        raise InputError(f"--save {path} has no checksum, so may hold edits; give another name")


def save_recording(recording: Recording, path: Path) -> None:
    require_room(path)  # again, since measuring can take hours
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, recording.to_json().encode())
    except OSError as error:
        raise write_failure(error, path) from None
