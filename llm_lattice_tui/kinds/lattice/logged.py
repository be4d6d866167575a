"""The policy that a log of lattice updates shows, for a recording."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from llm_lattice_tui.agents.policy import K_VALUES, PATTERNS, SPINS
from llm_lattice_tui.agents.recording import M_BY_K, Measured, Sample
from llm_lattice_tui.base.text import listed, printable, shortened
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.server import OWN_TEMPERATURE
from llm_lattice_tui.stats.strata import go_together

BY_K = "The log has only the neighbours' sum, so here their order plays no part."


class LoggedPolicy(NamedTuple):
    measured: Measured
    temperatures: list[float | None]
    remarks: list[str]


def logged_policy(bins: pl.DataFrame, path: Path) -> LoggedPolicy:
    """Return the tallies of all sizes at each temperature where the log met every situation."""
    by_k = bins["pattern"].has_nulls()
    column, situations = ("k", K_VALUES.tolist()) if by_k else ("pattern", [*range(PATTERNS)])
    if _heed_own_spin(bins, column):
        raise InputError(
            printable(
                f"--save: the answers in {path} depend on each agent's own spin before, which the "
                "agents of a lattice do not see, so a recording would not act as they did"
            )
        )
    sums = bins.group_by("temperature", column).agg(pl.col("n", "n_up", "n_invalid").sum())
    samples, held, unmet = [], [], {}
    for (temperature,), own in (
        sums.sort("temperature").partition_by("temperature", as_dict=True).items()
    ):
        rows = own.filter(pl.col("n") > 0).select(column, "n", "n_up", "n_invalid").rows()
        tallies = {situation: (n_up, n - n_up, lost) for situation, n, n_up, lost in rows}
        if lacking := [each for each in situations if each not in tallies]:
            unmet[temperature] = f"k = {lacking[0]}" if by_k else _neighbours(lacking[0])
            continue
        stored = OWN_TEMPERATURE if temperature is None else temperature
        samples.append(Sample(temperature=stored, tallies=[tallies[each] for each in situations]))
        held.append(temperature)
    if not samples:
        temperature, situation = [*unmet.items()][-1]
        where = "" if temperature is None else f" at T = {temperature:g}"
        raise InputError(
            printable(
                f"--save: {path} has no update with {situation}{where}, and an agent needs an "
                "answer to everything that it can meet; add the logs of more runs"
            )
        )
    remarks = [BY_K] if by_k else []
    if unmet:
        left_out = shortened(listed(f"{each:g}" for each in unmet), 100)
        remarks.append(f"The recording lacks T = {left_out}, where some situations never arose.")
    return LoggedPolicy(Measured(m=M_BY_K if by_k else None, samples=samples), held, remarks)


def _heed_own_spin(bins: pl.DataFrame, situation: str) -> bool:
    """Return whether, in one situation, agents answer otherwise for the spin that they held."""
    n, n_up, was_up = pl.col("n"), pl.col("n_up"), pl.col("was_up")
    strata = bins.drop_nulls("was_up").group_by("temperature", "sector", situation)
    counts = strata.agg(
        n.sum(), n_up.sum(), held=n.filter(was_up).sum(), both=n_up.filter(was_up).sum()
    )
    # A flip turns the answers round but not the spins before, so the sectors are tested apart.
    sectors = counts.partition_by("sector")
    return any(go_together(each["n", "n_up", "held", "both"].to_numpy()) for each in sectors)


def _neighbours(pattern: int) -> str:
    return "the neighbours " + " ".join(f"{spin:+}" for spin in SPINS[pattern])
