"""What the papers' authors say in the names of their files and folders."""

import re
from dataclasses import dataclass
from pathlib import Path

from llm_lattice_tui.text import printable

_NUMBER = r"\d{1,6}\.?\d*"
# transition_prob_SIZE_T_MODEL[_k_z].txt, or in the later study transition_prob_SIZE_T_TOPIC.txt,
# where "opinions" may stand in the place of T.
_CURVE = re.compile(rf"transition_prob_(\d{{1,9}})_({_NUMBER}|opinions)_(.+)\.(?i:txt|csv|tsv)")
# list_times_SIZE_T_M_MODEL[_MF].txt
_TIMES = re.compile(rf"list_times_(\d{{1,9}})_({_NUMBER})_[-\d.e]+_(.+)\.(?i:txt|csv|tsv)")
# The later study's checks: MODEL/vary_…/TOPIC/T0.2_N50_pv0.txt, where pv numbers the prompt.
_CHECK = re.compile(rf"T({_NUMBER})_N(\d{{1,9}})_(pv\d+)\.(?i:txt|csv|tsv)")
_UPDATES = re.compile(
    rf"site-updates__seed-\d+_model-(.+)_size-(\d{{1,9}})_temp-({_NUMBER})(?:_prompt-(.+))?\.\w+"
)
# Folders that lie between a model's folder and its curves.
_NO_MODEL = re.compile(r".*=.*|(results?|data|curves|vary)([_-].*)?", re.IGNORECASE)
LATER_SHAPE = ["m0", "count_a", "count_b", "probability", "standard_error"]


@dataclass(frozen=True)
class Named:
    """The values that a file's name gives to all of its rows."""

    model: str | None
    size: int
    temperature: float | None
    # A curve's topic, or a log's prompt.
    topic: str | None = None


def headless_shapes(file_name: str) -> list[list[str]]:
    """Return the columns that one of the group authors' files may have if it has no header."""
    if _CURVE.fullmatch(file_name):
        return [["m", "p"], ["m", "n_up", "n_down", "p"], LATER_SHAPE]
    if _CHECK.fullmatch(file_name):
        return [LATER_SHAPE]
    return [["time"]] if _TIMES.fullmatch(file_name) else []


def of_curve(path: Path, *, later: bool) -> Named | None:
    """Return what the name of a curve says. Only its columns tell the later study's files apart."""
    if found := _CHECK.fullmatch(path.name):
        topic = f"{_topic(path.parent.name)} ({found[3]})"
        return Named(_model_above(path.parent), int(found[2]), float(found[1]), topic)
    if not (found := _CURVE.fullmatch(path.name) or _TIMES.fullmatch(path.name)):
        return None
    size, temperature = int(found[1]), None if found[2] == "opinions" else float(found[2])
    if later or temperature is None:
        return Named(_model_above(path), size, temperature, _topic(found[3]))
    return Named(printable(re.sub("^([^_]+)_(k_z|MF)$", r"\1", found[3])), size, temperature)


def of_updates(path: Path) -> Named | None:
    """Return what the name of one of the lattice author's logs says."""
    if not (found := _UPDATES.fullmatch(path.name)):
        return None
    prompt = found[4] and printable(found[4])
    return Named(printable(found[1]), int(found[2]), float(found[3]), prompt)


def _topic(text: str) -> str:
    return printable(text.replace("_", " "))


def _model_above(path: Path) -> str | None:
    names = (folder.name for folder in path.parents if folder.name)
    return next((printable(name) for name in names if not _NO_MODEL.fullmatch(name)), None)
