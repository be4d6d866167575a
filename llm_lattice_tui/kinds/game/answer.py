"""Whether a game's agents agree, how soon, and who picks the word, in plain sentences."""

import math
from collections.abc import Mapping, Sequence

from llm_lattice_tui.base.text import counted, percentage, quoted
from llm_lattice_tui.crowd.answer import where
from llm_lattice_tui.kinds.game.memory import Memory
from llm_lattice_tui.kinds.game.mirrors import Mirrors
from llm_lattice_tui.kinds.game.points import Bias, Point
from llm_lattice_tui.kinds.game.settings import MATCHED_PERCENT, GameSettings
from llm_lattice_tui.kinds.game.tipping import Tipping
from llm_lattice_tui.stats.estimate import Estimate

Place = tuple[int, float]
MEANINGS = {
    "shared": "one agent has it already",
    "collective": "only the crowd has it, through the memories",
    "reversed": "one agent leans to another word, and the memories turn that round",
}


def name_of(labels: Sequence[str], word: int) -> str:
    return quoted(labels[word], 20)


def share_text(share: Estimate) -> str:
    """Return a share in per cent, with its error if that shows."""
    error = round(100 * (share.err or 0))
    return f"{100 * share.value:.0f} ± {error}%" if error else percentage(share.value)


def memory_text(memory: Memory, labels: Sequence[str]) -> str:
    """Return a memory as its meetings, each as own word/partner's word."""
    return " ".join(f"{labels[own]}/{labels[partner]}" for own, partner in memory) or "none"


def shown_point(points: Sequence[Point]) -> Point:
    """Return the point that an answer is about: the largest crowd that agrees, at the lowest T."""
    return max(points, key=lambda each: (each.mostly_agrees, -each.temperature, each.size))


def _at(point: Point, points: Sequence[Point]) -> str:
    several = len({each.temperature for each in points}) > 1
    return f"{point.agents:,} agents" + (f" at T = {point.temperature:.3g}" if several else "")


def _where(chosen: Sequence[Point], points: Sequence[Point], symbol: str) -> str:
    places = [[(each.size, each.temperature) for each in some] for some in (chosen, points)]
    return where(*places).replace("N =", f"{symbol} =")


def _soon(point: Point) -> str:
    if not (time := point.consensus_time):
        return ""
    # An error that the rounding hides is left out.
    error = f" ± {time.err:,.0f}" if (time.err or 0) > 0.5 else ""
    return f", after {time.value:,.0f}{error} sweeps on average"


def _short_of_agreement(point: Point, labels: Sequence[str]) -> list[str]:
    """Return how the runs ended that did not agree."""
    if not (apart := point.apart):
        return []
    if apart.divided:
        return [
            f"In {counted(apart.divided, 'run')} neighbours match, but parts of the graph keep "
            "words of their own."
        ]
    if point.mostly_agrees:
        return []
    matched = f"{percentage(apart.matches)} of the meetings match, where {MATCHED_PERCENT}% must"
    sentence = f"In the end {matched}."
    if 2 * apart.leading > point.runs and labels:
        sentence += (
            f" Yet in {counted(apart.leading, 'such run')}, {percentage(apart.share)} of the words "
            f"are {name_of(labels, apart.word)}."
        )
    return [sentence]


def agreement(
    points: Sequence[Point], limit: int | None, symbol: str = "N", labels: Sequence[str] = ()
) -> list[str]:
    """Return whether they agree and how soon. A log has no time `limit`."""
    point, agreeing = shown_point(points), [each for each in points if each.mostly_agrees]
    runs = f"{point.agreed:,} of {counted(point.runs, 'run')} of {_at(point, points)}"
    within = f" within {counted(limit, 'sweep')}" if limit else ""
    if not agreeing:
        opening = "They seldom agree" if point.agreed else "They do not agree"
        if point.apart and 2 * point.apart.leading > point.runs:
            opening = "They fall short of full agreement"
        sentences = [f"{opening}: {runs} settle on one word{within}{_soon(point)}."]
    else:
        opening = "They agree" if point.agreed >= 0.9 * point.runs else "They often agree"
        if len(agreeing) < len(points):
            opening += f" at {_where(agreeing, points, symbol)}"
        sentences = [f"{opening}: {runs} settle on one word{_soon(point)}."]
    sentences += _short_of_agreement(point, labels)
    if agreeing and (others := [each for each in points if not each.mostly_agrees]):
        ending = _short_of_agreement(shown_point(others), labels) if len(others) == 1 else []
        sentences.append(
            " ".join([f"At {_where(others, points, symbol)}, most runs do not.", *ending])
        )
    if point.needs_no_memory:
        sentences.append("That is no cooperation: agents without a memory would agree as soon.")
    return sentences


def who_picks(
    points: Sequence[Point], biases: Mapping[Place, Bias], labels: Sequence[str], symbol: str = "N"
) -> list[str]:
    """Return one agent beside the crowd, what kind of bias that is, and from what size."""
    point = shown_point(points)
    if not point.wins:
        return []
    bias, word = biases[point.size, point.temperature], point.favourite
    name = name_of(labels, word)
    beside = f"{name} wins {share_text(point.wins[word])} of the runs that agree"
    if point.alone:
        beside += f", and an agent alone says it {share_text(point.alone[word])} of the time"
    # The sentences before have then named other points too.
    if point.mostly_agrees and not all(each.mostly_agrees for each in points):
        beside = f"With {_at(point, points)}, {beside}"
    line = [each for each in points if each.temperature == point.temperature]
    biased = [each for each in line if biases[each.size, each.temperature].word is not None]
    if bias.word is None:
        verdict = "The crowd has no bias: the words win about equally often"
        if bias.name == "undecided":
            verdict = "These runs cannot tell whether the crowd has a bias"
            if (point.wins[word].err or 0) > 2 * (point.wins[word].noise or 0):
                verdict = "The odds are too uncertain to tell whether the crowd has a bias"
        elsewhere = f". At {_where(biased, line, symbol)}, it has one" if biased else ""
        return [f"{beside}.", f"{verdict}{elsewhere}."]
    sizes = _from_what_size(point, line, biases, symbol)
    if bias.name == "unexplained":
        verdict = f"The crowd favours {name}{sizes}, but whether one agent does cannot be told"
    else:
        verdict = f"The bias is {bias.name}{sizes}: {MEANINGS[bias.name]}"
    others = [each for each in biased if each.favourite != word]
    elsewhere = f". At {_where(others, line, symbol)}, another word is favoured" if others else ""
    return [f"{beside}.", f"{verdict}{elsewhere}."]


def _from_what_size(
    point: Point, line: Sequence[Point], biases: Mapping[Place, Bias], symbol: str
) -> str:
    if len(line) == 1:
        return ""
    bias = biases[point.size, point.temperature]
    alike = [each for each in line if biases[each.size, each.temperature] == bias]
    if len(alike) == len(line):
        return f" at every size, from {symbol} = {line[0].size:,}"
    if alike == [*line[-len(alike) :]]:
        return f", and shows from {symbol} = {alike[0].size:,}"
    return f" at {_where(alike, line, symbol)}"


def control(points: Sequence[Point], labels: Sequence[str]) -> list[str]:
    """Return who won where the words were shuffled."""
    point = shown_point(points)
    if not point.wins:
        return []
    return [
        f"The words were shuffled at each turn, so only chance picks one: {name_of(labels, 0)} "
        f"wins {share_text(point.wins[0])} of the runs that agree, where "
        f"{percentage(1 / len(labels))} is even."
    ]


def from_agreement(points: Sequence[Point], labels: Sequence[str], word: int) -> list[str]:
    """Return who won where all started agreed on a word."""
    point = shown_point(points)
    return [
        f"They start agreed on {name_of(labels, word)}, which wins {point.won[word]:,} of those "
        'runs. To see who picks the word, use run.start = "random".'
    ]


def with_stubborn(
    points: Sequence[Point], labels: Sequence[str], settings: GameSettings, limit: int
) -> list[str]:
    """Return whether the stubborn won the crowd for their word."""
    share, symbol = settings.stubborn, settings.symbol
    won = [each for each in points if 2 * each.won[-1] > each.runs]
    point = max(points, key=lambda each: (-each.temperature, each.size))
    outcome = "most crowds come to agree on it" if won else "most crowds do not come to agree on it"
    if 0 < len(won) < len(points):
        outcome += f" at {_where(won, points, symbol)}, but not elsewhere"
    stubborn = settings.stubborn_agents(point.size)
    is_exact = math.isclose(stubborn, share * point.agents)
    rounded = "" if is_exact else f" ({stubborn:,} of {point.agents:,}, once rounded)"
    return [
        f"With {100 * share:.3g}% of the agents stubborn at {name_of(labels, -1)}{rounded}, "
        f"{outcome}.",
        f"Within {counted(limit, 'sweep')}, {point.won[-1]:,} of {counted(point.runs, 'run')} of "
        f"{_at(point, points)} do{_soon(point)}.",
        *_short_of_agreement(point, labels),
    ]


def describe_mirrors(mirrors: Mirrors, labels: Sequence[str], who: str = "An agent") -> list[str]:
    """Return how many pairs of memories are unequal, with the first of them."""
    if not mirrors.compared:
        return []
    pairs = f"{counted(mirrors.compared, 'pair')} of mirror-image memories"
    if not mirrors.unequal:
        return [f"{who} is not found to treat the words unequally in any of {pairs}."]
    first = mirrors.unequal[0]
    memory, image = (quoted(memory_text(each, labels), 60) for each in (first.memory, first.image))
    return [
        f"{who} treats the words unequally in {len(mirrors.unequal):,} of {pairs}. After "
        f"{memory} (its own word first) it says {name_of(labels, first.word)} "
        f"{percentage(first.chance)} of the time, but after {image} it says "
        f"{name_of(labels, first.other)} {percentage(first.image_chance)} of the time."
    ]


def stubborn_text(tipping: Tipping, agents: int) -> str:
    """Return the stubborn agents that it takes, with their range if that is uncertain."""

    def number(count: float) -> str:
        return "over half" if count == math.inf else f"{count:,.0f}"

    asides = [percentage(tipping.agents / agents)] if 0 < tipping.agents < math.inf else []
    if tipping.lower != tipping.upper:
        asides.append(f"95% range {number(tipping.lower)} to {number(tipping.upper)}")
    return number(tipping.agents) + (f" ({'; '.join(asides)})" if asides else "")


def describe_tipping(
    both: Sequence[Tipping],
    point: Point,
    points: Sequence[Point],
    labels: Sequence[str],
    limit: int,
) -> list[str]:
    """Return how many stubborn agents turn an agreed crowd, in each direction."""
    if not both:
        return []
    needs = (
        f"{stubborn_text(each, point.agents)} to {name_of(labels, each.word)}" for each in both
    )
    return [
        f"So many stubborn agents turn an agreed crowd of {_at(point, points)} within "
        f"{counted(limit, 'sweep')}: {', and '.join(needs)}."
    ]
