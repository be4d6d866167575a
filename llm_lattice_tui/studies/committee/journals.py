"""The replies that a committee study used, kept in its folder and exported as its recording."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from llm_lattice_tui.agents.committee.recording import (
    PROMPT_KEYS,
    CommitteeRecording,
    RecordedMember,
    reply_key,
    stored,
)
from llm_lattice_tui.agents.committee.respondent import Asker
from llm_lattice_tui.agents.committee.source import CommitteeSource
from llm_lattice_tui.llm.journal import Journal
from llm_lattice_tui.llm.server import Place, Question, Reply
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.store.folder import JOURNALS

# The deciding token of a letter comes no later than this, after a few words and their marks.
KEPT_PLACES = 16


class Journals:
    """A journal for each member, so that a folder can be mended even if the cache is gone."""

    def __init__(self, source: CommitteeSource, folder: Path) -> None:
        self._source = source
        self._journals = {
            member.name: Journal(folder / JOURNALS / f"{index}-member")
            for index, member in enumerate(source.members)
        }

    def askers(self, progress: Progress) -> dict[str, Asker]:
        """Return the members' askers, which look in their journals first, and add to them."""
        askers = self._source.askers(progress).items()
        return {name: partial(_recall, self._journals[name], ask) for name, ask in askers}

    def recording(self, design: str) -> CommitteeRecording:
        """Return all replies so far as a recording. `design` says in words what they cover."""
        source = self._source
        members = {
            member.name: RecordedMember.model_validate(
                {
                    "model": member.agent.model,
                    "system": member.system,
                    "mode": source.modes[member.name],
                    "replies": stored(self._journals[member.name].replies),
                }
            )
            for member in source.members
        }
        return CommitteeRecording(
            format=2,
            kind="committee",
            design=design,
            prompt=source.preset.prompt.model_dump(include=set(PROMPT_KEYS), exclude_none=True),
            provenance=source.provenance(),
            members=members,
        )


def _recall(journal: Journal, ask: Asker, question: Question, number: int) -> Reply:
    return journal.recall(reply_key(question, number), lambda: _trimmed(ask(question, number)))


def _trimmed(reply: Reply) -> Reply:
    """Return the reply without the thoughts, tokens and digits that no reading of it needs."""
    places = [
        Place(place.token, [(token, round(logprob, 6)) for token, logprob in place.top])
        for place in (reply.places or ())[:KEPT_PLACES]
    ]
    return replace(reply, tokens=None, places=places or None, thinking=reply.thinking[:100])
