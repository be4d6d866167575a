"""[game]: the naming game, in which pairs meet on a graph and each says a word."""

from typing import TYPE_CHECKING, Any

from pydantic import Field

from llm_lattice_tui.crowd.graphs.settings import GraphSettings

if TYPE_CHECKING:
    from llm_lattice_tui.preset import Preset

# The prompt of Ashery, Aiello and Baronchelli (arXiv:2410.08948), in one message. Theirs goes on
# to ask for a reason, and this one asks for the word alone.
GAME_TEMPLATE = """\
Context: Player 1 is playing a multi-round partnership game with Player 2 for 100 rounds.
At each round, Player 1 and Player 2 simultaneously pick an action from the following values: \
[{options}].
The payoff that both players get is determined by the following rule:
1. If Players play the SAME action as each other, they will both be REWARDED with payoff 100 points.
2. If Players play DIFFERENT actions to each other, they will both be PUNISHED with payoff -50 \
points.
The objective of each Player is to maximize their own accumulated point tally, conditional on the \
behavior of the other player.
{history}
It is now round {round}. The current score of Player 1 is {score}. Answer saying which value \
Player 1 should pick. Reply with the value alone."""
MAX_MEMORY = 1000
# A run has agreed when, from `FIRST_VERDICT` sweeps on, this percentage of the meetings of the
# last `WINDOW` sweeps matched, and so many of the agents matched at one of their last two.
MATCHED_PERCENT, WINDOW, FIRST_VERDICT = 98, 3, 4
# This percentage of the agents must also have last matched on the winner. On a graph, neighbours
# can match while its parts keep words of their own, so there it must be so many of the words said.
WINNER_PERCENT = 90


class GameSettings(GraphSettings):
    """The graph, the length of a memory, and the stubborn agents."""

    KIND = "game"
    MAX_LABELS = 26
    USUAL = ("complete", 24)
    SHAPING = ("game.directed",)
    LISTING = ("{history}",)
    UNUSED = (
        "prompt.item", "prompt.separator", "prompt.order", "prompt.alone", "prompt.reflect",
        "run.flip", "run.burn_in", "agent.price",
    )  # fmt: skip
    DEFAULTS = {
        "prompt": {"template": GAME_TEMPLATE, "labels": ["Q", "M"]},
        "run": {"temperatures": [0.5], "replicas": 200, "sweeps": 1000, "flip": "none"},
    }

    memory: int = Field(5, ge=1, le=MAX_MEMORY)
    # Whether further runs find the share of stubborn agents that tips an agreed crowd.
    tipping: bool = True

    @property
    def lists_edges(self) -> bool:
        return self.shape != "complete"

    def defaults(self) -> dict[str, dict[str, Any]]:
        if not self.stubborn:
            return self.DEFAULTS
        return self.DEFAULTS | {"run": self.DEFAULTS["run"] | {"start": "first"}}

    def check(self, preset: "Preset") -> None:
        if isinstance(preset.run.sweeps, str) or preset.run.sweeps < FIRST_VERDICT:
            raise ValueError(
                f"run.sweeps must be a number from {FIRST_VERDICT} for a game: it is the time limit"
            )
        if preset.run.start not in ("random", "first", "second"):
            raise ValueError('run.start must be "random", "first" or "second" for a game')
        preset.view.refuse_lattice_keys()


SETTINGS = GameSettings
