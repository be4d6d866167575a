"""What answers take: calls, tokens and money."""

import math
from collections.abc import Iterable
from typing import NamedTuple, Self

from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset.agent import Price


class Cost(NamedTuple):
    """A part is NaN where it is not known, as are the tokens of a function."""

    calls: float = 0.0
    input_tokens: float = 0.0
    output_tokens: float = 0.0
    price: float = 0.0

    @classmethod
    def of(cls, reply: Reply | None, price: Price | None) -> Self:
        """Return the cost of the one call that gave this reply, or that gave odds."""
        counts = (reply.prompt_tokens, reply.reply_tokens) if reply else (None, None)
        read, written = (math.nan if count is None else count for count in counts)
        paid = (read * price.input + written * price.output) / 1e6 if price else math.nan
        return cls(1.0, read, written, paid)

    @classmethod
    def total(cls, costs: Iterable["Cost"]) -> Self:
        return cls(*map(sum, zip(*costs, strict=True)))

    def times(self, factor: float) -> "Cost":
        return Cost._make([float(factor * part) for part in self])

    def columns(self, arm: str) -> dict[str, float]:
        """Return the parts under the names that the tables give them for this arm."""
        return {f"{arm}_{name}": part for name, part in self._asdict().items()}


def in_three_digits(amount: float) -> str:
    """Return an amount of money, which may be far below a cent, without an exponent."""
    decimals = max(0, 2 - math.floor(math.log10(amount))) if amount else 0
    return f"{amount:,.{decimals}f}"
