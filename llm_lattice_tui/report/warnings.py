"""Each warning in one line, for a short report. A full one has the whole message."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from llm_lattice_tui.base.text import printable, shortened
from llm_lattice_tui.stats.estimate import Caveat

# What stands for a message that is too long for its line.
SHORT = {
    "as-printed": "A probe leaves out shuffles, the outside field and on_invalid; a run has them.",
    "censored": "Some runs met the time limit, so their mean time is only a lower bound.",
    "coarse-grid": "The peak of χ falls between the temperatures, so γ/ν is withheld.",
    "few-replicas": "There are too few replicas for some error bars.",
    "few-sizes": "There are too few sizes with a peak of χ to fit an exponent.",
    "invalid-replies": "In places, over 10% of the replies are unusable.",
    "jitter": "The error bars of these older runs were too small, and are withheld.",
    "late-label": "High T is withheld for late labels; set agent.mode=sampled.",
    "no-consensus": "Some groups can get trapped short of consensus.",
    "no-crossing": "No critical temperature shows in these runs.",
    "no-entropy": "The entropy production cannot be given everywhere.",
    "no-exponents": "The exponents at T_c need more sizes, closer temperatures or longer runs.",
    "no-tau": "In places the runs are too short to give τ, the autocorrelation time.",
    "non-monotonic": "β rises again with the size, so no one critical size parts the groups.",
    "nonlinear": "In places no straight line fits the updates, so that fit is withheld.",
    "one-sided": "Some curves cover one side only, so their β is withheld.",
    "own-prompt": "Nothing here knows the right answer: following evidence counts as bias.",
    "peak-at-edge": "χ is largest at an end of the grid; try more temperatures there.",
    "poor-fit": "Some curves are far from a tanh, so their β or bias is withheld.",
    "pooled": "Temperatures were pooled, which can look like coupling.",
    "saturated": "In places the agents always answer alike, so values are missing or bounds.",
    "sector-mismatch": "The runs with and without the flip disagree, which distorts the results.",
    "short-run": "Some runs are too short to give χ; raise run.sweeps.",
    "shuffled": "The labels were swapped at random, which hides the model's bias.",
    "sizes-left-out": "The exponents leave out sizes that need closer temperatures or longer runs.",
    "steered": "The crowd was steered, so its lean is not the agents' doing alone.",
    "two-bins": "Fits on only two values of k are withheld.",
    "uncertain-time": "Some exact times are uncertain by over a factor of 3.",
    "unsettled": "Some runs had not settled, so their χ is withheld; raise run.sweeps.",
    "unusable": "In places the agents will not answer with a label.",
}
# Other kinds use these codes for other causes. The gist fits only a message with this word.
ONLY_WITH = {"poor-fit": "tanh", "pooled": "window", "short-run": "χ"}


def _gist(caveat: Caveat) -> str | None:
    return SHORT.get(caveat.code) if ONLY_WITH.get(caveat.code, "") in caveat.message else None


def one_line(caveat: Caveat, width: int) -> str:
    """Return the message if it fits this width, and else its gist."""
    message = printable(caveat.message)
    if len(message) <= width:
        return message
    return _gist(caveat) or shortened(message.partition(". ")[0].rstrip(".") + ".", width)


def merged(caveats: Mapping[str, Sequence[Caveat]]) -> list[Caveat]:
    """Return one warning for each code among those of several studies, which go by label."""
    by_code = defaultdict[str, dict[str, str]](dict)
    for label, own in caveats.items():
        for each in own:
            by_code[each.code].setdefault(label, each.message)
    found = []
    for code, messages in by_code.items():
        label, message = next(iter(messages.items()))
        if len(messages) == 1:
            message = f"{label}: {message}"
        elif len(set(messages.values())) > 1:
            for_all = f"In {len(messages):,} studies, as in {label}: {message}"
            message = _gist(Caveat(code, message)) or for_all
        found.append(Caveat(code, message))
    return found
