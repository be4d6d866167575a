"""What a scan shows, in plain words."""

from collections.abc import Sequence
from itertools import groupby
from typing import Any

from llm_lattice_tui.base.text import listed
from llm_lattice_tui.report.scan.focus import ScanFocus, value_text
from llm_lattice_tui.stats.agreement import AGREED
from llm_lattice_tui.study.scans import Line, Loop
from llm_lattice_tui.study.states import State, changes_of_side


def answer(focus: ScanFocus) -> list[str]:
    """Return the loop if there are both starts, the switches, and where the crowd agrees."""
    lines, agreement = focus.branches, _agreement(focus)
    sides = [_sides(focus, line) for line in lines]
    if len(lines) > 1 and len(set(sides)) == 1:
        sides = [f"From every start, {sides[0]}"]
    elif len(lines) > 1:
        sides = [
            f'From the start "{line.start}", {text}'
            for line, text in zip(lines, sides, strict=True)
        ]
    sides = [text[0].upper() + text[1:] for text in sides]
    sides = [f"{text.removesuffix('.')}{_only_at(focus)}." for text in sides]
    if loop := focus.loop:
        return [_loop(focus, loop), *sides, agreement]
    return [*sides, agreement] if any(line.switch for line in lines) else [agreement, *sides]


def run_length(states: Sequence[State]) -> str:
    shortest = min(each.sweeps[0] for each in states)
    longest = max(each.sweeps[1] for each in states)
    least = f"{shortest:,} to " if 0 < shortest < longest else ""
    return f"runs of {least}{longest:,} sweeps"


def _where(focus: ScanFocus, chosen: Sequence[Any], among: Sequence[Any]) -> str:
    """Return some of the key's values in words, with neighbours joined into ranges."""
    key, parts = focus.key, []
    for inside, group in groupby(among, lambda value: value in chosen):
        texts = [value_text(key, value) for value in group]
        if inside:
            parts += [f"{texts[0]} to {texts[-1]}"] if key.numeric and len(texts) > 2 else texts
    if len(parts) > 5:
        return f"{len(chosen)} of the {len(among)} values of {key.name}"
    return f"{key.name} = {listed(parts)}"


def _only_at(focus: ScanFocus) -> str:
    """Return the size and the temperature that the answer is about, where the scan has others."""
    lines, parts = focus.scan.lines, []
    if any(line.size != focus.size for line in lines):
        parts.append(f"{focus.symbol} = {focus.size}")
    if any(line.temperature != focus.temperature for line in lines):
        parts.append(f"T = {focus.temperature:.4g}")
    parts += focus.held(focus.branches[0].fixed)
    return f" (at {', '.join(parts)})" if parts else ""


def _agreement(focus: ScanFocus) -> str:
    """Return at which values every run agrees, and at which only some do."""
    key, states = focus.key, dict[int, list[State]]()
    for line in focus.branches:
        for value, state in zip(line.values, line.states, strict=True):
            states.setdefault(key.values.index(value), []).append(state)
    values, always, partly = [], [], []
    agreed_in_part = runs_in_part = 0
    for index, own in sorted(states.items()):
        agreed, runs = sum(each.agreed for each in own), sum(each.runs for each in own)
        values.append(key.values[index])
        if agreed == runs:
            always.append(key.values[index])
        elif agreed:
            partly.append(key.values[index])
            agreed_in_part += agreed
            runs_in_part += runs
    at = _only_at(focus)
    if not (always or partly):
        return f"The crowd agrees at no value of {key.name}{at}."
    if len(always) == len(values):
        return f"The crowd agrees at every value of {key.name}{at}."
    clauses = [f"at {_where(focus, always, values)}"] if always else []
    if partly:
        some = f"in only {agreed_in_part:,} of the {runs_in_part:,} runs"
        clauses.append(f"{some} at {_where(focus, partly, values)}")
    if len(always) + len(partly) < len(values):
        clauses.append("not at the other values")
    *first, last = clauses
    return f"The crowd agrees {', '.join([*first, f'and {last}']) if first else last}{at}."


def _sides(focus: ScanFocus, line: Line) -> str:
    """Return a clause on where the crowd switches, or on why no switch is given."""
    key, names = focus.key, focus.sides
    changes = changes_of_side(line.states)
    if switch := line.switch:
        before = line.states[changes[0][0]].side
        return (
            f"the crowd switches from {names[before]} to {names[-before]} near {key.name} = "
            f"{switch.value:z.3g}, between {switch.lower:z.6g} and {switch.upper:z.6g}."
        )
    if len(line.values) == 1:
        return f"there are runs only at {_where(focus, line.values, line.values)}."
    leans = [each for each in line.measure("lean") if each]
    if any(each.err is None for each in leans):
        return "there are too few runs to tell which side the crowd takes; raise run.replicas."
    held = {
        side: [v for v, state in zip(line.values, line.states, strict=True) if state.side == side]
        for side in names
    }
    clauses = [
        f"to {names[side]} at "
        + ("every value" if values == line.values else _where(focus, values, line.values))
        for side, values in held.items()
        if values
    ]
    leaning = f"leans {', and '.join(clauses)}" if clauses else "has no clear lean"
    if not key.numeric:
        return f"the crowd {leaning}."
    if len(changes) > 1:
        return f"there is no one switch: the crowd changes sides {len(changes)} times."
    if changes:
        return (
            "the crowd changes sides, but so few runs could do that by chance. No switch is "
            "given; raise run.replicas."
        )
    sides_agreed_on = {each.value > 0 for each in leans if abs(each.value) > AGREED}
    if clauses and len(sides_agreed_on) == 2:
        return f"the crowd {leaning}. Elsewhere its runs differ too much to give a switch."
    if not clauses and any(state.agreed for state in line.states):
        return "these runs cannot tell whether the crowd switches: it has no clear lean."
    return f"the crowd never switches in this scan: it {leaning}."


def _may_part(from_first: State, from_second: State) -> bool:
    """Return whether, within 2σ, the crowd may agree on the label of either start."""
    first, second = (each.measures["lean"] for each in (from_first, from_second))
    if first.err is None or second.err is None:
        return True
    return min(first.value + 2 * first.err, 2 * second.err - second.value) >= AGREED


def _loop(focus: ScanFocus, loop: Loop) -> str:
    states = [state for _, *both in loop.pairs for state in both]
    if not states:
        return "No value has runs from both starts yet, so no hysteresis loop can show."
    if not (open_at := loop.open_at):
        if any(not each.sweeps[0] for each in states):
            return "A group that starts unanimous stops at once, so no hysteresis loop can show."
        if any(_may_part(first, second) for _, first, second in loop.pairs):
            at = _only_at(focus)
            return f"There are too few runs to tell whether there is a hysteresis loop{at}."
        return (
            f"There is no hysteresis loop in {run_length(states)}{_only_at(focus)}: at no value of "
            f"{focus.key.name} does the crowd clearly stay with both starts."
        )
    where = _where(focus, open_at, [value for value, *_ in loop.pairs])
    if not focus.key.numeric:
        return f"In {run_length(states)}, the start picks the answer at {where}{_only_at(focus)}."
    one, other, width = loop.first.switch, loop.second.switch, ""
    if one and other:
        low, high = sorted([one, other], key=lambda each: each.value)
        least, most = max(0, high.lower - low.upper), high.upper - low.lower
        width = f", {least:.3g} to {most:.3g} wide"
    return (
        f"There is a hysteresis loop{width} in {run_length(states)}: the start picks the answer "
        f"at {where}{_only_at(focus)}. Longer runs narrow it."
    )
