"""The logs of Inspect AI: a zip archive of JSON files (.eval), or one JSON document."""

import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from llm_lattice_tui.base.disk import MIB, parse_json
from llm_lattice_tui.base.parquet import MAX_BYTES
from llm_lattice_tui.base.text import counted, printable
from llm_lattice_tui.kinds.committee.questions import LETTERS
from llm_lattice_tui.kinds.committee.reader import choice_reader
from llm_lattice_tui.kinds.committee.votes.answers import UNUSABLE
from llm_lattice_tui.kinds.committee.votes.parts import Entry, Part
from llm_lattice_tui.stats.estimate import Caveat
from llm_lattice_tui.tables import json_rows
from llm_lattice_tui.tables.files import read_text, refusal

if sys.version_info >= (3, 14):
    import zipfile

    from compression.zstd import ZstdError
else:
    from backports.zstd import ZstdError, zipfile

# An unfinished log has only the second, and the earliest versions wrote only the third.
HEADERS = ("header.json", "_journal/start.json", "start.json")
# Correct, partly correct, incorrect, and no answer.
GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0, "yes": 1.0, "no": 0.0, "true": 1.0, "false": 0.0}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, ZstdError, zipfile.BadZipFile)
# What a value of the wrong type, or a missing one, raises.
MISSHAPEN = (KeyError, IndexError, TypeError, AttributeError, ValueError)


def read_archive(path: Path) -> Part:
    """Return the replies in a .eval file."""
    try:
        with zipfile.ZipFile(path) as archive:
            # A sample that was run again is written again, and the later member counts.
            members = {each.filename: each for each in archive.infolist()}

            def document(name: str) -> Any:
                if members[name].file_size > json_rows.MAX_DOCUMENT:
                    limit = json_rows.MAX_DOCUMENT // MIB
                    raise refusal(path, f"{name} is larger than the limit of {limit} MiB")
                return parse_json(archive.read(members[name]))

            if not (header := next((name for name in HEADERS if name in members), None)):
                raise refusal(path, "this archive has no header.json, so it is no log of Inspect")
            names = [name for name in members if re.fullmatch(r"samples/.*\.json", name)]
            return _part(path, document(header), map(document, names))
    except _DAMAGE:
        raise refusal(path, "this log of Inspect is damaged or cut short") from None


def read_document(path: Path) -> Part | None:
    """Return the replies in a .json file, or None if it is no log of Inspect."""
    data = read_text(path, MAX_BYTES, verbatim=True).data
    if json_rows.is_json_lines(data):
        return None
    log = json_rows.parsed(path, data)
    if not (isinstance(log, dict) and isinstance(log.get("eval"), dict)):
        return None
    return _part(path, log, log.get("samples") or [])


def _part(path: Path, header: Any, samples: Iterable[Any]) -> Part:
    entries, failed, place = list[Entry](), list[str](), "the header"
    try:
        about, steps = header["eval"], header.get("plan", {}).get("steps", [])
        model, task = str(about["model"]), str(about["task"])
        shuffles = any(step.get("params", {}).get("shuffle") for step in steps)
        for sample in samples:
            place = "a sample"
            place = f"sample {sample['id']}"
            if sample.get("error"):
                failed.append(place)
            else:
                entries.append(_entry(path, place, sample, shuffles=shuffles))
    except MISSHAPEN as error:
        raise refusal(path, f"{place} is not as Inspect writes it ({error!r})") from None
    if not entries:
        cause = "every sample ended in an error" if failed else "the log holds no samples"
        raise refusal(path, f"{cause}, so there are no replies to fit")
    # Samples are written as they finish. Sorting by length first puts 10 after 9.
    entries.sort(key=lambda each: (len(each.draw), each.draw, len(each.place), each.place))
    remarks = []
    if (status := header.get("status", "started")) != "success":
        remarks.append(f"{path.name} is of a run that did not finish ({status}).")
    if failed:
        count = counted(len(failed), "sample")
        remarks.append(f"Left out for an error: {count} of {path.name}, such as {failed[0]}.")
    # A retry keeps the task's id, and copies the samples that were finished.
    run = f"{about['task_id']} {model}" if about.get("task_id") else ""
    caveats = [Caveat("incomplete-log", printable(each)) for each in remarks]
    return Part(path, model, entries, task, run, caveats)


def _entry(path: Path, place: str, sample: dict[str, Any], *, shuffles: bool) -> Entry:
    def text(content: Any) -> str:
        if not isinstance(content, str):
            # A model's reasoning is a part of another type.
            return "\n".join(text(each["text"]) for each in content if each["type"] == "text")
        if content.startswith("attachment://"):
            return str(sample["attachments"][content.removeprefix("attachment://")])
        return content

    output, asked, target = sample.get("output") or {}, sample["input"], sample.get("target", "")
    replies = output.get("choices") or []
    reply = text(output.get("completion") or (replies[0]["message"]["content"] if replies else ""))
    if not isinstance(asked, str):
        asked = "\n".join(text(each["content"]) for each in asked if each["role"] == "user")
    golds = [str(each) for each in (target if isinstance(target, list) else [target])]
    if not any(gold.strip() for gold in golds):
        raise refusal(path, f"{place} has no target, and a vote needs the right answers")
    scores = sample.get("scores") or ({"score": sample["score"]} if sample.get("score") else {})
    choices = [str(each) for each in sample.get("choices") or ()]
    entry = Entry(
        place, str(sample["id"]), "\n".join([text(asked), *sorted(choices)]), golds, reply
    )
    entry.draw, entry.scores = f"epoch {sample.get('epoch', 1)}", dict(_scores(scores))
    letters = [*re.sub(r"[\s,]", "", "".join(golds))]
    if len(choices) <= len(LETTERS) and set(letters) <= set(LETTERS[: len(choices)]):
        if len(letters) > 1:
            raise refusal(path, f"{place} asks for several choices at once, and a vote is for one")
        explained = (str(each.get("explanation")) for each in scores.values())
        shuffles = shuffles or any(each.startswith("Choices were shuffled") for each in explained)
        cut_off = bool(replies) and replies[0].get("stop_reason") in ("max_tokens", "model_length")
        entry.golds, entry.choices = letters, choices
        entry.answer = _letter(reply, choices, shuffled=shuffles, cut_off=cut_off)
    return entry


def _letter(reply: str, choices: list[str], *, shuffled: bool, cut_off: bool) -> str:
    """Return the letter that a reply gives, in the order of the sample's own choices."""
    if shuffled:
        # Inspect rewrites each reply that it could read. Any other has the letters of the shuffle.
        rewritten = re.fullmatch("ANSWER: ([A-Z])", reply)
        return rewritten[1] if rewritten else UNUSABLE
    choice = choice_reader(tuple(choices)).read(reply, cut_off=cut_off)
    return UNUSABLE if choice is None else LETTERS[choice]


def _scores(scores: dict[str, Any]) -> Iterator[tuple[str, float]]:
    """Yield each score that can say how right a reply is, after its name."""
    for scorer, score in scores.items():
        value = score.get("value")
        for key, each in value.items() if isinstance(value, dict) else [("", value)]:
            number = GRADES.get(each) if isinstance(each, str) else each
            if isinstance(number, int | float) and 0 <= number <= 1:
                yield f"{scorer}.{key}" if key else scorer, float(number)
