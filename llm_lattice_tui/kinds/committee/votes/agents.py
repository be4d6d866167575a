"""Which columns and names of a vote log are agents, and which only pass for them."""

import math
import shlex
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import polars as pl

from llm_lattice_tui.base.text import quoted
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.scoring.votes import RIGHT, UNASKED, Votes, leaders
from llm_lattice_tui.kinds.committee.votes import answers, columns
from llm_lattice_tui.kinds.committee.votes.forms import FALSE, TRUE, Form, holds_gold, recur
from llm_lattice_tui.kinds.committee.votes.summaries import summaries
from llm_lattice_tui.tables.delimited import tidy
from llm_lattice_tui.tables.files import refusal

# A column is an agent if it is right this often, or mostly gives some question's gold.
MIN_RIGHT = 0.05
# Fewer questions show no pattern.
MIN_ROWS = 20
# In standard errors above chance: a column that tells nothing of gold, and one that clearly does.
GUESSES, KNOWS = 2, 4
# A column of replies ends on gold this often, within so many characters.
OFTEN, ENDING = 0.25, 40
# An agent may have a clean record by chance, unless every other has at least so many lapses.
TELLING = 5


def judge_columns(frame: pl.DataFrame, headings: Mapping[str, str], form: Form) -> dict[str, str]:
    """Return the columns that may be agents, each with the cause for doubt, or with ""."""
    verdicts, leads = {}, {}
    for at, heading in headings.items():
        given = frame.select(answer=at, gold="gold").drop_nulls()
        declined = answers.declining(given["answer"].unique(), form.golds)
        if (given := given.filter(~pl.col("answer").is_in(declined))).is_empty():
            continue
        if _holds_answers(given, form):
            verdicts[at], leads[at] = "", _lead_over_chance(given)
        elif _follows_gold(given, form):
            example = quoted(given["answer"][0], 40)
            verdicts[at] = f"follows gold, but answers such as {example} cannot be read"
        elif _is_written_as_gold(given["answer"], form):
            verdicts[at] = "is hardly ever right"
        if at in leads and columns.NAMES_WORK.fullmatch(tidy(heading)):
            verdicts[at] = "is named like a working column"
    for at, lead in leads.items():
        if lead < GUESSES and max(leads.values()) >= KNOWS:
            verdicts[at] = "is right no more often than chance"
    readable = {at: headings[at] for at in leads}
    verdicts |= _flags(frame, readable) | _twins(frame, readable)
    certain, likely = summaries(frame, readable)
    return {at: cause or likely.get(at, "") for at, cause in verdicts.items() if at not in certain}


def judge_descriptions(sample: pl.DataFrame, headings: Mapping[str, str]) -> dict[str, str]:
    """Return the columns that hold answers despite a name such as `low_cost` or `level`.

    Each has the cause for doubt, or "". `sample` has some rows as the file writes them.
    """
    sample = sample.with_columns(answers.each_cell(sample["gold"], answers.read_gold))
    form, verdicts = Form(sample["gold"].drop_nulls().to_list()), {}
    # A measure can be a number or a flag, but hardly a letter or a class.
    may_measure = answers.are_numbers(form.golds) or form.golds <= {*TRUE, *FALSE}
    for at, heading in headings.items():
        read = form.read(sample[at], pl.Series([None]))
        if (given := sample.select("gold", answer=read).drop_nulls()).is_empty():
            continue
        is_measure = columns.MEASURE.fullmatch(tidy(heading))
        if _holds_answers(given, form):
            lead = _lead_over_chance(given)
            if is_measure and lead >= KNOWS and not may_measure:
                verdicts[at] = ""
            elif lead >= GUESSES or (is_measure and answers.are_letters(form.golds)):
                verdicts[at] = "is named like a working column, but holds answers"
        elif is_measure and _follows_gold(given, form):
            verdicts[at] = "follows gold"
    return verdicts


def _holds_answers(given: pl.DataFrame, form: Form) -> bool:
    possible = given["answer"].is_in(form.golds)
    if answers.are_letters(form.golds):
        possible |= given["answer"].str.contains(answers.LETTER)
    right = given["answer"] == given["gold"]
    return 2 * possible.sum() >= len(given) or right.sum() >= MIN_RIGHT * len(given)


def _is_written_as_gold(column: pl.Series, form: Form) -> bool:
    """Return whether a column mostly has gold's form. Words that recur are labels instead."""
    fitting = column.is_in([word for word in column.unique() if form.fits(word)])
    are_labels = not answers.are_numbers(form.golds) and recur(column.to_list())
    return 2 * fitting.sum() >= len(column) and not are_labels


def _follows_gold(given: pl.DataFrame, form: Form) -> bool:
    """Return whether a column often ends on gold, or has words of its own for gold's classes."""
    if len(given) < MIN_ROWS:
        return False
    if given.select(holds_gold(pl.col("answer").str.tail(ENDING)).mean()).item() >= OFTEN:
        return True
    most_words = min(2 * len(form.golds), len(given) / 5)
    if not form.has_classes or given["answer"].n_unique() > most_words:
        return False
    pairs = given.group_by("answer", "gold").len()
    foretold = pairs.group_by("answer").agg(pl.max("len"))["len"].sum()
    commonest = given["gold"].value_counts()["count"].sort()[-1]
    return bool(foretold - commonest > max(math.sqrt(len(given)), (len(given) - commonest) / 4))


def _lead_over_chance(given: pl.DataFrame) -> float:
    """Return by how many standard errors a column is right more often than if it were shuffled."""
    golds = dict(given["gold"].value_counts(normalize=True).iter_rows())
    shares = given["answer"].value_counts(normalize=True).iter_rows()
    chance = sum(share * golds.get(word, 0) for word, share in shares)
    error = math.sqrt(max(0, len(given) * chance * (1 - chance)))
    right = (given["answer"] == given["gold"]).sum()
    return float(right - len(given) * chance) / error if error else 0


def _flags(frame: pl.DataFrame, headings: Mapping[str, str]) -> dict[str, str]:
    """Return the columns that are true just where another is right, or just where it is wrong."""
    right = {frame[at].eq_missing(frame["gold"]).to_numpy().tobytes(): at for at in headings}
    flags = {}
    for at, heading in headings.items():
        if frame[at].n_unique() == 1 or not frame[at].is_in(TRUE + FALSE).all():
            continue
        raised = frame[at].is_in(TRUE).fill_null(value=False).to_numpy()
        other = right.get(raised.tobytes()) or right.get((~raised).tobytes(), at)
        if other != at and (len(frame) >= MIN_ROWS or headings[other] in heading):
            flags[at] = f"may only say whether {quoted(headings[other], 40)} is right"
    return flags


def _twins(frame: pl.DataFrame, headings: Mapping[str, str]) -> dict[str, str]:
    """Return the columns that repeat an earlier one, unless all agents answer alike."""
    twins, firsts = {}, dict[bytes, str]()
    for at in headings:
        first = firsts.setdefault(frame[at].hash().to_numpy().tobytes(), at)
        if first != at:
            twins[at] = f"always equals {quoted(headings[first], 40)}"
    return twins if len(frame) >= MIN_ROWS and len(firsts) > 1 else {}


def copies(path: Path, votes: Votes, doubts: Mapping[str, str]) -> dict[str, str]:
    """Return what each copy is a copy of, or refuse a log in which it is unclear who is an agent.

    A copy is certain only where its name and its answers both say that it is one. `doubts` has
    the cause for each column that is in doubt already.
    """
    found, doubts = dict[str, str](), dict(doubts)
    for what, pattern in (("gold", columns.NAMES_GOLD), ("the vote", columns.NAMES_VOTE)):
        named = [name for name in votes.agents if pattern.search(tidy(name)) and name not in found]
        rest = [name for name in votes.agents if name in named or name not in found | doubts]
        if not rest:
            break
        others = votes.of(rest)
        lapses = _errors(others) if what == "gold" else _dissents(others)
        for name in named:
            if lapses.pop(name):
                doubts[name] = f"is named like {what}, but differs from it"
            else:
                found[name] = what
        for name in _too_faithful(others, lapses, of_gold=what == "gold"):
            doubts[name] = f"always equals {what}"
    if doubts := {name: cause for name, cause in doubts.items() if name not in found}:
        raise _who_is_an_agent(path, [name for name in votes.agents if name not in found], doubts)
    return found


def _too_faithful(votes: Votes, lapses: dict[str, int], *, of_gold: bool) -> list[str]:
    """Return those who never lapse, unless that may well be chance."""
    asked = dict(zip(votes.agents, (votes.answers[0] != UNASKED).mean(axis=0), strict=True))
    faithful = [name for name, count in lapses.items() if not count and asked[name] >= 0.5]
    fewest = min(filter(None, lapses.values()), default=0)
    if not of_gold:  # agents who answer alike are the vote
        return faithful if len(faithful) == 1 and fewest >= TELLING else []
    return faithful if fewest >= (1 if len(votes.golds) >= MIN_ROWS else TELLING) else []


def _errors(votes: Votes) -> dict[str, int]:
    """Return how often each agent was asked and not right."""
    wrong = (votes.answers != RIGHT) & (votes.answers != UNASKED)
    return dict(zip(votes.agents, wrong.sum(axis=(0, 1)).tolist(), strict=True))


def _dissents(votes: Votes) -> dict[str, int]:
    """Return how often each agent's answer is not a commonest one among the others'."""
    codes = votes.answers.reshape(-1, len(votes.agents))
    # An answer that leads or ties among the others leads alone once its own vote is added.
    leader, tied = leaders(codes)
    differs = np.where(tied[:, None] == 1, codes != leader[:, None], codes >= RIGHT)
    counts = (differs & (codes != UNASKED)).sum(axis=0)
    return dict(zip(votes.agents, counts.tolist(), strict=True))


def _who_is_an_agent(path: Path, names: list[str], doubts: dict[str, str]) -> InputError:
    causes = "; ".join(f"{quoted(name, 40)} {cause}" for name, cause in doubts.items())
    sure = [name for name in names if name not in doubts]
    if len(doubts) == 1 and len(sure) > 1:
        advice = f"{option(names)} if it is an agent, or {option(sure)} if it is not"
    else:
        advice = f"{option(names)} if all are agents, or leave out of it those who are not"
    return refusal(path, f"it is unclear who is an agent: {causes}. Add {advice}")


def option(names: list[str]) -> str:
    """Return the option that picks these agents, as it is typed into a shell."""
    return "--column " + shlex.quote("agents=" + ",".join(n.replace(",", " ") for n in names))
