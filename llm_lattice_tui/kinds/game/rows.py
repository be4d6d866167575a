"""The points and mirror images of a study or a log, as rows of the JSON output."""

from collections.abc import Sequence
from typing import Any

from llm_lattice_tui.kinds.game import answer
from llm_lattice_tui.kinds.game.mirrors import Mirrors
from llm_lattice_tui.kinds.game.points import (
    Bias,
    Point,
)
from llm_lattice_tui.stats.estimate import (
    all_columns,
    keyed,
)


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
