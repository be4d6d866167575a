"""Files of sums and of pairs of responses, for agents who are Python functions."""

import json
import re

from llm_lattice_tui import run


def number_of(view):
    return int(re.search(r"Question (\d+)", view.prompt)[1])


def gold_of(number):
    return 1000 + 7 * number


def sums(folder, count, *, answers=True):
    """Questions as GSM8K saves them."""
    rows = [
        {"question": f"Question {n}: what do {n} boxes of 7 and 1,000 more make?"}
        | ({"answer": f"{n} * 7 = {7 * n}\n#### {gold_of(n):,}"} if answers else {})
        for n in range(count)
    ]
    (path := folder / f"sums-{answers}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return path


def pairs(folder, count):
    """Pairs as LLMBar saves them. The sound response is the longer one in three of four."""
    rows = []
    for n in range(count):
        padding = " It goes on." * 3
        sound, flawed = (
            ("sound" + padding, "flawed") if n % 8 < 6 else ("sound", "flawed" + padding)
        )
        first, second = (flawed, sound) if n % 2 else (sound, flawed)
        rows.append(
            {"input": f"Question {n}", "output_1": first, "output_2": second, "label": 1 + n % 2}
        )
    (path := folder / "pairs.json").write_text(json.dumps(rows))
    return path


def study_of(path, agent, replicas=None, **committee):
    preset = {"name": "task", "committee": {"questions": str(path), **committee}}
    return run(preset, agent=agent, set={"run.replicas": replicas} if replicas else {})


def row_of(study):
    (row,) = study.committees.to_dicts()
    return row
