"""A stand-in model for networks with known odds, and exact answers for small graphs."""

import itertools
import math
import random
import re

import numpy as np
from fake_server import drawn

COLOURS = ["red", "green", "blue"]
TEMPLATE = "You say {own}. They say [{neighbours}]. And now?"
FIVE_NODES = [(0, 1), (0, 2), (0, 3), (0, 4), (1, 2)]


def install(server, coupling=0.4, field=0.1, inertia=0.2, first=0.0, junk=0.0, labels=COLOURS):
    """Make the server answer as the rule `ising` does. The first in the list pulls `first` more."""

    def tokens(prompt):
        own = re.search(r"You say (\w+)", prompt)
        shown = re.search(r"\[(.*)\]", prompt)[1].split(", ")
        pull = coupling(len(shown)) if callable(coupling) else coupling
        scores = {
            label: 2 * (pull * shown.count(label) + first * (label == shown[0]))
            + 2 * (inertia * bool(own and label == own[1]) + field * (label == labels[0]))
            for label in labels
        }
        total = math.log(sum(map(math.exp, scores.values())) / (1 - junk))
        found = [(label, score - total) for label, score in scores.items()]
        return sorted(found + ([("Hmm", math.log(junk))] if junk else []), key=lambda t: -t[1])

    def reply(prompt, options):
        return drawn(tokens(prompt), options["temperature"], random.Random(options["seed"]))

    server.tokens, server.reply = tokens, reply


def graph_file(folder, edges, name="graph.csv"):
    (path := folder / name).write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in edges))
    return path


def design(agent, network, labels=COLOURS, prompt=None, member=(), temperatures=(1.0,), **run):
    return {
        "name": "net",
        **({"agent": agent} if agent else {}),
        **({"member": list(member)} if member else {}),
        "prompt": {"labels": list(labels), "template": TEMPLATE, **(prompt or {})},
        "network": {key: str(v) if key == "file" else v for key, v in network.items()},
        "run": {
            "temperatures": list(temperatures),
            "burn_in": 0.05,
            "replicas": 8,
            "sweeps": 1000,
            **run,
        },
    }


def potts(coupling=0.4, field=0.1, inertia=0.2, labels=3):
    """The odds of an update, given an agent's own label and the labels that it is shown."""

    def odds(_, own, shown):
        energy = coupling * np.bincount(shown, minlength=labels) + inertia * np.eye(labels)[own]
        weights = np.exp(2 * (energy + field * np.eye(labels)[0]))
        return weights / weights.sum()

    return odds


def stationary(edges, odds, agents=5, labels=3, sees=8, directed=False, pinned=()):
    """The exact mean shares and order, from the stationary state of the whole Markov chain."""
    lists = [[a for a, b in edges if b == n] for n in range(agents)]
    if not directed:
        lists = [own + [b for a, b in edges if a == n] for n, own in enumerate(lists)]
    options = [[labels - 1] if n in pinned else range(labels) for n in range(agents)]
    states = [*itertools.product(*options)]
    number = {state: index for index, state in enumerate(states)}
    rates = np.zeros((len(states), len(states)))
    for state, agent in itertools.product(states, set(range(agents)) - set(pinned)):
        views = [*itertools.permutations(lists[agent], min(sees, len(lists[agent])))]
        shown = (np.array([state[each] for each in view], int) for view in views)
        for after, chance in enumerate(np.mean([odds(agent, state[agent], s) for s in shown], 0)):
            rates[number[state], number[*state[:agent], after, *state[agent + 1 :]]] += chance
    balance = rates.T - np.diag(rates.sum(axis=1))
    balance[0] = 1
    chances = np.linalg.solve(balance, np.eye(len(states))[0])
    shares = np.eye(labels)[np.array(states)].mean(axis=1)
    return chances @ shares, chances @ (labels * shares.max(axis=1) - 1) / (labels - 1)


def assert_exact(study, exact, sigmas=4):
    (point,), (shares, order) = study.points.to_dicts(), exact
    assert abs(point["abs_m"] - order) <= sigmas * point["abs_m_err"], (point, exact)
    for (label, share), expected in zip(point["shares"].items(), shares, strict=True):
        assert abs(share - expected) <= sigmas * point["shares_err"][label], (point, exact)
