"""The tables of a report on committees."""

from collections.abc import Callable, Iterator, Sequence

from llm_lattice_tui.agents.committee.questions import LETTERS
from llm_lattice_tui.analysis.committee.answer import interval
from llm_lattice_tui.analysis.committee.course import Case
from llm_lattice_tui.analysis.committee.shares import Bounded
from llm_lattice_tui.analysis.committee.summary import Summary
from llm_lattice_tui.analysis.results import Row
from llm_lattice_tui.report.listings import NONE, Listing, cell, short_cell
from llm_lattice_tui.studies.committee.findings import CommitteeFindings, Design
from llm_lattice_tui.text import percentage, shortened

# Each arm's name in a table, and on the axis of a figure.
ARMS = {
    "greedy": ("one call, at T = 0", "call at T = 0"),
    "single": ("one call, at T = {T:g}", "call"),
    "vote": ("a vote of {N}", "vote"),
    "vote_same_cost": ("a vote of {calls}", "larger vote"),
    "reflection": ("{N} who reconsider alone", "reflection"),
    "discussion": ("{N} who discuss", "discussion"),
}
RANGE_KEY = "The range is the 95% interval, for other questions of the same kind."
CASE_TITLES = {
    "talked-down": "Where the right answer was talked down",
    "unanimous-wrong": "Where all agreed, and were wrong",
}
# The JSON output has every case.
MAX_CASES = 25


def per_cent(estimate: Bounded | None) -> str:
    return percentage(estimate.value) if estimate else NONE


def ranged(estimate: Bounded | None) -> str:
    return f"{percentage(estimate.value)} ({interval(estimate)})" if estimate else NONE


def points(gain: Bounded | None, unit: str = "") -> str:
    """Return a difference of accuracies in percentage points, with its 95% interval."""
    if not gain:
        return NONE
    value, low, high = (
        f"{100 * each:+z.1f}".replace("-", "−") for each in (gain.value, gain.low, gain.high)
    )
    return f"{value}{unit} ({low} to {high})"


def arms_of(rounds: int) -> list[str]:
    """Return the arms that differ from each other with so many rounds."""
    return [*ARMS] if rounds else ["greedy", "single", "vote"]


def arms(summary: Summary, rounds: int) -> Listing:
    """Return the accuracy and the cost of each way to answer."""
    size, rows = summary.size, []
    costs = {"greedy": 1, "single": 1, "vote": size}
    for arm in arms_of(rounds):
        if accuracy := summary.estimates[arm]:
            calls = costs.get(arm, size * (rounds + 1))
            name = ARMS[arm][0].format(T=summary.temperature, N=size, calls=calls)
            rows.append([name, str(calls), per_cent(accuracy), interval(accuracy)])
    return Listing("Ways to answer", ["", "calls", "right", "range"], rows, key=RANGE_KEY)


def overview(labels: Sequence[str], summaries: Sequence[Summary], title: str) -> Listing:
    """Return a row for each design."""
    rows = [
        {
            "": shortened(label, 32),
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
        ("a wrong agent is put right", "is_corrected", ranged),
        ("correlation of errors", "error_correlation", cell),
        ("independent agents", "effective_size", cell),
        ("coupling J̃", "J", cell),
        ("inertia", "inertia", cell),
    ]
    cells = [[words, show(of[name]), name] for words, name, show in rows if of[name]]
    cells.append(["replies without a choice", f"{design.summary.unusable:.1%}", "unusable"])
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


def members(design: Design) -> Listing:
    rows = [
        {
            "member": shortened(each.name, 24),
            "places": str(each.places),
            "one call": per_cent(each.estimates["greedy"]),
            "alone": per_cent(each.estimates["single"]),
            "in the end": per_cent(each.estimates["discussion"]),
            "gives in": per_cent(each.estimates["gives_in"]),
            "put right": per_cent(each.estimates["is_corrected"]),
            "J̃": short_cell(each.estimates["J"]),
            "inertia": short_cell(each.estimates["inertia"]),
        }
        for each in design.summary.members
    ]
    return Listing.of(f"Members at {design.label}", rows)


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
        f"{letter}. {shortened(text, 80)}" + (" (right)" if letter == question["answer"] else "")
        for letter, text in zip(LETTERS, question["choices"], strict=False)
    ]
    yield ["choices", "   ".join(choices)]
    for number, (letters, replies) in enumerate(zip(case.answers, case.replies, strict=True)):
        line = " ".join(letter or "?" for letter in letters)
        if number == len(case.answers) - 1:
            line += f"   ({case.committees} of {case.of} committees ended so)"
        yield [f"round {number}" if number else "alone", line]
        for letter, reply in zip(letters, replies, strict=True):
            if reply and len(reply.split()) > 3:  # it holds reasons
                yield ["", f"{letter or '?'}: {shortened(' '.join(reply.split()), 300)}"]
    yield ["", ""]
