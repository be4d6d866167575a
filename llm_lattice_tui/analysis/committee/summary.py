"""The figures of the committees of one size at one temperature, and their verdict."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from llm_lattice_tui.analysis.committee.correlation import error_correlation
from llm_lattice_tui.analysis.committee.gain import questions_needed, verdict_of
from llm_lattice_tui.analysis.committee.influence import fit_influence
from llm_lattice_tui.analysis.committee.shares import Bounded, difference, share
from llm_lattice_tui.analysis.estimate import all_columns

ACCURACIES = ("greedy", "single", "vote", "vote_same_cost", "reflection", "discussion")
# Every estimate of a committee, and of one of its members, by its public name.
ESTIMATES = (
    *ACCURACIES,
    "gain_over_greedy",
    "gain_over_vote",
    "unanimous_before",
    "wrong_when_unanimous_before",
    "unanimous",
    "wrong_when_unanimous",
    "error_correlation",
    "effective_size",
    "gives_in",
    "is_corrected",
    "J",
    "inertia",
)
MEMBER_ESTIMATES = ("greedy", "single", "discussion", "gives_in", "is_corrected", "J", "inertia")

Figures = dict[str, Bounded | None]


@dataclass(frozen=True)
class MemberSummary:
    name: str
    places: int
    estimates: Figures

    def row(self) -> dict[str, Any]:
        return {"name": self.name, "places": self.places} | all_columns(self.estimates)


@dataclass(frozen=True)
class Summary:
    """An estimate is None where it needs right answers that the questions lack, or more data."""

    size: int
    temperature: float
    estimates: Figures
    # The share of the discussion's replies that were unusable.
    unusable: float
    # A row for each question, with the mean of each of its figures over the replicas.
    by_question: pl.DataFrame
    members: list[MemberSummary] = field(default_factory=list)

    @property
    def questions(self) -> int:
        return len(self.by_question)

    @property
    def verdict(self) -> str | None:
        """Discussion against one greedy call, or None for questions without answers."""
        gain = self.estimates["gain_over_greedy"]
        return verdict_of(gain) if gain else None

    @property
    def questions_needed(self) -> int | None:
        if self.verdict != "undecided":
            return None
        of = self.by_question
        return questions_needed((of["discussion"] - of["greedy"]).to_numpy())

    def row(self) -> dict[str, Any]:
        """Return the entry of `committees` in the JSON output."""
        return {
            "size": self.size,
            "temperature": self.temperature,
            "questions": self.questions,
            **all_columns(self.estimates),
            "verdict": self.verdict,
            "questions_needed": self.questions_needed,
            "unusable": self.unusable,
            "members": [member.row() for member in self.members],
        }


def summarise(runs: pl.DataFrame, agents: pl.DataFrame, moves: pl.DataFrame) -> Summary:
    """Return the figures of one size and temperature, from rows sorted by question and replica."""
    size, temperature = runs.select("size", "temperature").row(0)
    by_member = agents.partition_by("member", as_dict=True, maintain_order=True)
    best = max(by_member.values(), key=lambda own: _by_question(own)["greedy"].fill_null(0).sum())
    table = _by_question(runs).hstack(
        [
            *_by_question(agents).select("single", "gives_in", "is_corrected"),
            _by_question(best)["greedy"],
        ]
    )
    found: Figures = dict.fromkeys(ESTIMATES)
    for name in (*ACCURACIES, "unanimous_before", "unanimous", "gives_in", "is_corrected"):
        found[name] = _mean(table[name])
    if found["discussion"]:
        of = {name: table[name].to_numpy() for name in table.columns}
        found["gain_over_greedy"] = difference(of["discussion"], of["greedy"])
        found["gain_over_vote"] = difference(of["discussion"], of["vote_same_cost"])
        for when in ("_before", ""):
            wrong, unanimous = of[f"unanimous_wrong{when}"], of[f"unanimous{when}"]
            found[f"wrong_when_unanimous{when}"] = share(wrong, unanimous)
        right = agents["single"].to_numpy().reshape(-1, size)
        found |= vars(error_correlation(right, runs["question"].to_numpy()))
    found["J"], found["inertia"] = fit_influence(moves)
    members = [
        _member(name, own, moves.filter(member=name))
        for (name,), own in by_member.items()
        if len(by_member) > 1
    ]
    unusable = float(runs["unusable"].sum()) / float(runs["replies"].sum())
    return Summary(size, temperature, found, unusable, table, members)


def _member(name: str, agents: pl.DataFrame, moves: pl.DataFrame) -> MemberSummary:
    table = _by_question(agents)
    found: Figures = {key: _mean(table[key]) for key in MEMBER_ESTIMATES if key in table}
    found["J"], found["inertia"] = fit_influence(moves)
    return MemberSummary(name, agents["agent"].n_unique(), found)


def _by_question(rows: pl.DataFrame) -> pl.DataFrame:
    figures = pl.selectors.float().exclude("temperature")
    return rows.group_by("question").agg(figures.mean()).sort("question")


def _mean(values: pl.Series) -> Bounded | None:
    return share(values.drop_nulls().to_numpy())


def paired_gain(ours: Summary, theirs: Summary) -> tuple[Bounded | None, int]:
    """Return how much more often one design is right than another, on so many shared questions."""
    both = ours.by_question.join(theirs.by_question, on="question").sort("question")
    if not len(both := both.drop_nulls(["discussion", "discussion_right"])):
        return None, 0
    return difference(*both.select("discussion", "discussion_right").to_numpy().T), len(both)
