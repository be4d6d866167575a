"""Committees of a stand-in model with known odds, against exact answers."""

import itertools
import math
from collections import Counter

import numpy as np
import polars as pl
import pytest
from fake_committee import REFERENCE, design, install, questions_file, seen, varied_odds
from helpers import assert_within, codes

from llm_lattice_tui import run
from llm_lattice_tui.errors import LatticeError

EXACT = {"mode": "logprobs"}


def figures(study):
    (row,) = study.committees.to_dicts()
    return row


def enumerated(odds, coupling, inertia, size=5, rounds=2):
    """The chance of each state of a committee whose agents all see each other."""
    states = np.array([*itertools.product(range(3), repeat=size)])
    chances = np.array(odds)[states].prod(axis=1)
    holds = np.eye(3)[states]
    weights = odds * np.exp(
        2 * (coupling * (holds.sum(1, keepdims=True) - holds) + inertia * holds)
    )
    weights /= weights.sum(axis=2, keepdims=True)
    step = np.prod([weights[:, agent, states[:, agent]] for agent in range(size)], axis=0)
    chances = chances @ np.linalg.matrix_power(step, rounds)
    votes = holds.sum(axis=1)
    leaders = votes == votes.max(axis=1, keepdims=True)
    agreed = votes.max(axis=1) == size
    return chances @ np.transpose([leaders[:, 0] / leaders.sum(1), agreed, agreed & ~leaders[:, 0]])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("inertia", "expected"),
    [(0, (0.769965, 0.372177, 0.030382)), (0.5, (0.756293, 0.567329, 0.077317))],
)
def test_the_reference_committee(server, tmp_path, inertia, expected):
    assert enumerated(REFERENCE, 0.4, inertia) == pytest.approx(expected, abs=1e-6)
    install(server, coupling=0.4, inertia=inertia)
    study = run(design(questions_file(tmp_path, 3), replicas=800, agent=EXACT))
    row, runs = figures(study), study.runs
    assert row["vote"] == pytest.approx(0.6125, abs=1e-5)
    assert row["unanimous_before"] == pytest.approx(0.034, abs=1e-6)
    assert row["wrong_when_unanimous_before"] == pytest.approx(0.00275 / 0.034, abs=1e-5)
    assert (row["greedy"], row["single"]) == pytest.approx((1, 0.5), abs=1e-5)
    for name, exact in zip(("discussion", "unanimous", "unanimous_wrong"), expected, strict=True):
        assert abs(runs[name].mean() - exact) < 4 * math.sqrt(exact * (1 - exact) / len(runs)), name
    assert (row["J"], row["inertia"]) == pytest.approx((0.4, inertia), abs=1e-4)
    # Against four peers who hold the likeliest wrong answer, and the reverse.
    pushed, own = math.exp(2 * 0.4 * 4), math.exp(2 * inertia)
    assert row["gives_in"] == pytest.approx(1 - 0.5 * own / (0.5 * own + 0.3 * pushed + 0.2), 1e-5)
    assert row["is_corrected"] == pytest.approx(
        0.5 * pushed / (0.5 * pushed + 0.3 * own + 0.2), 1e-5
    )
    # Every question is equally hard, so errors are independent.
    assert (row["error_correlation"], row["effective_size"]) == pytest.approx((0, 5), abs=1e-6)
    # Each prompt once, the longest one beforehand, and six live replies to each question.
    prompts = {r["messages"][-1]["content"] for r in server.requests}
    assert len(server.requests) == len(prompts) + 1 + 3 * 6


def test_the_arms_without_peers_are_exact(server, tmp_path):
    install(server, coupling=0.4, inertia=0.5)
    row = figures(run(design(questions_file(tmp_path, 3), 1, EXACT, sizes=[3], rounds=1)))
    stay = REFERENCE * np.exp(np.eye(3))
    reflected = REFERENCE @ (stay / stay.sum(axis=1, keepdims=True))
    assert row["reflection"] == pytest.approx(enumerated(reflected, 0, 0, 3, 0)[0], abs=1e-5)
    assert row["vote_same_cost"] == pytest.approx(enumerated(REFERENCE, 0, 0, 6, 0)[0], abs=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["logprobs", "live"])
def test_agents_who_ignore_their_peers_have_no_coupling_however_hard_the_questions(
    server, tmp_path, mode
):
    install(server, varied_odds)
    path = questions_file(tmp_path, 30)
    row = figures(run(design(path, 2, {"mode": mode}, rounds=1)))
    assert row["error_correlation"] > 0.2
    if mode == "logprobs":
        assert (row["J"], row["inertia"]) == pytest.approx((0, 0), abs=1e-4)
        right = np.array([varied_odds(number)[0] for number in range(30)])
        rho = right.var() / (right.mean() * (1 - right.mean()))
        assert row["error_correlation"] == pytest.approx(rho, abs=1e-4)
        assert row["effective_size"] == pytest.approx(5 / (1 + 4 * rho), abs=1e-3)
    else:
        assert_within(row, "J", 0, sigmas=3)


@pytest.mark.slow
def test_an_agent_who_reads_the_question_beats_one_who_only_follows(server, tmp_path):
    path, rows = questions_file(tmp_path, 30), {}
    for name, odds in {"reads": (0.7, 0.2, 0.1), "follows": (1 / 3, 1 / 3, 1 / 3)}.items():
        server.models = {f"{name}:latest": name[0] * 64}
        install(server, lambda _, odds=odds: odds, coupling=0.3 if name == "reads" else 1)
        rows[name] = figures(run(design(path, 2, EXACT | {"model": name}, sizes=[3])))
    assert_within(rows["follows"], "unanimous", enumerated((1 / 3,) * 3, 1, 0, size=3)[1], sigmas=3)
    assert_within(rows["follows"], "discussion", 1 / 3, sigmas=3)
    assert rows["reads"]["discussion"] > rows["follows"]["discussion"] + 0.3


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["all", "ring"])
def test_copying_a_random_peer_leaves_the_share_that_is_right(server, tmp_path, shape):
    install(server)
    alone = server.tokens

    def copying(prompt):
        peers = Counter(seen(prompt)[3])
        copied = [
            (letter, math.log(count / peers.total())) for letter, count in peers.most_common()
        ]
        return copied or alone(prompt)

    server.tokens, server.reply = copying, lambda prompt, _: copying(prompt)[0][0]
    study = run(design(questions_file(tmp_path, 3), 300, EXACT, sizes=[4], rounds=3, shape=shape))
    said = study.answers.filter(arm="discussion")
    shares = said.group_by("round", "question", "replica").agg(pl.mean("correct"))
    for _, rows in shares.group_by("round"):
        assert abs(rows["correct"].mean() - 0.5) < 4 * rows["correct"].std() / math.sqrt(len(rows))
    assert figures(study)["unanimous"] > 2 * figures(study)["unanimous_before"]


@pytest.mark.slow
def test_forty_committees_take_at_most_a_fifth_of_the_literal_calls(server, tmp_path):
    install(server, varied_odds, coupling=0.4)
    study = run(design(questions_file(tmp_path, 10), 40, temperature=0.7))
    assert study.mode == "logprobs"
    assert study.calls == len(server.requests) <= 10 * 40 * 5 * 3 / 5


@pytest.mark.slow
def test_live_committees_agree_with_the_cached_method(server, tmp_path):
    install(server, coupling=0.4, inertia=0.5)
    live = run(design(questions_file(tmp_path, 30), 3, {"mode": "live"}, sizes=[3], rounds=1))
    exact = enumerated(REFERENCE, 0.4, 0.5, size=3, rounds=1)
    for name, value in {"discussion": exact[0], "unanimous": exact[1], "single": 0.5}.items():
        assert_within(figures(live), name, value, sigmas=3)
    assert live.answers["reply"].is_in([*"ABC"]).all()
    assert set(live.answers["arm"]) == {"greedy", "vote_same_cost", "reflection", "discussion"}


@pytest.mark.slow
def test_a_larger_limit_and_one_more_size_pay_only_for_what_is_new(server, tmp_path):
    install(server, varied_odds, coupling=0.4)
    path = questions_file(tmp_path, 20)
    small = run(design(path, 2, limit=10, sizes=[3]))
    before = small.answers
    large = run(design(path, 2, limit=14, sizes=[3, 4]))
    assert large.path == small.path
    assert large.committees["questions"].to_list() == [14, 14]
    assert large.answers.join(before, on=["size", "question"], how="semi").equals(before)
    sent = [
        (r["messages"][-1]["content"], *r["options"].values(), r.get("logprobs"))
        for r in server.requests
    ]
    assert len(set(map(repr, sent))) == len(sent)


@pytest.mark.slow
def test_shuffled_choices_undo_a_preference_for_the_first_letter(server, tmp_path):
    first = [("A", math.log(0.9)), ("B", math.log(0.05)), ("C", math.log(0.05))]
    server.tokens, server.reply = lambda _: first, lambda *_: "A"
    path = questions_file(tmp_path, 12)
    plain, shuffled = (
        figures(run(design(path, 6, EXACT, {"shuffle_labels": each}, rounds=0)))
        for each in (False, True)
    )
    assert plain["unanimous"] == pytest.approx(0.9**5 + 2 * 0.05**5, abs=1e-5)
    assert shuffled["unanimous"] < 0.05
    assert_within(shuffled, "single", 1 / 3)


def test_members_have_their_own_models_and_system_prompts(server, tmp_path):
    install(server, coupling=0.4)
    server.models["other:latest"] = "b" * 64
    members = [
        {"name": "plain"},
        {"name": "sceptic", "share": 0.2, "model": "other", "system": "Doubt.", "mode": "live"},
    ]
    study = run(design(questions_file(tmp_path, 4), 2, member=members, rounds=1))
    assert study.mode == "mixed"
    assert [(m["name"], m["places"]) for m in figures(study)["members"]] == [
        ("plain", 4),
        ("sceptic", 1),
    ]
    asked = {(r["model"], r["messages"][0]["role"]) for r in server.requests}
    assert asked == {("toy", "user"), ("other", "system")}
    server.models["other:latest"] = "c" * 64
    with pytest.raises(LatticeError, match="member sceptic has another digest"):
        run(design(questions_file(tmp_path, 4), 3, member=members, rounds=1), out=study.path)


def test_agents_exchange_their_reasons_by_live_calls(server, tmp_path, caplog):
    install(server, coupling=1, say="It seems so to me. Answer: {}")
    study = run(design(questions_file(tmp_path, 6), 2, sizes=[3], rounds=1, exchange="reasons"))
    assert "Every answer takes a call of its own, because peers see whole replies" in caplog.text
    assert study.mode == "live"
    prompts = [each["messages"][-1]["content"] for each in server.requests]
    assert (
        sum(prompt.count("- It seems so to me. Answer: ") == 2 for prompt in prompts) == 6 * 2 * 3
    )
    assert study.answers["choice"].null_count() == 0


def test_a_server_without_log_probabilities_is_asked_live(server, tmp_path, caplog):
    install(server)
    server.tokens = None
    study = run(design(questions_file(tmp_path, 3), 1, sizes=[3], rounds=1))
    assert study.mode == "live"
    assert "the server returns no log-probabilities" in caplog.text


@pytest.mark.slow(after=1)
@pytest.mark.parametrize("mode", ["logprobs", "live"])
def test_unusable_replies_are_counted_and_cast_no_vote(server, tmp_path, mode):
    install(server, junk=0.25)
    path = questions_file(tmp_path, 20)
    study = run(design(path, 2, {"mode": mode}, {"on_invalid": "keep"}, sizes=[3], rounds=0))
    row = figures(study)
    assert abs(row["unusable"] - 0.25) < 4 * math.sqrt(0.19 / 120)
    assert_within(row, "single", 0.75 * 0.5)
    assert "unusable-replies" in codes(study)
    # Odds cannot tell where other words would lead, so those prompts are asked live in any mode.
    unread = study.answers.filter(reply="Hmm")
    assert len(unread)
    assert unread["choice"].is_null().all()
    assert any('"Hmm"' in warning["message"] for warning in study.warnings)


def test_without_answers_only_agreement_and_influence_are_reported(server, tmp_path):
    install(server, coupling=0.4)
    study = run(design(questions_file(tmp_path, 4, answers=False), 2))
    row = figures(study)
    assert row["J"] == pytest.approx(0.4, abs=1e-4)
    assert row["unanimous_before"] == pytest.approx(0.034, abs=1e-6)
    assert {row[name] for name in ("discussion", "greedy", "gives_in", "verdict")} == {None}
    assert "no right answers" in study.conclusion["text"]


@pytest.mark.slow
def test_the_worst_cases_are_those_in_the_answers(server, tmp_path):
    install(server, varied_odds, coupling=0.6)
    study = run(design(questions_file(tmp_path, 20), 4, EXACT, sizes=[3]))
    said, expected = study.answers.filter(arm="discussion"), Counter()
    for (question, _), rows in said.group_by("question", "replica"):
        first, last = (rows.filter(round=number) for number in (0, 2))
        if not last["correct"].any() and last["choice"].n_unique() == 1:
            expected[question, "unanimous-wrong"] += 1
        if (
            first["correct"].sum() > 1
            and last.filter(~pl.col("correct"))["choice"].is_duplicated().any()
        ):
            expected[question, "lost-lead"] += 1
    assert {kind for _, kind in expected} == {"unanimous-wrong", "lost-lead"}
    assert {(c["question"], c["kind"]): c["committees"] for c in study.worst_cases} == expected
    case = study.worst_cases[0]
    rows = said.filter(question=case["question"], replica=case["replica"])
    assert [letter for letters in case["answers"] for letter in letters] == rows["choice"].to_list()
    assert case["text"] == f"Question {case['question'] - 1}?"
