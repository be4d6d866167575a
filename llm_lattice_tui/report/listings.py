"""A table of a report as plain text, for the terminal and the page to lay out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from llm_lattice_tui.analysis.estimate import Estimate
from llm_lattice_tui.analysis.verdict import Verdict, shared_clause
from llm_lattice_tui.text import percentage, quoted

NONE = "–"


@dataclass(frozen=True)
class Listing:
    title: str
    headings: list[str]
    rows: list[list[str]]
    # A listing of prose has no headings, and is set to the left.
    prose: bool = False
    # What the headings mean, for someone who has not read the papers. It may have several lines.
    key: str = ""
    # Whether only a full report has it.
    detail: bool = False

    def thinned(self, most: int) -> "Listing":
        """Return the table with so many rows at most, evenly spread, and a title that says so."""
        count = len(self.rows)
        if count <= most:
            return self
        rows = [self.rows[round(index * (count - 1) / (most - 1))] for index in range(most)]
        return replace(self, title=f"{self.title} ({most} of {count} rows)", rows=rows)

    @classmethod
    def of(cls, title: str, rows: Sequence[dict[str, str]], key: str = "") -> "Listing":
        """Return a table from rows by heading, without the columns that hold nothing."""
        headings = [
            name for name in (rows[0] if rows else ()) if any(r[name] != NONE for r in rows)
        ]
        return cls(title, headings, [[row[name] for name in headings] for row in rows], key=key)


def cell(estimate: Estimate | None, *, bound: bool = False) -> str:
    """Return an estimate as text. A bound has no error worth showing, and stands in brackets."""
    if not estimate:
        return NONE
    return f"({estimate.value:z.2f})" if bound else str(estimate)


def short_cell(estimate: Estimate | None, *, bound: bool = False) -> str:
    """Return an estimate to two decimals. An error of zero is left out."""
    if not estimate or bound or estimate.err is None:
        return cell(estimate, bound=bound)
    error = f" ± {max(estimate.err, 0.01):.2f}" if estimate.err > 1e-9 else ""
    return f"{estimate.value:z.2f}{error}"


def ratio_cell(verdict: Verdict | None, *, bound: bool = False) -> str:
    """Return the bias over the coupling as text. A ratio of bounds says nothing."""
    ratio = verdict.ratio if verdict and not bound else None
    return f"{ratio.value:.2f}" if ratio else NONE


def filled_key(key: str, labels: Sequence[str]) -> str:
    """Return a table's key with the labels in place of {first} and {second}."""
    return key.format(first=quoted(labels[0], 20), second=quoted(labels[1], 20))


def verdict_key(
    verdicts: Sequence[Verdict], labels: Sequence[str], who: str = "the agents"
) -> list[str]:
    """Return a line that explains each of the verdicts in a table."""
    names = dict.fromkeys(each.name for each in verdicts)
    return [
        f"{name}: {shared_clause([v for v in verdicts if v.name == name], labels, who)}."
        for name in names
    ]


def percent(share: float | None) -> str:
    return NONE if share is None else percentage(share)


def place_cells(size: int | None, temperature: float | None) -> list[str]:
    """Return a size and a temperature as text. Other people's logs may lack either."""
    return [str(size or NONE), NONE if temperature is None else f"{temperature:.4g}"]
