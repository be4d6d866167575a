"""Over many independent points, a 1σ bar must cover the exact answer 68% of the time.

The agents ignore the temperature, which only seeds their runs. So each temperature of one study is
an independent repeat.
"""

import numpy as np
import pytest
from exact import linear_table, stationary_moments
from helpers import study

from llm_lattice_tui.agents.recording import Recording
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
    # The noise of a sampled policy bends its logit, and J̃ and h̃ of a bent one are withheld.
    assert np.isnan(covered).mean(axis=0).max() < 0.6
    assert len(covered) == REPEATS
    shares = dict(zip(truth, np.nanmean(covered, axis=0).tolist(), strict=True))
    print(shares)
    return shares


def assert_calibrated(shares):
    assert shares == pytest.approx(dict.fromkeys(shares, 0.6827), abs=TOLERANCE)


@pytest.mark.parametrize("replicas", [6, 1])
def test_a_known_table(replicas):
    rule = {"rule": "table", "table": TABLE}
    assert_calibrated(coverage(rule, replicas=replicas, sweeps=4000))


def test_a_sampled_policy(tmp_path):
    def sampled(seed, temperature):
        ups = np.random.default_rng(seed).binomial(200, TABLE).tolist()
        return {"temperature": temperature, "tallies": [(up, 200 - up, 0) for up in ups]}

    recording = Recording(
        model="coin",
        mode="sampled",
        agent={},
        prompt=PromptSettings(),
        provenance={},
        measured=[{"samples": [sampled(*each) for each in enumerate(TEMPERATURES)]}],
    )
    (tmp_path / "coin.json").write_text(recording.to_json())
    own = {"J_policy": COUPLING, "h_policy": FIELD}
    shares = coverage({"recording": str(tmp_path / "coin.json")}, own, sweeps=4000)
    # The fits that are not withheld have the least noise, and so cover more often than they must.
    assert min(shares.pop("J"), shares.pop("h")) > 0.6827 - TOLERANCE
    assert_calibrated(shares)
