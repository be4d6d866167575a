"""Telling the logs of evaluation tools from other files."""

import re
from pathlib import Path

from llm_lattice_tui.base.disk import MIB
from llm_lattice_tui.base.parquet import MAX_BYTES
from llm_lattice_tui.kinds.committee.votes import harness_logs, inspect_logs
from llm_lattice_tui.kinds.committee.votes.parts import Part
from llm_lattice_tui.tables.files import unpacked

# The files that the tools write beside their logs, each with a pattern in its text.
_BESIDE = {
    r"results_\d{4}-\d\d-\d\dT[\d.-]+\.json": rb'\A\s*\{\s*"results":\s*\{',
    r"(logs|listing)\.json": rb'\A\s*\{\s*"[^"]+\.(eval|json)":\s*\{',
    r"eval-set\.json": rb'"eval_set_id":',
}


def _start(path: Path) -> bytes:
    # Without its zeros, UTF-16 shows the same keys as UTF-8.
    return unpacked(path, MAX_BYTES, first=MIB).replace(b"\0", b"")


def stands_beside_logs(path: Path) -> bool:
    """Return whether a file is a tool's summary or index, which holds no replies."""
    return any(
        re.fullmatch(name, path.name) and re.search(text, _start(path))
        for name, text in _BESIDE.items()
    )


def read_tool_log(path: Path, scorer: str | None) -> Part | None:
    """Return the replies in a log of Inspect AI or lm-evaluation-harness, or else None."""
    start = _start(path)

    def has(*keys: bytes) -> bool:
        return all(re.search(rb'(?<!")"%b"\s*:' % key, start) for key in keys)

    if path.suffix.lower() == ".eval" and not start.lstrip().startswith(b"{"):
        return inspect_logs.read_archive(path)
    if has(b"doc_id", b"resps", b"filtered_resps"):
        return harness_logs.read_samples(path, scorer)
    return inspect_logs.read_document(path) if has(b"eval", b"task", b"model") else None
