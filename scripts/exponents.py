"""Check the critical exponents of `ising` and `potts`, and their errors, over ten seeds.

.venv/bin/python scripts/exponents.py results/exponents

The same command again reuses the runs. The status is 1 if an estimate misses its tolerance, if
a T_c or an exponent that decides the class is within two errors of its known value in under nine
seeds, or if a seed rules out the right class.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from llm_lattice_tui import run
from llm_lattice_tui.crowd.scaling.universality import ALLOWANCES

SEEDS, COVERED = range(10), 9
CLASS = {"ising": "2D Ising", "potts": "three-state Potts"}
# The known value, and how far any one seed may lie from it. The peaks' γ/ν is only effective.
KNOWN = {
    "ising": {
        "critical_temperature": (2.269185, 0.02),
        "critical_temperature_refined": (2.269185, 0.02),
        "gamma_over_nu_at_critical": (1.75, 0.06),
        "beta_over_nu": (0.125, 0.03),
        "one_over_nu": (1.0, 0.12),
        "z": (2.17, 0.3),
        "binder_at_critical": (0.61069, 0.01),
        "gamma_over_nu": (1.75, 0.1),
    },
    "potts": {
        "critical_temperature": (1.98995, 0.02),
        "critical_temperature_refined": (1.98995, 0.02),
        "gamma_over_nu_at_critical": (26 / 15, 0.06),
        "beta_over_nu": (2 / 15, 0.03),
        "one_over_nu": (6 / 5, 0.12),
        "gamma_over_nu": (26 / 15, np.inf),
    },
}


def scaling_of(preset: str, seed: int, out: Path) -> dict[str, Any]:
    scaling = run(preset, set={"seed": seed}, out=out / f"{preset}-{seed}").scaling
    assert scaling
    return dict(scaling)


def compatible(scaling: dict[str, Any]) -> list[str]:
    return [each["name"] for each in scaling["classes"] if each["compatible"]]


def check(preset: str, studies: list[dict[str, Any]]) -> bool:
    """Print how close the preset's studies come, and return whether that is close enough."""
    passed = True
    print(f"| {preset} | Known | Mean | Scatter | Mean error | Largest miss | In 1σ | In 2σ |")
    for name, (known, tolerance) in KNOWN[preset].items():
        values, errors = (
            np.array([each[key] for each in studies], float) for key in (name, f"{name}_err")
        )
        misses = np.abs(values - known)
        figures = [known, values.mean(), values.std(ddof=1), errors.mean(), misses.max()]
        covered = [int(np.sum(misses <= sigmas * errors)) for sigmas in (1, 2)]
        cells = [name, *(f"{each:.4f}" for each in figures), *map(str, covered)]
        print("|", " | ".join(cells), "|")
        passed &= bool(misses.max() <= tolerance)
        if name in ALLOWANCES or name.startswith("critical_temperature"):
            passed &= covered[1] >= COVERED
    for name in (each["name"] for each in studies[0]["classes"]):
        seeds = sum(name in compatible(each) for each in studies)
        print(f"{preset} is compatible with {name}: {seeds} seeds")
    return passed and all(CLASS[preset] in compatible(each) for each in studies)


def main() -> None:
    parser = argparse.ArgumentParser(description="Check the critical exponents over ten seeds.")
    parser.add_argument("out", type=Path, help="a folder for the studies")
    out = parser.parse_args().out
    passed = [check(name, [scaling_of(name, seed, out) for seed in SEEDS]) for name in KNOWN]
    raise SystemExit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
