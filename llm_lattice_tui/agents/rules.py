"""Reference rules: policies with known behaviour, to set beside a model's."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from llm_lattice_tui.agents.agent import Agent, Answer, Draw, View, drawn, log_weights_of, shares
from llm_lattice_tui.agents.curve import opinion
from llm_lattice_tui.agents.policy import K, Policy
from llm_lattice_tui.base.arrays import Floats, Ints
from llm_lattice_tui.base.progress import Progress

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


# The forms for any number of labels and peers take the peers by [situation, 1, label], and give
# chances by [situation, own label or 1, label].


def _boltzmann(energy: Floats, field: float, temperature: float) -> Floats:
    energy = energy + field * (np.arange(energy.shape[-1]) == 0)
    energy = energy - energy.max(axis=-1, keepdims=True)
    weights = np.exp(2 * energy / temperature) if temperature else 1.0 * (energy > -1e-12)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True))


def potts(
    counts: Ints, temperature: float, coupling: float, field: float, inertia: float = 0
) -> Floats:
    """Return the odds of the Potts model, which for two labels is Ising's."""
    return _boltzmann(coupling * counts + inertia * np.eye(counts.shape[-1]), field, temperature)


def plurality(counts: Ints, temperature: float, coupling: float, field: float) -> Floats:
    return _boltzmann(coupling * (counts == counts.max(axis=-1, keepdims=True)), field, temperature)


def copying(counts: Ints, temperature: float, noise: float) -> Floats:
    """Return the odds of copying a random peer. An agent without any stays as it is."""
    labels, degrees = counts.shape[-1], counts.sum(axis=-1, keepdims=True)
    copied = np.where(degrees, counts / np.maximum(degrees, 1), np.eye(labels))
    return np.asarray(noise / labels + (1 - noise) * copied)


@dataclass(frozen=True)
class Rule:
    # Its logits on a lattice. A group's rule takes the size in place of the temperature.
    policy: Callable[..., Policy]
    # Its form for members, who have any number of labels and peers.
    chances: Callable[..., Floats] | None = None
    # Whether its odds depend on the temperature.
    tempered: bool = True


RULES = {
    "ising": Rule(ising, potts),
    "majority": Rule(majority, plurality),
    "voter": Rule(voter, copying, tempered=False),
    "table": Rule(table, tempered=False),
    "curie-weiss": Rule(curie_weiss, tempered=False),
}


class RuleAgent(Agent):
    """A member who follows a rule."""

    def __init__(self, name: str, parameters: Mapping[str, Any]) -> None:
        super().__init__(name)
        self._parameters = parameters

    def chances(self, counts: Ints, temperature: float) -> Floats:
        """Return chances by [situation, own or 1, label], from peers by [situation, label]."""
        rule = RULES[self.name].chances
        assert rule
        return rule(counts[:, None], temperature, **self._parameters)

    def odds(self, views: Sequence[View], temperature: float, progress: Progress) -> Floats:
        counts = [[view.peers.count(option) for option in view.options] for view in views]
        rows = []
        for view, by_own in zip(views, self.chances(np.array(counts), temperature), strict=True):
            # An agent without an answer of its own might as well have any.
            knows_own = view.own is not None and len(by_own) > 1
            rows.append(by_own[view.options.index(view.own)] if knows_own else by_own.mean(axis=0))
        return log_weights_of(np.array(rows))

    def answer(self, view: View, draw: Draw, progress: Progress) -> Answer:
        return drawn(view, shares(self.odds([view], draw.temperature, progress))[0, :-1], draw.seed)
