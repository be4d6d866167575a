"""Continuing a study on a server that has been upgraded since it began."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

from llm_lattice_tui.agents.kinds import situations_of
from llm_lattice_tui.agents.legacy_cache import legacy_exchanges
from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.engine.simulate import run_live
from llm_lattice_tui.errors import Stopped, UnusableReplies
from llm_lattice_tui.llm.references import KEPT
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.store.writer import journal_of
from llm_lattice_tui.studies.live_replies import journal_key
from llm_lattice_tui.studies.plan import Plan

ENOUGH = sum(KEPT.values())


def check_upgraded_server(plan: Plan, progress: Progress) -> None:
    """Raise unless the model answers as it did before its server's upgrade, if there was one."""
    model = plan.source.model
    if not (model and model.version_is_new()):
        return
    # Version 0.1 kept no references, and a cache can be deleted.
    if not model.references.replies:
        for question, reply in islice(_stored_exchanges(plan), ENOUGH):
            model.references.offer(question, reply)
    # With nothing to compare, the study can still go on for as long as it needs no call.
    if model.references.replies:
        model.check_version(progress)


def _stored_exchanges(plan: Plan) -> Iterator[tuple[Question, Reply]]:
    assert plan.source.model
    if plan.source.live:
        for run in plan.runs():
            yield from _replayed(plan, run)
    else:
        for size in plan.preset.policy_sizes:
            yield from legacy_exchanges(plan.source.model, situations_of(plan.preset, size))


def _replayed(plan: Plan, run: RunId) -> list[tuple[Question, Reply]]:
    """Return the first questions of a live run, with the replies in its journal."""
    replies, wording = journal_of(plan.path, run).replies, Wording(plan.preset.prompt)
    found: list[tuple[Question, Reply]] = []

    def recall(question: Question) -> tuple[Reply, int | None]:
        reply = replies.get(journal_key(question))
        if reply is None or len(found) == ENOUGH:
            raise Stopped
        found.append((question, reply))
        return reply, wording.read(reply)

    if replies:
        with suppress(Stopped, UnusableReplies):
            run_live(plan.preset, run, recall, Progress())
    return found
