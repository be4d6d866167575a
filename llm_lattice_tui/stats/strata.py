"""Whether two events go together, once all else is held equal."""

import math

import numpy as np

from llm_lattice_tui.base.arrays import Ints

# They clearly do at so many σ, if also in so many more cases than by chance.
SIGMAS, FEWEST_CASES = 6, 20


def go_together(strata: Ints) -> bool:
    """Return whether the Cochran-Mantel-Haenszel test clearly ties one event to the other.

    `strata` has shape (strata, 4): the cases, those with either event, and those with both.
    """
    cases, one, other, both = strata[strata[:, 0] > 1].astype(np.float64).T
    excess = abs(np.sum(both - one * other / cases))
    variance = np.sum(one * (cases - one) * other * (cases - other) / (cases**2 * (cases - 1)))
    return bool(excess > max(FEWEST_CASES, SIGMAS * math.sqrt(variance)))
