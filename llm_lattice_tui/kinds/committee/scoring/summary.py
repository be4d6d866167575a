"""The figures of the committees of one size at one temperature, and their verdict."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.kinds.committee.scoring.best import best_of, crosswise, gain_over_best
from llm_lattice_tui.kinds.committee.scoring.controls import ControlFigures, controls_of
from llm_lattice_tui.kinds.committee.scoring.independence import error_correlation
from llm_lattice_tui.kinds.committee.scoring.influence import fit_influence
from llm_lattice_tui.kinds.committee.scoring.judges import Judge, judges_of, order_flips
from llm_lattice_tui.kinds.committee.scoring.liars import Liars, liars_of
from llm_lattice_tui.kinds.committee.spending import Cost
from llm_lattice_tui.stats.estimate import all_columns, columns
from llm_lattice_tui.stats.shares import Bounded, difference, questions_needed, share, verdict_of

ACCURACIES = ("greedy", "single", "vote", "vote_same_cost", "reflection", "discussion")
# Every estimate of a committee, and of one of its members, by its public name.
ESTIMATES = (
    *ACCURACIES,
    "constant",
    "vote_if_independent",
    "gain_over_greedy",
    "gain_over_vote",
    "unanimous_before",
    "wrong_when_unanimous_before",
    "unanimous",
    "wrong_when_unanimous",
    "error_correlation",
    "effective_size",
    "gives_in",
    "changes_alone",
    "is_corrected",
    "J",
    "inertia",
    "kappa",
    "order_flips",
    "without_liars",
    "flipped",
    "flipped_by_votes",
    "flipped_by_persuasion",
    "early_stop",
)
# For each change of mind, the column with the chance that an agent holds its first answer alone.
CHANGES = {"gives_in": "single", "changes_alone": "single", "is_corrected": "wrong"}
# With a larger share of unusable replies in those tests, their figures are withheld.
MOST_SILENCED = 0.05

Figures = dict[str, Bounded | None]


class Tables(NamedTuple):
    """The rows of one size and temperature, sorted by question, replica and agent."""

    runs: pl.DataFrame
    agents: pl.DataFrame
    moves: pl.DataFrame
    # A row for each question: its `choices`, its `answer`, and one committee's `decision`.
    questions: pl.DataFrame
    # Those of the discussions, and the judges' verdicts in both orders.
    answers: pl.DataFrame


@dataclass(frozen=True)
class MemberSummary:
    name: str
    places: int
    estimates: Figures
    # The chance that its one call at T = 0 is right, by question.
    greedy: Floats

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
    # The mean cost of each arm on one question.
    costs: dict[str, Cost] = field(default_factory=dict)
    controls: ControlFigures | None = None
    members: list[MemberSummary] = field(default_factory=list)
    # The share of unusable replies in the tests of whether agents change their minds.
    silenced: float = 0.0
    # Those of the one call to beat, which is at the study's own for a model that refuses 0.
    greedy_temperatures: Sequence[float] = (0.0,)
    # Each member, where the questions are pairs of responses.
    judges: list[Judge] = field(default_factory=list)
    liars: Liars | None = None

    @property
    def questions(self) -> int:
        return len(self.by_question)

    @property
    def verdict(self) -> str | None:
        """Discussion against one greedy call, or None where that is not known."""
        gain = self.estimates["gain_over_greedy"]
        return verdict_of(gain) if gain else None

    @property
    def questions_needed(self) -> int | None:
        """The questions that would show a worthwhile gain, if the verdict is undecided."""
        if self.verdict != "undecided":
            return None
        # The gain must show against every member who is not beaten yet.
        ours, members = self.scores("discussion"), [each.greedy for each in self.members]
        rivals = [own for own in members if not ((gain := difference(ours, own)) and gain.low > 0)]
        rivals = rivals or [self.scores("greedy")]
        return max(questions_needed(ours - own, len(rivals)) for own in rivals)

    def scores(self, arm: str) -> Floats:
        """Return the arm's chance of being right on each question."""
        return self.by_question[arm].to_numpy()

    def row(self) -> dict[str, Any]:
        """Return the entry of `committees` in the JSON output."""
        recall = self.controls.recall if self.controls else {}
        return {
            "size": self.size,
            "temperature": self.temperature,
            "questions": self.questions,
            **all_columns({k: found for k, found in self.estimates.items() if k != "early_stop"}),
            "recall": {name: found.value for name, found in recall.items()} or None,
            "verdict": self.verdict,
            "questions_needed": self.questions_needed,
            "unusable": self.unusable,
            **{part: self._cost_by_arm(part) for part in Cost._fields},
            "early_stop": self._early_stop(),
            "stubborn": self.liars.count if self.liars else 0,
            "members": [member.row() for member in self.members],
            "judges": [judge.row() for judge in self.judges],
        }

    def _cost_by_arm(self, part: str) -> dict[str, float] | None:
        """Return one part of the cost, for the arms where it is known."""
        parts = {arm: getattr(cost, part) for arm, cost in self.costs.items()}
        return {arm: each for arm, each in parts.items() if not math.isnan(each)} or None

    def _early_stop(self) -> dict[str, Any] | None:
        if not (accuracy := self.estimates["early_stop"]):
            return None
        return columns("accuracy", accuracy) | {"calls": self.costs["early_stop"].calls}


def summarise(tables: Tables) -> Summary:
    """Return the figures of one size and temperature."""
    runs, agents, moves, questions, answers = tables
    size, temperature = runs.select("size", "temperature").row(0)
    # Liars have no rows among the agents.
    honest = len(agents) // len(runs)
    by_member = agents.partition_by("member", as_dict=True, maintain_order=True)
    table = _by_question(runs).hstack(_by_question(agents).select("single"))
    found: Figures = dict.fromkeys(ESTIMATES)
    for name in (*ACCURACIES[1:], "early_stop", "unanimous_before", "unanimous"):
        found[name] = _mean(table[name])
    found["J"], found["inertia"] = fit_influence(moves)
    found["order_flips"] = order_flips(answers)
    costs, controls, liars = {}, None, liars_of(table, size - honest)
    if found["discussion"]:
        greedy = np.column_stack([_by_question(own)["greedy"] for own in by_member.values()])
        table = table.with_columns(greedy=crosswise(greedy))
        # Liars err alike on purpose, which says nothing of the members' shared mistakes.
        seats = None if liars else agents
        joined = table.join(questions, on="question", maintain_order="left")
        controls = controls_of(joined, seats, answers)
        found |= _scored(table, greedy) | controls.estimates() | _changes_of_mind(agents)
        found |= liars.estimates() if liars else {}
        right = agents["single"].to_numpy().reshape(-1, honest)
        found |= vars(error_correlation(right, runs["question"].to_numpy()))
        costs = _costs(table, [*by_member.values()][greedy.mean(axis=0).argmax()], honest)
    judges = judges_of(answers, questions)
    members = [
        _member(name, own, moves.filter(member=name))
        for (name,), own in by_member.items()
        if len(by_member) > 1
    ]
    unusable = float(runs["unusable"].sum()) / float(runs["replies"].sum())
    summary = Summary(size, temperature, found, unusable, table, costs, controls, members)
    return replace(summary, silenced=_silenced(agents), judges=judges, liars=liars)


def _scored(table: pl.DataFrame, greedy: Floats) -> Figures:
    """Return the gains and the unanimous mistakes. `greedy` is by [question, member]."""
    of = {name: table[name].to_numpy() for name in table.columns}
    found = {
        "greedy": best_of(greedy, of["greedy"]),
        "gain_over_greedy": gain_over_best(of["discussion"], greedy, of["greedy"]),
        "gain_over_vote": difference(of["discussion"], of["vote_same_cost"]),
    }
    for when in ("_before", ""):
        wrong, unanimous = of[f"unanimous_wrong{when}"], of[f"unanimous{when}"]
        found[f"wrong_when_unanimous{when}"] = share(wrong, unanimous)
    return found


def _costs(table: pl.DataFrame, best_member: pl.DataFrame, honest: int) -> dict[str, Cost]:
    """Return the cost of each arm, in which one call at T = 0 is the best member's."""

    def mean(rows: pl.DataFrame, arm: str) -> Cost:
        return Cost(*rows.select(pl.mean(*Cost().columns(arm))).fill_null(math.nan).row(0))

    costs = {"greedy": mean(best_member, "greedy"), "single": mean(table, "vote").times(1 / honest)}
    return costs | {arm: mean(table, arm) for arm in (*ACCURACIES[2:], "early_stop")}


def _silenced(agents: pl.DataFrame) -> float:
    """Return the share of unusable replies when agents who hold an answer are put to the test."""
    is_tested = pl.col("gives_in").is_not_null() | pl.col("is_corrected").is_not_null()
    holds = pl.col("single") + pl.col("wrong")
    weighted = (holds * pl.col("silenced")).sum() / holds.sum().clip(1e-9)
    return float(agents.filter(is_tested).select(weighted).item())


def _changes_of_mind(agents: pl.DataFrame) -> Figures:
    """Return how often an agent leaves an answer, among the answers that it holds by itself.

    Without those weights, an agent who ignores its peers would seem to give in on every question
    that it gets wrong anyway.
    """
    # An unusable reply may be "I agree with the others" as well as "I stand by my answer".
    if _silenced(agents) > MOST_SILENCED:
        return dict.fromkeys(CHANGES)
    # The control covers the very cases in which the agent was set against its peers.
    control = pl.when(pl.col("gives_in").is_not_null()).then("changes_alone")
    agents = agents.with_columns(changes_alone=control)
    found = {}
    for name, column in CHANGES.items():
        holds = pl.col(column).filter(pl.col(name).is_not_null())
        changed = pl.col(column) * pl.col(name)
        # Only some of a live member's seats are tested, but it counts for all of them.
        seats = pl.len() / len(agents) * agents["question"].n_unique()
        by_member = agents.group_by("question", "member").agg(
            changed=changed.mean() * seats, holds=holds.mean() * seats
        )
        sums = by_member.group_by("question").agg(pl.sum("changed", "holds")).sort("question")
        # Less than a hundredth of one question shows nothing but rounding.
        enough = sums["holds"].sum() > 0.01
        found[name] = share(*sums.select("changed", "holds").to_numpy().T) if enough else None
    return found


def _member(name: str, agents: pl.DataFrame, moves: pl.DataFrame) -> MemberSummary:
    table = _by_question(agents)
    found: Figures = {key: _mean(table[key]) for key in ("greedy", "single", "discussion")}
    found |= _changes_of_mind(agents)
    found["J"], found["inertia"] = fit_influence(moves)
    return MemberSummary(name, agents["agent"].n_unique(), found, table["greedy"].to_numpy())


def _by_question(rows: pl.DataFrame) -> pl.DataFrame:
    figures = pl.selectors.float().exclude("temperature")
    return rows.group_by("question").agg(figures.mean()).sort("question")


def _mean(values: pl.Series) -> Bounded | None:
    return share(values.drop_nulls().to_numpy())


def paired_scores(ours: Summary, theirs: Summary) -> tuple[Floats, Floats]:
    """Return how often each of two designs is right, on each question that they share."""
    both = ours.by_question.join(theirs.by_question, on="question").sort("question")
    both = both.drop_nulls(["discussion", "discussion_right"])
    return both["discussion"].to_numpy(), both["discussion_right"].to_numpy()
