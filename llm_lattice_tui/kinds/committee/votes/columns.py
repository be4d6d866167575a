"""Which columns of a vote log hold what, and whether it is long, wide or nested."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

import polars as pl

from llm_lattice_tui.base.parquet import UNREADABLE
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.tables.delimited import MAX_COLUMNS, ROW, tidy
from llm_lattice_tui.tables.sheets import MissingColumn, Sheet, has, require_known

MAX_ANSWERS = 10_000_000
# The usual names of our columns. The first that a file has is taken.
NAMES = {
    "gold": ("gold", "gold_answer", "gold_label", "correct_answer", "ground_truth"),
    "question": ("question_id", "qid", "question", "id"),
    "agent": ("agent", "agent_id", "agent_name", "model"),
    "answer": ("answer", "prediction", "pred"),
    "round": ("round",),
}
USUAL_NAMES = {name for names in NAMES.values() for name in names}
# The columns that may hold all the answers to a question, as a table by agent or as a list.
VOTES = ("answers", "votes", "predictions", "responses", "agents", "rounds")
# The columns that may hold a question's text beside its id. The first that a file has is taken.
TEXTS = ("question", "question_text", "prompt", "problem", "query", "input", "text")
# `--column agents=a,b,c` picks the agents, and `score` one of the scores in a tool's log.
COLUMNS = (*NAMES, "agents", "score")
# In a wide log these describe the question or sum up the agents, even if they look like answers.
_NO_AGENT = re.compile(
    r"(.*[_.])?(id|idx)|(is_)?correct|((gold|label|answer|target|class)_)?index"
    r"|(maj|majority|plurality|consensus)(_(vote|answer|label|pred|prediction))?"
    r"|unnamed:.*|.*index_level.*|(gold|expected|true)_(answer|label|output)|ground_truth"
    r"|choices|options|(is_)?correct[_.].*|question|gold|explanation|rationale|reasoning|"
)
# These mostly measure or describe something. But `low_cost` may be an agent, so the cells decide.
_MEASURES = "cost|latency|time|timestamp|seconds|ms|tokens|confidence"
MEASURE = re.compile(rf".*[_.]({_MEASURES}|correct|index|majority|consensus)")
DESCRIPTION = re.compile(
    rf"{MEASURE.pattern}|{_MEASURES}"
    r"|category|subject|topic|difficulty|level|split|row|no|number|seed|temperature|total"
)
# Beside the column `ann`, these make the name of its flag or its reply: `ann_ok`, `ann_raw`.
_FLAG = re.compile(
    r"(^|[_.])(ok|right|(is_)?correct|wrong|hit|match(es)?|pass(ed)?|acc|err(or)?|score)($|[_.])"
)
REPLY = re.compile(
    r"[_.](raw|reply|response|output|text|reason(s|ing)?|rationale|expla\w+|clean(ed)?|parsed)$"
)
_OF_ANSWERS = re.compile(r"[_.](answer|pred|prediction|label|vote|choice)$")
CHOICE = re.compile(r"(choice|option)s?[_.]?\w?")
# The names that cast doubt on an agent.
NAMES_WORK = re.compile(
    r"(is|has|was|n|num)[_.].*|(.*[_.])?(fold|batch|turns|count|flag|flagged|length|retries)"
    r"|(.*[_.])?(unanim\w+|(dis)?agree[sd]?|agreement|truncated|reviewed|shown|position)"
    r"|group|set|grade|order|checked|chosen|(average|avg|mean|median|sum|any|all)([_.].*)?"
    rf"|model|agent|{CHOICE.pattern}"
)
NAMES_GOLD = re.compile(
    r"gold|truth|expect|correct|solution|target|oracle|actual"
    r"|(^|_)(gt|key|ref|reference|true|right)($|_)|^(answer|label)s?$"
)
NAMES_VOTE = re.compile(
    r"major|plural|consensus|ensembl|aggregat|combined|committee|winner|decision|verdict"
    r"|(^|_)(maj|mv|mode|final|panel)($|_)|^voted?$"
)


def is_vote_log(names: list[str], mapped: Mapping[str, str]) -> bool:
    """Return whether a table with these tidied names is a vote log."""
    known = {*names, *mapped}
    others = ({"k", "after"}, {"k", "n_up"}, {"m", "p"})
    if "gold" not in mapped and any(needed <= known for needed in others):
        return False
    # A log that only lacks the name of its gold is told so.
    hinted = known & {"question", "question_id", *VOTES} and not known & {"k", "m"}
    return bool(hinted or known.intersection(NAMES["gold"]))


def find_columns(sheet: Sheet, mapped: Mapping[str, str]) -> dict[str, str]:
    """Return the file's names for ours. Only a long log has `agent` and `answer`."""
    require_known(mapped, COLUMNS)
    given = {ours: tidy(theirs) for ours, theirs in mapped.items() if ours in NAMES}
    if absent := [ours for ours, name in given.items() if name and name not in sheet.names]:
        raise _missing(sheet, f"{mapped[absent[0]]} for --column {absent[0]}")
    free = set(sheet.names) - set(given.values())
    usual = {ours: next((n for n in names if n in free), "") for ours, names in NAMES.items()}
    found = {ours: name for ours, name in (usual | given).items() if name}
    if "gold" not in found:
        raise _missing(sheet, "gold, with the right answers", "gold")
    if not _is_long(sheet, found, mapped):
        found = {ours: name for ours, name in found.items() if ours not in ("agent", "answer")}
    elif "answer" not in found:
        raise _missing(sheet, f"answer, with what each {found['agent']} answered", "answer")
    elif "answer" not in mapped and len(rivals := [n for n in NAMES["answer"] if n in free]) > 1:
        # Data sets call their key `answer`, and harnesses copy it beside the prediction.
        advice = ", or ".join(f"--column answer={name} if it is {name}" for name in rivals)
        raise InputError(f"{sheet.path}: it is unclear which column the agents gave. Add {advice}")
    if "question" not in found and found.keys() & {"agent", "round"}:
        raise _missing(sheet, "question, which tells the questions apart", "question")
    return found


def _is_long(sheet: Sheet, found: Mapping[str, str], mapped: Mapping[str, str]) -> bool:
    # `agents` names the columns of a wide log, or else what the column `agent` holds.
    if "agent" not in found or any(_key(name) in chosen(mapped) for name in sheet.headings):
        return False
    if "answer" in found or "agent" in mapped:
        return True
    if "question" not in found:
        return False
    # A wide log may name its model too, but then it has only one for each question.
    pairs = sheet.rows.select(sheet.column(found["question"]), sheet.column(found["agent"]))
    return bool(sheet.collect(pairs.drop_nulls().unique()).to_series().is_duplicated().any())


def _key(name: str) -> str:
    return tidy(name.replace(",", " "))


def chosen(mapped: Mapping[str, str]) -> list[str]:
    """Return the tidied names that `--column agents=` lists."""
    return [*map(tidy, mapped["agents"].split(","))] if "agents" in mapped else []


def picked(sheet: Sheet, names: list[str], mapped: Mapping[str, str]) -> list[str]:
    """Return those of the names that `--column agents=` lists. Each that it lists must be there."""
    if absent := [name for name in chosen(mapped) if name not in map(_key, names)]:
        raise sheet.error(None, f"no agent {absent[0]} for --column agents; {has(names)}")
    return [name for name in names if _key(name) in chosen(mapped)]


def may_be_agents(headings: list[str]) -> list[str]:
    """Return the headings that do not say that their column is something else."""
    others = {h for h in headings if tidy(h) in TEXTS or _NO_AGENT.fullmatch(tidy(h))}
    others |= derived(headings, _FLAG)
    return [heading for heading in headings if heading not in others]


def derived(headings: list[str], affix: re.Pattern[str]) -> set[str]:
    """Return the headings that are another's with an affix, as `ann_ok` is beside `ann`."""
    stems = {"", *(_OF_ANSWERS.sub("", tidy(heading)) for heading in headings)}
    return {h for h in headings if affix.search(tidy(h)) and affix.sub("", tidy(h)) in stems}


def require_headings(sheet: Sheet) -> None:
    """Refuse a filled column without a heading. The first may be an index, as pandas writes it."""
    for at in [at for at, heading in enumerate(sheet.headings) if at and not heading]:
        is_filled = pl.col(str(at)).cast(pl.String).str.contains(r"\S").any()
        if sheet.collect(sheet.rows.select(is_filled)).item():
            advice = "Give it one, or name the agents' columns with --column agents=A,B,C"
            raise InputError(f"{sheet.path}: column {at + 1} has no heading. {advice}")


def _missing(sheet: Sheet, what: str, ours: str = "") -> InputError:
    advice = f". Name it with --column {ours}=THEIRS" if ours else ""
    error = sheet.error(None, f"no column {what}; {has(sheet.headings)}{advice}")
    return MissingColumn(str(error)) if ours == "gold" else error


def too_many(sheet: Sheet) -> InputError:
    return InputError(f"{sheet.path}: more than the limit of {MAX_ANSWERS:,} answers")


def opened(sheet: Sheet) -> Sheet:
    """Return the sheet with a column for each key of a table, and a row for each listed vote."""
    if sheet.collect(sheet.rows.select(pl.len())).item() > MAX_ANSWERS:
        raise too_many(sheet)
    frame = sheet.collect(sheet.rows)
    waiting = [(str(at), heading) for at, heading in enumerate(sheet.headings)][::-1]
    plain: dict[str, str] = {}
    while waiting:
        at, heading = waiting.pop()
        column, holds_votes = _decoded(frame[at]), tidy(heading) in VOTES
        if holds_votes and isinstance(column.dtype, pl.List):
            if isinstance(column.dtype.inner, pl.Struct):
                frame = frame.with_columns(column).explode(at, empty_as_null=True, keep_nulls=True)
                column = frame[at]
            elif most := column.list.len().to_frame().max().item():
                places = range(1, min(most, MAX_COLUMNS + 1) + 1)
                column = column.list.to_struct(fields=[f"agent {n}" for n in places])
        if not isinstance(column.dtype, pl.Struct):
            plain[at] = heading
            continue
        if len(plain) + len(waiting) + len(keys := column.struct.fields) > MAX_COLUMNS:
            raise InputError(f"{sheet.path}: more than the limit of {MAX_COLUMNS:,} keys")
        inner = {f"{at}.{place}": key for place, key in enumerate(keys)}
        frame = frame.with_columns(column.struct.rename_fields([*inner]).struct.unnest())
        prefix = "" if holds_votes else f"{heading}."
        waiting += [(name, prefix + key) for name, key in inner.items()][::-1]
    rows = frame.select(ROW, *(pl.col(at).alias(str(place)) for place, at in enumerate(plain)))
    return replace(sheet, headings=[*plain.values()], rows=rows.lazy())


def _decoded(column: pl.Series) -> pl.Series:
    """Return a column of JSON text as its tables or lists, and any other as it is."""
    if column.dtype in (pl.String, pl.Categorical):
        first = column.head(100).drop_nulls().cast(pl.String)
        if first.str.contains(r"^[\[{]").any():
            with suppress(*UNREADABLE):
                return column.cast(pl.String).str.json_decode(infer_schema_length=None)
    return column
