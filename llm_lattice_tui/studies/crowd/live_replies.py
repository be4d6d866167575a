"""The replies of a live run: replayed from its journal as far as that goes, and then asked for."""

from functools import partial

from llm_lattice_tui import seeds
from llm_lattice_tui.agents.legacy_reader import legacy_reading
from llm_lattice_tui.agents.policy_source import PolicySource
from llm_lattice_tui.agents.wording import SPINS, Wording
from llm_lattice_tui.engine.dynamics import RunId
from llm_lattice_tui.llm.server import Question, Reply
from llm_lattice_tui.progress import Progress
from llm_lattice_tui.store.writer import Writer
from llm_lattice_tui.text import quoted


def journal_key(question: Question) -> str:
    """Return a key for the whole question, so that a lost line cannot shift later replies."""
    return seeds.digest(question.prompt, question.seed)[:20]


class LiveReplies:
    """Answers the questions of one run, each with its reply and the spin that it was read as."""

    def __init__(
        self, source: PolicySource, run: RunId, writer: Writer, progress: Progress
    ) -> None:
        assert source.model
        self._model = source.model
        self._wording = Wording(source.preset.prompt)
        self._journal = writer.journal(run)
        self._begun_by_0_1 = writer.manifest.provenance.get("version") == "0.1.0"
        self._progress = progress

    def __call__(self, question: Question) -> tuple[Reply, int | None]:
        key = journal_key(question)
        reply = self._journal.recall(key, partial(self._model.ask, question, self._progress))
        self._model.note(reply)
        said, prompt = self._wording.read(reply), self._wording.prompt
        # Version 0.1 kept no stop reason. Its replies keep its reading, or the run would take
        # another course from there, and every later reply would be paid for again.
        if self._begun_by_0_1 and reply.cut_off is None and not prompt.answer_pattern:
            earlier = SPINS[legacy_reading(prompt.labels, reply.text)]
            if earlier != said:
                self._remark(reply, earlier, said)
            return reply, earlier
        return reply, said

    def _remark(self, reply: Reply, earlier: int | None, said: int | None) -> None:
        start = "Some replies that version 0.1 took are now read differently"
        then, now = (quoted(self._wording.label(s)) if s else "unusable" for s in (earlier, said))
        if not any(remark.startswith(start) for remark in self._progress.remarks):
            self._progress.remarks.append(
                f"{start}: {quoted(reply.text)} was {then}, and would now be {now}. They stay as "
                "they were read; for one reading throughout, run again with another --out."
            )
