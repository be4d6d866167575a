"""What a results folder of games shows."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl

from llm_lattice_tui.agents.logged import LogOrigin
from llm_lattice_tui.agents.recording import logit_jitter
from llm_lattice_tui.base.text import percentage, printable, quoted
from llm_lattice_tui.kinds.game import answer
from llm_lattice_tui.kinds.game.answer import Place, shown_point
from llm_lattice_tui.kinds.game.crowd import starting_word
from llm_lattice_tui.kinds.game.memory import Memory, parsed_memory
from llm_lattice_tui.kinds.game.mirrors import LEAST_DIFFERENCE, Mirrors, mirrors_of
from llm_lattice_tui.kinds.game.points import (
    Bias,
    Ends,
    Point,
    apart_of,
    bias_of,
    point_of,
    share_of,
)
from llm_lattice_tui.kinds.game.policy import COPIES, Odds, instead_of_unusable
from llm_lattice_tui.kinds.game.settings import GameSettings
from llm_lattice_tui.kinds.game.tables import POLICY, TRIALS
from llm_lattice_tui.kinds.game.tipping import TOWARDS, Tipping, Trial, obstacle, tipping_of
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.member import places_of
from llm_lattice_tui.report.kind import Focus, places_at
from llm_lattice_tui.report.methods import UNUSABLE
from llm_lattice_tui.stats.agreement import PlainAnswer
from llm_lattice_tui.stats.estimate import (
    POINT,
    Caveat,
    Estimate,
    Estimates,
    all_columns,
    keyed,
    mean_over_replicas,
    places,
)
from llm_lattice_tui.study.findings import INVALID_SHARE, Findings, no_result, unfinished
from llm_lattice_tui.study.folder import Folder
from llm_lattice_tui.study.states import State, States

# Where more of the turns than this fall back on the latest meetings, the log does not tell.
MOST_FALLBACK = 0.5

# By temperature and member, the odds with each memory that is known.
Policies = dict[tuple[float, str], dict[Memory, Odds]]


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
        preset, policies = folder.preset, _policies(folder)
        points = _points(folder, policies)
        caveats = unfinished(folder, len(folder.finished_runs())) + _caveats(
            folder, points, policies
        )
        tippings = _tippings(folder, points)
        found: list[Point | Tipping] = [*points, *tippings]
        if unfounded := [each for each in found if each.fallback > MOST_FALLBACK]:
            caveats.append(_unfounded(unfounded, preset.section.symbol))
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
            biases[point.size, point.temperature] = bias_of(point, unequal, len(points))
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
        preset, live = self.folder.preset, _is_live(self.folder)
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


def point_row(point: Point, bias: Bias | None, labels: Sequence[str]) -> dict[str, Any]:
    """Return a point as JSON data."""
    row: dict[str, Any] = {"size": point.size, "temperature": point.temperature, "runs": point.runs}
    row |= all_columns({"consensus_fraction": point.consensus_fraction})
    row |= all_columns({"consensus_time": point.consensus_time})
    for name, shares in (("alone", point.alone), ("wins", point.wins)):
        row |= keyed(name, {label: shares[n] if shares else None for n, label in enumerate(labels)})
    counts = zip([*labels, None], [*point.won, point.runs - point.agreed], strict=True)
    row["ended"] = [{"label": label, "runs": runs} for label, runs in counts if runs]
    return row | {"bias": bias and bias.name, "fallback": point.fallback}


def mirror_rows(mirrors: Mirrors, labels: Sequence[str]) -> list[dict[str, Any]]:
    """Return the unequal pairs as JSON data."""
    return [
        {
            "memory": answer.memory_text(each.memory, labels),
            "label": labels[each.word],
            "p": each.chance,
            "image": answer.memory_text(each.image, labels),
            "image_label": labels[each.other],
            "image_p": each.image_chance,
        }
        for each in mirrors.unequal
    ]


def _is_open_contest(preset: Preset) -> bool:
    is_steered = GameSettings.of(preset).stubborn or preset.run.start != "random"
    return not (is_steered or preset.prompt.shuffle_labels)


def _in_mode(folder: Folder, mode: str) -> set[str]:
    """Return the names of the members who were asked in this mode."""
    members = folder.manifest.provenance.get("members", {})
    return {name for name, each in members.items() if each.get("mode") == mode}


def _is_live(folder: Folder) -> bool:
    return bool(_in_mode(folder, "live"))


def _policies(folder: Folder) -> Policies:
    """Return the odds that were measured, and those that a live member's replies give."""
    policies, labels = defaultdict[Any, dict[Memory, Odds]](dict), folder.preset.prompt.labels
    measured = POLICY.read(folder.path, needed=bool(folder.finished_runs()))
    for temperature, member, memory, chances, unusable, replies in measured.rows():
        odds = Odds(np.array(chances), unusable, replies or 0)
        policies[temperature, member][parsed_memory(memory)] = odds
    key = ["temperature", "member", "memory"]
    counts = [
        pl.col("n").filter(pl.col("said") == each).sum().alias(f"{n}")
        for n, each in enumerate(labels)
    ]
    heard = folder.read("counts").group_by(key).agg(pl.col("n").sum(), *counts).sort(key)
    for temperature, member, memory, replies, *tally in heard.rows():
        if usable := sum(tally):
            odds = Odds(np.array(tally) / usable, 1 - usable / replies, usable)
            policies[temperature, member][parsed_memory(memory)] = odds
    return dict(policies)


def alone_of(odds: Odds, jitter: float = 0.0) -> list[Estimate]:
    """Return the chances with one memory, each with the error of its tally or its logit."""
    if not odds.replies:
        return [Estimate(each, jitter * each * (1 - each)) for each in odds.chances.tolist()]
    return [share_of(chance * odds.replies, odds.replies) for chance in odds.chances.tolist()]


def _alone(
    folder: Folder, size: int, temperature: float, policies: Policies
) -> list[Estimate] | None:
    """Return what a random free agent says with no memory."""
    preset, members = folder.preset, folder.preset.members()
    known = [policies.get((temperature, member.name), {}) for member in members]
    words, on_invalid = len(preset.prompt.labels), preset.prompt.on_invalid
    if preset.prompt.shuffle_labels:
        return [Estimate(1 / words, 0.0)] * words
    if not all(() in each for each in known):
        return None
    seats = np.array(places_of(members, preset.section.seats(size)))
    values, errors = np.zeros(words), np.zeros(words)
    for member, weight, own in zip(members, seats / seats.sum(), known, strict=True):
        odds, chances = own[()], own[()].chances
        jitters = member.name in _in_mode(folder, "logprobs")
        jitter = jitters * logit_jitter(member.temperature_at(temperature))
        if on_invalid != "retry":
            instead = instead_of_unusable((), words, on_invalid)
            chances = (1 - odds.unusable) * chances + odds.unusable * instead
        values += weight * chances
        # Members may share their replies, so their errors add up in full.
        errors += weight * np.array([each.err for each in alone_of(odds, jitter)])
    return [*map(Estimate, values.tolist(), errors.tolist())]


def _points(folder: Folder, policies: Policies) -> list[Point]:
    preset, labels = folder.preset, folder.preset.prompt.labels
    word = pl.col("winner").replace_strict(labels, range(len(labels)), default=-1)
    repeats = folder.read("shifts").sort("shift", "replica").with_columns(word)
    repeated, points = repeats.partition_by(POINT, as_dict=True), []
    runs = folder.read("runs").sort(*POINT, "replica").with_columns(word)
    for (size, temperature), own in runs.partition_by(POINT, as_dict=True).items():
        ends, again = Ends(own["winner"].to_numpy(), own["sweeps"].to_numpy()), None
        if (rows := repeated.get((size, temperature))) is not None:
            again = Ends(
                *(rows[name].to_numpy().reshape(COPIES, -1) for name in ("winner", "sweeps"))
            )
        alone, agents = _alone(folder, size, temperature, policies), preset.agents(size)
        point = point_of(size, temperature, agents, ends, alone, len(labels), again)
        if GameSettings.of(preset).stubborn:
            # Only agreement on the stubborn word ends such a run, so no other has a time.
            turned = [each and _only(each, len(labels) - 1) for each in (ends, again)]
            timed = point_of(
                size, temperature, agents, turned[0] or ends, alone, len(labels), turned[1]
            )
            point = replace(point, consensus_time=timed.consensus_time)
        left = own.filter(pl.col("winner") < 0)
        apart = apart_of(left["matches"].to_numpy(), np.array(left["shares"].to_list()))
        fallback = float(np.average(own["fallback"], weights=own["sweeps"]))
        points.append(replace(point, apart=apart, fallback=fallback))
    return points


def _only(ends: Ends, word: int) -> Ends:
    return Ends(np.where(ends.winners == word, word, -1), ends.sweeps)


def _tippings(folder: Folder, points: Sequence[Point]) -> list[Tipping]:
    """Return the tipping shares, except where the crowd does not agree to begin with."""
    is_steered = bool(GameSettings.of(folder.preset).stubborn)
    wanted = {(each.size, each.temperature) for each in points if each.mostly_agrees or is_steered}
    trials = defaultdict[Any, list[Trial]](list)
    sought = (not obstacle(folder.preset, each.size, live=_is_live(folder)) for each in points)
    rows = TRIALS.read(folder.path, needed=folder.manifest.status == "done" and any(sought))
    for size, temperature, *fields in rows.rows():
        if (size, temperature) in wanted:
            trials[size, temperature, fields[0]].append(Trial(*fields))
    return [tipping_of(size, temperature, own) for (size, temperature, _), own in trials.items()]


def _unfounded(unfounded: Sequence[Point | Tipping], symbol: str) -> Caveat:
    what = "results" if any(isinstance(each, Point) for each in unfounded) else "tipping shares"
    at = places({(each.size, each.temperature) for each in unfounded}, symbol)
    return Caveat(
        "unfounded",
        f"At {at}, {what} are withheld. In over {MOST_FALLBACK:.0%} of their turns the agents have "
        "memories that the log lacks, so it does not tell what they would do.",
    )


def _caveats(folder: Folder, points: Sequence[Point], policies: Policies) -> list[Caveat]:
    preset, caveats = folder.preset, []
    if cut := [(each.size, each.temperature) for each in points if 0 < each.agreed < each.runs]:
        message = (
            f"At {places(cut, preset.section.symbol)}, some runs met the time limit. The time and "
            "the wins are those of the other runs."
        )
        caveats.append(Caveat("time-limit", message))
    unrepeated = {each.temperature for each in points if not len(each.consensus_fraction.shifts)}
    sampled = sum(
        each.replies > 0
        for (temperature, member), known in policies.items()
        if temperature in unrepeated and member in _in_mode(folder, "logprobs")
        for each in known.values()
    )
    if sampled:
        message = (
            f"With {sampled:,} of the memories no one token decides the reply, so those were "
            "sampled. The errors leave out their noise."
        )
        caveats.append(Caveat("some-sampled", message))
    shares = [np.mean([each.unusable for each in known.values()]) for known in policies.values()]
    if (worst := max(shares, default=0)) > INVALID_SHARE:
        fate = {**UNUSABLE, "keep": "counted as the agent's last word"}[preset.prompt.on_invalid]
        message = (
            f"Up to {worst:.0%} of replies are unusable. Each {fate}, so a word that the agents "
            "fail to write will seem to be disliked."
        )
        caveats.append(Caveat("invalid-replies", message))
    return caveats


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
