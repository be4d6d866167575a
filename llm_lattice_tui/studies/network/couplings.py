"""Each member's J̃, inertia and fields, from its policy or from its live replies."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from llm_lattice_tui.analysis.estimate import Estimate, columns
from llm_lattice_tui.analysis.network.coupling import Answers, Coupling, fit_coupling
from llm_lattice_tui.analysis.results import Row
from llm_lattice_tui.arrays import Floats
from llm_lattice_tui.physics.network.situations import share_of_lists


@dataclass(frozen=True)
class MemberCoupling:
    """One member at one temperature. A fit is None where the answers do not determine it."""

    member: str
    temperature: float
    # The best fit, however rough. Its fields still say which label is favoured.
    literal: Coupling | None
    by_degree: dict[int, Estimate | None]
    # The share of its replies that gave no label.
    unusable: float

    @property
    def fit(self) -> Coupling | None:
        """The fit, withheld unless it describes the agents."""
        return None if not self.literal or self.literal.rough else self.literal

    def row(self, labels: list[str]) -> Row:
        fit = self.fit
        fields = dict(zip(labels, fit.fields if fit else [None] * len(labels), strict=True))
        return {
            "member": self.member,
            "temperature": self.temperature,
            **columns("J", fit.coupling if fit else None),
            **columns("inertia", fit.inertia if fit else None),
            **keyed("h", fields),
            **keyed("J_by_degree", {str(k): v for k, v in self.by_degree.items()}),
            "invalid": self.unusable,
        }


def keyed(name: str, estimates: Mapping[str, Estimate | None]) -> Row:
    """Return `x` and `x_err` for estimates that go by a key, such as a label."""
    return {
        name: {key: each.value if each else None for key, each in estimates.items()},
        f"{name}_err": {key: each.err if each else None for key, each in estimates.items()},
    }


def member_couplings(
    policy: pl.DataFrame, counts: pl.DataFrame, ties: pl.DataFrame, members: list[str]
) -> list[MemberCoupling]:
    """Return the fits by temperature and member. `ties` are those of one graph.

    In a policy, each degree weighs as much as the member has agents of that degree, and within a
    degree every arrangement weighs the same, as the 16 patterns of a lattice do.
    """
    key, found = ["temperature", "member"], []
    agents = ties.group_by("member", "degree").agg(pl.first("agents"))
    degree = pl.col("neighbours").list.sum().cast(pl.Int32)
    policy = policy.with_columns(degree=degree).join(
        agents, on=["member", "degree"], how="left", maintain_order="left"
    )
    counts = counts.group_by(*key, "neighbours", "own", "said").agg(pl.sum("n"))
    counts = counts.sort("neighbours", "own", "said")
    for table, read in ((policy, _from_policy), (counts, _from_replies)):
        for (temperature, member), rows in table.partition_by(key, as_dict=True).items():
            answers, unusable = read(rows)
            degrees = np.unique(answers.neighbours.sum(axis=1)).tolist()
            fits = {each: fit_coupling(answers.at_degree(each)) for each in degrees if each}
            by_degree = {
                each: fit.coupling if fit and not fit.rough else None for each, fit in fits.items()
            }
            found.append(
                MemberCoupling(member, temperature, fit_coupling(answers), by_degree, unusable)
            )
    return sorted(found, key=lambda each: (each.temperature, members.index(each.member)))


def _array(column: pl.Series) -> Floats:
    """Return a column of lists of one length, or of lists of such lists, as an array."""
    return np.array(column.to_list())


def _from_policy(rows: pl.DataFrame) -> tuple[Answers, float]:
    neighbours, odds = _array(rows["neighbours"]).astype(np.int64), _array(rows["p"])
    # A degree that none of the member's agents has still gets its own J̃.
    agents = rows["agents"].cast(pl.Float64).fill_null(1e-9).to_numpy()
    weights = (agents * share_of_lists(neighbours))[:, None]
    shifted = np.empty((0, *odds.shape))
    if not rows["shifted"].null_count():
        shifted = _array(rows["shifted"]).swapaxes(0, 1)
    answers = Answers(neighbours, rows["own"].to_numpy(), weights * odds, False, weights * shifted)
    return answers, float(np.average(rows["p_invalid"].to_numpy(), weights=weights[:, 0]))


def _from_replies(rows: pl.DataFrame) -> tuple[Answers, float]:
    neighbours = _array(rows["neighbours"]).astype(np.int64)
    labels, replies = neighbours.shape[1], rows["n"].to_numpy()
    said = np.eye(labels + 1)[rows["said"].fill_null(labels).to_numpy()] * replies[:, None]
    none = np.empty((0, len(rows), labels))
    answers = Answers(neighbours, rows["own"].to_numpy(), said[:, :-1], True, none)
    return answers, float(said[:, -1].sum() / replies.sum())
