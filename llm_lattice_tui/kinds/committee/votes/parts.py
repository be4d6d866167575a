"""The answers that one file brings to a vote log that is joined from several."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from llm_lattice_tui.stats.estimate import Caveat


@dataclass(slots=True)
class Entry:
    """One agent's reply to one question."""

    # Where it stands in its file, as in "line 3" or "sample 7".
    place: str
    id: str | None
    text: str | None
    # Any of these is right.
    golds: Sequence[str]
    reply: str
    # The answer, where only the file's own reader can tell it from the reply.
    answer: str | None = None
    # Which of the model's replies to the question this is, as in "epoch 2".
    draw: str = ""
    # The texts that the letters stand for.
    choices: Sequence[str] = ()
    # The log's own scores, between 0 and 1, by the name of their scorer.
    scores: Mapping[str, float] | None = None


@dataclass(frozen=True)
class Part:
    """One file, with the replies of one model."""

    path: Path
    model: str | None
    entries: list[Entry]
    # The task that an evaluation tool ran. A plain table has none.
    task: str = ""
    # What tells this run from any other, where the file says so.
    run: str = ""
    caveats: list[Caveat] = field(default_factory=list)
