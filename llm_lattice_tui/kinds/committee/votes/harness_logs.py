"""The samples that lm-evaluation-harness writes, as samples_<task>_<time>.jsonl."""

import ast
import json
import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from llm_lattice_tui.base.parquet import MAX_BYTES
from llm_lattice_tui.base.paths import unpacked_name
from llm_lattice_tui.base.text import printable, quoted
from llm_lattice_tui.kinds.committee.questions import LETTERS
from llm_lattice_tui.kinds.committee.votes.inspect_logs import MISSHAPEN
from llm_lattice_tui.kinds.committee.votes.parts import Entry, Part
from llm_lattice_tui.stats.estimate import Caveat
from llm_lattice_tui.tables import json_rows
from llm_lattice_tui.tables.files import read_text, refusal

_NAME = re.compile(r"samples_(?P<task>.+)_(?P<time>\d{4}-\d\d-\d\dT[\d.-]+)")
# Earlier versions do not list a sample's metrics.
METRICS = ("exact_match", "acc", "acc_norm")
Sample = dict[str, Any]


def read_samples(path: Path, scorer: str | None) -> Part:
    """Return the replies in a file of samples. `scorer` is the score that the user asked for."""
    data = read_text(path, MAX_BYTES, verbatim=True).data
    lines = json_rows.entries(path, data, verbatim=False) if data.lstrip()[:1] == b"[" else None
    unit, entries, caveats = "entry" if lines else "line", dict[object, list[Entry]](), []
    # Each filter writes every document again, with the same replies and a score of its own.
    filters, ranked = Counter[object](), list[tuple[Entry, Sample]]()
    for number, sample in lines or json_rows.lines(path, data):
        try:
            key = (str(sample["doc_id"]), repr(sample["resps"]))
            filters[key] += 1
            if key not in entries:
                entries[key] = [*_entries(f"{unit} {number}", sample, scorer)]
                ranked += [(each, sample) for each in entries[key] if each.answer]
            if len(entries[key]) == 1:
                entry = entries[key][0]
                entry.scores = {**(entry.scores or {}), **dict(_scores(sample, filters[key]))}
        except _NoAnswer as error:
            raise refusal(path, str(error), number, unit) from None
        except MISSHAPEN as error:
            cause = f"this is not as lm-evaluation-harness writes a sample ({error!r})"
            raise refusal(path, cause, number, unit) from None
    _set_right_choices(path, ranked)
    if any(len(each) > 1 for each in entries.values()):
        remark = f"{path.name} scores no repeat by itself, so its own scores are not compared."
        caveats.append(Caveat("own-scores", printable(remark)))
    named = _NAME.fullmatch(unpacked_name(path).stem)
    model = _model(path, named["time"]) if named else None
    replies = [entry for each in entries.values() for entry in each]
    return Part(path, model, replies, named["task"] if named else "samples", caveats=caveats)


class _NoAnswer(Exception):
    """A sample of a kind that holds nothing to vote on."""


def _model(path: Path, time: str) -> str:
    """Return the model that the same run's results name, or else the one that the folder does."""
    if (results := path.with_name(f"results_{time}.json")).is_file():
        found = json_rows.parsed(results, read_text(results, MAX_BYTES).data)
        if isinstance(found, dict) and found.get("model_name"):
            return str(found["model_name"])
    return path.parent.name.replace("__", "/")


def _entries(place: str, sample: Sample, scorer: str | None) -> Iterator[Entry]:
    """Yield an entry for each repeat of a generated reply, or one for the likeliest choice."""
    asked = str(sample["doc_id"]), json.dumps(sample["doc"], sort_keys=True, ensure_ascii=False)
    responses, golds = sample["resps"], _targets(sample["target"])
    is_generated = isinstance(responses[0][0], str) and "filtered_resps" in sample
    if is_generated and len(responses) == 1 and not _is_rolling(sample):
        for number, reply in enumerate(responses[0], start=1):
            yield Entry(place, *asked, golds, str(reply), draw=f"repeat {number}")
        return
    if is_generated or not isinstance(responses[0][0], list) or len(responses) < 2:
        raise _NoAnswer("only tasks of generate_until and multiple_choice have answers to vote on")
    choices = _choices(sample)
    if len(choices) > len(LETTERS):
        raise _NoAnswer(f"{len(choices)} choices, and the limit is {len(LETTERS)}")
    by_length = "acc_norm" in sample and (scorer == "acc_norm" or "acc" not in sample)
    odds = [
        float(responses[at][0][0]) / (max(1, len(text)) if by_length else 1)
        for at, text in choices.items()
    ]
    if any(map(math.isnan, odds)):
        raise _NoAnswer("a log-likelihood is not a number")
    yield Entry(place, *asked, golds, "", LETTERS[odds.index(max(odds))])


def _requests(sample: Sample) -> list[list[Any]]:
    arguments = sample["arguments"]
    if isinstance(arguments, dict):
        return [[*each.values()] for each in arguments.values()]
    return list(arguments)


def _is_rolling(sample: Sample) -> bool:
    """Return whether the one request is a text to score, which has no settings beside it."""
    return "arguments" in sample and len(_requests(sample)[0]) == 1


def _choices(sample: Sample) -> dict[int, str]:
    """Return the choices by their request. Mutual information asks each again with no context."""
    requests = _requests(sample)
    has_context = any(each[0] for each in requests)
    return {
        at: str(each[1]).removeprefix(" ")
        for at, each in enumerate(requests)
        if each[0] or not has_context
    }


def _targets(target: object) -> list[str]:
    """Return the right answers. A list of them is written as Python prints it."""
    if isinstance(target, str) and target.startswith("["):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            target = ast.literal_eval(target)
    return [*map(str, target)] if isinstance(target, list) and target else [str(target)]


def _scores(sample: Sample, nth_filter: int) -> Iterator[tuple[str, float]]:
    name = sample.get("filter", "none" if nth_filter == 1 else f"filter{nth_filter}")
    metrics = [each for each in sample.get("metrics", METRICS) if each in sample]
    for metric in metrics:
        if isinstance(value := sample[metric], int | float) and 0 <= value <= 1:
            label = name if len(metrics) == 1 else f"{name}.{metric}"
            yield metric if name == "none" else label, float(value)


def _set_right_choices(path: Path, ranked: list[tuple[Entry, Sample]]) -> None:
    """Turn targets into letters. The target 2 may be a place or a text, and the scores tell."""

    def misses(golds: list[list[str]]) -> int:
        return sum(
            not own or sample.get("acc", sample.get("acc_norm")) == (entry.answer not in own)
            for (entry, sample), own in zip(ranked, golds, strict=True)
        )

    readings = [[_right(*each, by_text=by_text) for each in ranked] for by_text in (False, True)]
    for (entry, _), golds in zip(ranked, min(readings, key=misses), strict=True):
        if not golds:
            cause = f"the target {quoted(entry.golds[0], 40)} of {entry.place} is not one choice"
            raise refusal(path, cause)
        entry.golds = golds


def _right(entry: Entry, sample: Sample, *, by_text: bool) -> list[str]:
    """Return the letters of a sample's right choices, or none if it does not tell."""
    choices = [each.strip() for each in _choices(sample).values()]
    if len(choices) == 2 and choices[0] == choices[1] and sample.get("acc") in (0, 1):
        # In Winogrande the contexts differ, and only the score shows which is the right one.
        return ["A" if (entry.answer == "A") == sample["acc"] else "B"]
    names = choices if by_text else [*map(str, range(len(choices)))]
    golds = [gold.strip() for gold in entry.golds]
    return [LETTERS[names.index(gold)] for gold in golds] if {*golds} <= {*names} else []
