"""The replies behind a crowd's live runs: those that it is given, and those that were stored."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from llm_lattice_tui.agents.agent import Answer, Ask
from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.agents.wording import SPINS, Wording
from llm_lattice_tui.base import seeds
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.crowd.recorder import run_live
from llm_lattice_tui.errors import Stopped, UnusableReplies
from llm_lattice_tui.llm.exchanges import KEPT
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study import upgrade
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.writer import Writer, journal_of


def journal_key(question: Question) -> str:
    """Return a key for the whole question, so that a lost line cannot shift later replies."""
    return seeds.digest(question.prompt, question.seed)[:20]


class LiveReplies:
    """Answers the calls of one run, from its journal where that has them."""

    def __init__(
        self, source: PolicySource, run: RunId, writer: Writer, progress: Progress
    ) -> None:
        self._agent, self._model = source.agent, source.model
        self._wording = Wording(source.preset.prompt)
        self._journal = writer.journal(run)
        self._version = writer.manifest.provenance.get("version")
        self._progress = progress

    def __call__(self, member: str, ask: Ask) -> Answer:
        reply = self._journal.recall(journal_key(ask.question), partial(self._ask, ask))
        # A reply keeps its reading, or a better reader would send the run another way from there,
        # and every later reply would be paid for again.
        reply = upgrade.with_reading(reply, self._wording, self._version)
        if self._model:
            self._model.note(reply)
            if (earlier := reply.reading or None) != (said := self._wording.read(reply)):
                self._remark(reply, earlier, said)
        return _as_read(reply)

    def _ask(self, ask: Ask) -> Reply:
        option, reply = self._agent.answer(*ask, self._progress)
        return replace(reply, reading=SPINS[option] or 0)

    def _remark(self, reply: Reply, earlier: int | None, said: int | None) -> None:
        start = "Some replies that an earlier version took are now read differently"
        then, now = (quoted(self._wording.label(s)) if s else "unusable" for s in (earlier, said))
        if not any(remark.startswith(start) for remark in self._progress.remarks):
            self._progress.remarks.append(
                f"{start}: {quoted(reply.text)} was {then}, and would now be {now}. They stay as "
                "they were read; for one reading throughout, run again with another --out."
            )


def _as_read(reply: Reply) -> Answer:
    """Return the answer that a run took a stored reply for."""
    return Answer({1: 0, -1: 1}.get(reply.reading or 0), reply)


def stored_exchanges(
    source: PolicySource, folder: Path, runs: list[RunId]
) -> Iterator[tuple[Question, Reply]]:
    """Yield questions with their replies, from a live study's journals or else from the cache."""
    assert source.model
    if source.live:
        version = Folder(folder, mending=True).manifest.provenance.get("version")
        for run in runs:
            yield from _replayed(source.preset, folder, run, version)
    else:
        yield from upgrade.cached_exchanges(source.model, source.preset)


def _replayed(
    preset: Preset, folder: Path, run: RunId, version: str | None
) -> list[tuple[Question, Reply]]:
    """Return the first questions of a live run, with the replies in its journal."""
    replies, wording = journal_of(folder, run).replies, Wording(preset.prompt)
    found: list[tuple[Question, Reply]] = []

    def recall(member: str, ask: Ask) -> Answer:
        reply = replies.get(journal_key(question := ask.question))
        if reply is None or len(found) == sum(KEPT.values()):
            raise Stopped
        found.append((question, reply))
        return _as_read(upgrade.with_reading(reply, wording, version))

    if replies:
        with suppress(Stopped, UnusableReplies):
            run_live(preset, run, recall, Progress())
    return found
