"""The verdict, against exact values and against agents played one by one."""

import numpy as np
import pytest
from exact import PATTERNS, linear_table

from llm_lattice_tui.agents.curve import AdoptionCurve
from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.crowd.outcome import MEASURES
from llm_lattice_tui.kinds.group.force import fit_force
from llm_lattice_tui.kinds.group.verdict import judge_curve
from llm_lattice_tui.kinds.lattice.verdict import judge_line, judge_policy
from llm_lattice_tui.preset.prompt import Protocol
from llm_lattice_tui.stats.estimate import Estimate

LABELS = ["yes", "no"]


def linear(couplings, field):
    return Policy.from_probabilities(np.array(linear_table(np.broadcast_to(couplings, 4), field)))


def values(verdict):
    return [getattr(verdict.outcome, name).value for name in MEASURES]


def tanh_force(size, beta, bias):
    m = np.linspace(-1, 1, size)
    return fit_force(size, 1, AdoptionCurve(m, Policy.from_logits(2 * (beta * m + bias)), 0 * m))


def played(agents, p_up, trials=40_000):
    """Return the four measures and their errors. `p_up` takes the others, in random order."""
    rng, rows = np.random.default_rng(1), np.arange(trials)
    spins = rng.choice([-1, 1], (trials, agents))
    first = np.sign(spins.sum(axis=1))
    for _ in range(10 * agents):
        spins = rng.permuted(spins, axis=1)
        spins[rows, 0] = np.where(rng.random(trials) < p_up(spins[:, 1:]), 1, -1)
    total = spins.sum(axis=1)
    last = np.sign(total)
    each = np.array([spins[:, 1] * spins[:, 2], abs(total) == agents, first * last, last])
    return each.mean(axis=1), each.std(axis=1) / np.sqrt(trials)


@pytest.mark.parametrize(
    ("coupling", "field", "expected", "name"),
    [
        (0.44, 0, [0.8500, 0.8338, 0.3320, 0], "cooperative"),
        (0.5, 0.4, [0.9218, 0.9123, 0.2671, 0.5837], "amplified-bias"),
        (0.08, 0, [0.1020, 0.1340, 0.0004, 0], "weak"),
    ],
)
def test_the_reference_values_of_five_agents(coupling, field, expected, name):
    line = judge_line(Estimate(coupling, 0), Estimate(field, 0))
    for verdict in (judge_policy(linear(coupling, field)), line):
        assert values(verdict) == pytest.approx(expected, abs=5e-5)
        assert verdict.name == name


def test_the_chain_is_what_agents_do_one_by_one():
    rng = np.random.default_rng(2)
    table = np.clip(linear_table((0.6, 0.1, 0.4, 0.3), -0.2) + rng.normal(0, 0.05, 16), 0, 1)
    mean, err = played(5, lambda others: table[(others > 0) @ [8, 4, 2, 1]])
    assert (abs(values(judge_policy(Policy.from_probabilities(table))) - mean) < 4 * err).all()
    mean, err = played(6, lambda others: (1 + np.tanh(1.5 * others.mean(axis=1) + 0.2)) / 2, 10_000)
    assert (abs(values(judge_curve(tanh_force(6, 1.5, 0.2))) - mean) < 4 * err).all()


def test_agents_who_follow_one_place_are_copying():
    first = Policy.from_probabilities(np.array([float(spins[0] > 0) for spins in PATTERNS]))
    assert judge_policy(first).name == "copying"
    assert judge_policy(linear((0.3, 1.1, 0.3, 0.3), 0)).name == "copying"
    assert judge_policy(linear((0.9, 0.45, 0.45, 0), 0)).name == "cooperative"
    # To follow two, and toss a coin where they differ, is to copy one of them at random.
    assert judge_policy(linear((0.9, 0.9, 0, 0), 0)).name == "copying"


def test_the_protocol_is_part_of_the_rule():
    policy = linear(0.5, -0.4)
    plain = judge_policy(policy)
    assert (plain.winner, plain.winning_label(LABELS)) == (-1, "no")
    assert plain.sentence(LABELS) == 'They follow each other, but their shared bias picks "no".'
    for protocol in (Protocol(shuffle_labels=True), Protocol(outside_field=0.4)):
        verdict = judge_policy(policy, protocol)
        assert (verdict.name, verdict.winner) == ("cooperative", None)
        assert verdict.outcome.lean.value == pytest.approx(0, abs=1e-9)
    assert judge_policy(policy, Protocol("relabel", -1)).winner == 1
    assert judge_policy(policy, Protocol("reply", -1)).name == "contrarian"
    silent = Policy(linear(0.5, 0).logit, np.full(16, 0.9))
    assert judge_policy(silent, Protocol(on_invalid="second-label")).name == "bias-dominated"


def test_undecided_names_what_it_lies_between():
    verdict = judge_line(Estimate(0.1, 0.02), Estimate(0.1, 0.02))
    assert (verdict.name, verdict.possible) == ("undecided", ("bias-dominated", "weak"))
    assert verdict.sentence(LABELS).endswith("bias-dominated and weak, so it is not cooperative.")
    verdict = judge_line(Estimate(0.5, 0.02), Estimate(0.5, 0.02))
    assert (verdict.name, verdict.winner) == ("undecided", 1)


def test_a_sampled_policy_is_rarely_given_a_wrong_verdict_and_its_errors_are_true():
    rng, policy = np.random.default_rng(3), linear(0.4, 0.15)
    truth, verdicts = judge_policy(policy), []
    for _ in range(100):
        up = rng.binomial(100, policy.p_up)
        verdicts.append(judge_policy(Policy.from_tallies(np.stack([up, 100 - up, 0 * up], axis=1))))
    # Beyond 2σ on one side, 2.3 of 100 are expected, with a σ of 1.5.
    assert sum(truth.name not in each.possible for each in verdicts) <= 7
    for name in MEASURES:
        found = [getattr(each.outcome, name) for each in verdicts]
        scatter = np.std([each.value for each in found])
        # The scatter of 100 values is known to 7%.
        assert np.mean([each.err for each in found]) == pytest.approx(scatter, rel=0.28)


def test_a_group_is_judged_at_its_own_size():
    assert judge_curve(tanh_force(10, 3, 0.1)).name == "cooperative"
    assert judge_curve(tanh_force(400, 3, 0.1)).name == "amplified-bias"
    assert judge_curve(tanh_force(400, 3, 0.1), Protocol(shuffle_labels=True)).name == "cooperative"
    assert judge_curve(tanh_force(50, 1.1, 0)).name == "weak"
    assert judge_curve(tanh_force(3000, 3, 0)).outcome.agents == 1000
