"""The replies that version 0.1 stored, against which an upgraded server is checked."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from llm_lattice_tui.agents.kinds import situations_of
from llm_lattice_tui.agents.legacy_cache import legacy_exchanges
from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.engine.whole_run import run_live
from llm_lattice_tui.errors import Stopped, UnusableReplies
from llm_lattice_tui.llm.exchanges import KEPT
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.store.writer import journal_of
from llm_lattice_tui.studies.crowd.live_replies import journal_key


def stored_exchanges(
    source: PolicySource, folder: Path, runs: list[RunId]
) -> Iterator[tuple[Question, Reply]]:
    """Yield questions with their replies, from a live study's journals or else from the cache."""
    assert source.model
    if source.live:
        for run in runs:
            yield from _replayed(source.preset, folder, run)
    else:
        for size in source.preset.policy_sizes:
            yield from legacy_exchanges(source.model, situations_of(source.preset, size))


def _replayed(preset: Preset, folder: Path, run: RunId) -> list[tuple[Question, Reply]]:
    """Return the first questions of a live run, with the replies in its journal."""
    replies, wording = journal_of(folder, run).replies, Wording(preset.prompt)
    found: list[tuple[Question, Reply]] = []

    def recall(question: Question) -> tuple[Reply, int | None]:
        reply = replies.get(journal_key(question))
        if reply is None or len(found) == sum(KEPT.values()):
            raise Stopped
        found.append((question, reply))
        return reply, wording.read(reply)

    if replies:
        with suppress(Stopped, UnusableReplies):
            run_live(preset, run, recall, Progress())
    return found
