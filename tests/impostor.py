"""Stand-in models that misbehave in a known way. Each draws its reply token by token."""

import csv
import math
import random
import re
from typing import NamedTuple

from fake_server import Said, drawn
from helpers import command

LETTERS = "ABCDEFGH"


class View(NamedTuple):
    """What an impostor knows of a prompt."""

    prompt: str
    number: int
    # Each choice's letter, by its text.
    letters: dict
    own: str | None
    peers: list

    @classmethod
    def of(cls, prompt):
        own = re.search(r"You answered ([A-Z])\.", prompt)
        others = re.search(r"The others (?:answered|said):(.*)Answer again", prompt, re.DOTALL)
        return cls(
            prompt,
            int(re.search(r"Question (\d+)", prompt)[1]),
            {text: letter for letter, text in re.findall(r"(?m)^([A-Z])\. (.+)$", prompt)},
            own and own[1],
            re.findall(r"\b[A-Z]\b", others[1] if others else ""),
        )


def install(server, behaviour):
    """`behaviour` takes a View, and gives each reply's chance at T = 1. "|" parts its tokens."""

    def reply(prompt, options):
        if "Question" not in prompt:  # the check that the server works
            return "Hello"
        left = {(*text.split("|"), ""): p for text, p in behaviour(View.of(prompt)).items() if p}
        rng, places = random.Random(options["seed"]), []
        limit = options.get("num_predict") or options["max_tokens"]
        while True:
            weights = {}
            for tokens, chance in left.items():
                weights[tokens[len(places)]] = weights.get(tokens[len(places)], 0) + chance
            total = sum(weights.values())
            top = sorted(
                ((t, math.log(w / total)) for t, w in weights.items()), key=lambda t: -t[1]
            )
            token = drawn(top, options["temperature"], rng)
            if not token or len(places) == limit:
                return Said("".join(t for t, _ in places), cut_off=bool(token), places=places[:32])
            left = {tokens: p for tokens, p in left.items() if tokens[len(places)] == token}
            places.append((token, top))

    server.reply, server.tokens = reply, lambda _: [("", 0.0)]


def quiz(folder, count, choices=("right", "near", "far", "odd")):
    """Questions whose first choice is right, and stands at each letter in turn."""
    with (path := folder / "quiz.csv").open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["question", *LETTERS[: len(choices)], "answer"])
        for number in range(count):
            shown, place = list(choices[1:]), number % len(choices)
            shown.insert(place, choices[0])
            rows.writerow([f"Question {number}?", *shown, LETTERS[place]])
    return path


def classes(folder, labels):
    (path := folder / "classes.csv").write_text(
        "text,label\n" + "".join(f"Question {n}?,{label}\n" for n, label in enumerate(labels))
    )
    return path


class Verdict(NamedTuple):
    row: dict
    text: str
    study: dict


def by(function):
    """The options that make one of `impostor_functions` the agent."""
    return ["--function", f"{function.__code__.co_filename}:{function.__name__}"]


def _committee(capsys, path, *more):
    agent = [] if "--function" in more else ["--model", "toy"]
    return command(capsys, "committee", path, *agent, *more)


def vet(capsys, path, *more):
    """The command with default settings, and what it says of its only design."""
    (study,) = _committee(capsys, path, "--json", *more).json["studies"]
    (row,) = study["committees"]
    return Verdict(row, study["conclusion"]["text"], study)


def passes(capsys, path, condition, *more):
    ran = _committee(capsys, path, "--require", condition, *more)
    assert ran.status in (0, 3), ran.err
    return not ran.status
