"""The parts of a plain answer that all crowds share: the verdicts, and who picks."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from llm_lattice_tui.base.text import listed, percentage, quoted
from llm_lattice_tui.crowd.outcome import FEW_AGENTS, SWEEPS
from llm_lattice_tui.crowd.verdict import Verdict, shared_clause
from llm_lattice_tui.stats.agreement import PlainAnswer

# A label wins if this share of the runs ends at it.
WINNING_SHARE = 0.9
# Runs at one label count if chance would send so many there less often than this: towards a label
# that something is known to favour, and towards any label.
EXPECTED, UNEXPECTED = 0.025, 0.01
NUMBERS = {2: "two", 3: "three", 4: "four", 5: "five"}
# What pushes an unsteered crowd towards each spin.
OWN_BIAS = dict.fromkeys((1, -1), "their shared bias")
# Follows a bias that is named as a cause, where unusable replies can explain it.
OR_LOSS = ", or only the loss of unusable replies,"
MAY_BE_LOSS = "may only be the loss of unusable replies"
DEAF = "The agents do not follow each other, so the stubborn change nothing for the rest."

# A size and a temperature. Either is None where it is unknown, or makes no difference.
Place = tuple[int | None, float | None]


class Ending(NamedTuple):
    """The majorities of one run as the model said them: +1, −1, or 0 for an even start."""

    place: Place
    first: int
    last: int


def where(chosen: Collection[Place], grid: Collection[Place]) -> str:
    """Return some places of a grid in few words, such as "N = 6 to 24 and T = 0.2"."""
    by_size = defaultdict(list)
    for size, temperature in chosen:
        by_size[size].append(temperature)
    sizes_of = defaultdict(list)
    for size, temperatures in by_size.items():
        sizes_of[_span("T", temperatures, [t for n, t in grid if n == size])].append(size)
    every_size = [size for size, _ in grid]
    # Where the size alone decides, the temperatures go without saying.
    of_these_sizes = {place for place in grid if place[0] in by_size}
    if set(chosen) == of_these_sizes and of_these_sizes != set(grid):
        return _span("N", [*by_size], every_size)
    spans = ([_span("N", sizes, every_size), span] for span, sizes in sizes_of.items())
    return "; ".join(", ".join(filter(None, both)) for both in spans)


def _span(symbol: str, chosen: Sequence[float | None], grid: Sequence[float | None]) -> str:
    """Return the chosen values, with three or more neighbours on the grid as a range."""
    stretches: list[list[str]] = [[]]
    for value in sorted({each for each in grid if each is not None}):
        if value in chosen:
            stretches[-1].append(f"{value:,}" if isinstance(value, int) else f"{value:.3g}")
        else:
            stretches.append([])
    parts = []
    for stretch in stretches:
        parts += [f"{stretch[0]} to {stretch[-1]}"] if len(stretch) > 2 else stretch
    return f"{symbol} = {listed(parts)}" if parts else ""


def describe_verdicts(
    verdicts: Mapping[Place, Verdict], labels: Sequence[str], grid: Collection[Place] = ()
) -> list[str]:
    """Return a sentence for each verdict and where it holds, and one on what the agents would do.

    `grid` has all the places, if some have no verdict.
    """
    alike = defaultdict(list)
    for place, verdict in verdicts.items():
        alike[verdict.name].append(place)
    sentences = []
    for name, found in alike.items():
        sentence = f"{shared_clause([verdicts[place] for place in found], labels)} ({name})."
        if at := where(found, grid or verdicts):
            sentence = f"at {at}, {sentence}"
        sentences.append(sentence[0].upper() + sentence[1:])
    judged = [place for place, verdict in verdicts.items() if verdict.outcome]
    if judged:
        # Where they agree most, it matters most why they do.
        place = max(judged, key=lambda each: verdicts[each].agreement)
        at = where([(None, place[1])], [(None, place[1])]) if len(verdicts) > 1 else ""
        sentences.append(_describe_outcome(verdicts[place], labels, at))
    return sentences


def verdict_line(verdicts: Mapping[Place, Verdict], labels: Sequence[str]) -> str:
    """Return a clause with the verdict in words where the agents agree most, and the others."""
    alike = defaultdict(list)
    for place in sorted(verdicts, key=lambda each: -verdicts[each].agreement):
        alike[verdicts[place].name].append(place)
    (name, found), *others = alike.items()
    clause = shared_clause([verdicts[place] for place in found], labels)
    parts = [f"at {where(found, verdicts)}, {clause} ({name})"]
    return "; ".join(parts + [f"{other} at {where(at, verdicts)}" for other, at in others])


def _describe_outcome(verdict: Verdict, labels: Sequence[str], at: str) -> str:
    assert verdict.outcome
    agents, lean = verdict.outcome.agents, verdict.outcome.lean.value
    if agents <= FEW_AGENTS:
        who, among = f"{NUMBERS[agents]} such agents end up unanimous", agents
        share = verdict.outcome.unanimous.value
    else:
        # Weak followers are still on their way then.
        agree = f"agree after {SWEEPS} sweeps" if verdict.slowly_agrees else "end up agreeing"
        who, among = f"any two of {agents:,} such agents {agree}", 2
        share = (1 + verdict.agreement) / 2
    picks = "neither label is favoured"
    if verdict.favoured:
        label = quoted(label_of(verdict.favoured, labels))
        picks = f"the majority is {label} {percentage((1 + abs(lean)) / 2)} of the time"
        if verdict.lean_may_be_loss:
            picks += f", which {MAY_BE_LOSS}"
    opening = f"At {at}, {who}" if at else who[0].upper() + who[1:]
    how_often = f"{percentage(share)} of the time"
    if verdict.field and not verdict.field_is_loose:
        how_often += (
            f" ({percentage(verdict.unanimous_uncoupled(among))} if they ignored each other)"
        )
    return f"{opening} {how_often}, and {picks}."


def label_of(spin: int, labels: Sequence[str]) -> str:
    return labels[0] if spin > 0 else labels[1]


def beyond_chance(hits: int, runs: int, labels: int = 2, *, expected: bool) -> bool:
    """Return whether more runs ended at one label than chance explains, by the binomial test.

    The test is one-sided if that label was `expected`, and else allows for every label.
    """
    from scipy.special import bdtrc

    chance = float(bdtrc(hits - 1, runs, 1 / labels)) if hits else 1.0
    return chance <= EXPECTED if expected else labels * chance <= UNEXPECTED


def allowing_loss(causes: Mapping[int, str], verdicts: Sequence[Verdict]) -> Mapping[int, str]:
    """Return the causes, with the loss of replies beside a lean that it explains everywhere."""
    doubted = {each.favoured for each in verdicts if each.lean_may_be_loss}
    doubted -= {each.favoured for each in verdicts if not each.lean_may_be_loss}
    return {
        spin: cause.removesuffix(",") + OR_LOSS if spin in doubted else cause
        for spin, cause in causes.items()
    }


def who_picks(
    endings: Sequence[Ending],
    favoured: Mapping[Place, int],
    labels: Sequence[str],
    causes: Mapping[int, str] = OWN_BIAS,
    *,
    shuffled: bool = False,
) -> PlainAnswer:
    """Return which label the runs that agree ended at, and why.

    `favoured` has the spin that the rule leans to, or 0, at each place where that is known.
    `causes` names what pushes towards each spin.
    """
    ups, downs = (sum(each.last == spin for each in endings) for spin in (1, -1))
    tally = f"{ups:,} ended at {quoted(labels[0])} and {downs:,} at {quoted(labels[1])}"
    tally = f"of the runs that agree, {tally}"
    spin, grid = _winner(endings), {each.place for each in endings}
    label = label_of(spin, labels) if spin else None
    pushes = {favoured[place] for place in grid if place in favoured}
    stayed = sum(each.first == each.last != 0 for each in endings)
    if stayed >= WINNING_SHARE * len(endings):
        return start_kept(stayed, len(endings), label, favoured=bool(spin) and spin in pushes)
    if frozen := _frozen_places(endings, favoured):
        rest = [each for each in endings if each.place not in frozen]
        there = f"At {where(frozen, grid)}, the runs stayed where they started, so the start picks"
        elsewhere = who_picks(rest, favoured, labels, causes, shuffled=shuffled).sentences[0]
        return PlainAnswer([f"{there}. Elsewhere, {elsewhere[0].lower()}{elsewhere[1:]}"], label)
    most = max(ups, downs)
    uneven = beyond_chance(most, len(endings), expected=False)
    if pushes == {0}:
        # Many runs at one label prove a bias too small to show in a few agents, unless a shuffle
        # rules out any bias.
        if not uneven or (shuffled and causes == OWN_BIAS):
            why = "The labels are shuffled" if shuffled else "Neither label is favoured"
            return PlainAnswer([f"{why}, so chance picks the answer: {tally}."])
        pushes = set()
    if label:
        count = f"{most:,} of the {len(endings):,} runs that agree ended there"
        if most == len(endings):
            count = f"every run that agrees ended there ({len(endings):,} of {len(endings):,})"
        expected = spin in pushes and beyond_chance(most, len(endings), expected=True)
        if expected or (uneven and not pushes):
            return PlainAnswer(
                [f"{causes[spin].capitalize()} picks {quoted(label)}: {count}."], label
            )
        why = "" if uneven else ", in too few runs to say why"
        return PlainAnswer([f"The crowd ends at {quoted(label)}{why}: {count}."], label)
    picked = defaultdict(list)
    for place in grid:
        here = [each for each in endings if each.place == place]
        spin = _winner(here)
        hits = sum(each.last == spin for each in here)
        if spin and spin == favoured.get(place) and beyond_chance(hits, len(here), expected=True):
            picked[spin].append(place)
    if picked:
        text = ", and ".join(
            f"{causes[s]} picks {quoted(label_of(s, labels))} at {where(picked[s], favoured)}"
            for s in sorted(picked)
        )
        return PlainAnswer([f"{text[0].upper()}{text[1:]}; {tally}."])
    if len(pushes - {0}) == 1:
        cause, label = causes[sum(pushes)], quoted(label_of(sum(pushes), labels))
        return PlainAnswer([f"{cause.capitalize()} favours {label}, but does not decide: {tally}."])
    return PlainAnswer([f"No label wins every time: {tally}."])


def _frozen_places(endings: Sequence[Ending], favoured: Mapping[Place, int]) -> list[Place]:
    """Return the places where all runs kept their start, beyond chance and with no push to it."""
    frozen = []
    for place in {each.place for each in endings}:
        here = [each for each in endings if each.place == place]
        kept = all(each.first == each.last != favoured.get(place) for each in here)
        if kept and beyond_chance(len(here), len(here), expected=True):
            frozen.append(place)
    return frozen


def start_kept(
    stayed: int, runs: int, label: str | None, *, favoured: bool, labels: int = 2
) -> PlainAnswer:
    """Return the answer for runs that nearly all ended where they started.

    `label` is where they ended, if that is one label, and `favoured` says that it is pushed anyway.
    """
    at = f"at {quoted(label)}, " if label else ""
    text = f"Every run that agrees stayed {at}where it started"
    if stayed < runs:
        text = f"{stayed:,} of the {runs:,} runs that agree stayed {at}where they started"
    if favoured:
        unsure = "That label is favoured too, so these runs cannot tell whether the start picks it"
        return PlainAnswer([f"{text}. {unsure}."], label)
    if not beyond_chance(stayed, runs, labels, expected=True):
        return PlainAnswer([f"{text}, in too few runs to say why."], label)
    return PlainAnswer([f"{text}: the start picks the answer."], label)


def _winner(endings: Sequence[Ending]) -> int:
    """Return the spin that nearly all the runs ended at, or 0."""
    for spin in (1, -1):
        if sum(each.last == spin for each in endings) >= WINNING_SHARE * len(endings):
            return spin
    return 0
