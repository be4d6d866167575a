"""The exponents at T_c, on curves that obey finite-size scaling with known exponents."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.special import erf

from llm_lattice_tui.crowd.listings import exponent_listings
from llm_lattice_tui.crowd.scaling.plots import binder_collapse, order_collapse
from llm_lattice_tui.crowd.scaling.points import Point
from llm_lattice_tui.crowd.scaling.summary import by_size, estimate_scaling
from llm_lattice_tui.crowd.scaling.universality import estimate_universality
from llm_lattice_tui.stats.estimate import Estimate

T_C, Z, BINDER = 2.0, 2.1, 0.6
# β/ν, 1/ν and γ/ν.
ISING, POTTS, CUBIC = (1 / 8, 1, 7 / 4), (2 / 15, 6 / 5, 26 / 15), (0.518, 1.587, 1.964)
GRID = np.linspace(1.8, 2.3, 101)
NAMES = ("beta_over_nu", "one_over_nu", "z", "binder_at_critical")


def crowd(exponents=ISING, sizes=(8, 12, 16, 24), grid=GRID, noise=0.001, seed=0, correction=0):
    beta, nu, gamma = exponents
    rng, points = np.random.default_rng(seed), []
    for size in sizes:
        for temperature in grid:
            x = (temperature / T_C - 1) * size**nu
            values = {
                "binder": 2 / 3 / (1 + (2 / 3 / BINDER - 1) * np.exp(1.5 * x + correction / size)),
                "abs_m": size**-beta * np.exp(-0.2 * x),
                "m2": size ** (-2 * beta) * np.exp(-0.35 * x),
                "chi_abs": size**gamma / (1 + (x - 0.7) ** 2),
                "tau": size**Z * np.exp(-0.1 * x * x),
            }
            estimates = {
                name: Estimate(value * (1 + noise * rng.normal()), noise * value)
                for name, value in values.items()
            }
            points.append(Point(size, float(temperature), 6, estimates, *[False] * 4))
    return points


def messages(scaling):
    return {each.code: each.message for each in scaling.caveats}


@pytest.mark.parametrize(
    ("exponents", "sizes", "name"),
    [
        (ISING, (8, 12, 16, 24), "2D Ising"),
        (POTTS, (8, 12, 16, 24), "three-state Potts"),
        (CUBIC, (6, 8, 10, 12), "3D Ising"),
        ((0.3, 1.3, 1.4), (8, 12, 16), None),
    ],
)
def test_known_exponents_are_recovered_and_name_their_class(exponents, sizes, name):
    scaling = estimate_scaling(crowd(exponents, sizes), dimension=3 if exponents == CUBIC else 2)
    found = scaling.document()
    assert found["gamma_over_nu_at_critical"] == pytest.approx(exponents[2], abs=0.02)
    for key, known in zip(NAMES, (*exponents[:2], Z, BINDER), strict=True):
        assert found[key] == pytest.approx(known, abs=0.02)
        assert abs(found[key] - known) < 4 * found[f"{key}_err"]
    fitting = [each["name"] for each in found["classes"] if each["compatible"]]
    assert fitting == ([name] if name else [])
    said = scaling.universality.sentences()[1]
    assert (f"compatible with {name}, but not" if name else "fit no class tried") in said


@pytest.mark.slow
def test_the_errors_cover_and_carry_that_of_the_critical_temperature(monkeypatch):
    # These curves need no correction to scaling, so only noise is left to cover.
    for module in ("critical", "universality"):
        monkeypatch.setattr(f"llm_lattice_tui.crowd.scaling.{module}.CORRECTION", 0)
    known = dict(zip(NAMES, (*ISING[:2], Z, BINDER), strict=True))
    covered, grid = [], np.linspace(1.86, 2.1, 17)
    for seed in range(200):
        points = by_size(crowd(grid=grid, noise=0.002, seed=seed))
        found = estimate_universality(points, T_C + 0.005, square=True).document()
        covered.append([abs(found[key] - known[key]) < found[f"{key}_err"] for key in known])
    shares = dict(zip(known, np.mean(covered, axis=0).tolist(), strict=True))
    # The cumulant's own noise is what moves T_c, and undoes part of that move, so its bar is wide.
    assert shares.pop("binder_at_critical") > 0.6827
    # So is that of 1/ν, which takes its two slopes to share their noise. Here they do not.
    assert shares.pop("one_over_nu") > 0.6827
    # Scatter about a fit widens a bar and never narrows it. With the two degrees of freedom of four
    # sizes, the share is then the mean of erf(√(max(1, χ²/2)/2)). Among 200, 0.1 is three σ.
    widened = erf(np.sqrt(np.maximum(1, np.random.default_rng(0).chisquare(2, 10**5) / 2) / 2))
    assert shares == pytest.approx(dict.fromkeys(shares, widened.mean()), abs=0.1)


@pytest.mark.parametrize("correction", [-3, -1.3, 0, 2])
def test_the_refined_temperature_covers_whatever_the_correction_to_scaling(correction):
    misses, errors = [], []
    for seed in range(20):
        points = crowd(POTTS, grid=np.linspace(1.9, 2.1, 21), seed=seed, correction=correction)
        found = estimate_universality(by_size(points), T_C, square=False).temperature
        misses.append(abs(found.value - T_C))
        errors.append(found.err)
    assert np.sum(np.less(misses, 2 * np.array(errors))) >= 19
    # Where the correction makes the miss, the bar is no wider than that.
    assert not correction or np.mean(errors) < 1.5 * np.mean(misses)


def test_a_shifted_policy_that_only_moves_the_transition_moves_no_exponent():
    here, moved = crowd(noise=1e-9), crowd(grid=GRID - 0.002, noise=1e-9)
    points = [
        replace(
            point,
            estimates={
                name: replace(each, shifts=np.array([other.estimates[name].value - each.value]))
                for name, each in point.estimates.items()
                if name != "tau"
            }
            | {"tau": point.estimates["tau"]},
        )
        for point, other in zip(here, moved, strict=True)
    ]
    found = estimate_universality(by_size(points), T_C, square=True)
    assert found.temperature.shifts == pytest.approx([0.002], rel=0.05)
    # Either move alone would shift β/ν by 0.003.
    assert max(abs(shift) for each in found.estimates.values() for shift in each.shifts) < 3e-4


@pytest.mark.parametrize(
    ("points", "advice"),
    [
        (lambda: crowd(sizes=(8, 16)), "need 3 sizes, and have 2"),
        (lambda: crowd(sizes=(8, 15, 16)), "--fit-sizes"),
        (lambda: crowd(grid=np.linspace(1.55, 2.45, 10)), "At L = 12, 16, 24, too few"),
        (lambda: [replace(p, short=p.size > 12) for p in crowd()], "At L = 16, 24, the runs"),
    ],
)
def test_too_little_withholds_the_exponents_and_says_what_to_add(points, advice):
    scaling = estimate_scaling(points := points())
    found = scaling.document()
    assert found["critical_temperature"]
    assert [found[key] for key in NAMES] == [None] * 4
    assert found["classes"] == exponent_listings(scaling) == []
    assert not order_collapse(points, scaling).curves
    assert advice in messages(scaling)["no-exponents"]
    assert advice in scaling.universality.sentences()[0]


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"grid": GRID[GRID > 2.02]}, "add some below 2.025"),
        ({"grid": GRID[GRID < 1.981]}, "add some above 1.98"),
        ({"grid": [1.0, 1.5, 1.9, 3.0]}, "where the agreement fades"),
        ({"sizes": (16,)}, "more sizes"),
    ],
)
def test_a_grid_that_misses_the_transition_is_told_where_to_look(keys, advice):
    scaling = estimate_scaling(crowd(**keys))
    assert [scaling.document()[key] for key in NAMES] == [None] * 4
    assert advice in scaling.advice


def test_a_size_or_z_is_left_out_alone():
    points = [replace(point, short=point.size == 24) for point in crowd()]
    del next(p for p in points if p.size == 16 and p.temperature > T_C).estimates["tau"]
    scaling = estimate_scaling(points)
    found = scaling.document()
    assert (found["critical_sizes"], found["z"]) == ([8, 12, 16], None)
    assert found["one_over_nu"] == pytest.approx(1, abs=0.02)
    assert set(messages(scaling)) == {"sizes-left-out", "no-z"}


@pytest.mark.parametrize("draw", [order_collapse, binder_collapse])
def test_the_collapse_puts_all_sizes_on_one_curve(draw):
    points = crowd(POTTS)
    smallest, *_, largest = draw(points, estimate_scaling(points)).curves
    assert np.interp(smallest.x, largest.x, largest.y) == pytest.approx(smallest.y, rel=0.02)


@pytest.mark.parametrize(("square", "shown"), [(True, "0.6107"), (False, "–")])
def test_the_known_binder_cumulant_is_for_two_labels_on_a_square(square, shown):
    (table,) = exponent_listings(estimate_scaling(crowd(), square=square))
    assert {row[0]: row[2] for row in table.rows}["Binder cumulant"] == shown


def test_a_coupling_that_is_known_to_two_percent_leaves_the_critical_temperature_no_surer():
    scaling = estimate_scaling(crowd()).allowing(Estimate(0.5, 0.01))
    for critical in (scaling.critical_temperature, scaling.universality.temperature):
        assert critical.err == pytest.approx(0.02 * T_C, rel=0.01)
