"""A vote log of either shape as one row for each answer, with the answers in one spelling."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import takewhile
from string import ascii_lowercase

import polars as pl

from llm_lattice_tui.base.text import counted, listed, quoted, shortened
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee import verdicts
from llm_lattice_tui.kinds.committee.votes import answers, columns
from llm_lattice_tui.kinds.committee.votes.agents import (
    MIN_RIGHT,
    MIN_ROWS,
    judge_columns,
    judge_descriptions,
)
from llm_lattice_tui.kinds.committee.votes.forms import Form, from_solutions, recur
from llm_lattice_tui.kinds.committee.votes.repeats import without_repeats
from llm_lattice_tui.tables import cells
from llm_lattice_tui.tables.delimited import ROW, tidy
from llm_lattice_tui.tables.sheets import Sheet

# A bare answer may be so many characters longer than gold, as **B** is.
MARKS = 4
# So many rows show whether a column holds answers.
SAMPLE = 2000
# A number such as 1.200, and those that show what the decimal mark is.
_TWO_WAYS = r"^\D{0,4}[1-9]\d{0,2}[.,]\d{3}\D{0,8}$"
_SHOWS_MARK = {m: rf"^\D{{0,4}}([\d.,]+[{m}]\d\d?|0[{m}]\d+)\D{{0,8}}$" for m in ".,"}


@dataclass(frozen=True)
class Rows:
    # ROW, question, round, agent, answer, gold, and the cell as `reply`. A blank answer is null.
    frame: pl.DataFrame
    # Each right answer as the file writes it.
    labels: dict[str, str]
    form: Form
    wide: bool
    has_rounds: bool
    # Why a column may be no agent, by its heading.
    doubts: dict[str, str]
    # What was left out: the headings of columns, the numbers of rows, and how many repeats.
    unused: list[str]
    totals: list[int]
    repeats: int


def read_rows(sheet: Sheet, mapped: Mapping[str, str]) -> Rows:
    """Return the distinct answers in a long or a wide log."""
    found = columns.find_columns(sheet, mapped)
    spare = {
        str(position): heading
        for position, (name, heading) in enumerate(zip(sheet.names, sheet.headings, strict=True))
        if heading and name not in found.values()
    }
    wide, names = "agent" not in found, [*spare.values()]
    replies, despite_name = set[str](), dict[str, str]()
    if wide and "agents" in mapped:
        names = columns.picked(sheet, names, mapped)
    elif wide:
        columns.require_headings(sheet)
        names, replies = columns.may_be_agents(names), columns.derived(names, columns.REPLY)
        described = {at: h for at, h in spare.items() if columns.DESCRIPTION.fullmatch(tidy(h))}
        despite_name = judge_descriptions(_sample(sheet, found, [*described]), described)
        passed_over = {h for at, h in described.items() if at not in despite_name}
        names = [name for name in names if name not in passed_over]
    agents = {at: heading for at, heading in spare.items() if wide and heading in names}
    frame = _texts(sheet, found, [*agents])
    agents = {at: h for at, h in agents.items() if h not in replies or _is_bare(frame, at)}
    totals = _total_rows(frame)
    frame = _keyed(sheet, frame.filter(~pl.col(ROW).is_in(totals)))
    frame = frame.with_columns(from_solutions(frame["gold"]))
    answering = [*agents] if wide else ["answer"]
    written = _with_clear_numbers(sheet, frame, ["gold", *answering])
    are_agents = not wide or "agents" in mapped
    frame, labels, form = _spelled(sheet, written, answering, are_agents)
    doubts = {}
    if wide and "agents" not in mapped:
        verdicts = judge_columns(frame, _without_choices(frame, agents, form.golds), form)
        agents = {at: heading for at, heading in agents.items() if at in verdicts}
        # A model may be called `grok_reasoning`, and then no reasoning is in its cells.
        alike = [h for h in agents.values() if h in replies and "reasoning" not in tidy(h)]
        doubts = dict.fromkeys(alike, "is named like another's reply")
        for causes in (despite_name, verdicts):
            doubts |= {agents[at]: causes[at] for at in agents if causes.get(at)}
    if not wide and spare and "answer" not in mapped:
        _refuse_answer_key(sheet, frame, found["answer"])
    spare = {at: heading for at, heading in spare.items() if at not in agents}
    unused = [*spare.values()]
    if wide:
        frame = _lengthened(sheet, frame, agents, unused)
    frame = frame.with_columns(reply=pl.concat(written[at] for at in agents or ["answer"]))
    if not wide and "agents" in mapped:
        present = frame["agent"].unique(maintain_order=True).to_list()
        frame = frame.filter(pl.col("agent").is_in(columns.picked(sheet, present, mapped)))
    distinct = without_repeats(sheet, frame, spare)
    repeats = len(frame) - len(distinct)
    return Rows(distinct, labels, form, wide, "round" in found, doubts, unused, totals, repeats)


def _texts(sheet: Sheet, found: Mapping[str, str], candidates: list[str]) -> pl.DataFrame:
    """Return ROW, our columns and the candidates as text. A column of lists holds no answers."""
    most = columns.MAX_ANSWERS // max(1, len(candidates))
    schema = sheet.rows.collect_schema()
    ours = [sheet.column(theirs).alias(name) for name, theirs in found.items()]
    theirs = [
        pl.lit(None).alias(at) if schema[at].is_nested() or schema[at] == pl.Binary else pl.col(at)
        for at in candidates
    ]
    query = sheet.rows.head(most + 1).select(ROW, *ours, *theirs)
    frame = sheet.collect(query.with_columns(pl.exclude(ROW).cast(pl.String).fill_null("")))
    if len(frame) > most:
        raise columns.too_many(sheet)
    return frame


def _sample(sheet: Sheet, found: Mapping[str, str], candidates: list[str]) -> pl.DataFrame:
    """Return the texts of some rows from all over the log, which may be sorted by gold."""
    rows = sheet.collect(sheet.rows)
    some = rows.sample(min(SAMPLE, len(rows)), seed=0)
    return _texts(replace(sheet, rows=some.lazy()), found, candidates)


def _is_bare(frame: pl.DataFrame, at: str) -> bool:
    """Return whether a column's cells are mostly as short as gold, and so no whole replies."""
    lengths = pl.col(at).filter(pl.col(at) != "").str.len_chars()
    is_short = lengths <= pl.col("gold").str.len_chars().max() + MARKS
    return bool(frame.select(is_short.mean() >= 0.5).item())


def _refuse_answer_key(sheet: Sheet, frame: pl.DataFrame, name: str) -> None:
    if len(frame) >= MIN_ROWS and frame["answer"].equals(frame["gold"]):
        raise InputError(
            f"{sheet.path}: {name} always equals gold. Add --column answer={name} if the agents "
            "never err, or name the column of their answers with --column answer=THEIRS"
        )


def _total_rows(frame: pl.DataFrame) -> list[int]:
    """Return the rows at the foot of a table that sum it up, such as "Total" and "Accuracy"."""
    keys = [name for name in ("question", "gold") if name in frame]
    totals = []
    for row, *labels in reversed(frame.select(ROW, *keys).tail(5).rows()):
        name, label = next(((n, c) for n, c in zip(keys, labels, strict=True) if c), (keys[0], ""))
        if not cells.sums_up(label) or (frame[name] == label).sum() > 1:
            break
        totals.append(row)
    return sorted(totals)


def _keyed(sheet: Sheet, frame: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with the question, the round and the agent read."""
    if frame.is_empty():
        raise InputError(f"{sheet.path}: there are no rows to fit")
    if "question" in frame:
        question = answers.each_cell(frame["question"], _question)
        if len(empty := frame.filter(question.is_null())):
            raise sheet.error(empty[ROW][0], "question is empty")
    else:
        question = pl.int_range(1, len(frame) + 1, eager=True).cast(pl.String)
    round_ = pl.lit(0, pl.Int64)
    if "round" in frame:
        round_ = cells.parse_column(sheet, frame, "round", _round, pl.Int64)
    if "agent" in frame:
        frame = frame.with_columns(cells.parse_column(sheet, frame, "agent", cells.text, pl.String))
    frame = frame.with_columns(question=question, round=round_)
    return _with_one_name_each(frame) if "agent" in frame else frame


def _with_one_name_each(frame: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with "Ann" as "ann", unless both answer one question and so are two agents.

    A slip in a name would otherwise make a new agent who was asked a single question.
    """
    spelled = answers.each_cell(frame["agent"], cells.spelling)
    if spelled.n_unique() == frame["agent"].n_unique():
        return frame
    frame = frame.with_columns(spelled=spelled)
    frame = frame.with_columns(met=pl.col("agent").n_unique().over("spelled", "question") > 1)
    usual = pl.col("agent").mode().max().over("spelled")
    agent = pl.when(pl.col("met").any().over("spelled")).then("agent").otherwise(usual)
    return frame.with_columns(agent=agent).drop("spelled", "met")


def _question(cell: str) -> str | None:
    if (cell := cells.plain(cell)).casefold() in answers.EMPTY | {"n/a", "-", "–", "—"}:
        return None
    # A program that holds its ids as floats writes 1 as 1.0.
    if number := re.fullmatch(r"(\d+)(\.0)?", cell):
        return unicodedata.normalize("NFKC", number[1])
    return cell


def _round(cell: str) -> int:
    if not 0 <= (number := cells.whole(cell)) <= 10**9:
        raise ValueError("is not a possible round")
    return number


def _spelled(
    sheet: Sheet, frame: pl.DataFrame, names: list[str], are_agents: bool
) -> tuple[pl.DataFrame, dict[str, str], Form]:
    """Return the rows with gold and the named columns in one spelling, the labels and the form."""
    _require_distinct_classes(sheet, frame)
    written = frame["gold"].unique().sort(descending=True)
    labels = {gold: cells.plain(cell) for cell in written if (gold := answers.read_gold(cell))}
    units = answers.each_cell(frame["gold"], lambda cell: answers.word_and_unit(cell)[1] or None)
    frame = frame.with_columns(answers.each_cell(frame["gold"], answers.read_gold))
    if verdicts.are_sides(labels):
        frame = frame.with_columns(pl.col("gold").replace({g: verdicts.side(g) for g in labels}))
        labels = {verdicts.side(gold) or gold: labels[gold] for gold in sorted(labels)[::-1]}
    frame = _with_gold(sheet, frame)
    form = Form(frame.unique("question")["gold"].to_list())

    def read(cells: pl.Series) -> pl.Series:
        words = form.matched(form.read(cells, units, replies=True), frame["gold"])
        # Any text may close with a number, so a column holds replies only if some are right.
        if are_agents or (words == frame["gold"]).sum() >= MIN_RIGHT * words.count():
            return words
        return form.read(cells, units)

    return frame.with_columns(read(frame[name]) for name in names), labels, form


def _require_distinct_classes(sheet: Sheet, frame: pl.DataFrame) -> None:
    """Refuse classes that one spelling would merge: CO and Co, or 1.1 and 1.10."""
    golds = frame.unique("question", keep="first", maintain_order=True)["gold"]
    if not recur(golds.to_list()):
        return
    for cell, first in cells.unlike_spellings(golds.unique().sort()):
        if len(first) > 1:  # a single letter names a choice, in either case
            raise InputError(
                f"{sheet.path}: gold has both {quoted(first)} and {quoted(cell)}. Write them "
                "alike if they are one class, or rename one in every column if they are two"
            )


def _with_clear_numbers(sheet: Sheet, frame: pl.DataFrame, names: list[str]) -> pl.DataFrame:
    """Return the rows with 1.200 as 1,200, if the log's other numbers have decimal commas.

    Where they show no decimal mark, 1.200 is refused beside a 1200 on the same question.
    """
    if not any(frame[name].str.contains(_TWO_WAYS).any() for name in names):
        return frame
    given = frame.unpivot(names, index=[ROW, "question"], value_name="cell")
    marks = [mark for mark in _SHOWS_MARK if given["cell"].str.contains(_SHOWS_MARK[mark]).any()]
    if marks == ["."]:
        return frame
    given = given.with_columns(word=answers.each_cell(given["cell"], answers.read_gold))
    twofold = given.filter(pl.col("cell").str.contains(_TWO_WAYS))
    swapped = twofold["cell"].str.replace_many({".": ",", ",": "."})
    twofold = twofold.with_columns(
        swapped=swapped, other=answers.each_cell(swapped, answers.read_gold)
    )
    meeting = twofold.join(given.select("question", other="word"), ["question", "other"], "semi")
    if marks == [","]:
        # Models write 1,200 for 1200 in any country's log, so a comma changes only to meet 1,2.
        changed = meeting.vstack(twofold.filter(pl.col("cell").str.contains(r"\d\.\d")))
        return frame.with_columns(pl.col(names).replace(dict(changed["cell", "swapped"].rows())))
    for row, cell, word, other in meeting.sort(ROW)[ROW, "cell", "word", "other"].head(1).rows():
        cause = f"{quoted(cell)} could be {word} or {other}, and the question has {other} too"
        raise sheet.error(row, f"{cause}; write it without a thousands mark, or with 4 decimals")
    return frame


def _with_gold(sheet: Sheet, frame: pl.DataFrame) -> pl.DataFrame:
    """Return the rows with each question's gold on all of them. One row of each must give it."""
    frame = frame.with_columns(known=pl.col("gold").drop_nulls().first().over("question"))
    if len(bad := frame.filter(pl.col("known").is_null())):
        count = counted(bad["question"].n_unique(), "question")
        cause = f"gold is empty ({count} in all); fill it in, or remove the row"
        raise sheet.error(bad[ROW][0], cause)
    if len(bad := frame.filter(pl.col("gold") != pl.col("known"))):
        row, question, gold, known = bad.select(ROW, "question", "gold", "known").row(0)
        first = frame.filter(pl.col("question") == question).drop_nulls("gold")[ROW][0]
        raise sheet.error(
            row,
            f"gold is {quoted(gold, 30)}, but {quoted(known, 30)} on {sheet.place(first)}, for "
            f"question {quoted(question, 40)}. If these are two questions, name the column that "
            "tells them apart with --column question=THEIRS",
        )
    return frame.with_columns(gold="known").drop("known")


def _without_choices(
    frame: pl.DataFrame, headings: dict[str, str], golds: set[str]
) -> dict[str, str]:
    """Return the headings without A, B… or option1… if those are choices, and gold is just one."""
    positions = {tidy(heading): at for at, heading in headings.items()}
    lettered = [positions[name] for name in takewhile(positions.__contains__, ascii_lowercase)]
    lettered += [at for name, at in positions.items() if columns.CHOICE.fullmatch(name)]
    if not lettered or answers.are_letters(golds):
        return headings
    hits = frame.select(pl.sum_horizontal(pl.col(lettered) == pl.col("gold"))).to_series()
    # A few questions list their right choice twice.
    if (hits > 0).all() and (hits == 1).sum() > 0.9 * len(hits):
        return {at: heading for at, heading in headings.items() if at not in lettered}
    return headings


def _lengthened(
    sheet: Sheet, frame: pl.DataFrame, agents: dict[str, str], unused: list[str]
) -> pl.DataFrame:
    """Return a wide log as a long one. `agents` gives the heading at each agent's position."""
    names = list(agents.values())
    if twice := [name for name in names if names.count(name) > 1]:
        raise sheet.error(None, f"two columns are named {twice[0]}; rename one")
    if not agents:
        rest = f": not {shortened(listed(unused), 200)}" if unused else ""
        raise sheet.error(
            None,
            f"no column holds answers like gold's{rest}. Name the agents' "
            "columns with --column agents=A,B,C or, if a row is one answer, use --column "
            "agent=THEIRS --column answer=THEIRS",
        )
    index = [ROW, "question", "round", "gold"]
    long = frame.unpivot(list(agents), index=index, variable_name="agent", value_name="answer")
    return long.with_columns(pl.col("agent").replace_strict(agents))
