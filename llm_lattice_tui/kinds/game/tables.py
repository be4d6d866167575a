"""The tables of a study of games."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.kinds.game.memory import memory_key
from llm_lattice_tui.kinds.game.playing import GameResult
from llm_lattice_tui.kinds.game.policy import GamePolicy
from llm_lattice_tui.kinds.game.settings import WINDOW
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.study.tables import Columns, Layout, Schemas, SideTable, stacked, typed

_RUN = {"size": pl.Int32, "temperature": pl.Float64, "replica": pl.Int32}
# The share of the meetings that matched, and each word's share of those said.
_SAID = {"matches": pl.Float64, "shares": pl.List(pl.Float64)}
# The winner is null for a run that did not agree.
_END = {"sweeps": pl.Int64, "winner": pl.String}

FORMAT_3: Schemas = {
    "series": {**_RUN, "sweep": pl.Int64, **_SAID},
    "updates": {
        **_RUN,
        "step": pl.Int64,
        **dict.fromkeys(["agent", "partner"], pl.Int32),
        **dict.fromkeys(["choice", "partner_choice", "reply", "partner_reply"], pl.String),
    },
    # A live member's replies. The word is null for those that were unusable.
    "counts": {**_RUN, **dict.fromkeys(["member", "memory", "said"], pl.String), "n": pl.Int64},
    "shifts": {**_RUN, "shift": pl.Int32, **_END},
    "runs": {
        **_RUN,
        "agents": pl.Int32,
        **_END,
        **_SAID,
        "fallback": pl.Float64,
    },
}
# Each member's odds among usable replies, with each memory that is known.
POLICY = SideTable(
    "policy",
    {
        "temperature": pl.Float64,
        "member": pl.String,
        "memory": pl.String,
        "p": pl.List(pl.Float64),
        "p_invalid": pl.Float64,
        "replies": pl.Int64,
    },
)
POLICY_KEY = ["temperature", "member", "memory"]
# The runs that found the tipping shares. `copy` is 0 for the odds as measured.
TRIALS = SideTable(
    "tipping",
    {
        "size": pl.Int32,
        "temperature": pl.Float64,
        "towards": pl.String,
        **dict.fromkeys(["copy", "stubborn", "runs", "flipped"], pl.Int32),
        "fallback": pl.Float64,
    },
)


class GameLayout(Layout):
    SCHEMAS: ClassVar[dict[int, Schemas]] = {3: FORMAT_3}
    RUN_TABLES = ("series", "updates", "counts", "shifts", "runs")
    RUN_ID = RunId
    SIDE_TABLES: ClassVar[dict[str, SideTable]] = {"policy": POLICY, "tipping": TRIALS}

    def batch_tables(self, mode: str | None) -> set[str]:
        return set(self.RUN_TABLES)

    def row_count(self, result: GameResult) -> int:
        return result.series.size + (0 if result.log is None else len(result.log))

    def rows(self, table: str, results: Sequence[GameResult]) -> pl.DataFrame:
        if table == "runs":
            return self._runs(results)
        if table == "series":
            return self._series(results)
        columns = {"updates": self._updates, "counts": self._counts, "shifts": self._shifts}[table]
        return stacked(self.schemas[table], _RUN, [(each.run, columns(each)) for each in results])

    def _words(self, indices: ArrayLike) -> Any:
        """Return the labels with these indices, and None for the −1 of a run that did not agree."""
        return np.array([*self.preset.prompt.labels, None], object)[np.asarray(indices)]

    def _runs(self, results: Sequence[GameResult]) -> pl.DataFrame:
        settings = self.preset.section
        agents = np.array([settings.agents(each.run.size) for each in results])
        free = np.array([settings.seats(each.run.size) for each in results])
        sweeps = np.array([each.sweeps for each in results])
        windows = np.array([each.window for each in results]) / (WINDOW * agents[:, None])
        columns = {
            "agents": agents,
            "sweeps": sweeps,
            "winner": pl.Series(
                self._words([each.winner for each in results]).tolist(), dtype=pl.String
            ),
            "matches": windows[:, -1],
            "shares": windows[:, :-1] / 2,
            "fallback": np.array([each.fallbacks for each in results]) / (2 * free * sweeps),
        }
        keys = pl.DataFrame([each.run for each in results], _RUN, orient="row")
        return typed(self.schemas["runs"], keys.hstack(pl.DataFrame(columns)))

    def _series(self, results: Sequence[GameResult]) -> pl.DataFrame:
        counts = np.concatenate([each.series for each in results])
        said = counts[:, :-1].sum(axis=1, keepdims=True)
        columns = {
            "sweep": np.concatenate([each.kept for each in results]),
            "matches": 2 * counts[:, -1] / said[:, 0],
            "shares": counts[:, :-1] / said,
        }
        keys = pl.DataFrame([each.run for each in results], _RUN, orient="row")
        rows = np.repeat(np.arange(len(results)), [len(each.kept) for each in results])
        return typed(self.schemas["series"], keys[rows].hstack(pl.DataFrame(columns)))

    def _updates(self, result: GameResult) -> Columns:
        if result.log is None:
            return {}
        agents, partners, own, other = result.log.T
        columns = {"step": np.arange(len(agents)), "agent": agents, "partner": partners}
        columns |= {"choice": self._words(own), "partner_choice": self._words(other)}
        if result.turns:
            texts = np.array(
                [t.answers[-1].reply.text if t.answers else None for t in result.turns]
            )
            columns |= {
                "reply": texts[::2].astype(object),
                "partner_reply": texts[1::2].astype(object),
            }
        return columns

    def _counts(self, result: GameResult) -> Columns:
        if not result.turns:
            return {}
        labels = dict(enumerate(self.preset.prompt.labels))
        heard = Counter(
            (turn.member, memory_key(turn.memory), None if option is None else labels[option])
            for turn in result.turns
            for option, _ in turn.answers
        )
        members, memories, words = np.array([*heard], object).reshape(-1, 3).T
        return {"member": members, "memory": memories, "said": words, "n": [*heard.values()]}

    def _shifts(self, result: GameResult) -> Columns:
        if not result.repeats:
            return {}
        winners, sweeps = result.repeats
        return {"shift": np.arange(len(sweeps)), "sweeps": sweeps, "winner": self._words(winners)}


LAYOUT = GameLayout


def policy_rows(temperature: float, policy: GamePolicy) -> pl.DataFrame:
    """Return the odds that the policy knows, without those that stand in for others."""
    known = {memory: odds for memory, odds in [*policy.known.items()] if odds.stand_in is None}
    columns = {
        "memory": [*map(memory_key, known)],
        "p": np.reshape(
            [each.chances for each in known.values()], (-1, len(policy.prompts.labels))
        ),
        "p_invalid": [each.unusable for each in known.values()],
        "replies": pl.Series([each.replies or None for each in known.values()], dtype=pl.Int64),
    }
    place = {
        "member": pl.lit(policy.prompts.member.name),
        "temperature": pl.lit(temperature, pl.Float64),
    }
    return typed(POLICY.schema, pl.DataFrame(columns).with_columns(**place))


def keep_policies(folder: Path, parts: Sequence[pl.DataFrame]) -> None:
    """Add odds to those in the folder, with which they must agree."""
    held = POLICY.read(folder, needed=False)
    rows = pl.concat([held.clear(), *parts])
    both = rows.join(held, on=POLICY_KEY)
    if ((both["p"] - both["p_right"]).explode().abs() > 1e-9).any():
        raise LatticeError(
            f"the replies in {folder} are lost or damaged, and new ones differ from those behind "
            "the finished runs; restore them, or give --out another folder"
        )
    POLICY.write(folder, pl.concat([held, rows]).unique(POLICY_KEY, keep="first").sort(POLICY_KEY))
