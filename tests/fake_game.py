"""Agents of the naming game whose odds are known, and a model that speaks as they do."""

import math
import random
import re

from fake_server import drawn


def design(agent, sizes=(8,), memory=2, prompt=None, game=None, **run):
    return {
        "name": "game",
        **({"member": agent} if isinstance(agent, list) else {"agent": agent}),
        "prompt": prompt or {},
        "game": {"memory": memory, "tipping": False, **(game or {})}
        | ({"sizes": list(sizes)} if sizes else {}),
        "run": {"replicas": 20, **run},
    }


def chance_of_q(history, loyalty=0.5):
    """Keeps a word that matched. After a mismatch it keeps M with the chance `loyalty`."""
    if not history:
        return 0.5
    own, partner = history[-1]
    if own == partner:
        return 0.999 if own == "Q" else 0.001
    return 0.5 if own == "Q" else 1 - loyalty


def history_in(prompt):
    return re.findall(r"'Player 1': (\w+), 'Player 2': (\w+)", prompt)


def listed_in(prompt):
    return re.search(r"values: \[(.*?)\]", prompt)[1].split(", ")


def install(server, loyalty=0.8, junk=lambda _: 0.0):
    """At T = 1 the model has `chance_of_q`, and garbles a word with the chance `junk(word)`."""

    def tokens(prompt):
        q = chance_of_q(history_in(prompt), loyalty)
        chances = {"Q": q * (1 - junk("Q")), "M": (1 - q) * (1 - junk("M"))}
        chances["Hmm"] = 1 - sum(chances.values())
        found = [(word, math.log(chance)) for word, chance in chances.items() if chance > 1e-9]
        return sorted(found, key=lambda each: -each[1])

    def reply(prompt, options):
        return drawn(tokens(prompt), options["temperature"], random.Random(options["seed"]))

    server.tokens, server.reply = tokens, reply
