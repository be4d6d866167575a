"""Integrated autocorrelation times."""

from collections.abc import Sequence

import numpy as np

from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.stats.estimate import Estimate, student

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
    covariance = _lagged_products(series - series.mean())
    taus = 2 * np.cumsum(covariance) / covariance[0] - 1
    window = int(np.argmax(np.arange(count) >= WINDOW * taus))
    return max(1.0, float(taus[window]))


def pooled_time(sectors: Sequence[Sequence[Floats]]) -> Estimate | None:
    """Return τ of several series, each taken about the common mean of those in its sector.

    A series that is short against τ hides that by subtracting its own mean. About a common mean,
    its offset counts as a correlation that lasts. Series that never change give None.
    """
    if all(np.ptp(np.concatenate(sector)) == 0 for sector in sectors):
        return None
    means = [np.concatenate(sector).mean() for sector in sectors]
    centred = [each - mean for own, mean in zip(sectors, means, strict=True) for each in own]
    lengths = np.array([len(each) for each in centred])
    lags = np.arange(lengths.max())
    products = np.zeros((len(centred), len(lags)))
    for row, each in zip(products, centred, strict=True):
        row[: len(each)] = _lagged_products(each)
    pairs = np.maximum(lengths[:, None] - lags, 0)
    covariance = products.sum(axis=0) / pairs.sum(axis=0)
    taus = 2 * np.cumsum(covariance) / covariance[0] - 1
    reached = lags >= WINDOW * np.maximum(taus, 1)
    window = int(np.argmax(reached)) if reached.any() else len(lags) - 1
    terms = 2 * window + 1
    tau = max(1.0, float(taus[window]) * mean_correction(terms, lengths.sum() / len(sectors)))
    # Madras and Sokal's error grows as τ^1.5. It is taken at τ + σ, or an estimate that is too low
    # by chance would also look too precise.
    relative = np.sqrt(2 * terms / lengths.sum())
    sigma = tau * relative * (1 + relative) ** 1.5
    # That assumes Gaussian noise. Where rare swings set τ, the series scatter by more.
    if (count := len(centred)) > 1:
        sums = 2 * products[:, : window + 1].sum(axis=1) - products[:, 0]
        residuals = (sums - products[:, 0] * sums.sum() / products[:, 0].sum()) / covariance[0]
        scatter = np.sqrt(count) * residuals.std(ddof=1) / lengths.sum()
        sigma = max(sigma, scatter * student(count - 1))
    return Estimate(tau, float(sigma))


def mean_correction(terms: float, length: float) -> float:
    """Return the factor that makes up for subtracting a mean of `length` values from the data.

    That lowers each of the summed `terms` by τ/length (Wolff, Comput. Phys. Commun. 156, 2004).
    """
    return float(1 + terms / length)


def _lagged_products(series: Floats) -> Floats:
    """Return Σ x(i)·x(i + t) for each lag t."""
    padded = 1 << (2 * len(series) - 1).bit_length()
    power = np.abs(np.fft.rfft(series, padded)) ** 2
    return np.fft.irfft(power, padded)[: len(series)]
