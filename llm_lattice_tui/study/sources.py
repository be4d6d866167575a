"""Opening what a study's answers come from: a rule, a recording, a model or a function."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.agents.recording import Recording, bundled_recordings
from llm_lattice_tui.base import checksums, paths
from llm_lattice_tui.base.disk import MIB, NEWEST_FORMAT, parse_json, read_bytes
from llm_lattice_tui.base.text import complaint, printable, suggestion
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.study import upgrade

# Of a recording of a policy, and of one that holds whole replies.
MAX_BYTES, MAX_BYTES_OF_REPLIES = 64 * MIB, 1024 * MIB


def open_source(preset: Preset, access: Access, more_sizes: Sequence[int] = ()) -> PolicySource:
    """Return the agents of a crowd with one policy, without contacting a server.

    The source's own `preset` has a recording's prompt filled in. `more_sizes` are those that it
    may be asked for besides the preset's.
    """
    name = preset.agent.recording
    source = PolicySource(preset, access, read_recording(name) if name else None)
    if model := source.model:
        sizes = {*map(preset.policy_size, [*preset.sizes, *more_sizes])}
        model.stored.inherited = partial(upgrade.cached_replies, model, preset, sizes)
    return source


def recorded_replies(preset: Preset) -> Recording | None:
    """Return the recording that a preset with members names, if it names one."""
    name = preset.agent.recording
    return read_recording(name, preset.kind) if name else None


class EditedRecording(InputError):
    """A recording does not fit its checksum, although it may be whole."""


def read_recording(name: str | Path, kind: str = "", *, edited: bool = False) -> Recording:
    """Read a recording by its bundled name or its path: of a policy, or of this kind's replies.

    With `edited`, one that does not fit its checksum is accepted.
    """
    of_policies, of_replies = bundled_recordings(), paths.bundled(paths.REPLY_RECORDINGS, ".json")
    of_games = paths.bundled(paths.GAME_RECORDINGS, ".json")
    path = (of_policies | of_replies | of_games).get(str(name), Path(name))
    if not os.path.lexists(path):
        bundled = {"": of_policies, "game": of_games}.get(kind, of_replies)
        raise InputError(
            f"no recording {path}: it is no file, and the bundled ones are {', '.join(bundled)}"
            + suggestion(path.name, bundled)
        )
    try:
        text = read_bytes(path, MAX_BYTES_OF_REPLIES if kind else MAX_BYTES)
        recording = parse_recording(text, path, edited=edited)
    except ValueError as error:
        raise (EditedRecording if isinstance(error, checksums.Edited) else InputError)(
            f"{path}: damaged, or not a recording ({printable(str(error))}); restore it, or "
            "measure it again"
        ) from None
    if recording.kind == kind:
        return recording
    if kind:
        refusal = f"{name} was not recorded for a {kind}; name a model with --model"
    else:
        refusal = f"{name} was recorded for a {recording.kind}, and serves only that"
    raise InputError(printable(refusal))


def parse_recording(text: bytes | str, path: Path, *, edited: bool = False) -> Recording:
    """Return the recording in a JSON text of any format, or raise ValueError with the cause."""
    data = parse_json(text) if text.strip() else None
    if not isinstance(data, dict) or type(data.get("format")) not in (int, float):
        raise ValueError("it has no format number" if text.strip() else "it is empty")
    if data["format"] > NEWEST_FORMAT:
        raise InputError(
            f"{path}: recording format {data['format']} is newer than this version reads "
            f"({NEWEST_FORMAT}); upgrade llm-lattice"
        )
    # Only a checksum shows that the content is still the one that the fingerprint stands for.
    if edited or checksums.KEY not in data:
        data.pop("fingerprint", None)
    else:
        data = checksums.verified(data)
    try:
        return upgrade.recording(data)
    except ValidationError as error:
        first = error.errors()[0]
        cause = complaint(first)
        raise ValueError(f"{'.'.join(map(str, first['loc']))[:100]} {cause}".strip()) from None
