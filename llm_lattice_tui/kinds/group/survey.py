"""One short answer on the curves of many models or topics."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from llm_lattice_tui.base.text import counted, listed, shortened
from llm_lattice_tui.crowd.verdict import Verdict
from llm_lattice_tui.kinds.group.fits import FittedGroups
from llm_lattice_tui.kinds.group.force import Force
from llm_lattice_tui.kinds.group.stubborn import from_paper, share_text
from llm_lattice_tui.kinds.group.tipping import SWEEPS, Share, Tipping
from llm_lattice_tui.kinds.group.tipping_report import share_cells, tipping_key
from llm_lattice_tui.report.document import NONE, Chapter, Listing, place_cells, short_cell
from llm_lattice_tui.report.plot import Axis, Curve, Gallery, Plot, floats
from llm_lattice_tui.report.warnings import SHORT
from llm_lattice_tui.stats.agreement import SPIN_LABELS
from llm_lattice_tui.stats.estimate import Caveat

BY_MODEL_KEY = (
    "β, |bias| and tips are medians. holds: curves on which a group stays at either label.\n"
    "tips: the stubborn share that flips those, in the easier and in the harder direction."
)


@dataclass(frozen=True)
class SurveyRow:
    """One curve: a model on a topic, at one size and temperature."""

    fit: FittedGroups
    force: Force
    tipping: Tipping | None
    verdict: Verdict | None

    @property
    def held(self) -> int | None:
        """At how many labels a unanimous group stays, or None if the errors leave that open."""
        if not self.tipping:
            return None
        bounds = [share.bounds for share in self.tipping.shares]
        if any(lower == 0 < upper for lower, upper in bounds):
            return None
        return sum(lower > 0 for lower, _ in bounds)


SURVEY_PLOTS = Gallery[Sequence[SurveyRow]]()


def chapter_of(fits: Sequence[FittedGroups]) -> Chapter:
    """Return one chapter on all the curves, with a table by model and one of every curve."""
    entries = [
        SurveyRow(fit, force, fit.groups.tippings.get(place), fit.groups.verdicts.get(place))
        for fit in fits
        for force in fit.groups.forces
        for place in [(force.size, force.temperature)]
    ]
    counts = {"model": len({each.model or each.name for each in fits})}
    counts["topic"] = len({each.topic for each in fits} - {None})
    counts["size"] = len({each.force.size for each in entries} - {None})
    warnings = [[each.name, c.code, c.message] for each in fits for c in each.caveats]
    if any(each.topic for each in fits):
        summary = _by_model(entries)
    else:
        summary = _curves(_nearest_to_paper(entries), "Each model at the size nearest to 50")
    return Chapter(
        counted(len(entries), "adoption curve"),
        " · ".join(counted(count, noun) for noun, count in counts.items() if count),
        _caveats(fits),
        [_verdicts(entries), *_tipping(entries)],
        [
            _curves(entries, "Every curve"),
            Listing("Every warning", ["study", "code", "message"], warnings, prose=True),
        ],
        plots=partial(SURVEY_PLOTS.draw, entries),
        summary=summary,
    )


def _verdicts(entries: Sequence[SurveyRow]) -> str:
    names = Counter(each.verdict.name if each.verdict else "without a verdict" for each in entries)
    if not names:
        return "There is no verdict: these files hold no curve."
    tally = listed(
        f"{count:,} {'is' if count == 1 else 'are'} {n}" for n, count in names.most_common()
    )
    return f"Of {counted(len(entries), 'curve')}, {tally}."


def _tipping(entries: Sequence[SurveyRow]) -> list[str]:
    known = [each for each in entries if each.tipping]
    fates = {
        2: "{} keep a unanimous group at either label, so that a flip outlasts the stubborn",
        1: "{} keep it at one label only",
        0: f"{{}} let its majority change by chance within {SWEEPS} sweeps",
        None: "for {} the errors leave that open",
    }
    held = Counter(each.held for each in known)
    clauses = "; ".join(text.format(f"{held[n]:,}") for n, text in fates.items() if held[n])
    sentences = [f"Of the {len(known):,} with a tipping share, {clauses}."] if known else []
    if held[2]:
        easier, harder = _median_shares(known)
        sentences.append(
            f"Where it holds either label, the median share of stubborn agents that flips it is "
            f"{easier} in the easier direction, and {harder} in the harder."
        )
    return sentences


def _median_shares(entries: Sequence[SurveyRow]) -> list[str]:
    pairs = [
        sorted(share.value for share in each.tipping.shares)
        for each in entries
        if each.tipping and each.held == 2
    ]
    if not pairs:
        return [NONE, NONE]
    return [share_text(Share(float(each))) for each in np.median(pairs, axis=0)]


def _models(entries: Sequence[SurveyRow]) -> dict[str, list[SurveyRow]]:
    found = defaultdict(list)
    for each in entries:
        found[each.fit.model or each.fit.name].append(each)
    return found


def _nearest_to_paper(entries: Sequence[SurveyRow]) -> list[SurveyRow]:
    nearest: dict[str, SurveyRow] = {}
    for each in sorted(entries, key=lambda e: (e.force.temperature or 0, from_paper(e.force.size))):
        nearest.setdefault(each.fit.name, each)
    return sorted(nearest.values(), key=lambda each: -_beta(each.force))


def _beta(force: Force) -> float:
    """Return the paper's β to sort by, even if it is withheld. That of a step is infinite."""
    force = force.literal or force
    if force.beta:
        return force.beta.value
    return math.inf * force.step if force.step else 0


def _by_model(entries: Sequence[SurveyRow]) -> Listing:
    def median(values: list[float]) -> str:
        return f"{np.median(values):z.2f}" if values else NONE

    rows = []
    for model, own in _models(entries).items():
        fitted = [(e.force.beta_with_bias, e.force.bias) for e in own]
        sizes = sorted({each.force.size for each in own if each.force.size})
        easier, harder = _median_shares(own)
        rows.append(
            {
                "model": shortened(model, 26),
                "N": "–".join(map(str, dict.fromkeys(sizes[:1] + sizes[-1:]))) or NONE,
                "curves": f"{len(own):,}",
                "β with a bias": median([beta.value for beta, _ in fitted if beta]),
                "|bias|": median([abs(bias.value) for _, bias in fitted if bias]),
                "cooperative": str(
                    sum(bool(e.verdict and e.verdict.name == "cooperative") for e in own)
                ),
                "holds": str(sum(each.held == 2 for each in own)),
                "tips": NONE if easier == NONE else f"{easier}, {harder}",
            }
        )
    return Listing.of("By model", rows, BY_MODEL_KEY)


def _curves(entries: Sequence[SurveyRow], title: str) -> Listing:
    every = [each.tipping for each in entries if each.tipping]
    # A topic's bias is real, so the fit that ignores it would mislead.
    topics = any(each.fit.topic for each in entries)
    rows = [
        {
            "": each.fit.name,
            **dict(zip("NT", place_cells(each.force.size, each.force.temperature), strict=True)),
            "β": NONE if topics else short_cell(each.force.beta),
            "β with a bias": short_cell(each.force.beta_with_bias) if topics else NONE,
            "bias": short_cell(each.force.bias) if topics else NONE,
            **share_cells(each.tipping, every, SPIN_LABELS),
            "verdict": each.verdict.name if each.verdict else NONE,
        }
        for each in entries
    ]
    return Listing.of(
        title, rows, "\n".join(["β: how much an agent follows the others.", *tipping_key(every)])
    )


def _caveats(fits: Sequence[FittedGroups]) -> list[Caveat]:
    """Return one warning for each code, with the number of studies that have it."""
    by_code = defaultdict[str, dict[str, str]](dict)
    for fit in fits:
        for each in fit.caveats:
            by_code[each.code].setdefault(fit.name, each.message)
    found = []
    for code, messages in by_code.items():
        first = next(iter(messages.values()))
        gist = first if code in ("pooled", "copied-file") else SHORT.get(code, first)
        found.append(Caveat(code, f"{gist} ({len(messages):,} of {len(fits):,})"))
    return found


@SURVEY_PLOTS.plot(
    "plane",
    "Force and bias",
    "The majority force and the bias of each curve that has a finite fit. Between the lines, a "
    "very large group with such a curve stays at either label; outside, at one at most.",
)
def plane(entries: Sequence[SurveyRow]) -> Plot:
    curves = []
    for model, own in _models(entries).items():
        pairs = [(each.force.beta_with_bias, each.force.bias) for each in own]
        fitted = floats([(beta.value, bias.value) for beta, bias in pairs if beta and bias])
        if len(fitted):
            curves.append(Curve(model, fitted[:, 0], fitted[:, 1], style="points"))
    if curves:
        beta = np.geomspace(1, max(2, *(curve.x.max() for curve in curves)), 60)
        # Where tanh(βm + bias) touches m.
        m = np.sqrt(1 - 1 / beta)
        edge = beta * m - np.arctanh(m)
        both = np.append(beta[::-1], beta), np.append(-edge[::-1], edge)
        curves.append(Curve("spinodal", *both, style="fit", colour=6))
    x = Axis("β with a bias", reach=(0,), name="majority force")
    return Plot(curves, x, Axis("bias"), "Force and bias")


@SURVEY_PLOTS.plot(
    "tipping-both-ways",
    "Tipping both ways",
    "Each curve's tipping share towards each label, as measured. A curve off both axes keeps a "
    "flip either way. A share of over half is drawn at 55%.",
)
def both_ways(entries: Sequence[SurveyRow]) -> Plot:
    curves = []
    for model, own in _models(entries).items():
        shares = [[min(s.value, 0.55) for s in e.tipping.shares] for e in own if e.tipping]
        if shares:
            x, y = 100 * floats(shares).T
            curves.append(Curve(model, x, y, style="points"))
    x_axis, y_axis = (Axis(f"stubborn share to {label} (%)", reach=(0, 1)) for label in SPIN_LABELS)
    return Plot(curves, x_axis, y_axis, "Tipping both ways")
