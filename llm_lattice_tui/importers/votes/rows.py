"""A vote log of either shape as one row for each answer, with the answers in one spelling."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from string import ascii_lowercase

import polars as pl

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.importers.votes import answers
from llm_lattice_tui.importers.votes.columns import (
    MAX_ANSWERS,
    NO_AGENT,
    find_columns,
    missing,
    too_many,
)
from llm_lattice_tui.importers.votes.forms import Form
from llm_lattice_tui.importers.votes.repeats import wordings
from llm_lattice_tui.importers.votes.working import agents_among
from llm_lattice_tui.tables import cells
from llm_lattice_tui.tables.delimited import ROW, tidy
from llm_lattice_tui.tables.sheets import Sheet
from llm_lattice_tui.text import listed, printable, shortened


@dataclass(frozen=True)
class Rows:
    # ROW, question, round, agent, answer and gold. A blank answer is null.
    frame: pl.DataFrame
    # Each right answer as the file writes it.
    labels: dict[str, str]
    form: Form
    wide: bool
    has_rounds: bool
    # The headings of the columns that were not used, and the numbers of the rows.
    unused: list[str]
    totals: list[int]
    # What each question asked, where the log has its text beside its id.
    wordings: pl.DataFrame | None


def read_rows(sheet: Sheet, mapped: Mapping[str, str]) -> Rows:
    """Return the answers in a long or a wide log."""
    found = find_columns(sheet, mapped)
    others = {
        str(position): heading
        for position, (name, heading) in enumerate(zip(sheet.names, sheet.headings, strict=True))
        if name not in found.values()
    }
    wide = "agent" not in found
    candidates = _candidates(sheet, others, mapped.get("agents")) if wide else []
    frame = _texts(sheet, found, candidates)
    totals = _total_rows(frame)
    frame = _keyed(sheet, frame.filter(~pl.col(ROW).is_in(totals)))
    gold_units = answers.read_units(frame["gold"])
    frame = frame.with_columns(answers.read_golds(frame["gold"]), written="gold")
    written = frame.drop_nulls("gold").group_by("gold").agg(pl.col("written").min())
    labels = {gold: cells.plain(cell) for gold, cell in written.iter_rows()}
    form = Form(frame.select("question", "gold").drop_nulls().unique()["gold"].to_list())
    frame = frame.with_columns(
        form.read(frame[name], gold_units) for name in candidates or ["answer"] if name in frame
    )
    agents = candidates
    if "agents" not in mapped:
        choices = _choices(frame, {tidy(others[at]): at for at in candidates}, form.golds)
        headings = {at: others[at] for at in candidates if at not in choices}
        agents = agents_among(sheet, frame, headings, form)
    spare = {at: heading for at, heading in others.items() if heading and at not in agents}
    unused = list(spare.values())
    asked = wordings(sheet, frame.select(ROW, "question"), {at: tidy(spare[at]) for at in spare})
    if wide:
        frame = _lengthened(sheet, frame, {at: others[at] for at in agents}, unused)
    elif "agents" in mapped:
        frame = _of_agents(sheet, frame, mapped["agents"])
    columns = [ROW, "question", "round", "agent", "answer", "gold"]
    return Rows(frame.select(columns), labels, form, wide, "round" in found, unused, totals, asked)


def _of_agents(sheet: Sheet, frame: pl.DataFrame, chosen: str) -> pl.DataFrame:
    """Return the rows of a long log that the chosen agents gave."""
    present = frame["agent"].unique(maintain_order=True).to_list()
    names = {tidy(name): name for name in chosen.split(",")}
    if absent := [name for name in names if name not in map(tidy, present)]:
        has = shortened(", ".join(present), 200)
        cause = f"no agent {names[absent[0]]} for --column agents; it has {has}"
        raise InputError(printable(f"{sheet.path}: {cause}"))
    # Gold may stand on one row of a question only.
    gold = pl.col("gold").fill_null(pl.col("gold").drop_nulls().first().over("question"))
    kept = [name for name in present if tidy(name) in names]
    return frame.with_columns(gold).filter(pl.col("agent").is_in(kept))


def _candidates(sheet: Sheet, others: dict[str, str], chosen: str | None) -> list[str]:
    """Return the positions of the columns whose names allow them to be agents."""
    if chosen is None:
        return [at for at, heading in others.items() if not NO_AGENT.fullmatch(tidy(heading))]
    names = {tidy(name): name for name in chosen.split(",")}
    if absent := [name for name in names if name not in map(tidy, others.values())]:
        raise missing(sheet, f"{names[absent[0]]} for --column agents")
    return [at for at, heading in others.items() if tidy(heading) in names]


def _texts(sheet: Sheet, found: Mapping[str, str], candidates: list[str]) -> pl.DataFrame:
    """Return ROW, our columns and the candidates as text. A column of lists holds no answers."""
    most = MAX_ANSWERS // max(1, len(candidates))
    schema = sheet.rows.collect_schema()
    ours = [sheet.column(theirs).alias(name) for name, theirs in found.items()]
    theirs = [
        pl.lit(None).alias(at) if schema[at].is_nested() or schema[at] == pl.Binary else pl.col(at)
        for at in candidates
    ]
    query = sheet.rows.head(most + 1).select(ROW, *ours, *theirs)
    frame = sheet.collect(query.with_columns(pl.exclude(ROW).cast(pl.String).fill_null("")))
    if len(frame) > most:
        raise too_many(sheet)
    return frame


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
    if (cell := cells.plain(cell)).casefold() in ("", "nan", "null", "n/a", "#n/a"):
        return None
    # A program that holds its ids as floats writes 1 as 1.0.
    if number := re.fullmatch(r"(\d+)(\.0)?", cell):
        return unicodedata.normalize("NFKC", number[1])
    return cell


def _round(cell: str) -> int:
    if not 0 <= (number := cells.whole(cell)) <= 10**9:
        raise ValueError("is not a possible round")
    return number


def _choices(frame: pl.DataFrame, positions: dict[str, str], golds: set[str]) -> list[str]:
    """Return the columns A, B… if they are the choices, of which each row's gold is just one."""
    lettered = [positions[name] for name in takewhile(positions.__contains__, ascii_lowercase)]
    if not lettered or answers.are_letters(golds):
        return []
    hits = frame.select(pl.sum_horizontal(pl.col(lettered) == pl.col("gold"))).to_series()
    # A few questions list their right choice twice.
    return lettered if (hits > 0).all() and (hits == 1).sum() > 0.9 * len(hits) else []


def _lengthened(
    sheet: Sheet, frame: pl.DataFrame, agents: dict[str, str], unused: list[str]
) -> pl.DataFrame:
    """Return a wide log as a long one. `agents` gives the heading at each agent's position."""
    names = list(agents.values())
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(printable(f"{sheet.path}: two columns are named {twice[0]}; rename one"))
    if len(agents) < 2:
        cause = f"only {names[0]} holds" if names else "no column holds"
        rest = f", and not {shortened(listed(unused), 200)}" if unused else ""
        raise InputError(
            printable(
                f"{sheet.path}: a vote needs two agents, but {cause} answers like gold's{rest}. "
            )
            + "Name the agents' columns with --column agents=A,B,C or, if a row is one answer, "
            "use --column agent=THEIRS --column answer=THEIRS"
        )
    index = [ROW, "question", "round", "gold"]
    long = frame.unpivot(list(agents), index=index, variable_name="agent", value_name="answer")
    return long.with_columns(pl.col("agent").replace_strict(agents))
