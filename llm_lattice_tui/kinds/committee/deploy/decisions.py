"""What a study of questions without right answers decided, and what it hands to a person."""

import shlex

import polars as pl

from llm_lattice_tui.base.paths import shown_path
from llm_lattice_tui.base.text import counted, percentage, shortened
from llm_lattice_tui.report.document import NONE, Listing
from llm_lattice_tui.study.folder import Folder

# A full report shows so many decisions, and a short one a few. The export has all.
MOST_SHOWN, FEW = 100, 8
HEADINGS = ["where", "question", "answer", "share", "trusted"]


def decisions_in(folder: Folder, asked: pl.DataFrame) -> pl.DataFrame:
    """Return the table `decisions`, with each question's place in its file and its text."""
    rows = folder.read("decisions").join(asked.select("question", "where", "text"), on="question")
    return rows.sort("size", "temperature", "question", "replica")


def of_first_committees(decisions: pl.DataFrame, size: int, temperature: float) -> pl.DataFrame:
    """Return one decision for each question: that of its first committee of this design."""
    rows = decisions.filter(size=size, temperature=temperature)
    return rows.unique("question", keep="first", maintain_order=True)


def describe_decisions(folder: Folder, first: pl.DataFrame, blocked: int) -> list[str]:
    """Return how many questions are settled, and where their decisions are."""
    trusted, questions = int(first["trusted"].sum()), len(first) + blocked
    rest = questions - trusted
    so_far = "" if folder.manifest.status == "done" else " so far"
    among = f", with {blocked:,} that a content filter blocked" if blocked else ""
    whose = " by the first of each question's committees" * (folder.preset.run.replicas > 1)
    return [
        f"Of {counted(questions, 'question')}{so_far}, {trusted:,} "
        f"{'is' if trusted == 1 else 'are'} decided and trusted{whose}, and {rest:,} "
        f"{'goes' if rest == 1 else 'go'} to a person{among}.",
        f"The decisions are in {shown_path(folder.path / 'decisions')}, and an export of the "
        "figures writes them as decisions.csv.",
    ]


def how_to_export(folder: Folder) -> str:
    path = shlex.quote(shown_path(folder.path))
    return f"For decisions.csv: llm-lattice report {path} --figures DIR"


def decisions_listing(first: pl.DataFrame) -> Listing:
    """Return the decisions, beginning with those that go to a person."""
    shown = first.sort("trusted", maintain_order=True).head(MOST_SHOWN)
    more = f" ({MOST_SHOWN} of {len(first):,})" if len(first) > MOST_SHOWN else ""
    key = "Those that go to a person come first. The exported decisions.csv has all, in full."
    return Listing(f"Decisions{more}", HEADINGS, _cells(shown), key=key)


def doubts_listing(first: pl.DataFrame) -> Listing:
    """Return the first few decisions that go to a person."""
    doubts = first.filter(~pl.col("trusted"))
    more = f" (the first {FEW} of {len(doubts):,})" if len(doubts) > FEW else ""
    rows = [cells[:-1] for cells in _cells(doubts.head(FEW))]
    return Listing(f"For a person{more}", HEADINGS[:-1], rows)


def _cells(shown: pl.DataFrame) -> list[list[str]]:
    return [
        [
            row["where"],
            shortened(" ".join(row["text"].split()), 50),
            NONE if row["answer"] is None else shortened(" ".join(row["answer"].split()), 24),
            percentage(row["share"] or 0),
            "yes" if row["trusted"] else "no",
        ]
        for row in shown.iter_rows(named=True)
    ]
