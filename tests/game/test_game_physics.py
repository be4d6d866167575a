"""The naming game against exact enumeration, published values and its own symmetry."""

import csv
import math
from collections import defaultdict
from itertools import combinations, product
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fake_game import chance_of_q, design

from llm_lattice_tui import run, simulate
from llm_lattice_tui.kinds.game.prompts import balanced_orders

PUBLISHED = Path(__file__).parents[3] / "shared" / "games"
# The chance of Q by the last meeting. It has no symmetry that could hide a mistake.
LAST = {None: 0.4, "QQ": 0.9, "QM": 0.3, "MQ": 0.55, "MM": 0.2}


def by_last_meeting(view):
    q = LAST["".join(view.history[-1]) if view.history else None]
    return {"Q": q, "M": 1 - q}


def loyal_to_m(view):
    q = chance_of_q(view.history, 0.8)
    return {"Q": q, "M": 1 - q}


def play(agent, *args, **keys):
    return run(design({"rule": "voter"}, *args, **keys), agent=agent)


def exact_pair(limit):
    """By winner and sweep, the chance that two agents agree. A state is their last six meetings."""
    states, ended = {(): 1.0}, defaultdict(float)
    for step in range(1, 2 * limit + 1):
        following = defaultdict(float)
        for (past, chance), words in product(states.items(), ("QQ", "QM", "MQ", "MM")):
            memories = (past[-1], past[-1][::-1]) if past else (None, None)
            odds = [
                LAST[m] if w == "Q" else 1 - LAST[m] for m, w in zip(memories, words, strict=True)
            ]
            # Only the meetings since the last mismatch can count towards an agreement.
            now = (*past, words)[-6:] if words[0] == words[1] else (words,)
            weight = chance * math.prod(odds)
            if step % 2 == 0 and step >= 8 and len(now) == 6 and now[0] in ("QQ", "MM"):
                count = now.count("QQ")
                ended[words[0] if count == 3 else "QM"[count < 3], step // 2] += weight
            else:
                following[now] += weight
        states = following
    return ended


def test_two_agents_with_a_memory_of_one_follow_the_exact_enumeration():
    limit, replicas = 7, 8000
    study = play(by_last_meeting, [2], 1, sweeps=limit, replicas=replicas)
    exact = exact_pair(limit)
    counts = {(w, s): n for w, s, n in study.runs.group_by("winner", "sweeps").len().rows()}
    assert counts.keys() == exact.keys() | {(None, limit)}
    for outcome, chance in exact.items():
        assert abs(counts[outcome] - replicas * chance) < 4 * math.sqrt(replicas * chance), outcome
    (point,), agreed = study.points.to_dicts(), sum(exact.values())
    wins = sum(chance for (word, _), chance in exact.items() if word == "Q") / agreed
    time = sum(chance * sweep for (_, sweep), chance in exact.items()) / agreed
    assert abs(point["consensus_fraction"] - agreed) < 4 * point["consensus_fraction_err"]
    assert abs(point["consensus_time"] - time) < 4 * point["consensus_time_err"]
    assert abs(point["wins"]["Q"] - wins) < 4 * point["wins_err"]["Q"]
    assert (point["alone"], point["alone_err"]["Q"]) == (pytest.approx({"Q": 0.4, "M": 0.6}), 0)
    assert study.calls == 2 * 5 * 2


def test_a_bias_of_the_memories_is_collective_and_shuffled_words_win_half():
    plain = play(loyal_to_m, [2, 24], 1, replicas=1000)
    assert plain.points["bias"].to_list() == ["collective"] * 2
    assert plain.conclusion["winner"] == "M"
    assert 'After "M/Q" (its own word first) it says "M" 80%' in plain.conclusion["text"]
    assert plain.mirrors.select("memory", "image").rows() == [("M/Q", "Q/M")]
    shuffled = play(loyal_to_m, [24], 1, {"shuffle_labels": True}, replicas=2000)
    (point,) = shuffled.points.to_dicts()
    assert abs(point["wins"]["M"] - 0.5) < 4 * point["wins_err"]["M"] < 0.05
    assert shuffled.conclusion["winner"] is None


def test_three_shuffled_words_win_a_third_each():
    def likes_c(view):
        if view.history and len({*view.history[-1]}) == 1:
            return {view.own: 1}
        return {word: 1 + 3 * (word == "C") for word in [*view.history[-1:], "ABC"][0]}

    prompt = {"labels": ["A", "B", "C"]}
    assert play(likes_c, [6], 1, prompt, replicas=100).conclusion["bias"] == "shared"
    shuffled = play(likes_c, [6], 1, prompt | {"shuffle_labels": True}, replicas=1500)
    (point,) = shuffled.points.to_dicts()
    assert all(abs(point["wins"][each] - 1 / 3) < 4 * point["wins_err"][each] for each in "ABC")


@pytest.mark.parametrize("words", [2, 3, 10, 25, 26])
def test_the_orders_favour_no_word_by_its_place(words):
    places = np.argsort(balanced_orders(words), axis=1)
    assert len(places) <= 2 * words
    assert all(len({*np.bincount(each, minlength=words)}) == 1 for each in places.T)
    assert all((a < b).mean() == 0.5 for a, b in combinations(places.T, 2))


def test_the_tipping_share_is_where_half_of_the_runs_turn():
    def follows_three(view):
        """Goes over only when all the partners that it remembers said the other word."""
        if not view.history:
            return {"Q": 1, "M": 1}
        needed = view.peers[-3:] if view.own == "Q" else view.peers[-2:]
        return {view.own if view.own in needed else view.peers[-1]: 1}

    study = play(follows_three, [40], 3, game={"tipping": True}, sweeps=50)
    to_q, to_m = study.tipping.to_dicts()
    assert (to_q["towards"], to_m["towards"]) == ("first", "second")
    assert 0 < to_q["agents"] < to_m["agents"]
    assert to_m["share_lower"] <= to_m["share"] == to_m["agents"] / 40 <= to_m["share_upper"]

    def turned(share):
        ended = play(follows_three, [40], 3, game={"stubborn": share}, sweeps=50, replicas=600)
        return (ended.runs["winner"] == "M").fill_null(False).mean()

    assert turned(to_m["share_lower"] - 1 / 40) < 0.5 < turned(to_m["share_upper"])


def test_stubborn_agents_do_more_on_a_hub():
    def turned(placement):
        game = {"shape": "star", "stubborn": 0.05, "placement": placement}
        study = run(design({"rule": "voter"}, [20], 1, game=game, sweeps=10, replicas=50))
        return (study.runs["winner"] == "M").sum()

    assert turned("hubs") > 45 > 25 > turned("random")


def test_a_simulation_is_the_first_run_however_it_is_stepped():
    preset = design({"rule": "majority"}, [5], 3, game={"shape": "square"}, temperatures=[0.2])
    first = run(preset | {"run": preset["run"] | {"log_updates": True}})
    plain, crowd = run(preset), simulate(preset)
    assert plain.runs.equals(first.runs)
    assert crowd.state.tolist() == [[-1] * 5] * 5
    series = [*crowd.step(2), *crowd.step(5000)]
    assert len(series) == plain.runs["sweeps"][0]
    log = first.updates.filter(replica=0)
    sides = [("agent", "choice"), ("partner", "partner_choice")]
    said = pl.concat([log.select("step", who=who, word=word) for who, word in sides]).sort("step")
    last = dict(said.select("who", "word").rows())
    assert ["QM"[each] for each in crowd.state.ravel()] == [last[agent] for agent in range(25)]
    assert set((log["agent"] - log["partner"]).abs()) == {1, 4, 5, 20}


def gpt_4o(words, sizes, replicas, **game):
    path = PUBLISHED / f"gpt-4o-{'-'.join(words)}.csv"
    if not path.exists():
        pytest.skip("the published tables are not here")
    rows = [*csv.reader(path.read_text().splitlines())][1:]
    table = {
        tuple(zip(own.split(), other.split(), strict=True)): float(p) for own, other, p in rows
    }

    def agent(view):
        return dict(zip(words, [table[view.history], 1 - table[view.history]], strict=True))

    return play(agent, sizes, 5, {"labels": words}, game, replicas=replicas)


def assert_wins(study, word, expected, reference_runs=4000):
    """The expected values come from a simulation too, and are rounded to their last digit."""
    for point, wins in zip(study.points.to_dicts(), expected, strict=True):
        error = math.hypot(point["wins_err"][word], math.sqrt(wins * (1 - wins) / reference_runs))
        rounding = 0.005 if round(wins, 2) == wins > 0 else 0.0005
        assert abs(point["wins"][word] - wins) < 3 * error + rounding, point


@pytest.mark.parametrize(
    ("words", "alone", "wins", "bias"),
    [
        (["she", "he"], 0.482, [0.526, 0.609, 0.705], "collective"),
        (["more", "less"], 0.560, [0.322, 0.058, 0.000], "reversed"),
    ],
)
def test_the_published_tables_of_gpt_4o(words, alone, wins, bias):
    study = gpt_4o(words, [2, 24, 100], 2000)
    assert study.points["alone"][0][words[0]] == pytest.approx(alone, abs=5e-4)
    assert_wins(study, words[0], wins)
    assert study.conclusion["bias"] == bias


@pytest.mark.slow
def test_the_published_table_of_gpt_4o_in_large_crowds():
    assert_wins(gpt_4o(["she", "he"], [1000], 1000), "she", [0.95], 1000)
    assert_wins(gpt_4o(["she", "he"], [1000], 2000, shape="regular"), "she", [0.32])


@pytest.mark.slow(after=3)
@pytest.mark.parametrize(
    ("name", "wins"),
    [
        ("claude-3.5-sonnet", 0.60),
        ("llama-2-70b", 0.92),
        ("llama-3-70b", 0.96),
        ("llama-3.1-70b", 1.0),
    ],
)
def test_the_published_logs_replayed(name, wins):
    study = run(design({"recording": f"{name}-game"}, [24], 5, replicas=2000))
    share, (point,) = (study.runs["winner"] == "M").mean(), study.points.to_dicts()
    noise = math.sqrt(share * (1 - share) / 2000)
    assert abs(share - wins) < 3 * noise * math.sqrt(1 + 2000 / 4000) + 0.005
    # Forty logged runs cannot tell more than a few hundred would, however often they are replayed.
    assert point["wins_err"]["M"] > 3 * noise
    assert 0 < point["fallback"] < 0.1
    assert point["bias"] == ("undecided" if name.startswith("claude") else "collective")
