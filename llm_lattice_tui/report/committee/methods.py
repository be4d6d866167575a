"""A paper's methods paragraph for a study of committees."""

import json

from llm_lattice_tui.report.methods import (
    describe_members,
    describe_temperatures,
    describe_unfinished,
    software,
)
from llm_lattice_tui.studies.committee.findings import FATES, CommitteeFindings
from llm_lattice_tui.text import counted, listed

SHAPES = {
    "all": "all other agents",
    "ring": "its two neighbours on a ring",
    "star": "the hub of a star, which saw all others",
}
MODES = {
    "logprobs": "Each distinct prompt was sent once, and answers were drawn from the "
    "log-probabilities at the deciding token. Where those left over 2% on other words, each answer "
    "was one call of the model.",
    "live": "Each answer was one call of the model.",
    "mixed": "Answers were drawn from log-probabilities where a member's server gave them, and "
    "were live calls otherwise.",
}


def describe_committees(findings: CommitteeFindings) -> list[str]:
    preset, settings, manifest = findings.folder.preset, findings.settings, findings.folder.manifest
    prompt, run = preset.prompt, preset.run
    alone, template = (json.dumps(t, ensure_ascii=False) for t in (prompt.alone, prompt.template))
    sentences = [
        f"Committees of N = {listed(map(str, settings.sizes))} agents answered "
        f"{counted(len(findings.asked), 'multiple-choice question')} at "
        f"{describe_temperatures(findings.folder)}, with {software(findings.folder)} (seed "
        f"{preset.seed}, {counted(run.replicas, 'committee')} for each question).",
        *describe_unfinished(findings.folder),
        describe_members(findings.folder),
        f"Each first answered alone, with the prompt {alone}.",
    ]
    if settings.rounds:
        sentences.append(
            f"In each of {counted(settings.rounds, 'round')} all answered again at once, each "
            f"seeing its own last answer and, in random order, the {settings.exchange} of "
            f"{SHAPES[settings.shape]}, with the prompt {template}."
        )
    if prompt.shuffle_labels:
        sentences.append("Each agent saw the choices in an order of its own.")
    return [
        *sentences,
        *(each.message for each in findings.caveats if each.code in ("blocked", "no-greedy")),
        MODES.get(manifest.mode or "", ""),
        f"Replies that gave no choice {FATES[prompt.on_invalid]}.",
        "The plurality won, and a tie counted as its share of a win. Intervals are 95% (Gaffke's "
        "extension of Clopper and Pearson's), with the question as the unit; differences are "
        "paired. J̃ and inertia are the maximum-likelihood fit of "
        "log P(a) = 2(h̃ₐ + J̃ · peers at a + inertia · [a is one's own]) "
        "+ constant, with fields h̃ for each question.",
    ]
