"""A stand-in model that answers a committee's prompts with known odds, and questions for it."""

import csv
import math
import random
import re

from fake_server import drawn

LETTERS = "ABC"
# The reference case: the first of three choices is right, and is given half the time.
REFERENCE = (0.5, 0.3, 0.2)


def seen(prompt):
    """The question's number, its choices in the order shown, one's own letter and the peers'."""
    number = int(re.search(r"Question (\d+)", prompt)[1])
    choices = re.findall(r"^[A-Z]\. (\w+)$", prompt, re.MULTILINE)
    own = re.search(r"You answered ([A-Z])\.", prompt)
    others = re.search(r"The others (?:answered|said):(.*)Answer again", prompt, re.DOTALL)
    return number, choices, own and own[1], re.findall(r"\b[A-Z]\b", others[1] if others else "")


def install(server, odds=lambda _: REFERENCE, coupling=0.0, inertia=0.0, say="{}", junk=0.0):
    """Make the server answer so that, at T = 1, log P(a) = log odds + 2(J·peers + inertia·own).

    `odds` takes a question's number, and gives them for the choices "right", "near" and "far".
    """

    def tokens(prompt):
        number, choices, own, peers = seen(prompt)
        base = dict(zip(("right", "near", "far"), odds(number), strict=True))
        scores = {
            letter: math.log(base[choice])
            + 2 * (coupling * peers.count(letter) + inertia * (letter == own))
            for letter, choice in zip(LETTERS, choices, strict=True)
        }
        total = math.log(sum(map(math.exp, scores.values())) / (1 - junk))
        found = [(letter, score - total) for letter, score in scores.items()]
        return sorted(found + ([("Hmm", math.log(junk))] if junk else []), key=lambda t: -t[1])

    def reply(prompt, options):
        if "Question" not in prompt:  # the check that the server works
            return "Hello"
        rng = random.Random(options["seed"])
        return say.format(drawn(tokens(prompt), options["temperature"], rng))

    server.tokens, server.reply = tokens, reply


def varied_odds(number):
    """Questions from easy to misleading, so that the likeliest answer is often wrong."""
    rng = random.Random(number)
    weights = [math.exp(rng.gauss(mean, 1.5)) for mean in (1, 0, -0.5)]
    return [weight / sum(weights) for weight in weights]


def questions_file(folder, count, *, answers=True, name="quiz.csv"):
    """The right choice stands at each letter in turn."""
    with (path := folder / name).open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["question", "A", "B", "C", *(["answer"] if answers else [])])
        for number in range(count):
            choices = ["near", "far"]
            choices.insert(number % 3, "right")
            answer = [LETTERS[number % 3]] if answers else []
            rows.writerow([f"Question {number}?", *choices, *answer])
    return path


def design(path, replicas=4, agent=None, prompt=None, member=(), temperature=1.0, **committee):
    return {
        "name": "quiz",
        "agent": {"model": "toy", **(agent or {})},
        **({"member": list(member)} if member else {}),
        "prompt": prompt or {},
        "committee": {"questions": str(path), **committee},
        "run": {"temperatures": [temperature], "replicas": replicas},
    }
