"""The designs that a study's replies can speak for, each with what it decided."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.kinds.committee.scoring.margins import Outcomes
from llm_lattice_tui.kinds.committee.scoring.votes import BLANK, RIGHT, Codes
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import Member, places_of

SEAT = ["question", "replica", "agent"]


@dataclass(frozen=True)
class Candidate:
    """A design, with one value of `accept`."""

    # The seats of each member, by its name.
    seats: Mapping[str, int]
    rounds: int
    temperature: float
    accept: float
    # The means for one question. The price is None where some answer has none.
    calls: float
    price: float | None

    @property
    def size(self) -> int:
        return sum(self.seats.values())


class Tried(NamedTuple):
    """A candidate, and its record on each question, in the order of their numbers."""

    candidate: Candidate
    # The chance that its decision is trusted and right, and that it is trusted.
    right: Floats
    trusted: Floats


class Discussions(NamedTuple):
    """The answers of the committees of one size and temperature, by [sitting, round, agent]."""

    temperature: float
    answers: Codes
    calls: Floats
    # NaN where an answer has no price.
    prices: Floats
    # The number of each sitting's question, and the name of the member in each seat.
    question: Ints
    members: list[str]

    @classmethod
    def of(cls, rows: pl.DataFrame) -> "Discussions":
        """Return the discussions from their rows in the table `answers`."""
        rows = rows.sort("question", "replica", "round", "agent")
        size, temperature = rows.select("size", "temperature").row(0)
        shape = (-1, rows["round"].n_unique(), size)
        choice = pl.col("choice")
        wrong = choice.rank("dense").cast(pl.Int32)
        code = pl.when(choice.is_null()).then(BLANK).when("correct").then(RIGHT).otherwise(wrong)
        return cls(
            temperature,
            rows.select(code).to_numpy().astype(np.int32).reshape(shape),
            # Folders of version 0.2 did not count retries.
            rows["calls"].fill_null(1).to_numpy().reshape(shape),
            rows["price"].to_numpy().reshape(shape),
            rows["question"].to_numpy().reshape(shape)[:, 0, 0],
            rows["member"].head(size).to_list(),
        )


def votes_in(discussions: Discussions, members: Sequence[Member]) -> Iterator[Tried]:
    """Yield the committee after each of its rounds, and a plain vote of every smaller size."""
    _, rounds, size = discussions.answers.shape
    names = np.array(discussions.members)
    chairs = {each.name: np.flatnonzero(names == each.name) for each in members}
    seated = [each._replace(seats=len(chairs[each.name])) for each in members]
    seated = [each for each in seated if each.seats]
    for smaller in range(1, size):
        places = zip(seated, places_of(seated, smaller), strict=True)
        agents = np.concatenate([chairs[member.name][:count] for member, count in places])
        yield from _at_each_accept(discussions, agents, 0)
    for round in range(rounds):
        yield from _at_each_accept(discussions, np.arange(size), round)


def _at_each_accept(discussions: Discussions, agents: Ints, rounds: int) -> Iterator[Tried]:
    names = [discussions.members[agent] for agent in agents]
    seats = {name: names.count(name) for name in dict.fromkeys(names)}
    calls, price = (
        float(each[:, : rounds + 1, agents].sum(axis=(1, 2)).mean())
        for each in (discussions.calls, discussions.prices)
    )
    known_price = None if np.isnan(price) else price
    outcomes = Outcomes.of(discussions.answers[:, rounds, agents])
    question = np.unique(discussions.question, return_inverse=True)[1]
    for accept in outcomes.accepts():
        candidate = Candidate(seats, rounds, discussions.temperature, accept, calls, known_price)
        yield Tried(candidate, *outcomes.trusted(accept, question))


def single_calls(
    agents: pl.DataFrame, replies: pl.DataFrame, preset: Preset, no_greedy: Sequence[str]
) -> Iterator[Tried]:
    """Yield one call of each member, from one design's `agents` and its greedy `answers`.

    The members in `no_greedy` refuse T = 0, and were asked at the study's temperature.
    """
    unusable = replies.select(*SEAT, unusable=pl.col("choice").is_null())
    # A member's greedy reply is stored with its first seat.
    rows = agents.filter(pl.col("agent") == pl.min("agent").over("member"))
    rows = rows.join(unusable, on=SEAT, how="left").sort(SEAT)
    for member in preset.members():
        own = rows.filter(member=member.name)
        if own.is_empty():
            continue
        is_greedy, trusted = member.name not in no_greedy, ~pl.col("unusable").fill_null(False)
        calls = pl.col("greedy_calls").fill_null(1)
        if is_greedy and preset.prompt.on_invalid == "retry":
            # The study tried again at its own temperature, which a design at T = 0 cannot.
            trusted &= calls <= 1
        means = (
            own.group_by("question")
            .agg(right=(pl.col("greedy") * trusted).mean(), trusted=trusted.mean())
            .sort("question")
        )
        temperature = 0.0 if is_greedy else member.temperature_at(own["temperature"][0])
        price = None if own["greedy_price"].has_nulls() else own.select(pl.mean("greedy_price"))
        candidate = Candidate(
            {member.name: 1},
            0,
            temperature,
            1.0,
            own.select(calls.mean()).item(),
            None if price is None else price.item(),
        )
        yield Tried(candidate, means["right"].to_numpy(), means["trusted"].to_numpy())
