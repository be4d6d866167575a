"""Whether studies rest on the same graph, questions, recording and weights.

A preset names these, and what stands behind a name can change from one study to the next.
"""

from collections.abc import Sequence

from llm_lattice_tui.store.folder import Folder
from llm_lattice_tui.studies.findings import Findings

# A template can name a column, which then is part of the questions.
TEMPLATES = ("prompt.alone", "prompt.template", "prompt.reflect")
# For each hash in a manifest: its name in a sentence, and the keys that may rightly change it.
HASHES = {
    "graph": ("graphs", ["network.directed"]),
    "questions": ("questions", ["committee.columns", "committee.answers", *TEMPLATES]),
    "recording": ("recordings", ["agent.recording"]),
}
WEIGHTS = "weights of one model"

# Hashes, by the sort of input and by what the preset calls it.
Inputs = dict[tuple[str, str], str]


def by_inputs(studies: Sequence[Findings]) -> list[list[Findings]]:
    """Return the studies in parts, within each of which a name always stands for the same thing."""
    parts: list[tuple[Inputs, list[Findings]]] = []
    for study in studies:
        own = _inputs(study.folder)
        for known, members in parts:
            if all(known.get(name, value) == value for name, value in own.items()):
                known.update(own)
                members.append(study)
                break
        else:
            parts.append((own, [study]))
    return [members for _, members in parts]


def differing_inputs(studies: Sequence[Findings]) -> list[str]:
    """Return the sorts of input that changed under one name, such as "graphs"."""
    values: dict[tuple[str, str], set[str]] = {}
    for study in studies:
        for name, value in _inputs(study.folder).items():
            values.setdefault(name, set()).add(value)
    return [*dict.fromkeys(sort for (sort, _), found in values.items() if len(found) > 1)]


def _inputs(folder: Folder) -> Inputs:
    facts, settings = folder.manifest.provenance, folder.preset.settings()
    inputs = {
        (sort, repr([settings.get(key) for key in keys])): facts[name]
        for name, (sort, keys) in HASHES.items()
        if name in facts
    }
    if "recording" not in facts:
        models = [*facts.get("members", {}).values()] or [facts | {"model": folder.manifest.model}]
        inputs |= {(WEIGHTS, each["model"]): each["digest"] for each in models if "digest" in each}
    return inputs
