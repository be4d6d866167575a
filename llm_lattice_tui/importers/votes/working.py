"""Which columns of a wide log are agents, and which are flags and other working columns."""

import math
import re
from collections.abc import Mapping
from itertools import permutations

import polars as pl

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.importers.votes import answers
from llm_lattice_tui.importers.votes.forms import Form, holds_gold
from llm_lattice_tui.importers.votes.repeats import TEXTS
from llm_lattice_tui.tables.delimited import tidy
from llm_lattice_tui.tables.sheets import Sheet
from llm_lattice_tui.text import printable, quoted, shortened

# A column is an agent if it is right this often, or mostly gives possible answers.
MIN_RIGHT = 0.05
# Fewer rows show no pattern.
MIN_ROWS = 20
# In standard errors above chance: a column that tells nothing of gold, and one that clearly does.
GUESSES, KNOWS = 2, 4
# A column of replies ends on gold this often, within so many characters.
OFTEN, ENDING = 0.25, 40
_FLAGS = dict.fromkeys(("1", "true", "yes", "y", "t"), True)
_FLAGS |= dict.fromkeys(("0", "false", "no", "n", "f"), False)
_NAMES_FLAG = re.compile(r"(^|[_.])(ok|right|wrong|hit|match(es)?|pass(ed)?|acc|err(or)?)($|[_.])")
_NAMES_REPLY = re.compile(r"(^|[_.])(raw|reply|response|output|text|reason\w*|rationale|expla\w+)$")
_NAMES_WORK = re.compile(
    r"(is|has|was|n|num)[_.].*|(.*[_.])?(fold|batch|turns|count|flag|flagged|length|retries)"
)


def agents_among(
    sheet: Sheet, frame: pl.DataFrame, headings: Mapping[str, str], form: Form
) -> list[str]:
    """Return the positions of the agents, or refuse a log with a column that may be one or not."""
    names = {at: tidy(heading) for at, heading in headings.items()}
    agents = [at for at in names if _is_agent(frame, at, form.golds)]
    doubts = {
        at: f"follows gold, but has answers such as {quoted(frame[at].drop_nulls()[0], 40)} that "
        "cannot be read. If it is an agent, write them as gold is written"
        for at in names
        if at not in agents and names[at] not in TEXTS and _follows_gold(frame, at, form)
    }
    derived = _replies(frame, agents, names)
    for flag, agent in _flags(frame, agents, names):
        # Between two answers each of such a pair is the other's flag, so only a name can tell.
        if f"_{names[agent]}_" in f"_{names[flag]}_" or _NAMES_FLAG.search(names[flag]):
            derived.add(flag)
        elif len(frame) >= MIN_ROWS and not _NAMES_FLAG.search(names[agent]):
            doubts[flag] = f"may only say whether {quoted(headings[agent], 40)} is right"
    agents = [at for at in agents if at not in derived]
    # A column that has a flag of its own is an agent.
    doubts = {
        at: cause
        for at, cause in doubts.items()
        if at not in derived and not (at in agents and _has_flag(frame, at, derived))
    }
    doubts |= _guessing(frame, agents, form)
    for at in agents:
        if _NAMES_WORK.fullmatch(names[at]):
            doubts[at] = "holds possible answers, but is named like a working column"
    for at, cause in doubts.items():
        sure = shortened(",".join(headings[each] for each in agents if each not in doubts), 300)
        raise InputError(
            printable(
                f"{sheet.path}: the column {quoted(headings[at], 40)} {cause}. "
                f"Name the agents, with it or without, as in --column agents={sure or 'A,B,C'}"
            )
        )
    return agents


def _is_agent(frame: pl.DataFrame, name: str, golds: set[str]) -> bool:
    # A blank says nothing of the column, since an agent may be asked only some questions.
    if (given := frame[name].drop_nulls()).is_empty():
        return False
    possible = given.is_in(golds)
    if answers.are_letters(golds):
        possible |= given.str.contains(answers.LETTER)
    declined = given.is_in(answers.declining(given.unique(), golds))
    right = (frame[name] == frame["gold"]).sum()
    votes = len(given) - int(declined.sum())
    return bool(votes) and (2 * possible.sum() >= votes or right >= MIN_RIGHT * votes)


def _follows_gold(frame: pl.DataFrame, at: str, form: Form) -> bool:
    """Return whether a column often ends on gold, or has words of its own for gold's classes."""
    given = frame.select(at, "gold").drop_nulls()
    if len(given) < MIN_ROWS:
        return False
    if given.select(holds_gold(pl.col(at).str.tail(ENDING)).mean()).item() >= OFTEN:
        return True
    if not form.has_classes or given[at].n_unique() > min(2 * len(form.golds), len(given) / 5):
        return False
    pairs = given.group_by(at, "gold").len()
    foretold = pairs.group_by(at).agg(pl.max("len"))["len"].sum()
    commonest = given["gold"].value_counts()["count"].sort()[-1]
    return bool(foretold - commonest > max(math.sqrt(len(given)), (len(given) - commonest) / 4))


def _replies(frame: pl.DataFrame, agents: list[str], names: Mapping[str, str]) -> set[str]:
    """Return the columns such as `ann_raw`, from which the answers of `ann` were taken."""
    replies = set()
    for at in (at for at in agents if _NAMES_REPLY.search(names[at])):
        stem = _NAMES_REPLY.sub("", names[at])
        own = re.compile(rf"{re.escape(stem)}([_.](answer|pred|prediction|label|vote|choice))?")
        for other in (other for other in agents if own.fullmatch(names[other])):
            if 2 * (frame[at] == frame[other]).sum() > frame[at].count():
                replies.add(at)
    return replies


def _flags(
    frame: pl.DataFrame, agents: list[str], names: Mapping[str, str]
) -> list[tuple[str, str]]:
    """Return each column that says on every row whether another is right, with that other."""
    binary = {at for at in agents if frame[at].drop_nulls().is_in(_FLAGS).all()}
    # A column that never varies is a perfect agent's flag only if its name says so.
    binary = {at for at in binary if frame[at].n_unique() > 1 or _NAMES_FLAG.search(names[at])}
    pairs = permutations(agents, 2)
    return [(flag, at) for flag, at in pairs if flag in binary and _has_flag(frame, at, {flag})]


def _has_flag(frame: pl.DataFrame, at: str, flags: set[str]) -> bool:
    """Return whether one of the flags is true just where the column is right, or is wrong."""
    right = frame[at] == frame["gold"]
    for flag in flags - {at}:
        raised = frame[flag].is_in([word for word, truth in _FLAGS.items() if truth])
        if (raised == right).drop_nulls().n_unique() == 1:
            return True
    return False


def _guessing(frame: pl.DataFrame, agents: list[str], form: Form) -> dict[str, str]:
    """Return the columns that tell nothing of gold, where a flag or a count passes for answers."""
    if not form.has_classes:
        return {}
    passes = all(gold.isdecimal() for gold in form.golds)
    leads = {at: _lead_over_chance(frame, at) for at in agents}
    if max(leads.values(), default=0) < KNOWS:
        return {}
    return {
        at: "is right no more often than chance, so it may be no agent"
        for at in agents
        if leads[at] < GUESSES and (passes or not frame[at].is_in(form.golds).any())
    }


def _lead_over_chance(frame: pl.DataFrame, at: str) -> float:
    """Return by how many standard errors a column is right more often than if it were shuffled."""
    given = frame.select(at, "gold").drop_nulls()
    golds = dict(given["gold"].value_counts(normalize=True).iter_rows())
    shares = given[at].value_counts(normalize=True).iter_rows()
    chance = sum(share * golds.get(word, 0) for word, share in shares)
    error = math.sqrt(max(0, len(given) * chance * (1 - chance)))
    right = (given[at] == given["gold"]).sum()
    return float(right - len(given) * chance) / error if error else 0
