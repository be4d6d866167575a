"""The chance that a plurality vote of independent agents picks a choice."""

from functools import lru_cache

import numpy as np

from llm_lattice_tui.arrays import Floats, Ints

# Votes of unlike agents are simulated so often. Their error is far below that from the questions.
DRAWS = 2000


def share_of_win(votes: Ints, choice: int) -> Floats:
    """Return 1 where the choice wins alone, 1/t in a tie of t, and else 0, from [..., choice]."""
    most = votes.max(axis=-1)
    leaders = (votes == most[..., None]).sum(axis=-1)
    return np.asarray(np.where((votes[..., choice] == most) & (most > 0), 1 / leaders, 0.0))


def chance_of_win(chances: Floats, choice: int, seed: int) -> float:
    """Return the choice's mean share of a win, from chances by [agent, choice or, last, no vote].

    The result is exact where all agents have the same chances, or each is certain.
    """
    if (chances.max(axis=1) == 1).all():
        return float(share_of_win(chances[:, :-1].sum(axis=0).astype(np.int64), choice))
    if (chances == chances[0]).all():
        return _among_equals(tuple(chances[0]), len(chances), choice)
    uniforms = np.random.default_rng(seed).random((DRAWS, len(chances), 1))
    picked = (uniforms >= chances.cumsum(axis=1)[:, :-1]).sum(axis=2)
    votes = (picked[..., None] == np.arange(chances.shape[1] - 1)).sum(axis=1)
    return float(share_of_win(votes, choice).mean())


@lru_cache(256)
def _among_equals(chances: tuple[float, ...], agents: int, choice: int) -> float:
    """Sum the multinomial over the choice's votes k, with no rival above k.

    Counts are taken as independent Poisson variables, given their sum, so that the rivals' votes
    add up by convolution. A tie with t rivals counts 1/(1 + t) = ∫ uᵗ du, which is integrated
    exactly at Gauss-Legendre nodes.
    """
    from scipy.special import gammaln, xlogy

    counts, means = np.arange(agents + 1), agents * np.array(chances)[:, None]
    poisson = np.exp(xlogy(counts, means) - means - gammaln(counts + 1))
    rivals = np.delete(poisson[:-1], choice, axis=0)
    nodes, weights = np.polynomial.legendre.leggauss(len(rivals) // 2 + 1)
    total = 0.0
    for k in np.flatnonzero(poisson[choice, 1:] > 1e-15) + 1:
        for u, weight in zip((nodes + 1) / 2, weights / 2, strict=True):
            others = poisson[-1]  # those who cast no vote
            for rival in rivals:
                others = np.convolve(others, [*rival[:k], u * rival[k]])[: agents - k + 1]
            total += weight * poisson[choice, k] * others[agents - k]
    return min(1.0, float(total / np.exp(xlogy(agents, agents) - agents - gammaln(agents + 1))))
