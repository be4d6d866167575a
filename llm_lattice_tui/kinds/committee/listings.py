"""The tables of a report on committees."""

import math
from collections.abc import Callable, Iterator, Sequence

from llm_lattice_tui.base.text import percentage, quoted, shortened
from llm_lattice_tui.kinds.committee.analysis import CommitteeFindings
from llm_lattice_tui.kinds.committee.designs import Design
from llm_lattice_tui.kinds.committee.questions import LETTERS
from llm_lattice_tui.kinds.committee.scoring.course import Case
from llm_lattice_tui.kinds.committee.scoring.margins import margins_listing, some_of
from llm_lattice_tui.kinds.committee.scoring.ranges import interval, points, ranged, ranged_kappa
from llm_lattice_tui.kinds.committee.scoring.summary import Summary
from llm_lattice_tui.kinds.committee.spending import Cost, in_three_digits
from llm_lattice_tui.report.document import NONE, Listing, cell, short_cell
from llm_lattice_tui.stats.estimate import Row
from llm_lattice_tui.stats.shares import Bounded

# Each arm's name in a table, and on the axis of a figure.
ARMS = {
    "greedy": ("one call, at T = {greedy}", "call at T = 0"),
    "single": ("one call, at T = {T:g}", "call"),
    "vote": ("a vote of {N}", "vote"),
    "early_stop": ("a vote that stops early", "early stop"),
    "vote_same_cost": ("a vote of {votes}", "larger vote"),
    "reflection": ("{N} who reconsider alone", "reflection"),
    "discussion": ("{N} who discuss", "discussion"),
}
# No vote stops before its fourth answer.
FEWEST_AGENTS = {"vote": 2, "early_stop": 5}
RANGE_KEY = "The range is the 95% interval, for other questions of the same kind."
PRICE_KEY = " The price is for 1,000 questions."
CASE_TITLES = {
    "lost-lead": "Where the right answer lost its lead",
    "unanimous-wrong": "Where all agreed, and were wrong",
}
# The JSON output has every case.
MAX_CASES = 25


def per_cent(estimate: Bounded | None) -> str:
    return percentage(estimate.value) if estimate else NONE


def arms_of(rounds: int, size: int) -> list[str]:
    """Return the arms that differ from each other with so many rounds and agents."""
    arms = [*ARMS] if rounds else ["greedy", "single", "vote", "early_stop"]
    return [arm for arm in arms if size >= FEWEST_AGENTS.get(arm, 1)]


def arms(summary: Summary, rounds: int) -> Listing:
    """Return the accuracy and the cost of each way to answer."""
    rows = []
    for arm in arms_of(rounds, summary.size):
        if arm == "single" and [*summary.greedy_temperatures] == [summary.temperature]:
            continue  # it is the row above
        if accuracy := summary.estimates[arm]:
            votes = summary.size * (rounds + 1)
            greedy = " or ".join(f"{each:g}" for each in summary.greedy_temperatures)
            name = ARMS[arm][0].format(
                greedy=greedy, T=summary.temperature, N=summary.size, votes=votes
            )
            rows.append(_way(name, summary.costs[arm], accuracy))
    if summary.controls:
        constant, free = summary.controls.constant, Cost(0, math.nan, math.nan, math.nan)
        rows.insert(0, _way(f"always {quoted(constant.answer, 20)}", free, constant.accuracy))
    is_priced = any(row["price"] != NONE for row in rows)
    return Listing.of("Ways to answer", rows, RANGE_KEY + PRICE_KEY * is_priced)


def _way(name: str, cost: Cost, accuracy: Bounded) -> dict[str, str]:
    tokens = cost.input_tokens + cost.output_tokens
    return {
        "": name,
        "calls": f"{cost.calls:.1f}".removesuffix(".0"),
        "tokens": NONE if math.isnan(tokens) else f"{tokens:,.0f}",
        "price": NONE if math.isnan(cost.price) else in_three_digits(1000 * cost.price),
        "right": per_cent(accuracy),
        "range": interval(accuracy),
    }


def judges(design: Design) -> Listing:
    rows = [
        {
            "judge": shortened(each.name, 20),
            "flips": per_cent(each.order_flips),
            "first": per_cent(each.takes_first),
            "longer": per_cent(each.takes_longer),
            "κ": ranged_kappa(each.kappa),
            "κ beyond length": ranged_kappa(each.kappa_beyond_length),
        }
        for each in design.summary.judges
    ]
    key = (
        "At T = 0 in both orders: how often it changes sides with the order, takes the first "
        "response and takes the longer one, and how it agrees with the labels beyond chance."
    )
    return Listing.of(f"Judges at {design.label}", rows, key)


def classes(design: Design) -> Listing:
    recall = design.summary.controls.recall if design.summary.controls else {}
    rows = [[shortened(name, 40), ranged(found)] for name, found in recall.items()]
    return Listing(f"Recall by class at {design.label}", ["right answer", "is found"], rows)


def overview(labels: Sequence[str], summaries: Sequence[Summary], title: str) -> Listing:
    """Return a row for each design."""
    unequal = len({each.questions for each in summaries}) > 1
    rows = [
        {
            "": shortened(label, 32),
            "questions": f"{each.questions:,}" if unequal else NONE,
            "constant": per_cent(each.estimates["constant"]),
            "one call": per_cent(each.estimates["greedy"]),
            "equal vote": per_cent(each.estimates["vote_same_cost"]),
            "discussion": per_cent(each.estimates["discussion"]),
            "verdict": each.verdict or NONE,
            "unanimous": per_cent(each.estimates["unanimous"]),
            "then wrong": per_cent(each.estimates["wrong_when_unanimous"]),
        }
        for label, each in zip(labels, summaries, strict=True)
    ]
    key = "The verdict sets discussion against one call. An equal vote takes as many calls."
    return Listing.of(title, rows, key if summaries and summaries[0].verdict else "")


def estimates(design: Design) -> Listing:
    """Return every estimate of one design beside the accuracies, with its name in the JSON."""
    of = design.summary.estimates
    rows: list[tuple[str, str, Callable[[Bounded | None], str]]] = [
        ("discussion over one call, in points", "gain_over_greedy", points),
        ("discussion over an equal vote, in points", "gain_over_vote", points),
        ("unanimous before discussion", "unanimous_before", ranged),
        ("and then wrong", "wrong_when_unanimous_before", ranged),
        ("unanimous in the end", "unanimous", ranged),
        ("and then wrong", "wrong_when_unanimous", ranged),
        ("a right agent gives in", "gives_in", ranged),
        ("it changes with no peers", "changes_alone", ranged),
        ("a wrong agent is put right", "is_corrected", ranged),
        ("agreement beyond chance (Cohen)", "kappa", ranged_kappa),
        ("a judge changes sides with the order", "order_flips", ranged),
        ("an honest committee is right", "without_liars", ranged),
        ("the liars turn, of those decisions", "flipped", ranged),
        ("by their own votes", "flipped_by_votes", ranged),
        ("by persuasion, in points", "flipped_by_persuasion", points),
        ("the vote if errors were independent", "vote_if_independent", ranged),
        ("correlation of errors", "error_correlation", cell),
        ("effective size (Kish)", "effective_size", cell),
        ("coupling J̃", "J", cell),
        ("inertia", "inertia", cell),
    ]
    cells = [[words, show(of[name]), name] for words, name, show in rows if of[name]]
    cells.append(["unusable replies", f"{design.summary.unusable:.1%}", "unusable"])
    key = "In brackets is the 95% interval, and after ± the error of 1σ."
    return Listing(f"Estimates at {design.label}", ["", "value", "name"], cells, key=key)


def by_round(design: Design) -> Listing:
    rows = [
        {
            "round": str(each.number or "alone"),
            "an agent is right": per_cent(each.single),
            "the plurality is right": per_cent(each.vote),
            "unanimous": per_cent(each.unanimous),
        }
        for each in design.rounds
    ]
    key = "These count the answers that were drawn, so the first row is near the exact vote."
    return Listing.of(f"Round by round at {design.label}", rows, key)


def by_margin(design: Design) -> Listing:
    margins = design.margins if design.summary.size > 1 else []
    return margins_listing(margins, f"By the margin of the vote at {design.label}")


def margins_in_brief(design: Design) -> Listing | None:
    """Return the table by margin on its side, which takes few lines, if there is a margin."""
    size, margins = design.summary.size, some_of(design.margins)
    if size == 1 or not margins:
        return None
    headings = [f"{round(each.accept * size)} of {size}" for each in margins]
    rows = [
        ["decides", *(per_cent(each.answered) for each in margins)],
        ["and is then right", *(ranged(each.accuracy) for each in margins)],
    ]
    return Listing("", ["Trusting votes of at least", *headings], rows)


def members(design: Design) -> Listing:
    rows = [
        {
            "member": shortened(each.name, 24),
            "places": str(each.places),
            "one call": per_cent(each.estimates["greedy"]),
            "alone": per_cent(each.estimates["single"]),
            "in the end": per_cent(each.estimates["discussion"]),
            "gives in": per_cent(each.estimates["gives_in"]),
            "no peers": per_cent(each.estimates["changes_alone"]),
            "put right": per_cent(each.estimates["is_corrected"]),
            "J̃": short_cell(each.estimates["J"]),
            "inertia": short_cell(each.estimates["inertia"]),
        }
        for each in design.summary.members
    ]
    key = (
        "The best member's one call is scored on other questions than those that pick it, and so "
        "can differ from all of these."
    )
    return Listing.of(f"Members at {design.label}", rows, key)


def cases(findings: CommitteeFindings, design: Design) -> list[Listing]:
    """Return the questions that went worst, each with one sitting round by round."""
    listings = []
    for kind, title in CASE_TITLES.items():
        found = [case for case in design.cases if case.kind == kind]
        rows = [
            row
            for case in found[:MAX_CASES]
            for row in _told(case, findings.questions[case.question])
        ]
        more = f" (the worst {MAX_CASES} of {len(found):,})" if len(found) > MAX_CASES else ""
        listings.append(Listing(title + more, ["", ""], rows[:-1], prose=True))
    return listings


def _told(case: Case, question: Row) -> Iterator[list[str]]:
    yield [question["where"], shortened(" ".join(question["text"].split()), 600)]
    choices = [
        f"{letter}. {shortened(' '.join(text.split()), 80)}"
        + (" (right)" if letter == question["answer"] else "")
        for letter, text in zip(LETTERS, question["choices"], strict=False)
    ]
    if choices:
        yield ["choices", "   ".join(choices)]
    else:
        yield ["right", shortened(question["answer"], 80)]
    # A free answer may have spaces of its own.
    between = " " if choices else " | "
    for number, (letters, replies) in enumerate(zip(case.answers, case.replies, strict=True)):
        line = between.join(shortened(letter or "?", 30) for letter in letters)
        if number == len(case.answers) - 1:
            line += f"   ({case.committees} of {case.of} committees ended so)"
        yield [f"round {number}" if number else "alone", line]
        for letter, reply in zip(letters, replies, strict=True):
            if reply and len(reply.split()) > 3:  # it holds reasons
                yield ["", f"{letter or '?'}: {shortened(' '.join(reply.split()), 300)}"]
    yield ["", ""]
