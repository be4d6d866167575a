"""What `tune` found, as tables, a plot and sentences."""

from collections.abc import Iterator, Sequence

from llm_lattice_tui.agents.prompt_caveats import prompt_caveats
from llm_lattice_tui.base.text import counted, quoted
from llm_lattice_tui.crowd.probing.report import verified
from llm_lattice_tui.kinds.lattice.tune import Candidate, Tuning
from llm_lattice_tui.preset.prompt import PromptSettings
from llm_lattice_tui.report.document import Chapter, Document, Listing, cell, percent
from llm_lattice_tui.report.plot import Axis, Curve, Plot, drawable, floats
from llm_lattice_tui.stats.estimate import Caveat

BEST = 8


def _wording(prompt: PromptSettings) -> str:
    return prompt.template + (f" (system: {prompt.system})" if prompt.system else "")


def _values(candidate: Candidate) -> list[str]:
    result = candidate.result
    return [cell(each, bound=result.saturated) for each in (result.coupling, result.bias)]


def _listings(tuning: Tuning) -> list[Listing]:
    own, front, ranked = tuning.candidates[0], tuning.front, tuning.ranked
    shown = [c for place, c in enumerate(ranked) if place < BEST or c is own or c in front]
    wordings = list(dict.fromkeys(_wording(each.preset.prompt) for each in shown))

    def row(each: Candidate) -> list[str]:
        prompt = each.preset.prompt
        items = [prompt.item.replace("{label}", label) for label in prompt.labels]
        rank = ("*" if each in front else "") + str(ranked.index(each) + 1)
        return [
            f"{rank} own" if each is own else rank,
            f"W{wordings.index(_wording(prompt)) + 1}",
            prompt.separator.join(items),
            *_values(each),
            percent(each.result.unusable),
            each.result.verdict.name,
        ]

    headings = ["rank", "", "list", "J̃", "h̃", "unusable", "verdict"]
    title = "The best prompts, the preset's own, and * those unbeaten in both J̃ and |h̃|"
    numbered = [[f"W{number}", text] for number, text in enumerate(wordings, start=1)]
    return [
        Listing(title, headings, [*map(row, shown)]),
        Listing("Wordings", ["", ""], numbered, prose=True),
    ]


def _trade_off(tuning: Tuning) -> dict[str, Plot]:
    def curve(label: str, candidates: Sequence[Candidate]) -> Curve:
        x, y = floats([each.values for each in candidates if each.values]).reshape(-1, 2).T
        return Curve(label, x, y, style="points")

    points = [
        curve("tried", tuning.candidates),
        curve("own", tuning.candidates[:1]),
        curve("best", tuning.ranked[:1]),
    ]
    reach = floats([0, min(max(points[0].x, default=0), max(points[0].y, default=0))]).clip(0)
    line = Curve("the paper's |h̃| = J̃", reach, reach, dashed=True, colour=6)
    plot = Plot([*points, line], Axis("J̃"), Axis("|h̃|", limits=(0, None)), "The trade-off")
    return drawable({"trade-off": plot}) if tuning.winner else {}


def _sentences(tuning: Tuning) -> Iterator[str]:
    def about(each: Candidate) -> str:
        numbers = "J̃ = {} and h̃ = {}, ".format(*_values(each)) if each.values else ""
        return numbers + each.result.verdict.name

    if not (winner := tuning.winner):
        yield "No prompt gave usable replies, so nothing is cooperative."
        return
    if tuning.cooperative:
        yield f"Found a cooperative prompt at T = {tuning.temperature:g}."
    elif (
        tuning.verdict == "undecided"
        and "cooperative" in (tuning.retest or winner.result).verdict.possible
        and tuning.mode == "sampled"
    ):
        yield "Nothing is clearly cooperative yet. A larger --max-calls would test the best better."
    elif "cooperative" in (winner.result.verdict.name, tuning.verdict):
        yield "Nothing is confirmed as cooperative: no fresh replies bear out the best prompt."
    elif tuning.verdict == "undecided":
        yield "Nothing is clearly cooperative: the best prompt is undecided within its errors."
    else:
        yield f"Nothing that was tried is cooperative at T = {tuning.temperature:g}."
    yield f"With the best prompt, {winner.result.verdict.clause(winner.preset.prompt.labels)}."
    yield f"The best: {about(winner)}. The preset's own: {about(tuning.candidates[0])}."
    labels = " and ".join(map(quoted, winner.preset.prompt.labels))
    yield f"Its labels are {labels}, and its template {quoted(winner.preset.prompt.template, 300)}"
    if tuning.verification:
        yield verified(tuning.verification)
    if tuning.retest and (tuning.mode == "sampled" or winner.result.saturated):
        yield f"By the fresh replies alone: {about(Candidate(winner.preset, tuning.retest))}."


def _caveats(tuning: Tuning) -> Iterator[Caveat]:
    yield from prompt_caveats(tuning.candidates[0].preset)
    for verdict, code in (("not measured", "not-measured"), ("unusable", "unusable")):
        if results := [
            each.result for each in tuning.candidates if each.result.verdict.name == verdict
        ]:
            cause = results[0].trouble.partition(". It says")[0]
            yield Caveat(code, f"{counted(len(results), 'prompt')} left out, as in: {cause}.")
    if any(each.result.saturated for each in tuning.ranked[:BEST]):
        message = "Values in brackets are only bounds. The plot caps all odds at 1,000."
        yield Caveat("saturated", message)
    if tuning.winner and not tuning.winner.sound:
        yield Caveat("invalid-replies", "Even the best prompt has over 10% unusable replies.")
    if len(tuning.candidates) < tuning.space and not tuning.error:
        message = "The calls ran out. Tuning again tries further prompts; these are cached."
        yield Caveat("unfinished", message)


def document_of_tuning(tuning: Tuning) -> Document:
    tried = f"{len(tuning.candidates):,} of {counted(tuning.space, 'prompt')}"
    origin = f"measured policy ({tuning.mode}) · {tried} · {counted(tuning.calls, 'model call')}"
    caveats, sentences = [*_caveats(tuning)], [*_sentences(tuning)]
    chapter = Chapter(
        tuning.model,
        origin,
        caveats,
        sentences,
        _listings(tuning),
        plots=lambda: _trade_off(tuning),
    )
    return Document([chapter], json={"warnings": [*map(vars, caveats)]})
