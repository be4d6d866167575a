"""The reference rules for any number of labels and neighbours."""

from collections.abc import Callable

import numpy as np

from llm_lattice_tui.arrays import Floats, Ints
from llm_lattice_tui.physics.network.policy import NetworkPolicy

# Each rule takes the neighbours by [situation, 1, label], and gives [situation, own, label].


def _heat_bath(energy: Floats, field: float, temperature: float) -> Floats:
    energy = energy + field * (np.arange(energy.shape[-1]) == 0)
    energy = energy - energy.max(axis=-1, keepdims=True)
    weights = np.exp(2 * energy / temperature) if temperature else 1.0 * (energy > -1e-12)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def ising(
    counts: Ints, temperature: float, coupling: float, field: float, inertia: float = 0
) -> Floats:
    """Return the odds of the Potts model, which for two labels is Ising's."""
    return _heat_bath(coupling * counts + inertia * np.eye(counts.shape[-1]), field, temperature)


def majority(counts: Ints, temperature: float, coupling: float, field: float) -> Floats:
    return _heat_bath(coupling * (counts == counts.max(axis=-1, keepdims=True)), field, temperature)


def voter(counts: Ints, temperature: float, noise: float) -> Floats:
    """Return the odds of copying a random neighbour. An agent without any stays as it is."""
    labels, degrees = counts.shape[-1], counts.sum(axis=-1, keepdims=True)
    copied = np.where(degrees, counts / np.maximum(degrees, 1), np.eye(labels))
    return np.asarray(noise / labels + (1 - noise) * copied)


RULES: dict[str, Callable[..., Floats]] = {"ising": ising, "majority": majority, "voter": voter}


def rule_policy(name: str, counts: Ints, temperature: float, **parameters: float) -> NetworkPolicy:
    said = RULES[name](counts[:, None], temperature, **parameters)
    return NetworkPolicy.of(np.pad(said, [(0, 0), (0, 0), (0, 1)]))
