"""The figures of each size and temperature in a folder of committees."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import polars as pl

from llm_lattice_tui.kinds.committee.deploy.candidates import Discussions
from llm_lattice_tui.kinds.committee.scoring.course import (
    Case,
    Round,
    decisions,
    rounds_of,
    tallies,
    worst_cases,
)
from llm_lattice_tui.kinds.committee.scoring.judges import BOTH_ORDERS
from llm_lattice_tui.kinds.committee.scoring.margins import Margin, by_margin
from llm_lattice_tui.kinds.committee.scoring.summary import Summary, Tables, summarise
from llm_lattice_tui.kinds.committee.source import NO_GREEDY
from llm_lattice_tui.kinds.committee.upgrade import filled_columns
from llm_lattice_tui.stats.estimate import POINT, Row, columns
from llm_lattice_tui.study.folder import Folder


@dataclass(frozen=True)
class Design:
    """The committees of one size at one temperature."""

    summary: Summary
    rounds: list[Round]
    cases: list[Case]
    # The accuracy by the margin of the last vote, and of the first if there are rounds. Both are
    # empty without right answers.
    margins: list[Margin] = field(default_factory=list)
    margins_before: list[Margin] = field(default_factory=list)

    @property
    def label(self) -> str:
        return f"N = {self.summary.size}, T = {self.summary.temperature:g}"

    def without_verdict(self) -> "Design":
        gains = dict.fromkeys(["gain_over_greedy", "gain_over_vote"])
        summary = replace(self.summary, estimates=self.summary.estimates | gains)
        return replace(self, summary=summary)

    def row(self) -> Row:
        rounds = [
            {"round": each.number}
            | columns("single", each.single)
            | columns("vote", each.vote)
            | columns("unanimous", each.unanimous)
            for each in self.rounds
        ]
        margins = [each.row() for each in self.margins]
        return self.summary.row() | {"rounds": rounds, "by_margin": margins}


def designs_in(folder: Folder, counts: pl.Expr, asked: pl.DataFrame) -> Iterator[Design]:
    """Yield the figures of each size and temperature, from the rows for which `counts` holds."""
    order = ["question", "replica"]
    for_runs, for_agents = filled_columns(folder)
    runs, agents, moves, answers = (
        table.partition_by(POINT, as_dict=True)
        for table in (
            folder.read("runs", counts).sort(*POINT, *order).with_columns(**for_runs),
            folder.read("agents", counts).sort(*order, "agent").with_columns(**for_agents),
            folder.read("moves", counts).sort(order, maintain_order=True),
            folder.read("answers", counts, pl.col("arm").is_in(["discussion", *BOTH_ORDERS])),
        )
    )
    no_moves = pl.DataFrame(schema=folder.layout.schemas["moves"])
    for place, rows in runs.items():
        discussed = answers[place].filter(arm="discussion")
        questions = asked.join(decisions(discussed), on="question", how="left")
        own_moves = moves.get(place, no_moves)
        summary = summarise(Tables(rows, agents[place], own_moves, questions, answers[place]))
        if no_greedy := folder.manifest.provenance.get(NO_GREEDY):
            others = [0.0] if len(no_greedy) < len(folder.preset.members()) else []
            summary = replace(summary, greedy_temperatures=[*others, summary.temperature])
        tally, scored = tallies(discussed), summary.controls is not None
        cases = worst_cases(discussed, tally) if scored else []
        margins = _margins(discussed) if scored else ()
        yield Design(summary, rounds_of(tally, scored=scored), cases, *margins)


def _margins(answers: pl.DataFrame) -> tuple[list[Margin], list[Margin]]:
    """Return the accuracy by margin after the last round, and before the first if there is one."""
    held = Discussions.of(answers)
    before = by_margin(held.answers[:, 0], held.question) if held.answers.shape[1] > 1 else []
    return by_margin(held.answers[:, -1], held.question), before
