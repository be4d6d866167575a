"""Reference rules: policies with known behaviour, to set beside a model's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from llm_lattice_tui.agents.curve import opinion
from llm_lattice_tui.agents.policy import K, Policy
from llm_lattice_tui.base.arrays import Floats

CRITICAL_COUPLING = float(np.log(1 + np.sqrt(2)) / 2)


def _heat_bath(local_field: Floats, temperature: float) -> Policy:
    if temperature == 0:
        return Policy.from_probabilities((1 + np.sign(local_field)) / 2)
    return Policy.from_logits(2 * local_field / temperature)


def ising(temperature: float, coupling: float, field: float) -> Policy:
    return _heat_bath(coupling * K + field, temperature)


def majority(temperature: float, coupling: float, field: float) -> Policy:
    return _heat_bath(coupling * np.sign(K) + field, temperature)


def voter(temperature: float, noise: float) -> Policy:
    return Policy.from_probabilities(noise / 2 + (1 - noise) * (K + 4) / 8)


def table(temperature: float, table: Sequence[float]) -> Policy:
    return Policy.from_probabilities(np.array(table, dtype=np.float64))


def curie_weiss(size: int, beta: float | Mapping[str, float], field: float) -> Policy:
    force = beta[str(size)] if isinstance(beta, Mapping) else beta
    return Policy.from_logits(2 * (force * opinion(np.arange(size), size) + field))


@dataclass(frozen=True)
class Rule:
    policy: Callable[..., Policy]
    # Keys under [agent] and their defaults; None where the preset must give one.
    parameters: Mapping[str, Any]
    # The kinds of crowd that it is for. A group's rule takes the size in place of the temperature,
    # and a network has its own form of each rule.
    kinds: tuple[str, ...] = ("lattice", "network")
    # Whether its odds depend on the temperature.
    tempered: bool = True


RULES = {
    "ising": Rule(ising, {"coupling": 1.0, "field": 0.0}),
    "majority": Rule(majority, {"coupling": 1.0, "field": 0.0}),
    "voter": Rule(voter, {"noise": 0.0}, tempered=False),
    "table": Rule(table, {"table": None}, kinds=("lattice",), tempered=False),
    "curie-weiss": Rule(
        curie_weiss, {"beta": None, "field": 0.0}, kinds=("group",), tempered=False
    ),
}
