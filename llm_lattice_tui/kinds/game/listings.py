"""The tables of a report on games."""

from collections.abc import Mapping, Sequence

from llm_lattice_tui.base.text import percentage, shortened
from llm_lattice_tui.kinds.game.analysis import GameFocus
from llm_lattice_tui.kinds.game.answer import Place, memory_text, shown_point, stubborn_text
from llm_lattice_tui.kinds.game.mirrors import Mirrors
from llm_lattice_tui.kinds.game.points import Bias, Point
from llm_lattice_tui.report.document import NONE, Listing, cell, short_cell

SHOWN_MIRRORS = 8
BIAS_WORDS = {"undecided": "cannot tell", "unexplained": "in the crowd"}
KEY = (
    "sweeps: the time to agree, where a sweep is as many meetings as agents.\n"
    "alone: how often an agent with no memory says the word. wins: its share of the agreed runs."
)


def _short(label: str) -> str:
    return shortened(label, 12)


def _cells(point: Point, bias: Bias | None, labels: Sequence[str], word: int) -> dict[str, str]:
    return {
        "runs agree": f"{point.agreed}/{point.runs}",
        "sweeps": cell(point.consensus_time),
        f"{_short(labels[word])} alone": short_cell(point.alone[word] if point.alone else None),
        f"{_short(labels[word])} wins": short_cell(point.wins[word] if point.wins else None),
        "bias": BIAS_WORDS.get(bias.name, bias.name) if bias else NONE,
    }


def summary(
    points: Sequence[Point], biases: Mapping[Place, Bias], labels: Sequence[str], symbol: str = "N"
) -> Listing:
    """Return one agent beside each crowd, for the word that the answer is about."""
    word = shown_point(points).favourite if points else 0
    several, rows = len({each.temperature for each in points}) > 1, []
    for point in points:
        place = {symbol: f"{point.size:,}", "T": f"{point.temperature:.4g}" if several else NONE}
        rows.append(
            place | _cells(point, biases.get((point.size, point.temperature)), labels, word)
        )
    return Listing.of("One agent and the crowd", rows, KEY)


def words(focus: GameFocus) -> Listing:
    """Return every word at the point in focus, if there are more than two."""
    labels = focus.findings.labels
    rows = [
        {
            "word": label,
            "alone": short_cell(point.alone[word] if point.alone else None),
            "wins": short_cell(point.wins[word] if point.wins else None),
        }
        for point in focus.line
        if point.size == focus.size and len(labels) > 2
        for word, label in enumerate(labels)
    ]
    return Listing.of(f"The words at {focus.findings.settings.symbol} = {focus.size}", rows)


def mirrors(found: Mirrors, labels: Sequence[str], member: str = "") -> Listing:
    """Return the first of the pairs of memories in which the words are treated unequally."""

    def says(word: int, chance: float, replies: int) -> str:
        return f"{_short(labels[word])} {percentage(chance)}" + (
            f" of {replies:,}" if replies else ""
        )

    rows = [
        {
            "after": memory_text(each.memory, labels),
            "it says": says(each.word, each.chance, each.replies),
            "but after": memory_text(each.image, labels),
            "only": says(each.other, each.image_chance, each.image_replies),
        }
        for each in found.unequal[:SHOWN_MIRRORS]
    ]
    part = (
        f" (the first {len(rows)} of {len(found.unequal):,})"
        if len(found.unequal) > len(rows)
        else ""
    )
    key = (
        "A memory lists its meetings, oldest first, each as own word/partner's word. An "
        "even-handed agent would give both shares alike."
    )
    return Listing.of(f"Mirror-image memories{f' of {member}' if member else ''}{part}", rows, key)


def tipping(focus: GameFocus) -> Listing:
    findings, rows = focus.findings, []
    headings = [f"to {_short(label)}" for label in findings.labels]
    for point in focus.line:
        if both := findings.tipping_at(point):
            cells = {headings[each.word]: stubborn_text(each, point.agents) for each in both}
            rows.append(
                {findings.settings.symbol: f"{point.size:,}"}
                | dict.fromkeys(headings, NONE)
                | cells
            )
    key = "The fewest stubborn agents who turn half of the agreed crowds within the time limit."
    return Listing.of("Tipping", rows, key)


def comparison(studies: Sequence[GameFocus]) -> Listing:
    """Return each study at its temperature in focus, and at one size where they share it."""
    rows, largest = [], max(each.size or 0 for each in studies)
    for study in studies:
        findings = study.findings
        size = largest if any(each.size == largest for each in study.line) else study.size
        for point in (each for each in study.line if each.size == size):
            bias, word = findings.biases.get((point.size, point.temperature)), point.favourite
            cells = _cells(point, bias, findings.labels, word).values()
            label = findings.labels[word] if point.agreed else NONE
            rows.append([study.label, f"{point.agents:,}", label, *cells])
    headings = ["study", "agents", "word", "runs agree", "sweeps", "alone", "wins", "bias"]
    return Listing("Games compared", headings, rows, key=KEY)
