"""Integrated autocorrelation times."""

import numpy as np

from llm_lattice_tui.arrays import Floats

# Sokal's rule: sum the autocorrelation out to the first lag of this many τ.
WINDOW = 5


def integrated_time(series: Floats) -> float | None:
    """Return τ = 1 + 2 Σ ρ(t), so that n values are worth n/τ independent ones.

    A series that never changes gives None. The estimate is too low unless the series is many τ
    long (Sokal, Monte Carlo Methods in Statistical Mechanics, 1996).
    """
    count = len(series)
    if count < 2 or series.min() == series.max():
        return None
    padded = 1 << (2 * count - 1).bit_length()
    power = np.abs(np.fft.rfft(series - series.mean(), padded)) ** 2
    covariance = np.fft.irfft(power, padded)[:count]
    taus = 2 * np.cumsum(covariance) / covariance[0] - 1
    window = int(np.argmax(np.arange(count) >= WINDOW * taus))
    return max(1.0, float(taus[window]))
