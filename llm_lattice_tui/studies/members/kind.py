"""How a study with members is continued."""

from typing import TYPE_CHECKING

from llm_lattice_tui.agents.members.source import MemberSource
from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.store.writer import Writer
from llm_lattice_tui.studies.kind import StudyKind

if TYPE_CHECKING:
    from llm_lattice_tui.studies.plan import Plan


class MemberKind(StudyKind):
    def resume(self, plan: "Plan", folder: Folder) -> bool:
        assert isinstance(plan.source, MemberSource)
        if members := folder.manifest.provenance.get("members"):
            plan.source.continue_from(members)
        return bool(members)


def note_members(source: MemberSource, writer: Writer) -> None:
    """Put each member's mode and weights in the manifest."""
    writer.note(source=source.kind, mode=source.mode, reason=source.reason, **source.provenance())
