"""The warnings that go with a study of committees."""

from collections.abc import Iterator

import polars as pl

from llm_lattice_tui.base.text import counted, listed, percentage, printable, quoted
from llm_lattice_tui.kinds.committee.designs import Design
from llm_lattice_tui.kinds.committee.odds import OTHER_WORDS
from llm_lattice_tui.kinds.committee.settings import CommitteeSettings
from llm_lattice_tui.kinds.committee.source import NO_GREEDY
from llm_lattice_tui.kinds.committee.upgrade import Faults
from llm_lattice_tui.stats.estimate import Caveat
from llm_lattice_tui.study.folder import Folder

# With fewer questions, hardly any comparison can be decided.
FEW_QUESTIONS = 20
# A smaller share of unusable replies gets no warning, and stands only in the tables.
NOTABLE_UNUSABLE = OTHER_WORDS
# So many blocked questions are named in the warning.
MOST_NAMED = 10
# What became of an unusable reply, by `prompt.on_invalid`.
FATES = {"abstain": "cast no vote", "keep": "left the agent as it was", "retry": "were asked again"}


def caveats_of(
    folder: Folder, designs: list[Design], done: int, faults: Faults, *, are_free: bool
) -> Iterator[Caveat]:
    manifest, summaries = folder.manifest, [each.summary for each in designs]
    if manifest.status != "done":
        yield Caveat("unfinished", f"The study is not finished: {counted(done, 'run')} so far.")
    if not summaries:
        return
    # A decision is no estimate, and needs no further questions.
    only_decides = not summaries[0].controls and CommitteeSettings.of(folder.preset).accept
    if (fewest := min(each.questions for each in summaries)) < FEW_QUESTIONS and not only_decides:
        yield Caveat("few-questions", f"With {counted(fewest, 'question')}, every figure is rough.")
    if sentence := _no_greedy(folder):
        yield Caveat("no-greedy", sentence)
    if faults.repeats:
        yield Caveat("repeats", f"Left out: {counted(len(faults.repeats), 'repeated question')}.")
    texts = manifest.provenance.get("unusable_replies", {})
    unusable = max(each.unusable for each in summaries)
    # The texts come from every arm, and `unusable` from the discussion alone.
    replies = sum(each.by_question["replies"].sum() for each in summaries)
    if max(unusable, sum(texts.values()) / replies / folder.preset.run.replicas) > NOTABLE_UNUSABLE:
        fate = FATES[folder.preset.prompt.on_invalid]
        wanted = "answer, or two" if are_free else "choice"
        examples = [f"{quoted(text, 60)} ({count:,})" for text, count in texts.items()]
        shown = f" The commonest: {', '.join(examples)}." if examples else ""
        message = f"{percentage(unusable).capitalize()} of replies gave no {wanted}, and {fate}."
        if unusable <= NOTABLE_UNUSABLE:
            message = f"Some replies outside the discussion gave no {wanted}, and {fate}."
        yield Caveat("unusable-replies", message + shown)


def _no_greedy(folder: Folder) -> str:
    """Return who is compared with one call at the study's temperature, or "" if nobody is."""
    if not (names := folder.manifest.provenance.get(NO_GREEDY)):
        return ""
    who = f"The model of {printable(listed(names))}" if folder.preset.member else "The model"
    return f"{who} refuses T = 0, so its one call to beat is at the committee's temperature."


def caveats_of_blocked(questions: pl.DataFrame) -> Iterator[Caveat]:
    """Yield a warning that names these questions, unless there are none."""
    rows = questions.select("where", "text").head(MOST_NAMED).rows()
    names = [f"{where} ({quoted(text, 40)})" for where, text in rows]
    if more := len(questions) - len(names):
        names.append(f"{more:,} more that study.json lists")
    if names:
        yield Caveat(
            "blocked",
            f"Left out, at {listed(names)}: {counted(len(questions), 'question')} that the "
            "server's content filter blocked.",
        )
