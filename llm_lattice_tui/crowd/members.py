"""What studies with members share: the journals of their replies, and how they resume."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from llm_lattice_tui.agents.members import MemberSource
from llm_lattice_tui.agents.recording import Asker, Recording, reply_key, stored
from llm_lattice_tui.base.disk import write_whole
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.llm.server import Place, Question, Reply
from llm_lattice_tui.study.folder import JOURNALS, RECORDING, Folder
from llm_lattice_tui.study.kind import StudyKind
from llm_lattice_tui.study.sources import read_recording
from llm_lattice_tui.study.writer import Writer

if TYPE_CHECKING:
    from llm_lattice_tui.study.plan import Plan


class Journals:
    """A journal for each model's replies, so that a folder can be mended if the cache is gone."""

    def __init__(self, source: MemberSource, folder: Path) -> None:
        self._source = source
        self._folder = folder
        self._journals = {
            name: Journal(folder / JOURNALS / f"{index}-member")
            for index, name in enumerate(source.model_of)
        }

    def askers(self, progress: Progress) -> dict[str, Asker]:
        """Return the speakers' askers. A model's looks in its journal first, and adds to it."""
        askers = self._source.askers(progress)
        kept = self._journals.items()
        return askers | {name: partial(_recall, journal, askers[name]) for name, journal in kept}

    def export(self, design: str) -> None:
        """Write the models' replies as a recording. `design` says in words what they cover."""
        source = self._source
        if not source.model:
            return
        members = [
            {
                "name": member.name,
                "model": member.agent.model,
                "system": member.system,
                "mode": source.modes[member.name],
                "samples": member.agent.samples,
                "replies": stored(self._journals[member.name].replies),
            }
            for member in source.speakers
        ]
        recording = Recording.model_validate(
            {
                "kind": source.preset.kind,
                "design": design,
                "prompt": source.preset.prompt.model_dump(include={*source.PROMPT_KEYS}),
                "provenance": source.provenance(),
                "members": members,
            }
        )
        file = self._folder / RECORDING
        with suppress(InputError):
            # The same replies keep their fingerprint, by which the studies that replay them go.
            if (held := read_recording(file, recording.kind)).content() == recording.content():
                recording = recording.model_copy(update={"fingerprint": held.fingerprint})
        write_whole(file, recording.to_json().encode())


def _recall(journal: Journal, ask: Asker, question: Question, number: int) -> Reply:
    return journal.recall(reply_key(question, number), lambda: _trimmed(ask(question, number)))


def _trimmed(reply: Reply) -> Reply:
    """Return the reply without the thoughts, tokens and digits that no reading of it needs."""
    places = [
        Place(place.token, [(token, round(logprob, 6)) for token, logprob in place.top])
        for place in reply.places or ()
    ]
    return replace(reply, tokens=None, places=places or None, thinking=reply.thinking[:100])


class MemberKind(StudyKind):
    def resume(self, plan: "Plan", folder: Folder) -> bool:
        assert isinstance(plan.source, MemberSource)
        if members := folder.manifest.provenance.get("members"):
            plan.source.continue_from(members)
        return bool(members)


def note_members(source: MemberSource, writer: Writer) -> None:
    """Put each member's mode and weights in the manifest."""
    writer.note(source=source.kind, mode=source.mode, reason=source.reason, **source.provenance())
