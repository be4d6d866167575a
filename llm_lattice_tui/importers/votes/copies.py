"""Columns and rows that pass for agents, but only copy gold or the agents' own vote."""

import re
from pathlib import Path

import numpy as np

from llm_lattice_tui.analysis.committee.votes import RIGHT, UNASKED, Votes, leaders
from llm_lattice_tui.analysis.estimate import Caveat
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.tables.delimited import tidy
from llm_lattice_tui.text import listed, printable, shortened

_NAMES_GOLD = re.compile(
    r"gold|truth|expect|correct|solution|target|oracle|actual"
    r"|(^|_)(gt|key|ref|reference|true|right)($|_)|^(answer|label)s?$"
)
_NAMES_VOTE = re.compile(
    r"major|plural|consensus|ensembl|aggregat|combined|committee|winner|decision|verdict"
    r"|(^|_)(maj|mv|mode|final|panel)($|_)|^voted?$"
)
# An agent may have a clean record by chance, unless every other has at least so many lapses.
TELLING = 5
# A namesake of gold or of the vote may be a stale copy with up to this share of lapses, or two.
STALE = 0.1


def real_agents(path: Path, votes: Votes, *, wide: bool) -> tuple[list[str], list[Caveat]]:
    """Return the real agents, or refuse a log in which a copy cannot be told.

    A copy is left out only where its name and its answers both say that it is one.
    """
    of_gold = _named(votes, _errors(votes), _NAMES_GOLD)
    votes = votes.of([name for name in votes.agents if name not in of_gold])
    of_vote = _named(votes, _dissents(votes), _NAMES_VOTE)
    votes = votes.of([name for name in votes.agents if name not in of_vote])
    caveats = [
        Caveat("copy", f"Left out as a copy of {what}: {_in_words(names)}.")
        for what, names in (("gold", of_gold), ("the vote", of_vote))
        if names
    ]
    errors, dissents = _errors(votes), _dissents(votes)
    few = max(2, STALE * len(votes.golds)) * len(votes.answers)
    for what, lapses, pattern in (
        ("gold", errors, _NAMES_GOLD),
        ("the vote", dissents, _NAMES_VOTE),
    ):
        namesakes = [name for name in votes.agents if pattern.search(tidy(name))]
        if near := [name for name in namesakes if lapses[name] <= few]:
            raise _cannot_tell(path, votes, near, f"is named like {what} and nearly equals it")
    perfect = [name for name in votes.agents if not errors[name]]
    # A long log has said that each of its names is an agent, and an agent may be perfect.
    if wide and perfect and _stand_out(perfect, errors):
        raise _cannot_tell(path, votes, perfect, "equals gold on every question")
    followers = [name for name in votes.agents if not dissents[name]]
    if len(followers) == 1 and followers != perfect and _stand_out(followers, dissents):
        raise _cannot_tell(path, votes, followers, "equals the others' vote on every question")
    if 0 < len(perfect) < len(votes.agents):
        message = f"Taken as an agent, though always equal to gold: {_in_words(perfect)}. "
        caveats.append(
            Caveat("perfect-agent", message + "--column agents=A,B,C leaves out a copy.")
        )
    return votes.agents, caveats


def _errors(votes: Votes) -> dict[str, int]:
    """Return how often each agent was asked and not right."""
    wrong = (votes.answers != RIGHT) & (votes.answers != UNASKED)
    return dict(zip(votes.agents, wrong.sum(axis=(0, 1)).tolist(), strict=True))


def _dissents(votes: Votes) -> dict[str, int]:
    """Return how often each agent's answer is not a commonest one among the others'."""
    if not votes.agents:
        return {}
    answers = votes.answers.reshape(-1, len(votes.agents))
    # An answer that leads or ties among the others leads alone once its own vote is added.
    leader, tied = leaders(answers)
    differs = np.where(tied[:, None] == 1, answers != leader[:, None], answers >= RIGHT)
    counts = (differs & (answers != UNASKED)).sum(axis=0)
    return dict(zip(votes.agents, counts.tolist(), strict=True))


def _named(votes: Votes, lapses: dict[str, int], pattern: re.Pattern[str]) -> list[str]:
    return [name for name in votes.agents if not lapses[name] and pattern.search(tidy(name))]


def _stand_out(names: list[str], lapses: dict[str, int]) -> bool:
    others = [count for name, count in lapses.items() if name not in names]
    return bool(others) and min(others) >= TELLING


def _cannot_tell(path: Path, votes: Votes, suspects: list[str], cause: str) -> InputError:
    others = shortened(",".join(name for name in votes.agents if name not in suspects), 300)
    return InputError(
        printable(
            f"{path}: {_in_words(suspects[:1])} {cause}, so it may be a copy and no agent. "
            f"Name the agents, with it or without, as in --column agents={others}"
        )
    )


def _in_words(names: list[str]) -> str:
    return printable(shortened(listed(names), 200))
