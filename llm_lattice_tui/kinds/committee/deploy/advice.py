"""The recommendation for a study's target, in words and as JSON data."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from llm_lattice_tui.base.text import counted, listed, percentage, printable, quoted
from llm_lattice_tui.kinds.committee.deploy.candidates import (
    Candidate,
    Discussions,
    Tried,
    single_calls,
    votes_in,
)
from llm_lattice_tui.kinds.committee.deploy.choosing import (
    Choice,
    Tested,
    choose,
    confirming_half,
    cost_of,
    fewest_questions,
)
from llm_lattice_tui.kinds.committee.deploy.saving import Saved
from llm_lattice_tui.kinds.committee.scoring.controls import Constant
from llm_lattice_tui.kinds.committee.scoring.margins import as_setting
from llm_lattice_tui.kinds.committee.settings import CommitteeSettings
from llm_lattice_tui.kinds.committee.source import NO_GREEDY
from llm_lattice_tui.kinds.committee.spending import in_three_digits
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.stats.estimate import POINT, Row, columns
from llm_lattice_tui.stats.shares import Bounded
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.target import Target

METHOD = (
    "Designs were ranked on a seeded half of the questions, and tested on the other half from the "
    "safest to the cheapest, until one's exact 95% interval did not clear the target of {target}."
)


def obstacle_to_target(preset: Preset, *, labelled: bool) -> str:
    """Return why a study of these settings can speak for no design, as a clause, or ""."""
    if not labelled:
        return "the questions have no right answers, which a target needs"
    if CommitteeSettings.of(preset).stubborn:
        return "the study seats liars, which a deployed one would not; set committee.stubborn = 0"
    return ""


def too_few(target: Target, questions: int) -> str:
    """Return a sentence if not even a flawless design could be confirmed, or else ""."""
    if questions >= (fewest := fewest_questions(target)):
        return ""
    return (
        f"Too few questions to confirm {target}: there are {questions:,}, and even a design that "
        f"is never wrong needs {fewest:,}."
    )


@dataclass(frozen=True)
class Advice:
    """What a study says about a target."""

    choice: Choice
    # A sentence on why no design was looked for.
    objection: str = ""
    constant: Constant | None = None
    has_members: bool = False
    saved: Saved | None = None

    @classmethod
    def on(
        cls, folder: Folder, questions: Sequence[int], target: Target, constant: Constant
    ) -> "Advice":
        """Return the advice from a finished study's replies to these questions."""
        questions = sorted(questions)
        half = confirming_half(questions, folder.preset.seed)
        choice = choose(_tried(folder, questions), half, target, constant.accuracy.value)
        return cls(choice, "", constant, len(folder.preset.members()) > 1)

    @property
    def sentence(self) -> str:
        """The first sentence of the answer."""
        choice, target, best = self.choice, self.choice.target, self.choice.best
        if self.objection:
            return f"No design is recommended for {target}. {self.objection}"
        if found := choice.recommended:
            calls = found.candidate.calls
            cost = f", for {calls:.3g} calls a question" if round(calls, 2) != 1 else ""
            if price := found.candidate.price:
                cost += f", at a price of {in_three_digits(1000 * price)} for 1,000 questions"
            design = self.named(found.candidate)
            return f"To reach {target}, deploy {design}{cost}. {self._record(found)}"
        if self.constant and self._is_trivial:
            return (
                f"No design is recommended for {target}: always answering "
                f"{quoted(self.constant.answer, 30)} is right "
                f"{percentage(self.constant.accuracy.value)} of the time, and none is confirmed "
                "to beat that."
            )
        nearest = f"The best is {self.named(best.candidate)}. {self._record(best)}" if best else ""
        few = too_few(target, choice.questions)
        if choice.needed:
            few = few or f"Too few questions to confirm {target}: there are {choice.questions:,}."
            return f"{few} {nearest} About {choice.needed:,} questions would confirm it."
        if few:
            # More questions are no use to a design that is clearly too poor.
            is_poor = best and best.accuracy.high < target.accuracy
            return f"{few} No design seems to come near it." if is_poor else few
        if not best:
            return f"No design reaches {target}: none trusts even half of its decisions."
        verb = "reaches" if best.accuracy.high < target.accuracy else "is confirmed to reach"
        return f"No design {verb} {target}. {nearest}"

    @property
    def _is_trivial(self) -> bool:
        """Whether one constant answer meets the target, so that reaching it shows nothing."""
        return bool(self.constant and self.constant.accuracy.value >= self.choice.target.accuracy)

    def _record(self, tested: Tested) -> str:
        held_out = counted(math.ceil(self.choice.questions / 2), "held-out question")
        return (
            f"On {held_out} it trusts {percentage(tested.answered.value)} of its decisions, and "
            f"{_closely(tested.accuracy)} of those are right."
        )

    def named(self, candidate: Candidate) -> str:
        """Return a design in words, as in "a vote of 5 at T = 0.7, trusted when 4 agree"."""
        size, at = candidate.size, f"at T = {candidate.temperature:g}"
        if size == 1:
            whose = f" of {printable(next(iter(candidate.seats)))}" if self.has_members else ""
            return f"one call{whose} {at}"
        seats = listed(f"{count} {printable(name)}" for name, count in candidate.seats.items())
        who = f"{size} ({seats})" if self.has_members else str(size)
        design = f"a vote of {who}"
        if candidate.rounds:
            design = f"{who} who discuss for {counted(candidate.rounds, 'round')}"
        return f"{design} {at}, trusted when {round(candidate.accept * size)} agree"

    def row(self) -> Row | None:
        """Return `recommended` in the JSON output."""
        if not (found := self.choice.recommended):
            return None
        design = found.candidate
        return {
            "size": design.size,
            "rounds": design.rounds,
            "accept": as_setting(design.accept),
            "temperature": design.temperature,
            "members": dict(design.seats) if self.has_members else None,
            **columns("answered", found.answered),
            **columns("accuracy", found.accuracy),
            "accuracy_low": found.accuracy.low,
            "calls": design.calls,
            "price": design.price,
            "preset": self.saved and str(self.saved.path),
        }

    def target_row(self) -> Row:
        """Return `target` in the JSON output."""
        choice, fewest = self.choice, fewest_questions(self.choice.target)
        least = fewest if choice.questions < fewest else None
        needed = None if self.objection or self._is_trivial else choice.needed or least
        return {"accuracy": choice.target.accuracy, "questions_needed": needed}


def _closely(accuracy: Bounded) -> str:
    """Return an accuracy to a tenth of a point, since it stands beside a target."""
    value, low, high = (
        f"{100 * each:.1f}".removesuffix(".0")
        for each in (accuracy.value, accuracy.low, accuracy.high)
    )
    return f"{value}% ({low} to {high}%)"


def _tried(folder: Folder, questions: Sequence[int]) -> Iterator[Tried]:
    """Yield every design that the folder's replies speak for, with the single calls first."""
    preset, counts = folder.preset, pl.col("question").is_in(questions)
    no_greedy = folder.manifest.provenance.get(NO_GREEDY, ())
    answers = folder.read("answers", counts, pl.col("arm").is_in(["discussion", "greedy"]))
    by_place = answers.sort(POINT, maintain_order=True).partition_by(POINT, as_dict=True)
    agents = folder.read("agents", counts).partition_by(POINT, as_dict=True)
    for place, rows in by_place.items():
        yield from single_calls(agents[place], rows.filter(arm="greedy"), preset, no_greedy)
    for rows in by_place.values():
        yield from votes_in(Discussions.of(rows.filter(arm="discussion")), preset.members())


def cheapest_of(studies: Sequence[tuple[str, Advice]]) -> list[str]:
    """Return a sentence on the cheapest design of several studies, each given with its label."""
    found = [(label, each, each.choice.recommended) for label, each in studies]
    designs = [(label, each, tested.candidate) for label, each, tested in found if tested]
    if not designs:
        # The one that came nearest speaks for all.
        label, nearest = max(studies, key=lambda pair: _nearness(pair[1]))
        return [f"None of the {len(studies)} studies has a design. For {label}: {nearest.sentence}"]
    priced = all(design.price is not None for *_, design in designs)
    label, advice, _ = min(designs, key=lambda each: cost_of(each[2], priced=priced))
    return [f"Of {len(studies)} studies, {label} has the cheapest design. {advice.sentence}"]


def _nearness(advice: Advice) -> float:
    return advice.choice.best.accuracy.value if advice.choice.best else -1.0
