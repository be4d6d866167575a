"""The report on studies that would be one scan, had an input not changed between them."""

from collections.abc import Sequence

from llm_lattice_tui.report.document import Document
from llm_lattice_tui.report.scan.chapter import document_of_scan
from llm_lattice_tui.studies.findings import Findings
from llm_lattice_tui.studies.inputs import by_inputs, differing_inputs
from llm_lattice_tui.studies.scans import scan_by_settings, scan_of
from llm_lattice_tui.text import listed

# A part is named by so many of its folders.
NAMED = 4


def document_of_parts(studies: Sequence[Findings]) -> Document:
    """Return why the studies are no one scan, and the answer of each scan among them."""
    parts = by_inputs(studies)
    if len(parts) < 2 or not scan_by_settings(studies):
        return Document([])
    changed = listed(differing_inputs(studies))
    sentences, rows = [f"These studies rest on different {changed}, so they are not one scan."], []
    for part in parts:
        names = [study.folder.path.name for study in part]
        more = [f"{len(names) - NAMED} more"] if len(names) > NAMED else []
        named = listed([*names[:NAMED], *more])
        if scan := scan_of(part):
            own = document_of_scan(scan, None, None)
            rows += own.json.get("scans", [])
            sentences += [f"{named} make one.", *(own.scan.answer if own.scan else [])]
        else:
            sentences.append(f"Apart from the others: {named}.")
    return Document([], json={"scans": rows} if rows else {}, answer=sentences)
