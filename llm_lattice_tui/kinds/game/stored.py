"""The odds, points and tipping shares that the tables of a results folder hold."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from llm_lattice_tui.agents.recording import logit_jitter
from llm_lattice_tui.kinds.game.memory import Memory, parsed_memory
from llm_lattice_tui.kinds.game.points import (
    Ends,
    Point,
    apart_of,
    point_of,
    share_of,
)
from llm_lattice_tui.kinds.game.policy import COPIES, Odds, chance_jitter, instead_of_unusable
from llm_lattice_tui.kinds.game.settings import GameSettings
from llm_lattice_tui.kinds.game.sway import SWAYS, place_key, squared_sway
from llm_lattice_tui.kinds.game.tables import POLICY, TRIALS
from llm_lattice_tui.kinds.game.tipping import Tipping, Trial, obstacle, tipping_of
from llm_lattice_tui.preset.member import places_of
from llm_lattice_tui.stats.estimate import (
    POINT,
    Estimate,
)
from llm_lattice_tui.study.folder import Folder

# By temperature and member, the odds with each memory that is known.
Policies = dict[tuple[float, str], dict[Memory, Odds]]


def members_in_mode(folder: Folder, mode: str) -> set[str]:
    """Return the names of the members who were asked in this mode."""
    members = folder.manifest.provenance.get("members", {})
    return {name for name, each in members.items() if each.get("mode") == mode}


def is_live(folder: Folder) -> bool:
    return bool(members_in_mode(folder, "live"))


def read_policies(folder: Folder) -> Policies:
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
        jitters = member.name in members_in_mode(folder, "logprobs")
        jitter = jitters * logit_jitter(member.temperature_at(temperature))
        if on_invalid != "retry":
            instead = instead_of_unusable((), words, on_invalid)
            chances = (1 - odds.unusable) * chances + odds.unusable * instead
        values += weight * chances
        # Members may share their replies, so their errors add up in full.
        errors += weight * np.array([each.err for each in alone_of(odds, jitter)])
    return [*map(Estimate, values.tolist(), errors.tolist())]


def _sway(folder: Folder, size: int, temperature: float, turns: float, policies: Policies) -> float:
    """Return the sway of runs with so many turns each.

    Those of an unfinished study, or with a live member, were not counted by memory. So all are
    taken for the noisiest memory's.
    """
    sways = folder.manifest.provenance.get(SWAYS, {})
    if (place := place_key(size, temperature)) in sways:
        return float(sways[place])
    most, live, read = 0.0, members_in_mode(folder, "live"), members_in_mode(folder, "logprobs")
    for member in (each for each in folder.preset.members() if each.name not in live):
        jitter = chance_jitter(member.temperature_at(temperature)) if member.name in read else 0
        for odds in policies.get((temperature, member.name), {}).values():
            if jitter or odds.replies:
                most = max(most, squared_sway(odds, jitter))
    return math.sqrt(turns * most)


def read_points(folder: Folder, policies: Policies) -> list[Point]:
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
        turns = 2 * agents * float(ends.sweeps.mean())
        sway = 0.0 if again else _sway(folder, size, temperature, turns, policies)
        point = point_of(size, temperature, agents, ends, alone, len(labels), again, sway)
        if GameSettings.of(preset).stubborn:
            # Only agreement on the stubborn word ends such a run, so no other has a time.
            turned = [each and _only(each, len(labels) - 1) for each in (ends, again)]
            timed = point_of(
                size, temperature, agents, turned[0] or ends, alone, len(labels), turned[1], sway
            )
            point = replace(point, consensus_time=timed.consensus_time)
        left = own.filter(pl.col("winner") < 0)
        apart = apart_of(left["matches"].to_numpy(), np.array(left["shares"].to_list()))
        fallback = float(np.average(own["fallback"], weights=own["sweeps"]))
        points.append(replace(point, apart=apart, fallback=fallback))
    return points


def _only(ends: Ends, word: int) -> Ends:
    return Ends(np.where(ends.winners == word, word, -1), ends.sweeps)


def read_tippings(folder: Folder, points: Sequence[Point]) -> list[Tipping]:
    """Return the tipping shares, except where the crowd does not agree to begin with."""
    is_steered = bool(GameSettings.of(folder.preset).stubborn)
    wanted = {(each.size, each.temperature) for each in points if each.mostly_agrees or is_steered}
    trials = defaultdict[Any, list[Trial]](list)
    sought = (not obstacle(folder.preset, each.size, live=is_live(folder)) for each in points)
    rows = TRIALS.read(folder.path, needed=folder.manifest.status == "done" and any(sought))
    for size, temperature, *fields in rows.rows():
        if (size, temperature) in wanted:
            trials[size, temperature, fields[0]].append(Trial(*fields))
    return [tipping_of(size, temperature, own) for (size, temperature, _), own in trials.items()]
