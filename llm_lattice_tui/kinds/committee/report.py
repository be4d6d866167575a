"""The report on committees, with its paragraph of methods."""

import json
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from llm_lattice_tui.base.text import counted, listed
from llm_lattice_tui.kinds.committee import listings
from llm_lattice_tui.kinds.committee.analysis import CommitteeFindings, CommitteeFocus
from llm_lattice_tui.kinds.committee.caveats import FATES
from llm_lattice_tui.kinds.committee.comparisons import pairs_answer, pairs_listing, pairs_of
from llm_lattice_tui.kinds.committee.deploy.advice import METHOD, cheapest_of
from llm_lattice_tui.kinds.committee.deploy.decisions import decisions_listing, doubts_listing
from llm_lattice_tui.kinds.committee.fits import FittedVotes
from llm_lattice_tui.kinds.committee.panel_plots import PANEL_PLOTS
from llm_lattice_tui.kinds.committee.panel_report import chapter_of_votes
from llm_lattice_tui.kinds.committee.plots import COMPARISONS, PLOTS
from llm_lattice_tui.kinds.committee.scoring.liars import liars_needed
from llm_lattice_tui.report.document import Document, Listing, Sheets
from llm_lattice_tui.report.kind import Place, ReportKind
from llm_lattice_tui.report.methods import (
    describe_members,
    describe_modes,
    describe_temperatures,
    describe_unfinished,
    software,
)
from llm_lattice_tui.stats.estimate import Caveat

SHAPES = {
    "all": "all other agents",
    "ring": "its two neighbours on a ring",
    "star": "the hub of a star, which saw all others",
}
INFLUENCE = (
    "J̃ and inertia are the maximum-likelihood fit of log P(a) = 2(h̃ₐ + J̃ · peers at a + inertia · "
    "[a is one's own]) + constant, with fields h̃ for each question."
)
MODES = {
    "logprobs": "Each distinct prompt was sent once, and answers were drawn from the "
    "log-probabilities at the deciding token. Where those left over 2% on other words, each answer "
    "was one call of the model.",
    "live": "Each answer was one call of the model.",
    "odds": "The function gave its odds for each distinct view, and answers were drawn from them. "
    "Where it had no exact odds, each answer was one call.",
}


def _questions_in_words(findings: CommitteeFindings) -> str:
    count = len(findings.asked)
    if findings.has_free_answers:
        return f"{counted(count, 'question')} with free answers"
    if findings.main and findings.main.summary.judges:
        return f"{counted(count, 'question')} on which of two responses is better"
    return counted(count, "multiple-choice question")


def describe_committees(findings: CommitteeFindings) -> list[str]:
    preset, settings = findings.folder.preset, findings.settings
    prompt, run = preset.prompt, preset.run
    alone, template = (json.dumps(t, ensure_ascii=False) for t in (prompt.alone, prompt.template))
    sentences = [
        f"Committees of N = {listed(map(str, settings.sizes))} agents answered "
        f"{_questions_in_words(findings)} at "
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
    advice, wanted = findings.advice, "answer" if findings.has_free_answers else "choice"
    has_replies = findings.folder.manifest.mode not in (None, "odds")
    if findings.has_free_answers:
        sentences.append(
            "A reply's answer was what followed a mark such as 'Answer:', or else its closing "
            "number. Numbers were compared by value, and texts without letter case, articles and "
            "closing punctuation."
        )
    elif prompt.shuffle_labels:
        sentences.append("Each agent saw the choices in an order of its own.")
    if settings.stubborn:
        sentences.append(
            f"A share of {settings.stubborn:g} of the seats went to liars, who always gave the "
            "wrong answer that the others found likeliest alone. Each question was also discussed "
            "with members in those seats."
        )
    if findings.main and findings.main.summary.judges:
        sentences.append("Each member also judged every pair at T = 0 in both orders.")
    return [
        *sentences,
        *(each.message for each in findings.caveats if each.code in ("blocked", "no-greedy")),
        *describe_modes(findings.folder, MODES),
        *([f"Replies that gave no {wanted} {FATES[prompt.on_invalid]}."] if has_replies else []),
        "The plurality won, and a tie counted as its share of a win. Intervals are 95% (Gaffke's "
        "extension of Clopper and Pearson's), with the question as the unit; differences are "
        "paired.",
        *([] if findings.has_free_answers else [INFLUENCE]),
        *([METHOD.format(target=advice.choice.target)] if advice and not advice.objection else []),
    ]


def _liars_needed(studies: Sequence[CommitteeFocus]) -> list[str]:
    """Return how many liars it takes, if the studies differ in nothing but their number."""
    summaries = [each.design.summary for each in studies if each.design]
    others = [_apart_from_liars(each.findings) for each in studies]
    places = {(each.size, each.temperature) for each in summaries}
    if len(places) != 1 or any(each != others[0] for each in others):
        return []
    sentence = liars_needed([each.liars for each in summaries if each.liars], summaries[0].size)
    return [sentence] if sentence else []


def _apart_from_liars(findings: CommitteeFindings) -> dict[str, object]:
    """Return the study's settings without its liars, and with its questions known by content."""
    questions = findings.folder.manifest.provenance.get("questions")
    same = {"committee.stubborn": 0, "committee.questions": questions}
    return findings.folder.preset.settings() | same


class CommitteeReport(ReportKind[CommitteeFindings, CommitteeFocus]):
    plots = PLOTS
    fit_plots = PANEL_PLOTS
    focus = staticmethod(CommitteeFocus.on)
    methods = staticmethod(describe_committees)

    def places(self, findings: CommitteeFindings, *, overlaid: bool = False) -> set[Place]:
        return {(each.summary.size, each.summary.temperature) for each in findings.designs}

    def summary(self, findings: CommitteeFindings, focus: CommitteeFocus) -> Listing:
        designs = findings.designs
        if len(designs) == 1 and findings.is_deployed:
            return doubts_listing(findings.decisions_of(designs[0]))
        if len(designs) != 1:
            labels, summaries = [d.label for d in designs], [d.summary for d in designs]
            return listings.overview(labels, summaries, "Each design")
        if not designs[0].summary.controls:
            return listings.by_round(designs[0])
        return listings.arms(designs[0].summary, findings.settings.rounds)

    def aside(self, focus: CommitteeFocus) -> Listing | None:
        main = focus.findings.main
        return listings.margins_in_brief(main) if main and not focus.findings.faults else None

    def sheets(self, focus: CommitteeFocus) -> Sheets:
        findings = focus.findings
        if not findings.has_decided:
            return {}
        first = ["where", "text", "answer", "share", "trusted"]
        first += [] if findings.has_free_answers else ["choice"]
        table = findings.decisions.select(*first, "question", "size", "temperature", "replica")
        return {"decisions": [table.columns, *table.rows()]}

    def listings(self, focus: CommitteeFocus, *, brief: bool = False) -> list[Listing]:
        findings, tables = focus.findings, []
        if not (design := focus.design):
            return []
        if findings.has_decided:
            tables.append(decisions_listing(findings.decisions_of(design)))
        if len(findings.designs) > 1:
            if not findings.faults:
                labelled = [(each.label, each.summary) for each in findings.designs]
                tables.append(pairs_listing(pairs_of(labelled)))
            tables.append(listings.arms(design.summary, findings.settings.rounds))
        for each in [design] if brief else findings.designs:
            tables += [listings.estimates(each), listings.classes(each), listings.judges(each)]
            tables += [listings.by_margin(each), listings.by_round(each), listings.members(each)]
        return [each for each in tables + listings.cases(findings, design) if each.rows]

    def fits(self, fits: Sequence[FittedVotes], pool: int, score_file: Path | None) -> Document:
        return Document([chapter_of_votes(each) for each in fits])

    def compare(self, studies: Sequence[CommitteeFocus], score_file: Path | None) -> Document:
        if len(studies) < 2:
            return Document([])
        designs = [(each.label, each.design.summary) for each in studies if each.design]
        table = listings.overview([k for k, _ in designs], [v for _, v in designs], "Side by side")
        files = {each.findings.folder.manifest.provenance.get("questions") for each in studies}
        sound = {each.label for each in studies if not each.findings.faults}
        pairs, caveats = pairs_of([each for each in designs if each[0] in sound]), []
        if len(files) > 1:
            message = "These studies answer different questions, so they are not compared in pairs."
            pairs, caveats = [], [Caveat("other-questions", message)]
        advised = [(each.label, each.findings.advice) for each in studies if each.findings.advice]
        return Document(
            [],
            [table, pairs_listing(pairs)],
            partial(COMPARISONS.draw, studies),
            caveats,
            {"comparisons": [pair.row() for pair in pairs]},
            answer=pairs_answer(pairs),
            headline=cheapest_of(advised) if advised else _liars_needed(studies),
        )


REPORT = CommitteeReport()
