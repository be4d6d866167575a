"""Telling the logs of evaluation tools from other files."""

import re
from pathlib import Path

from llm_lattice_tui.base.disk import MIB
from llm_lattice_tui.base.parquet import MAX_BYTES
from llm_lattice_tui.kinds.committee.votes.parts import Part
from llm_lattice_tui.tables.files import unpacked

# The files that the tools write beside their logs, each with a key that it holds.
_BESIDE = {
    r"results_\d{4}-.*\.json": b'"results"',
    r"(logs|listing)\.json": b'"task_id"',
    r"eval-set\.json": b'"eval_set_id"',
}


def _start(path: Path) -> bytes:
    # Without its zeros, UTF-16 shows the same keys as UTF-8.
    return unpacked(path, MAX_BYTES, first=MIB).replace(b"\0", b"")


def stands_beside_logs(path: Path) -> bool:
    """Return whether a file is a tool's summary or index, which holds no replies."""
    keys = [key for name, key in _BESIDE.items() if re.fullmatch(name, path.name)]
    return bool(keys) and keys[0] in _start(path)


def read_tool_log(path: Path, scorer: str | None) -> Part | None:
    """Return the replies in a log of Inspect AI or lm-evaluation-harness, or else None."""
    from llm_lattice_tui.kinds.committee.votes import harness_logs, inspect_logs

    start = _start(path)

    def has(*keys: bytes) -> bool:
        return all(re.search(rb'(?<!")"%b"\s*:' % key, start) for key in keys)

    if path.suffix.lower() == ".eval" and not start.lstrip().startswith(b"{"):
        return inspect_logs.read_archive(path)
    if has(b"doc_id", b"resps", b"filtered_resps"):
        return harness_logs.read_samples(path, scorer)
    return inspect_logs.read_document(path) if has(b"eval", b"task", b"model") else None
