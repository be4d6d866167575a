"""Which columns of a vote log hold what, and whether it is long or wide."""

import re
from collections.abc import Mapping

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.tables.delimited import tidy
from llm_lattice_tui.tables.sheets import Sheet
from llm_lattice_tui.text import listed, printable, shortened, suggestion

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
# `--column agents=a,b,c` picks the agents.
COLUMNS = (*NAMES, "agents")
# In a wide log these describe the question or sum up the agents, even if they look like answers.
NO_AGENT = re.compile(
    r"(.*[_.])?(id|idx|correct|score|confidence|tokens|majority|consensus|index)"
    r"|(maj|majority|plurality|consensus|final|ensemble)(_(vote|answer|label|pred|prediction))?"
    r"|vote|unnamed:.*|.*index_level.*|(gold|expected|true)_(answer|label|output)|ground_truth"
    r"|(choice|option)s?[_.]?\w?|(is_)?correct[_.].*|question|gold"
    r"|explanation|rationale|reasoning"
    r"|answer|label|target|category|subject|topic|difficulty|level|split|row|no|number|seed|total|"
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
    if unknown := [ours for ours in mapped if ours not in COLUMNS]:
        hint = suggestion(unknown[0], COLUMNS) or f"; it has {listed(COLUMNS)}"
        raise InputError(printable(f"--column {unknown[0]}: a vote log has no such column{hint}"))
    given = {ours: tidy(theirs) for ours, theirs in mapped.items() if ours != "agents"}
    if absent := [ours for ours, name in given.items() if name and name not in sheet.names]:
        raise missing(sheet, f"{mapped[absent[0]]} for --column {absent[0]}")
    free = set(sheet.names) - set(given.values())
    usual = {ours: next((n for n in names if n in free), "") for ours, names in NAMES.items()}
    found = {ours: name for ours, name in (usual | given).items() if name}
    if "gold" not in found:
        raise missing(sheet, "gold, with the right answers", "gold")
    # `agents` names the columns of a wide log, or else what the column `agent` holds.
    names_columns = "agents" in mapped and ("answer" not in found or _are_columns(sheet, mapped))
    if "agent" not in found or names_columns:
        found = {ours: name for ours, name in found.items() if ours not in ("agent", "answer")}
    elif "answer" not in found:
        raise missing(sheet, f"answer, with what each {found['agent']} answered", "answer")
    if "question" not in found and found.keys() & {"agent", "round"}:
        raise missing(sheet, "question, which tells the questions apart", "question")
    return found


def _are_columns(sheet: Sheet, mapped: Mapping[str, str]) -> bool:
    return any(tidy(name) in sheet.names for name in mapped["agents"].split(","))


def missing(sheet: Sheet, what: str, ours: str = "") -> InputError:
    has = shortened(", ".join(filter(None, sheet.headings)), 200)
    advice = f". Name it with --column {ours}=THEIRS" if ours else ""
    return InputError(printable(f"{sheet.path}: no column {what}; it has {has}{advice}"))


def too_many(sheet: Sheet) -> InputError:
    return InputError(f"{sheet.path}: more than the limit of {MAX_ANSWERS:,} answers")
