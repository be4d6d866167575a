"""J̃ and inertia in a committee: log P(a) = 2(h̃ₐ + J̃·peers at a + inertia·[a is own]) + constant.

Each question has fields h̃ of its own. Under one field for all, agents who ignore each other would
seem coupled, because a hard question misleads them alike.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.stats.shares import Bounded, with_interval

MAX_STEPS = 100
# A fit that passes this is on its way to infinity: the agents copy, or stay, without exception.
LARGEST = 15.0
# Keeps the equations solvable, since adding a constant to a question's fields changes nothing.
RIDGE = 1e-9


class Influence(NamedTuple):
    """Both are None where the answers do not determine them."""

    coupling: Bounded | None = None
    inertia: Bounded | None = None


def fit_influence(moves: pl.DataFrame) -> Influence:
    """Return the maximum-likelihood J̃ and inertia, with errors from the questions' scatter.

    A move is a row with `question`, `member`, `round`, `sampled`, `order`, `own`, and lists by
    choice of `peers` and `chances`.
    """
    cells = _cells(moves)
    if (questions := cells["question"].n_unique()) < 3:
        return Influence()
    move, field, question = (cells[name].to_numpy() for name in ("move", "field", "question"))
    seen, pulls = cells["seen"].to_numpy(), 2.0 * cells.select("peers", "own").to_numpy()
    weight = np.bincount(move, seen)[move]
    fields, theta = np.log(np.bincount(field, seen)), np.zeros(2)
    for _ in range(MAX_STEPS):
        expected = weight * _softmax(fields[field] + pulls @ theta, move)
        step = _newton(move, field, pulls, seen - expected, expected, weight)
        if np.linalg.eigvalsh(step.information)[0] < 1e-6 or np.abs(theta).max() > LARGEST:
            return Influence()
        change = np.linalg.solve(step.information, step.pulls.T @ (seen - expected))
        field_change = step.fields - step.slopes @ change
        # A full step can overshoot while the fit is still far off.
        scale = 1 / max(1.0, float(np.abs(pulls @ change + field_change[field]).max()) / 2)
        theta, fields = theta + scale * change, fields + scale * field_change
        if scale == 1 and np.abs(change).max() < 1e-7:
            break
    else:
        return Influence()
    scores = [np.bincount(question, (seen - expected) * pull) for pull in step.pulls.T]
    spread = np.linalg.solve(step.information, np.array(scores))
    errors = np.sqrt((spread**2).sum(axis=1) * questions / (questions - 1))
    found = (
        with_interval(*each, questions - 1)
        for each in zip(theta.tolist(), errors.tolist(), strict=True)
    )
    return Influence(*found)


def _cells(moves: pl.DataFrame) -> pl.DataFrame:
    """Return a row for each distinct move and each choice, with how often it was chosen."""
    # A sampled answer is the next round's `own` and `peers`. Fields that go by round keep one
    # answer from standing on both sides of the fit, which would bias it.
    # An agent keeps its own order of the choices, so its taste for a place needs fields by order.
    # Sampled answers are too few for those, and are left out.
    stratum = ["question", "member", "stage", "order"]
    cells = (
        moves.filter(~pl.col("sampled") | pl.col("order").is_null())
        .with_columns(
            order=pl.col("order").fill_null(""),
            stage=pl.when("sampled").then("round").otherwise(-1),
            seen_peers=pl.col("peers").cast(pl.List(pl.String)).list.join(","),
            choice=pl.int_ranges(pl.col("peers").list.len()),
        )
        .explode("peers", "chances", "choice")
        .group_by(*stratum, "own", "seen_peers", "choice")
        .agg(pl.first("peers"), seen=pl.sum("chances"))
        # A choice that is never taken has the field −∞, and drops out.
        .filter(pl.sum("seen").over(*stratum, "choice") > 1e-9)
        .filter(pl.sum("seen").over(*stratum, "own", "seen_peers") > 1e-9)
        .filter(pl.n_unique("choice").over(stratum) > 1)
        .sort(*stratum, "own", "seen_peers", "choice")
    )
    return cells.select(
        "seen",
        "peers",
        own=pl.col("choice").eq_missing(pl.col("own")).cast(pl.Int32),
        question=pl.col("question").rank("dense") - 1,
        move=pl.struct(*stratum, "own", "seen_peers").rle_id(),
        field=pl.struct(*stratum, "choice").rank("dense") - 1,
    ).cast({"question": pl.Int64, "move": pl.Int64, "field": pl.Int64})


def _softmax(logits: Floats, move: Ints) -> Floats:
    starts = np.flatnonzero(np.diff(move, prepend=-1))
    return np.asarray(np.exp(logits - np.logaddexp.reduceat(logits, starts)[move]))


class _Step(NamedTuple):
    # Newton's change of the fields if J̃ and inertia stayed, and how it shifts with each of them.
    fields: Floats
    slopes: Floats
    # The two pulls without the part that the fields can explain, and their Fisher information.
    pulls: Floats
    information: Floats


def _newton(
    move: Ints, field: Ints, pulls: Floats, residual: Floats, expected: Floats, weight: Floats
) -> _Step:
    """Eliminate the fields from Newton's equations. They form one small block for each question."""
    from scipy.sparse import csc_array, diags_array
    from scipy.sparse.linalg import splu

    def centred(values: Floats) -> Floats:
        means = [np.bincount(move, expected * column / weight)[move] for column in values.T]
        return np.asarray(values - np.transpose(means))

    by_move = csc_array((expected / np.sqrt(weight), (move, field)))
    curvature = diags_array(np.bincount(field, expected) + RIDGE) - by_move.T @ by_move
    columns = [residual, *(expected * centred(pulls).T)]
    solved = splu(curvature.tocsc()).solve(np.transpose([np.bincount(field, c) for c in columns]))
    rest = centred(pulls - solved[field, 1:])
    return _Step(solved[:, 0], solved[:, 1:], rest, rest.T @ (expected[:, None] * rest))
