"""What the chain predicts of the stubborn agents on the Live screen, in few words."""

import math
from collections.abc import Sequence

from llm_lattice_tui.analysis.group.tipping import Tipping
from llm_lattice_tui.analysis.group.tipping_words import chance_text, share_text
from llm_lattice_tui.live.group.crowd import GroupSnapshot
from llm_lattice_tui.text import quoted

LASTS = {True: "A flip outlasts them.", False: "A flip fades without them.", None: ""}


def prediction(snapshot: GroupSnapshot, labels: Sequence[str]) -> str:
    """Return the stubborn agents' chance of a flip, or nothing if there have been none."""
    if not snapshot.steered:
        return ""
    tipping, side = snapshot.tipping, snapshot.stubborn_side
    label = quoted(labels[side], 12)
    if not snapshot.pins:
        return "None is stubborn." + (
            f" A flip to {label} {_takes(tipping, side)}" if tipping else ""
        )
    text = f"{snapshot.pins:,} stubborn × at {label}"
    if not tipping:
        return f"{text}."
    if snapshot.flip_chance is not None:
        chance = chance_text(snapshot.flip_chance)
        text += f" flip {chance} of unanimous groups in {tipping.sweeps:,} sweeps"
    return f"{text}. Tipping {_takes(tipping, side)} {LASTS[tipping.outlasts(side)]}".strip()


def _takes(tipping: Tipping, side: int) -> str:
    if not tipping.exact:
        return f"takes {share_text(tipping.shares[side])}."
    words = (
        "over half" if end == math.inf else f"{round(end * tipping.size):,}" if end else "none"
        for end in tipping.shares[side].bounds
    )
    return f"takes {' to '.join(dict.fromkeys(words))}."
