"""J̃, inertia and the fields: log P(a) = 2(h̃ₐ + J̃·neighbours at a + inertia·[a is own]) + constant.

The last label has h̃ = 0. With two labels, J̃ and the first label's h̃ are the lattice paper's.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.crowd.verdict import FIELD_SIGMAS, MANY_UNUSABLE, NEGLIGIBLE
from llm_lattice_tui.kinds.network.situations import share_of_lists
from llm_lattice_tui.stats.estimate import Estimate, Row, columns, keyed
from llm_lattice_tui.stats.logit import fit_logit

# With less information than this for each answer, the agents never vary enough to tell.
LEAST_INFORMATION = 1e-10
# A value this near 0 is rounding.
ROUNDING = 1e-9
# A fit that misplaces a larger share of the answers does not describe the agents.
ROUGH = 0.1


@dataclass(frozen=True)
class Answers:
    """What one member says: the odds of a policy, or the replies of a live model."""

    # By [row, label] and by [row].
    neighbours: Ints
    own: Ints
    # By [row, label]: the replies, or the odds times the row's weight.
    said: Floats
    # Whether `said` counts replies, whose noise then enters the errors.
    counted: bool
    # `said` under each shifted copy of a policy, by [copy, row, label].
    shifted: Floats

    @classmethod
    def of_replies(cls, neighbours: Ints, own: Ints, label: Ints, replies: Ints) -> "Answers":
        """Return so many replies with each label. One beyond the last stands for unusable ones."""
        labels = neighbours.shape[1]
        said = np.eye(labels + 1, labels)[label] * replies[:, None]
        return cls(neighbours, own, said, True, np.empty((0, *said.shape)))

    def at_degree(self, degree: int) -> "Answers":
        rows = self.neighbours.sum(axis=1) == degree
        return Answers(
            self.neighbours[rows],
            self.own[rows],
            self.said[rows],
            self.counted,
            self.shifted[:, rows],
        )


class Unusable(NamedTuple):
    """The replies that gave no label, by row of some `Answers`."""

    shares: Floats
    weights: Floats

    @property
    def share(self) -> float:
        return float(np.average(self.shares, weights=self.weights))


@dataclass(frozen=True)
class NetworkCoupling:
    coupling: Estimate
    inertia: Estimate
    # By label.
    fields: list[Estimate]
    # The share of the answers that the fit puts on another label than the agents do, beyond noise.
    misfit: float

    @property
    def rough(self) -> bool:
        """Whether the agents are so far from this form that its values are withheld."""
        return self.misfit > ROUGH

    def uncoupled(self, fields: Floats) -> Floats:
        """Return the long-run share of each label if agents had these fields and no coupling."""
        odds = np.exp(2 * (fields - fields.max()))
        # With inertia, an agent lingers at a label in proportion to its odds there.
        weights = odds * (odds.sum() + odds * np.expm1(2 * self.inertia.value))
        return np.asarray(weights / weights.sum())


def fit_coupling(answers: Answers) -> NetworkCoupling | None:
    """Return the maximum-likelihood fit, or None where it would be infinite or is undetermined."""
    labels, said, total = answers.said.shape[1], answers.said, answers.said.sum()
    if not total:
        return None
    columns = [answers.neighbours, np.eye(labels)[answers.own], *np.eye(labels)[:-1]]
    pulls = 2 * np.stack(np.broadcast_arrays(*columns), axis=-1).astype(np.float64)
    fit = fit_logit(pulls, said, tolerance=1e-6, least_information=LEAST_INFORMATION * total)
    if not fit:
        return None
    noise = np.sqrt(np.diag(fit.covariance)) if answers.counted else np.zeros(len(columns))
    moved = fit.moved_by(answers.shifted - said)
    theta, moved = (np.where(np.abs(each) < ROUNDING, 0, each) for each in (fit.theta, moved))
    found = [*map(Estimate, theta.tolist(), noise.tolist(), moved.T)]
    last = Estimate(0.0, 0.0, np.zeros(len(moved)))
    return NetworkCoupling(found[0], found[1], [*found[2:], last], _misfit(answers, fit.expected))


def _lean_may_be_loss(answers: Answers, fit: NetworkCoupling | None, unusable: Unusable) -> bool:
    """Return whether the favoured label loses its lead if unusable replies meant the others."""
    if not fit or unusable.share <= MANY_UNUSABLE:
        return False
    favoured = int(np.argmax([each.value for each in fit.fields]))
    others = np.arange(len(fit.fields)) != favoured
    usable = 1 - unusable.shares[:, None]
    gained = np.outer(unusable.weights * unusable.shares, others / others.sum())
    said, shifted = (usable * each + gained for each in (answers.said, answers.shifted))
    if not (evened := fit_coupling(replace(answers, said=said, shifted=shifted))):
        return True
    fields = np.array([each.value for each in evened.fields])
    error = max(each.err or 0 for each in evened.fields)
    return bool(fields[favoured] - fields[others].max() <= max(FIELD_SIGMAS * error, NEGLIGIBLE))


def _misfit(answers: Answers, expected: Floats) -> float:
    """Return the share of the answers that the fit misplaces, beyond twice the noise."""
    gaps, noise = answers.said - expected, 0.0
    if answers.counted:
        # The replies to one situation are spread over several rows.
        seen = np.column_stack([answers.neighbours, answers.own])
        situation = np.unique(seen, axis=0, return_inverse=True)[1].ravel()
        gaps, means = (
            np.array([np.bincount(situation, label) for label in each.T], float).T
            for each in (gaps, expected)
        )
        shares = means / np.maximum(means.sum(axis=1, keepdims=True), 1e-300)
        noise = np.sqrt(2 / np.pi * means * (1 - shares)).sum()
    elif len(answers.shifted):
        noise = np.abs(answers.shifted - answers.said).sum() / len(answers.shifted)
    beyond = np.sqrt(max(0, np.abs(gaps).sum() ** 2 - (2 * noise) ** 2))
    return float(beyond / answers.said.sum() / 2)


@dataclass(frozen=True)
class MemberCoupling:
    """One member at one temperature. A fit is None where the answers do not determine it."""

    member: str
    temperature: float
    # The best fit, however rough. Its fields still say which label is favoured.
    literal: NetworkCoupling | None
    by_degree: dict[int, Estimate | None]
    # The share of its replies that gave no label.
    unusable: float
    # Whether it may lean to a label only because replies with the others were unusable.
    lean_may_be_loss: bool = False

    @property
    def fit(self) -> NetworkCoupling | None:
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


def member_couplings(
    policy: pl.DataFrame, counts: pl.DataFrame, ties: pl.DataFrame, members: list[str]
) -> list[MemberCoupling]:
    """Return the fits by temperature and member. `ties` are those of one graph.

    In a policy, each degree weighs as much as the member has agents of that degree, and within a
    degree every arrangement weighs the same, as the 16 patterns of a lattice do.
    """
    key, found = ["temperature", "member"], []
    counts = counts.group_by(*key, "neighbours", "own", "said").agg(pl.sum("n"))
    counts = counts.sort("neighbours", "own", "said")
    for table, read in ((_with_agents(policy, ties), _from_policy), (counts, _from_replies)):
        for (temperature, member), rows in table.partition_by(key, as_dict=True).items():
            answers, unusable = read(rows)
            degrees = np.unique(answers.neighbours.sum(axis=1)).tolist()
            fits = {each: fit_coupling(answers.at_degree(each)) for each in degrees if each}
            by_degree = {
                each: fit.coupling if fit and not fit.rough else None for each, fit in fits.items()
            }
            whole = fit_coupling(answers)
            is_doubted = _lean_may_be_loss(answers, whole, unusable)
            found.append(
                MemberCoupling(member, temperature, whole, by_degree, unusable.share, is_doubted)
            )
    return sorted(found, key=lambda each: (each.temperature, members.index(each.member)))


def policy_coupling(rows: pl.DataFrame, ties: pl.DataFrame) -> MemberCoupling:
    """Return the same fit of one member's policy at one temperature, but none by degree."""
    answers, unusable = _from_policy(_with_agents(rows, ties))
    member, temperature = rows.select("member", "temperature").row(0)
    return MemberCoupling(member, temperature, fit_coupling(answers), {}, unusable.share)


def _with_agents(policy: pl.DataFrame, ties: pl.DataFrame) -> pl.DataFrame:
    """Return the policy with the number of the member's agents who have each row's degree."""
    agents = ties.group_by("member", "degree").agg(pl.first("agents"))
    degree = pl.col("neighbours").list.sum().cast(pl.Int32)
    return policy.with_columns(degree=degree).join(
        agents, on=["member", "degree"], how="left", maintain_order="left"
    )


def _array(column: pl.Series) -> Floats:
    """Return a column of lists of one length, or of lists of such lists, as an array."""
    return np.array(column.to_list())


def _from_policy(rows: pl.DataFrame) -> tuple[Answers, Unusable]:
    neighbours, odds = _array(rows["neighbours"]).astype(np.int64), _array(rows["p"])
    # A degree that none of the member's agents has still gets its own J̃.
    agents = rows["agents"].cast(pl.Float64).fill_null(1e-9).to_numpy()
    weights = (agents * share_of_lists(neighbours))[:, None]
    shifted = np.empty((0, *odds.shape))
    if not rows["shifted"].null_count():
        shifted = _array(rows["shifted"]).swapaxes(0, 1)
    answers = Answers(neighbours, rows["own"].to_numpy(), weights * odds, False, weights * shifted)
    return answers, Unusable(rows["p_invalid"].to_numpy(), weights[:, 0])


def _from_replies(rows: pl.DataFrame) -> tuple[Answers, Unusable]:
    neighbours = _array(rows["neighbours"]).astype(np.int64)
    labels, replies = neighbours.shape[1], rows["n"].to_numpy()
    said = rows["said"].fill_null(labels).to_numpy()
    answers = Answers.of_replies(neighbours, rows["own"].to_numpy(), said, replies)
    return answers, Unusable((said == labels).astype(np.float64), replies)
