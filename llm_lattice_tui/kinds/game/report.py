"""The report on games."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from llm_lattice_tui.base.text import counted, listed
from llm_lattice_tui.kinds.game import listings
from llm_lattice_tui.kinds.game.analysis import GameFindings, GameFocus
from llm_lattice_tui.kinds.game.answer import shown_point
from llm_lattice_tui.kinds.game.fit_report import FIT_PLOTS, chapter_of
from llm_lattice_tui.kinds.game.fits import FittedGame
from llm_lattice_tui.kinds.game.plots import COMPARISONS, PLOTS
from llm_lattice_tui.kinds.game.policy import COPIES
from llm_lattice_tui.kinds.game.settings import (
    FIRST_VERDICT,
    GAME_TEMPLATE,
    MATCHED_PERCENT,
    WINDOW,
    WINNER_PERCENT,
)
from llm_lattice_tui.report.document import Document, Listing
from llm_lattice_tui.report.kind import Place, ReportKind
from llm_lattice_tui.report.methods import (
    UNUSABLE,
    describe_log,
    describe_members,
    describe_modes,
    describe_temperatures,
    describe_unfinished,
    software,
)

_ORDERS = "when it was first met, as a mean over balanced orders of the listed words."
MODES = {
    "logprobs": f"A memory's odds were read from the log-probabilities {_ORDERS}",
    "odds": f"The function gave a memory's odds {_ORDERS}",
    "sampled": f"A memory's odds were estimated from sampled replies {_ORDERS}",
    "live": "Each turn was one call of the model, with the words listed in random order.",
}


def _describe_agents(findings: GameFindings) -> list[str]:
    folder, prompt = findings.folder, findings.folder.preset.prompt
    if logged := describe_log(folder):
        others = [each.agent.name for each in folder.preset.members() if not each.agent.recording]
        beside = [f"Other members followed {listed(others)}."] if others else []
        return [*logged, *beside, "A memory that the log lacks fell back on its latest meetings."]
    sentences = [describe_members(folder)]
    if folder.manifest.mode:
        theirs = ", after theirs," if prompt.template == GAME_TEMPLATE else ""
        sentences += [
            f"The prompt{theirs} was “{prompt.template}”.",
            *describe_modes(folder, MODES),
        ]
        if folder.manifest.mode != "odds":
            fate = {**UNUSABLE, "keep": "counted as the agent's last word"}[prompt.on_invalid]
            sentences.append(f"A reply without exactly one word {fate}.")
    return sentences


def describe_games(findings: GameFindings) -> list[str]:
    folder, settings = findings.folder, findings.settings
    preset, run = folder.preset, folder.preset.run
    rewired = f", rewired with the probability {settings.rewiring:g}"
    sentences = [
        "We played the naming game of Ashery, Aiello and Baronchelli (arXiv:2410.08948) with the "
        f"words {listed(findings.labels)} and a memory of {counted(settings.memory, 'meeting')}, "
        f"on {settings.described}{rewired if settings.shape == 'small-world' else ''} with "
        f"{settings.symbol} = {listed(map(str, preset.sizes))}, at "
        f"{describe_temperatures(folder)}, with {software(folder)} (seed {preset.seed}, "
        f"{counted(run.replicas, 'replica')}, start “{run.start}”, at most {run.sweeps} sweeps).",
        *describe_unfinished(folder),
        *_describe_agents(findings),
    ]
    if preset.prompt.shuffle_labels:
        sentences.append("At each turn the words changed places at random, in prompt and reply.")
    if settings.stubborn:
        sentences.append(
            f"A share {settings.stubborn:g} of the agents always said {findings.labels[-1]}."
        )
    if settings.stubborn or preset.member or findings.tippings:
        where = "by falling connectivity" if settings.placement == "hubs" else "at random"
        sentences.append(f"Places were dealt {where}, once for each size.")
    on_graph = f", which was also {WINNER_PERCENT}% of the words said" * settings.lists_edges
    sentences.append(
        f"A run agreed when, from sweep {FIRST_VERDICT} on, {MATCHED_PERCENT}% of the meetings "
        f"of the last {WINDOW} sweeps matched, {MATCHED_PERCENT}% of the agents had matched at one "
        f"of their last two, and {WINNER_PERCENT}% had last matched on one word{on_graph}."
    )
    if findings.tippings:
        sentences.append(
            "The tipping share is that of the fewest stubborn agents at which half of the runs "
            "from a full agreement came to agree on the other word, found by bisection."
        )
    sources = ["the replicas"]
    if any(len(each.consensus_fraction.shifts) and not each.sway for each in findings.points):
        sources.append(f"repeats under {COPIES} redrawn copies of the odds")
    if any(each.sway for each in findings.points):
        sources.append("the Cramér–Rao bound on what the noise of the odds can do")
    return [*sentences, f"Errors are 1σ, from {', and from '.join(sources)}."]


class GameReport(ReportKind[GameFindings, GameFocus]):
    plots = PLOTS
    fit_plots = FIT_PLOTS
    focus = staticmethod(GameFocus.on)
    methods = staticmethod(describe_games)
    model_plots = ("wins",)

    def verdict_line(self, findings: GameFindings) -> str:
        if not findings.points:
            return ""
        point, sentences = shown_point(findings.points), findings.answer.sentences
        sentence = sentences[-1] if findings.biases and point.wins else sentences[0]
        return sentence[0].lower() + sentence[1:].removesuffix(".")

    def places(self, findings: GameFindings, *, overlaid: bool = False) -> set[Place]:
        return {(each.size, each.temperature) for each in findings.points}

    def summary(self, findings: GameFindings, focus: GameFocus) -> Listing:
        return listings.summary(
            findings.points, findings.biases, findings.labels, findings.settings.symbol
        )

    def listings(self, focus: GameFocus, *, brief: bool = False) -> list[Listing]:
        findings = focus.findings
        # A full report has the summary already.
        tables = [self.summary(findings, focus)] if brief else []
        tables.append(listings.words(focus))
        for (temperature, member), found in findings.mirrors.items():
            if temperature == focus.temperature:
                name = member if findings.folder.preset.member else ""
                tables.append(listings.mirrors(found, findings.labels, name))
        return [each for each in [*tables, listings.tipping(focus)] if each.rows]

    def compare(self, studies: Sequence[GameFocus], score_file: Path | None) -> Document:
        if len(studies) < 2:
            return Document([])
        return Document([], [listings.comparison(studies)], partial(COMPARISONS.draw, studies))

    def fits(self, fits: Sequence[FittedGame], pool: int, score_file: Path | None) -> Document:
        return Document([*map(chapter_of, fits)])


REPORT = GameReport()
