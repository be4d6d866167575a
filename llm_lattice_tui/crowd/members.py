"""What studies with members share: the recording of their replies, and how they resume."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from llm_lattice_tui.agents.models import ModelAgent
from llm_lattice_tui.agents.recording import Recording, stored
from llm_lattice_tui.agents.source import Source
from llm_lattice_tui.base.disk import write_whole
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.study.folder import RECORDING, Folder
from llm_lattice_tui.study.kind import Agents, StudyKind
from llm_lattice_tui.study.sources import read_recording
from llm_lattice_tui.study.writer import Writer

if TYPE_CHECKING:
    from llm_lattice_tui.study.plan import Plan


def export_recording(source: Source, folder: Path, design: str, **keys: object) -> None:
    """Write the models' journals as a recording. `design` says in words what they cover."""
    members = []
    for member in source.members:
        if isinstance(agent := source.agents[member.name], ModelAgent) and agent.journal:
            replies = dict(sorted(agent.journal.replies.items()))
            lengths = {key: (r.prompt_tokens, r.reply_tokens) for key, r in replies.items()}
            members.append(
                {
                    "name": member.name,
                    "model": member.agent.model,
                    "system": member.system,
                    "mode": source.modes[member.name],
                    "samples": member.agent.samples,
                    "replies": stored(replies),
                    "lengths": lengths,
                }
            )
    if not members:
        return
    recording = Recording.model_validate(
        {
            "kind": source.preset.kind,
            "design": design,
            "prompt": source.preset.prompt.model_dump(include={*source.PROMPT_KEYS}),
            "provenance": source.provenance(),
            "members": members,
            **keys,
        }
    )
    file = folder / RECORDING
    with suppress(InputError):
        # The same replies keep their fingerprint, by which the studies that replay them go.
        if (held := read_recording(file, recording.kind)).content() == recording.content():
            recording = recording.model_copy(update={"fingerprint": held.fingerprint})
    write_whole(file, recording.to_json().encode())


class MemberKind(StudyKind[Agents]):
    def resume(self, plan: "Plan[Agents]", folder: Folder) -> bool:
        if members := folder.manifest.provenance.get("members"):
            plan.source.continue_from(members)
        return bool(members)


def note_members(source: Source, writer: Writer) -> None:
    """Put each member's mode and weights in the manifest."""
    writer.note(source=source.kind, mode=source.mode, reason=source.reason, **source.provenance())
