"""The warnings on a study of games."""

from collections.abc import Sequence

import numpy as np

from llm_lattice_tui.kinds.game.points import (
    Point,
)
from llm_lattice_tui.kinds.game.stored import Policies
from llm_lattice_tui.kinds.game.tipping import Tipping
from llm_lattice_tui.report.methods import UNUSABLE
from llm_lattice_tui.stats.estimate import (
    Caveat,
    places,
)
from llm_lattice_tui.study.findings import INVALID_SHARE
from llm_lattice_tui.study.folder import Folder

# Where more of the turns than this fall back on the latest meetings, the log does not tell.
MOST_FALLBACK = 0.5


def unfounded_caveat(unfounded: Sequence[Point | Tipping], symbol: str) -> Caveat:
    what = "results" if any(isinstance(each, Point) for each in unfounded) else "tipping shares"
    at = places({(each.size, each.temperature) for each in unfounded}, symbol)
    return Caveat(
        "unfounded",
        f"At {at}, {what} are withheld. In over {MOST_FALLBACK:.0%} of their turns the agents have "
        "memories that the log lacks, so it does not tell what they would do.",
    )


def loses_replies(caveats: Sequence[Caveat]) -> bool:
    """Return whether so many replies are unusable that their loss could pass for a bias."""
    return any(each.code == "invalid-replies" for each in caveats)


def game_caveats(folder: Folder, points: Sequence[Point], policies: Policies) -> list[Caveat]:
    preset, caveats = folder.preset, []
    if cut := [(each.size, each.temperature) for each in points if 0 < each.agreed < each.runs]:
        message = (
            f"At {places(cut, preset.section.symbol)}, some runs met the time limit. The time and "
            "the wins are those of the other runs."
        )
        caveats.append(Caveat("time-limit", message))
    shares = [np.mean([each.unusable for each in known.values()]) for known in policies.values()]
    if (worst := max(shares, default=0)) > INVALID_SHARE:
        fate = {**UNUSABLE, "keep": "counted as the agent's last word"}[preset.prompt.on_invalid]
        message = (
            f"Up to {worst:.0%} of replies are unusable. Each {fate}, so a word that the agents "
            "fail to write will seem to be disliked."
        )
        caveats.append(Caveat("invalid-replies", message))
    return caveats
