"""What a results folder of games shows."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from llm_lattice_tui.agents.logged import LogOrigin
from llm_lattice_tui.agents.recording import logit_jitter
from llm_lattice_tui.base.text import percentage, printable, quoted
from llm_lattice_tui.crowd.answer import MAY_BE_LOSS
from llm_lattice_tui.kinds.game import answer
from llm_lattice_tui.kinds.game.answer import Place, shown_point
from llm_lattice_tui.kinds.game.caveats import (
    MOST_FALLBACK,
    game_caveats,
    loses_replies,
    unfounded_caveat,
)
from llm_lattice_tui.kinds.game.crowd import starting_word
from llm_lattice_tui.kinds.game.mirrors import LEAST_DIFFERENCE, Mirrors, mirrors_of
from llm_lattice_tui.kinds.game.points import (
    Bias,
    Point,
    bias_of,
)
from llm_lattice_tui.kinds.game.rows import mirror_rows, point_row
from llm_lattice_tui.kinds.game.settings import GameSettings
from llm_lattice_tui.kinds.game.stored import (
    Policies,
    is_live,
    read_points,
    read_policies,
    read_tippings,
)
from llm_lattice_tui.kinds.game.tipping import TOWARDS, Tipping, obstacle
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.report.kind import Focus, places_at
from llm_lattice_tui.stats.agreement import PlainAnswer
from llm_lattice_tui.stats.estimate import (
    POINT,
    Estimates,
    mean_over_replicas,
)
from llm_lattice_tui.study.findings import Findings, no_result, unfinished
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.states import State, States


@dataclass(frozen=True)
class GameFindings(Findings):
    # By size, and then by temperature.
    points: list[Point]
    # Empty where the start, the stubborn or the shuffle decides who wins.
    biases: dict[Place, Bias]
    policies: Policies
    mirrors: dict[tuple[float, str], Mirrors]
    tippings: list[Tipping]

    @classmethod
    def of(cls, folder: Folder) -> Self:
        preset, policies = folder.preset, read_policies(folder)
        points = read_points(folder, policies)
        caveats = unfinished(folder, len(folder.finished_runs()))
        caveats += game_caveats(folder, points, policies)
        tippings = read_tippings(folder, points)
        found: list[Point | Tipping] = [*points, *tippings]
        if unfounded := [each for each in found if each.fallback > MOST_FALLBACK]:
            caveats.append(unfounded_caveat(unfounded, preset.section.symbol))
            points = [each for each in points if each not in unfounded]
            tippings = [each for each in tippings if each not in unfounded]
        word = shown_point(points).favourite if points and len(preset.prompt.labels) > 2 else 0
        jitters = folder.manifest.mode in ("logprobs", "mixed")
        mirrors = {
            (temperature, member): mirrors_of(
                known,
                word,
                max(LEAST_DIFFERENCE, jitters * logit_jitter(temperature)),
                len(policies),
            )
            for (temperature, member), known in policies.items()
        }
        biases = {}
        for point in points if _is_open_contest(preset) else ():
            own = [each for (at, _), each in mirrors.items() if at == point.temperature]
            unequal = [pair for each in own for pair in each.unequal]
            bias = bias_of(point, unequal, len(points))
            if bias.word is not None and loses_replies(caveats):
                bias = Bias("unexplained", bias.word)
            biases[point.size, point.temperature] = bias
        return cls(folder, caveats, points, biases, policies, mirrors, tippings)

    @property
    def settings(self) -> GameSettings:
        return GameSettings.of(self.folder.preset)

    @property
    def labels(self) -> Sequence[str]:
        return self.folder.preset.prompt.labels

    @property
    def limit(self) -> int:
        return int(self.folder.preset.run.sweeps)

    @property
    def answer(self) -> PlainAnswer:
        points, labels, preset = self.points, self.labels, self.folder.preset
        if not points:
            withheld = [each.message for each in self.caveats if each.code == "unfounded"]
            return PlainAnswer(withheld) if withheld else no_result(self.folder)
        symbol, point = self.settings.symbol, shown_point(points)
        if self.settings.stubborn:
            sentences = answer.with_stubborn(points, labels, self.settings, self.limit)
            has_won = all(2 * each.won[-1] > each.runs for each in points)
            return PlainAnswer(sentences, labels[-1] if has_won else None)
        sentences = answer.agreement(points, self.limit, symbol, labels)
        if (word := starting_word(preset.run.start)) is not None:
            return PlainAnswer(sentences + answer.from_agreement(points, labels, word))
        if preset.prompt.shuffle_labels:
            return PlainAnswer(sentences + answer.control(points, labels))
        sentences += answer.who_picks(points, self.biases, labels, symbol)
        word = self.biases[point.size, point.temperature].word
        if word is not None and loses_replies(self.caveats):
            sentences.append(f"That bias {MAY_BE_LOSS}.")
        return PlainAnswer(sentences, None if word is None else labels[word])

    @property
    def notes(self) -> list[str]:
        if not self.points:
            return []
        point, sentences = shown_point(self.points), list[str]()
        for (temperature, member), found in self.mirrors.items():
            who = f"An agent of {quoted(member, 30)}" if self.folder.preset.member else "An agent"
            if temperature == point.temperature and not self.folder.preset.prompt.shuffle_labels:
                sentences += answer.describe_mirrors(found, self.labels, who)
        tipped = [each for each in self.points if self.tipping_at(each)]
        if tipped:
            at = shown_point(tipped)
            sentences += answer.describe_tipping(
                self.tipping_at(at), at, self.points, self.labels, self.limit
            )
        log = LogOrigin.of(self.folder.manifest.provenance)
        return (
            sentences + self._fallbacks() + ([printable(log.credit)] if log and log.credit else [])
        )

    def _fallbacks(self) -> list[str]:
        if not (
            any(each.fallback for each in self.points) or any(t.fallback for t in self.tippings)
        ):
            return []
        shares = f"{percentage(max(each.fallback for each in self.points))} of the turns"
        if self.tippings:
            most = max(each.fallback for each in self.tippings)
            shares += f", and {percentage(most)} of those that found a tipping share"
        return [
            f"A memory that the log lacks falls back on its latest meetings. At worst, that was in "
            f"{shares}."
        ]

    @property
    def details(self) -> list[str]:
        preset, live = self.folder.preset, is_live(self.folder)
        reasons = {obstacle(preset, each.size, live=live): each.size for each in self.points[::-1]}
        return [
            f"No tipping share is given at {self.settings.symbol} = {size:,}: {reason}."
            for reason, size in reasons.items()
            if reason
        ]

    def tipping_at(self, point: Point) -> list[Tipping]:
        return [each for each in self.tippings if each[:2] == (point.size, point.temperature)]

    def estimates(self) -> Estimates:
        shown = shown_point(self.points) if self.points else None
        bias = self.biases.get((shown.size, shown.temperature)) if shown else None
        return {
            "points": [
                point_row(each, self.biases.get((each.size, each.temperature)), self.labels)
                for each in self.points
            ],
            "tipping": [row for point in self.points for row in self._tipping_rows(point)],
            "mirrors": [
                {"temperature": temperature, "member": member} | row
                for (temperature, member), found in self.mirrors.items()
                for row in mirror_rows(found, self.labels)
            ],
            "conclusion": self.answer_document() | {"bias": bias and bias.name},
        }

    def _tipping_rows(self, point: Point) -> list[dict[str, Any]]:
        rows, both = [], self.tipping_at(point)
        for tipping in both:
            counts = {"": tipping.agents, "_lower": tipping.lower, "_upper": tipping.upper}
            shares = {f"share{end}": count / point.agents for end, count in counts.items()}
            back = next((each for each in both if each is not tipping), None)
            outlasts = None
            if back and tipping.agents < math.inf and (back.lower > 0 or back.upper == 0):
                outlasts = back.lower > 0
            rows.append(
                {
                    "size": point.size,
                    "temperature": point.temperature,
                    "towards": TOWARDS[tipping.word],
                }
                | {name: None if share == math.inf else share for name, share in shares.items()}
                | {"agents": None if tipping.agents == math.inf else int(tipping.agents)}
                | {"outlasts": outlasts, "sweeps": self.limit, "method": "runs"}
                | {"fallback": tipping.fallback}
            )
        return rows

    def states(self) -> States:
        found, words = {}, len(self.labels)
        runs = self.folder.read("runs").partition_by(POINT, as_dict=True)
        for point in self.points:
            shares = np.array(runs[point.size, point.temperature]["shares"].to_list())
            lean, order = (
                (words * s - 1) / (words - 1) for s in (shares[:, 0], shares.max(axis=1))
            )
            measures = {"lean": mean_over_replicas(lean), "order": mean_over_replicas(order)}
            if point.wins:
                shifts = point.wins[0].shifts * words / (words - 1)
                measures["lean"] = replace(measures["lean"], shifts=shifts)
            # A run that starts agreed stops at once, so it cannot show that its start lasts.
            is_brief = self.folder.preset.run.start != "random" and not self.settings.stubborn
            sweeps = (0 if is_brief else self.limit, self.limit)
            at_first = int((lean > 0).sum())
            found[point.size, point.temperature] = State(
                measures, point.runs, at_first, sweeps, point.agreed
            )
        return found


def _is_open_contest(preset: Preset) -> bool:
    is_steered = GameSettings.of(preset).stubborn or preset.run.start != "random"
    return not (is_steered or preset.prompt.shuffle_labels)


@dataclass(frozen=True)
class GameFocus(Focus):
    findings: GameFindings

    @classmethod
    def on(
        cls, findings: GameFindings, label: str, size: int | None, temperature: float | None
    ) -> Self:
        by_place = {(each.size, each.temperature): each for each in findings.points}
        chosen = places_at([*by_place], label, findings.settings.symbol, size, temperature)
        if not chosen:
            return cls(label, None, None, findings)
        point = shown_point([by_place[each] for each in chosen])
        return cls(label, point.size, point.temperature, findings)

    @property
    def line(self) -> list[Point]:
        """The points at the temperature in focus."""
        return [each for each in self.findings.points if each.temperature == self.temperature]
