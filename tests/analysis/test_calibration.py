"""Over many independent studies, a 1σ bar must cover the exact answer 68% of the time."""

import numpy as np
import pytest
from exact import linear_table, stationary_moments
from helpers import study

from llm_lattice_tui.agents.recording import Recording
from llm_lattice_tui.preset.prompt import PromptSettings

STUDIES = 200
COUPLING, FIELD = 0.25, 0.1
TABLE = linear_table([COUPLING] * 4, FIELD)
# Three standard deviations of a share of 68% among that many.
TOLERANCE = 3 * np.sqrt(0.6827 * 0.3173 / STUDIES)


def coverage(agent_of, **keys):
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
    covered = []
    for seed in range(STUDIES):
        result = study(agent_of(seed), [3], seed=seed, burn_in=0.05, **keys)
        row = result.points.row(0, named=True) | result.couplings.row(0, named=True)
        covered.append(
            [abs(row[name] - value) <= row[f"{name}_err"] for name, value in truth.items()]
        )
    shares = dict(zip(truth, np.mean(covered, axis=0).tolist(), strict=True))
    print(shares)
    return shares


def assert_calibrated(shares):
    assert shares == pytest.approx(dict.fromkeys(shares, 0.6827), abs=TOLERANCE)


@pytest.mark.parametrize("replicas", [6, 1])
def test_a_known_table(replicas):
    rule = {"rule": "table", "table": TABLE}
    assert_calibrated(coverage(lambda _: rule, replicas=replicas, sweeps=4000))


def test_a_sampled_policy(tmp_path):
    def sampled(seed):
        ups = np.random.default_rng(seed).binomial(200, TABLE).tolist()
        sample = {"temperature": 1.0, "tallies": [(up, 200 - up, 0) for up in ups]}
        recording = Recording(
            model="coin",
            mode="sampled",
            agent={},
            prompt=PromptSettings(),
            provenance={},
            measured=[{"samples": [sample]}],
        )
        (tmp_path / "coin.json").write_text(recording.to_json())
        return {"recording": str(tmp_path / "coin.json")}

    assert_calibrated(coverage(sampled, sweeps=4000))
