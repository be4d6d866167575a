"""What a study of networks found, in sentences: the answer, its notes and its warnings."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from llm_lattice_tui.agents.prompt_caveats import OWN_PROMPT, has_own_template
from llm_lattice_tui.agents.recording import logit_jitter
from llm_lattice_tui.crowd.ended import (
    describe_agreement,
    describe_mixed,
    describe_uncoupled,
    has_winner,
    most_agreed,
    of_size,
)
from llm_lattice_tui.crowd.scaling.points import Point
from llm_lattice_tui.kinds.network.answer import (
    describe_following,
    pushes_of,
    who_picks,
    with_stubborn,
)
from llm_lattice_tui.kinds.network.couplings import MemberCoupling
from llm_lattice_tui.kinds.network.crowd import starting_label
from llm_lattice_tui.kinds.network.effect import clearest, describe_hubs, describe_stubborn
from llm_lattice_tui.kinds.network.pictures import parts_sentences
from llm_lattice_tui.kinds.network.settings import AT_RANDOM, NO_STUBBORN, STUBBORN
from llm_lattice_tui.stats.agreement import PlainAnswer, majority
from llm_lattice_tui.stats.estimate import Caveat, places
from llm_lattice_tui.study.findings import INVALID_SHARE
from llm_lattice_tui.study.folder import Folder

if TYPE_CHECKING:
    from llm_lattice_tui.kinds.network.analysis import NetworkFindings

# The manifest's key for the temperatures of runs from before version 0.3, which did not write it.
UNJITTERED = "temperatures_without_jitter"


def lacking_repeats(folder: Folder, temperatures: set[float]) -> list[float]:
    """Return the temperatures where a member's logits jitter, but some run has no such repeats."""
    facts = folder.manifest.provenance
    modes = {name: own["mode"] for name, own in facts.get("members", {}).items()}
    read = [each for each in folder.preset.members() if modes.get(each.name) == "logprobs"]
    return [
        temperature
        for temperature in facts.get(UNJITTERED, temperatures)
        if any(logit_jitter(each.temperature_at(temperature)) for each in read)
    ]


def policy_caveats(folder: Folder, couplings: list[MemberCoupling]) -> Iterator[Caveat]:
    """Yield the warnings about the prompt, the replies and the fits."""
    preset = folder.preset

    def where(chosen: list[MemberCoupling]) -> str:
        return places({(None, each.temperature) for each in chosen})

    if folder.manifest.mode and has_own_template(preset):
        yield OWN_PROMPT
    if noisy := [each for each in couplings if each.unusable > INVALID_SHARE]:
        most = max(each.unusable for each in noisy)
        yield Caveat(
            "invalid-replies", f"At {where(noisy)}, up to {most:.0%} of replies are unusable."
        )
    if preset.prompt.shuffle_labels:
        yield Caveat(
            "shuffled", "The labels were shuffled, which hides the bias. h̃ still shows it."
        )
    if unknown := [each for each in couplings if not each.literal]:
        message = "the agents' answers vary too little to give J̃, inertia and h̃."
        yield Caveat("saturated", f"At {where(unknown)}, {message}")
    if poor := [each for each in couplings if each.literal and not each.fit]:
        message = "no J̃, inertia and h̃ describe the agents, so those are withheld."
        yield Caveat("rough-fit", f"At {where(poor)}, {message}")


def attempts_scaling(points: list[Point]) -> bool:
    """Return whether the study has more than one size, and more than a few temperatures."""
    sizes = len({point.size for point in points})
    return sizes > 1 and len(points) > 3 * sizes


def _pushes(found: "NetworkFindings", temperatures: Sequence[float]) -> dict[int, str] | None:
    """Return what favours which label at these temperatures, or None if that is unknown."""
    own = [each for each in found.couplings if each.temperature in temperatures]
    return pushes_of(own, found.folder.preset)


def answer_of(found: "NetworkFindings") -> PlainAnswer:
    if not found.points:
        return PlainAnswer(["There is no result yet."])
    size, labels = found.main_size, len(found.labels)
    points = of_size(found.ended, size)
    best = most_agreed(points)
    alone = {temperature: found.uncoupled(size, temperature) for temperature in points}
    # Parts that hold different labels cancel out, and then only noise makes one T the best.
    parts_at = best if points[best].agreed else min(points)
    sentences = [
        *describe_agreement(points),
        *parts_sentences(found.folder, size, parts_at, labels),
        describe_uncoupled(points, alone, labels),
    ]
    if not has_winner([*points.values()]):
        return PlainAnswer([*sentences, "No label wins."])
    agreed = [temperature for temperature, each in points.items() if each.agreed]
    endings = [run.label or 0 for each in points.values() for run in each.agreed]
    pushes = _pushes(found, agreed)
    if found.settings.stubborn:
        effects = found.effects(NO_STUBBORN, [labels - 1])
        pushes = with_stubborn(pushes, clearest(effects) if effects else None)
    start = starting_label(found.folder.preset.run.start)
    picked = who_picks(endings, found.labels, pushes, start)
    return PlainAnswer(sentences + picked.sentences, picked.winner)


def verdict_line_of(found: "NetworkFindings") -> str:
    """Return a clause on how far the agents agree at best, and on why, or "" without runs."""
    if not (points := of_size(found.ended, found.main_size)):
        return ""
    best = most_agreed(points)
    point, alone = points[best], found.uncoupled(found.main_size, best)
    clause = f"the {point.crowd} {point.words()}: {point.majority()} hold the same label"
    if point.mixed:
        clause = describe_mixed(point)
    if alone is not None:
        clause += f", against {majority(alone, len(found.labels))} if they ignored each other"
    return f"at T = {best:.3g}, {clause}. {found.answer.sentences[-1].removesuffix('.')}"


def notes_of(found: "NetworkFindings") -> list[str]:
    if not found.points:
        return []
    notes, last = [], [len(found.labels) - 1]
    if without := found.effects(NO_STUBBORN, last):
        count = found.settings.stubborn_agents(found.main_size)
        notes.append(
            describe_stubborn(count, without, found.effects(AT_RANDOM, last), found.labels)
        )
    elif at_random := found.effects(AT_RANDOM, range(len(found.labels))):
        notes.append(describe_hubs(found.folder.preset.member[0].name, at_random, found.labels))
    # A member without a fit may be the one who follows most.
    pulls = found.pulls(found.main_temperature)
    if len(pulls) > 1 and pulls.keys() >= found.agents(found.main_size).keys() - {STUBBORN}:
        notes.append(describe_following(pulls, found.main_temperature))
    # A field or stubborn agents round a transition off, whatever is added to the grid.
    pushed = found.settings.stubborn or _pushes(found, [*found.order(found.main_size)])
    if found.scaling and (critical := found.scaling.critical_temperature):
        if pushed:
            rounded = "A label is favoured, which may round the transition off at larger sizes"
            notes.append(f"The Binder curves cross at T_c = {critical}. {rounded}.")
        else:
            notes.append(f"There is a real transition at T_c = {critical}.")
        notes += found.scaling.universality.sentences()
    elif found.scaling and found.scaling.advice and attempts_scaling(found.points) and not pushed:
        notes.append(found.scaling.advice)
    return notes
