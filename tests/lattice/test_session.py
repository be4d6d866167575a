"""The Live screen's crowd without the screen: altered agents, the tally and a live model."""

from dataclasses import replace

import numpy as np
import pytest
from fake_server import neighbours
from helpers import wait_for

from llm_lattice_tui.agents.policy import Policy
from llm_lattice_tui.agents.rules import curie_weiss, ising
from llm_lattice_tui.app.opening import open_session
from llm_lattice_tui.crowd.controls import Controls, altered
from llm_lattice_tui.kinds.committee.live.minutes import Chances, Hearing, Score
from llm_lattice_tui.kinds.committee.questions import Item
from llm_lattice_tui.preset.loading import load_preset

CONTROLS = Controls(size=8, temperature=2.0, speed=1)


@pytest.fixture
def start():
    sessions = []

    def started(name, overrides, *, paused=True):
        sessions.append(session := open_session(load_preset(name, overrides), []))
        session.change(paused=paused)
        session.start()
        return session

    yield started
    for session in sessions:
        session.close()


def sweep(session, count):
    wait_for(lambda: session.snapshot().verdict)
    with session.crowd() as crowd:
        crowd.advance(count * crowd.crowd.agents, narrate=False)


@pytest.mark.parametrize(("rule", "first"), [(ising, 1.0), (curie_weiss, 7)])
def test_an_altered_rule_is_the_rule_with_those_parameters(rule, first):
    for coupling, bias, expected in (
        (2, None, (1.2, 0.3)),
        (1, -0.5, (0.6, -0.5)),
        (0, 0.1, (0, 0.1)),
    ):
        found = altered(rule(first, 0.6, 0.3), replace(CONTROLS, coupling=coupling, bias=bias))
        assert found.logit == pytest.approx(rule(first, *expected).logit)


def test_any_policy_can_be_made_deaf_or_exactly_fair():
    policy = Policy.from_logits(np.append(np.random.default_rng(1).normal(1, 2, 15), np.inf))
    assert np.ptp(altered(policy, replace(CONTROLS, coupling=0)).logit) == 0
    p_up = altered(policy, replace(CONTROLS, bias=0)).p_up
    assert p_up + p_up[::-1] == pytest.approx(1)


def test_the_bias_passes_through_the_agents_own_and_the_verdict_follows(start):
    session, seen = start("demo", {"view.temperature": 0.2}), []
    for direction in (-1, 1, 1, 1, 1, 1, 1, 1, 1):
        sweep(session, 1)
        session.turn("bias", direction)
        sweep(session, 1)
        seen.append((session.controls.bias, session.snapshot().verdict.winner))
    assert [bias for bias, _ in seen] == [-0.5, None, -0.2, -0.1, -0.05, 0, 0.05, 0.1, 0.2]
    assert (seen[1][1], seen[5][1]) == (-1, None)
    session.turn("bias", 1)
    sweep(session, 30)
    assert (session.snapshot().verdict.winner, session.snapshot().m > 0.9) == (1, True)


def test_the_tally_counts_only_whole_runs_under_the_same_settings(start):
    session = start("weak-relabel", {"view.size": 16})

    def wins_after(sweeps, disturb=lambda: None):
        sweep(session, sweeps)
        disturb()
        session.reset()
        return session.snapshot().wins

    assert wins_after(20) == {1: 1}
    assert wins_after(2) == {1: 1}
    assert wins_after(20, lambda: session.steer(lambda lattice: lattice.paint(0, 0))) == {1: 1}
    assert wins_after(20, lambda: session.change(speed=5, beside="flip")) == {1: 2}
    assert (wins_after(20), session.snapshot().twin.wins) == ({1: 3}, {-1: 1})
    assert wins_after(20, lambda: session.change(bias=0.0)) == {}
    assert wins_after(20) == {None: 1}
    session.turn("size", 1)
    assert session.snapshot().wins == {}


@pytest.mark.slow
def test_a_live_model_that_copies_is_not_called_cooperative(start, server):
    server.reply = lambda prompt, _: "yes" if neighbours(prompt)[0] > 0 else "no"
    live = {"agent.model": "toy", "agent.mode": "live", "view.size": 32}
    session = start("paper-llama", live, paused=False)
    wait_for(lambda: session.snapshot().updates > 250)
    assert "copying" in session.snapshot().verdict.possible
    assert session.snapshot().verdict.name in ("copying", "undecided")


def test_a_committee_is_set_against_one_call_of_its_best_member():
    hearing, score = Hearing(Item(1, "line 2", "Ripe?", ("yes", "no"), 0)), Score()
    for weak, strong in ((1, 0), (0, 1), (0, 1), (0, 1)):
        chances = {"weak": Chances(weak, 0.5, 0.5, 0.5), "strong": Chances(strong, 0.5, 0.5, 0.5)}
        score = score.counting(hearing, chances)
    assert score.accuracies == (0.75, 0.5, 0.5, 0.5)
