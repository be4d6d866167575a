"""Over many independent points, a 1σ bar must cover the exact answer 68% of the time.

The agents ignore the temperature, which only seeds their runs. So each temperature of one study is
an independent repeat.
"""

import numpy as np
import polars as pl
import pytest
from exact import linear_table, stationary_moments
from helpers import codes, study

from llm_lattice_tui import load
from llm_lattice_tui.agents.policy import K, Policy, logistic
from llm_lattice_tui.agents.recording import JITTER, Recording
from llm_lattice_tui.kinds.lattice.verdict import fingerprint
from llm_lattice_tui.preset.prompt import PromptSettings

REPEATS = 200
TEMPERATURES = [float(number) for number in range(1, REPEATS + 1)]
COUPLING, FIELD = 0.25, 0.1
TABLE = linear_table([COUPLING] * 4, FIELD)
# Three standard deviations of a share of 68% among that many.
TOLERANCE = 3 * np.sqrt(0.6827 * 0.3173 / REPEATS)


def coverage(agent, also=(), **keys):
    exact = stationary_moments(3, TABLE)
    truth = {
        "sector_m": exact["m"],
        "abs_m": exact["abs_m"],
        "m2": exact["m2"],
        "chi_abs": 9 * (exact["m2"] - exact["abs_m"] ** 2),
        "binder": 1 - exact["m4"] / (3 * exact["m2"] ** 2),
        "J": COUPLING,
        "h": FIELD,
    }
    truth |= dict(also)
    result = study(agent, [3], TEMPERATURES, burn_in=0.05, **keys)
    covered = []
    for point, fit in zip(result.points.to_dicts(), result.couplings.to_dicts(), strict=True):
        row, here = point | fit, truth | {"chi_abs": truth["chi_abs"] / point["temperature"]}
        covered.append(
            [
                np.nan if row[name] is None else abs(row[name] - value) <= row[f"{name}_err"]
                for name, value in here.items()
            ]
        )
    # A straight rule is called bent only if one of five bins is 3σ off, which is under 1.4%.
    assert np.isnan(covered).mean(axis=0).max() <= 0.014
    assert len(covered) == REPEATS
    shares = dict(zip(truth, np.nanmean(covered, axis=0).tolist(), strict=True))
    print(shares)
    return shares


def assert_calibrated(shares):
    assert shares == pytest.approx(dict.fromkeys(shares, 0.6827), abs=TOLERANCE)


@pytest.mark.slow
@pytest.mark.parametrize("replicas", [6, 1])
def test_a_known_table(replicas):
    rule = {"rule": "table", "table": TABLE}
    assert_calibrated(coverage(rule, replicas=replicas, sweeps=4000))


def recorded(mode, **measured):
    member = {"name": "agent", "model": "coin", "mode": mode, "system": "", "measured": [measured]}
    return Recording(prompt=PromptSettings(), provenance={}, members=[member])


def sampled_agent(folder, table, temperatures):
    def sampled(seed, temperature):
        ups = np.random.default_rng(seed).binomial(200, table).tolist()
        return {"temperature": temperature, "tallies": [(up, 200 - up, 0) for up in ups]}

    recording = recorded("sampled", samples=[sampled(*each) for each in enumerate(temperatures)])
    (folder / "coin.json").write_text(recording.to_json())
    return {"recording": str(folder / "coin.json")}


@pytest.mark.slow
def test_a_sampled_policy(tmp_path):
    own = {"J_policy": COUPLING, "h_policy": FIELD}
    assert_calibrated(coverage(sampled_agent(tmp_path, TABLE, TEMPERATURES), own, sweeps=4000))


@pytest.mark.slow(after=1)
@pytest.mark.parametrize(
    "by_k",
    [[0.15, 0.15, 0.5, 0.85, 0.85], [0.2, 0.2, 0.2, 0.8, 0.8]],
    ids=["majority", "threshold"],
)
def test_a_sampled_rule_that_is_bent_is_still_called_so(tmp_path, by_k):
    table = [by_k[pattern.bit_count()] for pattern in range(16)]
    agent = sampled_agent(tmp_path, table, TEMPERATURES[:10])
    couplings = study(agent, [3], TEMPERATURES[:10], sweeps=4000).couplings
    assert couplings["J"].to_list() == couplings["h"].to_list() == [None] * 10


@pytest.mark.parametrize("coupling", [0.5, 0.7, 0.8])
def test_the_error_of_a_sampled_coupling_covers_where_a_label_came_once_or_twice(coupling):
    ups = np.random.default_rng(1).binomial(200, logistic(2 * coupling * K), (4000, 16))
    rarest = np.minimum(ups, 200 - ups).min(axis=1)
    tallies = [np.column_stack([up, 200 - up, 0 * up]) for up in ups[np.isin(rarest, (1, 2))]]
    found = [fingerprint(Policy.from_tallies(each)).coupling for each in tallies]
    covered = np.mean([abs(each.value - coupling) < 2 * each.err for each in found])
    assert covered > 0.95 - 3 * np.sqrt(0.95 * 0.05 / len(found))


def jittered_agent(path, rng, table=TABLE, temperature=0.1):
    """A recording that has the table at this T, but for the jitter of one measurement."""
    logs = np.log([table, 1 - np.array(table)]).T * temperature - 1
    logs += JITTER * rng.normal(size=(16, 2))
    decisions = [[[("yes", up, 0), ("no", down, 1)]] for up, down in logs.tolist()]
    path.write_text(recorded("logprobs", decisions=decisions).to_json())
    return {"recording": str(path)}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("temperature", "sweeps"), [(0.1, 4000), pytest.param(0.2, 40000, marks=pytest.mark.slow)]
)
def test_the_bars_cover_the_jitter_of_log_probabilities(tmp_path, temperature, sweeps):
    exact, rng, scores = stationary_moments(3, TABLE), np.random.default_rng(0), []
    chi = 9 * (exact["m2"] - exact["abs_m"] ** 2) / temperature
    truth = {"J": COUPLING, "h": FIELD, "abs_m": exact["abs_m"], "chi_abs": chi}
    for repeat in range(40):
        agent = jittered_agent(tmp_path / f"{repeat}.json", rng, temperature=temperature)
        found = study(
            agent, [3], [temperature], seed=repeat, sweeps=sweeps, burn_in=0.05, replicas=4
        )
        row = found.couplings.to_dicts()[0] | found.points.to_dicts()[0]
        scores.append([(row[name] - value) / row[f"{name}_err"] for name, value in truth.items()])
        assert "jitter" not in codes(found)
    # The root mean square of 40 standard scores has an error of 1/√80.
    assert np.sqrt(np.mean(np.square(scores), axis=0)) == pytest.approx(1, abs=3 / np.sqrt(80))


@pytest.mark.slow
def test_a_folder_without_repeats_has_no_error_bars_and_says_so(tmp_path):
    agent, out = jittered_agent(tmp_path / "agent.json", np.random.default_rng(0)), tmp_path / "out"
    grid = (agent, [4, 6, 8], [0.1, 0.14, 0.16, 0.2, 0.3])
    whole = study(*grid, sweeps=400, replicas=2, out=out)
    repeated = pl.read_parquet(out / "shifts/*.parquet")["temperature"]
    assert set(repeated) == set(grid[2])
    # Version 0.2 wrote the same folder without these files.
    for file in sorted((out / "shifts").iterdir())[1:]:
        file.unlink()
    old = load(out)
    assert "jitter" in codes(old) - codes(whole)
    assert old.points["abs_m_err"].null_count() > whole.points["abs_m_err"].null_count()
    assert old.points["abs_m"].equals(whole.points["abs_m"])
    grown = study(*grid, sweeps=400, replicas=4, out=out)
    assert "jitter" in codes(grown)
    assert grown.points["replicas"].to_list() == [4] * 15
