"""Check the critical exponents of the `ising` preset, and their errors, over ten seeds.

.venv/bin/python scripts/exponents.py results/exponents

The same command again reuses the runs. The status is 1 if an estimate misses its tolerance, or if
`ising` or `potts` is put in the wrong class.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from llm_lattice_tui import run

SEEDS = range(10)
# The known value, and how far any one seed may lie from it.
KNOWN = {
    "critical_temperature": (2.269185, 0.02),
    "critical_temperature_refined": (2.269185, 0.02),
    "beta_over_nu": (0.125, 0.03),
    "one_over_nu": (1.0, 0.12),
    "gamma_over_nu": (1.75, 0.1),
    "z": (2.17, 0.3),
    "binder_at_critical": (0.61069, 0.01),
}


def scaling_of(preset: str, seed: int, out: Path) -> dict[str, Any]:
    scaling = run(preset, set={"seed": seed}, out=out / f"{preset}-{seed}").scaling
    assert scaling
    return dict(scaling)


def compatible(scaling: dict[str, Any]) -> list[str]:
    return [each["name"] for each in scaling["classes"] if each["compatible"]]


def main() -> None:
    parser = argparse.ArgumentParser(description="Check the critical exponents over ten seeds.")
    parser.add_argument("out", type=Path, help="a folder for the studies")
    out = parser.parse_args().out
    studies = [scaling_of("ising", seed, out) for seed in SEEDS]
    passed = True
    print("| Estimate | Known | Mean | Scatter | Mean error | Largest miss | In 1σ | In 2σ |")
    for name, (known, tolerance) in KNOWN.items():
        values, errors = (
            np.array([each[key] for each in studies]) for key in (name, f"{name}_err")
        )
        misses = np.abs(values - known)
        figures = [known, values.mean(), values.std(ddof=1), errors.mean(), misses.max()]
        covered = [str(np.sum(misses <= sigmas * errors)) for sigmas in (1, 2)]
        print("|", " | ".join([name, *(f"{each:.4f}" for each in figures), *covered]), "|")
        passed &= bool(misses.max() <= tolerance)
    for name in (each["name"] for each in studies[0]["classes"]):
        print(
            f"ising is compatible with {name}: {sum(name in compatible(s) for s in studies)} seeds"
        )
    passed &= all("2D Ising" in compatible(each) for each in studies)
    potts = scaling_of("potts", 1, out)
    print(
        "potts:", {name: (potts[name], potts[f"{name}_err"]) for name in KNOWN}, compatible(potts)
    )
    raise SystemExit(0 if passed and compatible(potts) == ["three-state Potts"] else 1)


if __name__ == "__main__":
    main()
