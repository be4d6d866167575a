"""What can be said about a folder of committees."""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from llm_lattice_tui.base.text import counted, listed
from llm_lattice_tui.kinds.committee.caveats import caveats_of, caveats_of_blocked
from llm_lattice_tui.kinds.committee.deploy import saving
from llm_lattice_tui.kinds.committee.deploy.advice import Advice, obstacle_to_target
from llm_lattice_tui.kinds.committee.deploy.choosing import Choice
from llm_lattice_tui.kinds.committee.deploy.decisions import (
    decisions_in,
    describe_decisions,
    how_to_export,
    of_first_committees,
)
from llm_lattice_tui.kinds.committee.designs import Design, designs_in
from llm_lattice_tui.kinds.committee.scoring.answer import (
    answer_of,
    capitalised,
    describe_constant,
    influence_of,
)
from llm_lattice_tui.kinds.committee.settings import CommitteeSettings
from llm_lattice_tui.kinds.committee.source import BLOCKED
from llm_lattice_tui.kinds.committee.tables import ASKED
from llm_lattice_tui.kinds.committee.upgrade import Faults, faults_of
from llm_lattice_tui.report.kind import Focus, places_at
from llm_lattice_tui.stats.agreement import PlainAnswer
from llm_lattice_tui.stats.estimate import Estimates, Row
from llm_lattice_tui.study.findings import Findings
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.gate import Gated
from llm_lattice_tui.study.states import State, States
from llm_lattice_tui.study.target import Target

# With a larger share of blocked questions, the rest say too little of the whole for a gate.
MOST_BLOCKED = 0.05
RUN_AGAIN = (
    "What it stored cannot correct that, so there is no verdict. Ask the model again, into "
    "another folder; replies in the cache that are sound are not paid for twice."
)


@dataclass(frozen=True)
class CommitteeFindings(Findings):
    designs: list[Design]
    # The questions, as in `ASKED`.
    asked: pl.DataFrame
    # What version 0.2 did wrong in obtaining these replies, as clauses.
    faults: list[str]
    # What they say about a target, if one was given.
    advice: Advice | None = None

    @classmethod
    def of(cls, folder: Folder) -> "CommitteeFindings":
        runs = folder.read("runs")
        asked = ASKED.read(folder.path, needed=bool(len(runs)))
        faults = faults_of(folder, asked) if len(runs) else Faults()
        # A question may be blocked after some of its sittings, which then count for nothing.
        blocked = asked.filter(pl.col("question").is_in(blocked_in(folder)))
        counts = ~pl.col("question").is_in([*faults.repeats, *blocked["question"]])
        runs = runs.filter(counts)
        asked = asked.filter(counts).join(runs, on="question", how="semi", maintain_order="left")
        designs = [*designs_in(folder, counts, asked)]
        if faults.clauses:
            designs = [each.without_verdict() for each in designs]
        caveats = [*caveats_of(folder, designs, len(runs), faults, are_free=_are_free(asked))]
        caveats += caveats_of_blocked(blocked)
        return cls(folder, caveats, designs, asked, faults.clauses)

    @property
    def settings(self) -> CommitteeSettings:
        return CommitteeSettings.of(self.folder.preset)

    @property
    def main(self) -> Design | None:
        """The design that the answer is about: the largest committee, at its lowest T."""
        return max(self.designs, key=lambda each: each.summary.size, default=None)

    @cached_property
    def questions(self) -> dict[int, Row]:
        return {row["question"]: row for row in self.asked.iter_rows(named=True)}

    @property
    def has_free_answers(self) -> bool:
        return _are_free(self.asked)

    @cached_property
    def decisions(self) -> pl.DataFrame:
        """Every committee's decision, with its question's place and text."""
        return decisions_in(self.folder, self.asked)

    def decisions_of(self, design: Design) -> pl.DataFrame:
        """Return one decision for each question."""
        return of_first_committees(self.decisions, design.summary.size, design.summary.temperature)

    @property
    def is_deployed(self) -> bool:
        """Whether the study is run only for its decisions, by a preset that says which to trust."""
        return self.has_decided and self.settings.accept is not None

    @property
    def has_decided(self) -> bool:
        """Whether the study decided questions without right answers. Version 0.2 did not."""
        return bool(self.main and not self.main.summary.controls and len(self.decisions))

    @property
    def answer(self) -> PlainAnswer:
        advice = [self.advice.sentence] if self.advice else []
        return PlainAnswer([*advice, *self._verdict])

    @property
    def _verdict(self) -> list[str]:
        if not self.main:
            return ["No committee has finished a question yet."]
        if self.faults:
            return [RUN_AGAIN] if self.advice else [self._distrust, RUN_AGAIN]
        if self.has_decided:
            return self._decided(self.main)
        first, *rest = answer_of(self.main.summary, self.settings.rounds)
        if len({each.summary.temperature for each in self.designs}) > 1:
            first = _at(f"T = {self.main.summary.temperature:g}", first)
        return [first, *rest]

    def _decided(self, design: Design) -> list[str]:
        blocked = len(blocked_in(self.folder))
        first, *rest = describe_decisions(self.folder, self.decisions_of(design), blocked)
        if len(self.designs) > 1:
            first = _at(design.label, first)
        if not self.is_deployed and design.summary.size > 1:
            rest += answer_of(design.summary, self.settings.rounds)
        return [first, *rest]

    @property
    def _distrust(self) -> str:
        return f"These figures cannot be trusted, because version 0.2 {listed(self.faults)}."

    @property
    def notes(self) -> list[str]:
        # A recommendation, or the decisions, take their room in a short report.
        return [] if self.advice or self.is_deployed else self._influence

    @property
    def _influence(self) -> list[str]:
        if not self.main or self.faults:
            return []
        has_coupling = self.settings.rounds and not self.has_free_answers
        notes = [influence_of(self.main.summary)] if has_coupling else []
        kinds = [case.kind for case in self.main.cases]
        failures = [
            f"on {counted(kinds.count(kind), 'question')} a committee {what}"
            for kind, what in (
                ("unanimous-wrong", "agreed on a wrong answer"),
                ("lost-lead", "gave up a right answer that had led"),
            )
            if kind in kinds
        ]
        if failures:
            notes.append(f"The worst cases: {listed(failures)}.")
        if notes and len(self.designs) > 1:
            notes[0] = _at(self.main.label, notes[0])
        return notes

    @property
    def details(self) -> list[str]:
        details = [] if self.notes else self._influence
        details.append(self.folder.manifest.provenance.get("understood", ""))
        if self.main and self.main.summary.estimates["J"]:
            details.append(
                "J̃ is the lattice paper's coupling, fitted with a field for each question. On a "
                "square lattice, agents with two answers order above J̃ = 0.44."
            )
        return [each for each in details if each]

    @property
    def _objection(self) -> str:
        """A sentence on why neither a gate nor a recommendation can rest on the study, or ""."""
        if self.folder.manifest.status != "done":
            return "The study is not finished."
        if self.faults:
            return self._distrust
        blocked = len(blocked_in(self.folder))
        if blocked > MOST_BLOCKED * (asked := blocked + len(self.asked)):
            return f"A content filter blocked {blocked:,} of the {asked:,} questions."
        return ""

    def obstacle_to_target(self) -> str:
        return obstacle_to_target(self.folder.preset, labelled=not self.asked["answer"].has_nulls())

    def aimed_at(self, target: Target) -> "CommitteeFindings":
        obstacle = self.obstacle_to_target()
        objection = f"{capitalised(obstacle)}." if obstacle else self._objection
        controls = self.main and self.main.summary.controls
        if objection or not controls:
            return replace(self, advice=Advice(Choice(target, len(self.asked)), objection))
        shared = set.intersection(*({*d.summary.by_question["question"]} for d in self.designs))
        return replace(self, advice=Advice.on(self.folder, [*shared], target, controls.constant))

    def with_saved_design(self, path: Path | None = None) -> "CommitteeFindings":
        if not (self.advice and (found := self.advice.choice.recommended)):
            return self
        preset = saving.preset_of(self.folder, found.candidate, self.advice.sentence)
        return replace(self, advice=replace(self.advice, saved=saving.save(preset, path)))

    @property
    def next_steps(self) -> list[str]:
        if self.has_decided:
            return [how_to_export(self.folder)]
        return self.advice.saved.lines() if self.advice and self.advice.saved else []

    def gated(self) -> list[Gated]:
        """Return each design as a gate sees it."""
        name = self.folder.preset.name
        if self._objection:
            return [Gated(name, objection=self._objection)]
        return [
            Gated(
                f"{name} at {each.label}",
                each.summary.verdict,
                each.summary.estimates,
                each.summary.controls.recall_of_all if each.summary.controls else {},
                objection=describe_constant(each.summary),
            )
            for each in self.designs
        ]

    def case_rows(self) -> list[Row]:
        """Return the worst cases of every design as JSON data."""
        return [
            {"size": each.summary.size, "temperature": each.summary.temperature}
            | self.questions[case.question]
            | asdict(case)
            for each in self.designs
            for case in each.cases
        ]

    def states(self) -> States:
        return {
            (each.size, each.temperature): State({"accuracy": accuracy})
            for each in (design.summary for design in self.designs)
            if (accuracy := each.estimates["discussion"])
        }

    def estimates(self) -> Estimates:
        verdict = self.main.summary.verdict if self.main else None
        conclusion: dict[str, Any] = {"verdict": verdict, **self.answer_document()}
        return Estimates(
            committees=[each.row() for each in self.designs],
            worst_cases=self.case_rows(),
            conclusion=conclusion,
            target=self.advice and self.advice.target_row(),
            recommended=self.advice and self.advice.row(),
        )


def _at(place: str, sentence: str) -> str:
    return f"At {place}, {sentence[0].lower()}{sentence[1:]}"


def _are_free(asked: pl.DataFrame) -> bool:
    return asked["choices"].list.len().max() == 0


def blocked_in(folder: Folder) -> set[int]:
    """Return the numbers of the questions that a content filter blocked."""
    return {each["question"] for each in folder.manifest.provenance.get(BLOCKED, ())}


@dataclass(frozen=True)
class CommitteeFocus(Focus):
    findings: CommitteeFindings
    # None before any sitting has finished.
    design: Design | None

    @classmethod
    def on(
        cls, findings: CommitteeFindings, label: str, size: int | None, temperature: float | None
    ) -> "CommitteeFocus":
        """Return the study at this size and temperature, by default the largest and the lowest."""
        designs = {(each.summary.size, each.summary.temperature): each for each in findings.designs}
        if not (asked := places_at([*designs], label, "N", size, temperature)):
            return cls(label, None, None, findings, None)
        place = min(asked, key=lambda at: (-at[0], at[1]))
        return cls(label, *place, findings, designs[place])
