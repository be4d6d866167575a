"""The words of a stored run's agents, from its log of meetings or by repeating it."""

from typing import Any

import numpy as np
import polars as pl

from llm_lattice_tui.base.arrays import Ints
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.kinds.game.playing import new_game
from llm_lattice_tui.kinds.game.source import GameSource
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset.grid import RunId
from llm_lattice_tui.preset.loading import build_preset
from llm_lattice_tui.study.folder import RECORDING, Folder
from llm_lattice_tui.study.pictures import after_updates


def replay(folder: Folder, run: RunId, log: pl.DataFrame, series: pl.DataFrame) -> Ints | None:
    """Return the word that each agent said last, or −1 for one who has met nobody."""
    if log.is_empty():
        try:
            return _repeated(folder, run, series.row(-1, named=True))
        except LatticeError:  # as when the recording is gone
            return None
    labels = folder.preset.prompt.labels
    turns = pl.concat(
        log.select("step", agent=who, after=pl.col(word).replace_strict(labels, range(len(labels))))
        for who, word in (("agent", "choice"), ("partner", "partner_choice"))
    )
    return after_updates(np.full(run.size**2, -1), turns, "agent")


def _repeated(folder: Folder, run: RunId, last: dict[str, Any]) -> Ints | None:
    """Return the words after the sweep `last` of the series, if a repeat gives that sweep."""
    data = folder.preset.resolved()
    if (recording := folder.path / RECORDING).exists():
        data["agent"] = {"recording": str(recording)}
    source = GameSource(build_preset(data, {}, str(folder.path)), Access())
    if source.called or source.live:
        return None  # a report calls no model and no function
    table, seating = source.table(run.temperature), source.seating(run.size)
    game = new_game(source.preset, run, table, seating, Progress())
    for _ in range(last["sweep"]):
        said = game.advance(game.agents).counts[:-1]
    is_same = np.allclose(said / (2 * game.agents), last["shares"], rtol=0, atol=1e-9)
    return game.held.astype(np.int64) - 1 if is_same else None
