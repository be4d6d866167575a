"""The policy that a log of lattice updates shows, for a recording."""

from pathlib import Path
from typing import NamedTuple

import polars as pl

from llm_lattice_tui.agents.policy import K_VALUES, PATTERNS, SPINS
from llm_lattice_tui.agents.recording import M_BY_K, Measured, Sample
from llm_lattice_tui.base.text import listed, printable, shortened
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.llm.server import OWN_TEMPERATURE

BY_K = "The log has only the neighbours' sum, so here their order plays no part."


class LoggedPolicy(NamedTuple):
    measured: Measured
    temperatures: list[float | None]
    remarks: list[str]


def logged_policy(bins: pl.DataFrame, path: Path) -> LoggedPolicy:
    """Return the tallies of all sizes at each temperature where the log met every situation."""
    by_k = bins["pattern"].has_nulls()
    column, situations = ("k", K_VALUES.tolist()) if by_k else ("pattern", [*range(PATTERNS)])
    sums = bins.group_by("temperature", column).agg(pl.col("n", "n_up").sum()).sort("temperature")
    samples, held, unmet = [], [], {}
    for (temperature,), own in sums.partition_by("temperature", as_dict=True).items():
        rows = own.filter(pl.col("n") > 0).select(column, "n", "n_up").rows()
        tallies = {situation: (n_up, n - n_up, 0) for situation, n, n_up in rows}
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


def _neighbours(pattern: int) -> str:
    return "the neighbours " + " ".join(f"{spin:+}" for spin in SPINS[pattern])
