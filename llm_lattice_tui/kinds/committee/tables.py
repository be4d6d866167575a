"""The tables of a study of committees. A run is one sitting: one committee on one question."""

from collections.abc import Iterator, Sequence
from typing import Any, ClassVar

import polars as pl

from llm_lattice_tui.kinds.committee.discussion import SittingId
from llm_lattice_tui.kinds.committee.questions import LETTERS, Item
from llm_lattice_tui.kinds.committee.sitting import Sitting
from llm_lattice_tui.kinds.committee.spending import Cost
from llm_lattice_tui.study.tables import Layout, Schemas, SideTable

ARMS = ("vote", "vote_same_cost", "reflection", "discussion")
UNANIMITY = ("unanimous_before", "unanimous_wrong_before", "unanimous", "unanimous_wrong")
BY_AGENT = ("greedy", "single", "discussion", "gives_in", "is_corrected")

_SITTING = {"size": pl.Int32, "temperature": pl.Float64, "question": pl.Int32, "replica": pl.Int32}
_AGENT = {"agent": pl.Int32, "member": pl.String}

FORMAT_2: Schemas = {
    "answers": {
        **_SITTING,
        "arm": pl.String,
        "round": pl.Int32,
        **_AGENT,
        "choice": pl.String,
        "correct": pl.Boolean,
        "reply": pl.String,
    },
    "moves": {
        **_SITTING,
        "member": pl.String,
        "round": pl.Int32,
        "sampled": pl.Boolean,
        "own": pl.Int32,
        "peers": pl.List(pl.Int32),
        "chances": pl.List(pl.Float64),
    },
    "agents": {**_SITTING, **_AGENT, **dict.fromkeys(BY_AGENT, pl.Float64)},
    "runs": {**_SITTING, **dict.fromkeys([*ARMS, *UNANIMITY, "replies", "unusable"], pl.Float64)},
}

# The arms whose cost stands in `runs`. That of one call at T = 0 stands in `agents`.
COSTED = (*ARMS, "early_stop")
# How likely the committee is to be right with members in the liars' seats, and with their votes.
LIARS = ("without_liars", "liars_unheard")


def _floats(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.Float64)


# Older folders read the further columns as null.
FORMAT_3: Schemas = FORMAT_2 | {
    "answers": FORMAT_2["answers"] | _floats(*Cost._fields),
    "agents": FORMAT_2["agents"]
    | _floats("wrong", "changes_alone", "silenced", *Cost().columns("greedy")),
    "moves": FORMAT_2["moves"] | {"order": pl.String},
    "decisions": {
        **_SITTING,
        "choice": pl.String,
        "answer": pl.String,
        "share": pl.Float64,
        "trusted": pl.Boolean,
        "correct": pl.Boolean,
    },
    "runs": FORMAT_2["runs"]
    | _floats("early_stop", *LIARS, *(name for arm in COSTED for name in Cost().columns(arm))),
}

# The questions as they were read, so that a report never depends on reading their file again.
ASKED = SideTable(
    "asked",
    {
        "question": pl.Int32,
        "where": pl.String,
        "text": pl.String,
        "choices": pl.List(pl.String),
        "answer": pl.String,
    },
)


def asked_rows(items: Sequence[Item]) -> pl.DataFrame:
    rows = [
        (i.number, i.where, i.whole, i.choices, i.gold if i.answer is None else LETTERS[i.answer])
        for i in items
    ]
    return pl.DataFrame(rows, ASKED.schema, orient="row")


class CommitteeLayout(Layout):
    SCHEMAS: ClassVar[dict[int, Schemas]] = {2: FORMAT_2, 3: FORMAT_3}
    RUN_TABLES = ("answers", "moves", "agents", "decisions", "runs")
    RUN_ID = SittingId
    SIDE_TABLES: ClassVar[dict[str, SideTable]] = {"questions": ASKED}

    def batch_tables(self, mode: str | None) -> set[str]:
        return {*self.RUN_TABLES} & self.schemas.keys()

    def row_count(self, result: Sitting) -> int:
        # These rows are Python objects, which take about twenty times the room of a crowd's.
        return 20 * (len(result.said) + len(result.moves))

    def rows(self, table: str, results: Sequence[Sitting]) -> pl.DataFrame:
        schema = self.schemas[table]
        rows = [each.run._asdict() | row for each in results for row in getattr(self, table)(each)]
        return pl.DataFrame(rows, schema).fill_nan(None)

    # Each method below yields one sitting's rows in the table of its name.

    def answers(self, sitting: Sitting) -> Iterator[dict[str, Any]]:
        ballot = sitting.ballot
        for said in sitting.said:
            letter = None if said.choice is None else ballot.letter(said.choice)
            correct = None if ballot.right is None else said.choice == ballot.right
            yield said._asdict() | said.cost._asdict() | {"choice": letter, "correct": correct}

    def decisions(self, sitting: Sitting) -> Iterator[dict[str, Any]]:
        ballot, (choice, share, trusted) = sitting.ballot, sitting.ruling
        answer = None if choice is None else (ballot.item.choices or ballot.names)[choice]
        correct = None if ballot.right is None else choice == ballot.right
        letter = None if choice is None or ballot.item.form else ballot.letter(choice)
        verdict = {"share": share, "trusted": trusted, "correct": correct}
        yield {"choice": letter, "answer": answer, **verdict}

    def moves(self, sitting: Sitting) -> Iterator[dict[str, Any]]:
        return (move._asdict() for move in sitting.moves)

    def agents(self, sitting: Sitting) -> Iterator[dict[str, Any]]:
        for agent, member in enumerate(sitting.members):
            figures = {name: values[agent] for name, values in sitting.by_agent.items()}
            yield {"agent": agent, "member": member, **figures}

    def runs(self, sitting: Sitting) -> Iterator[dict[str, Any]]:
        yield sitting.figures


LAYOUT = CommitteeLayout
