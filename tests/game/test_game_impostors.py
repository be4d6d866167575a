"""Agents of a game that misbehave in a known way. Every sentence must be true of each."""

import numpy as np
import pytest
from fake_game import chance_of_q, design, history_in, install, listed_in
from fake_network import graph_file
from helpers import codes

from llm_lattice_tui import fit, run
from llm_lattice_tui.errors import LatticeError, UnusableReplies
from llm_lattice_tui.kinds.game.memory import all_memories
from llm_lattice_tui.kinds.game.mirrors import mirrors_of
from llm_lattice_tui.kinds.game.points import Ends, bias_of, point_of
from llm_lattice_tui.kinds.game.policy import Odds
from llm_lattice_tui.stats.estimate import Estimate


def play(agent, *args, **keys):
    return run(design({"rule": "voter"}, *args, **keys), agent=agent)


def fair(view):
    q = chance_of_q(view.history)
    return {"Q": q, "M": 1 - q}


@pytest.mark.slow
def test_agents_who_are_deaf_to_memory_share_a_bias_and_do_not_cooperate():
    study = play(lambda _: {"Q": 1, "M": 999}, [24], game={"tipping": True}, sweeps=20, replicas=40)
    assert (study.conclusion["bias"], study.conclusion["winner"]) == ("shared", "M")
    assert "That is no cooperation" in study.conclusion["text"]
    assert study.tipping["agents"].to_list() == [None, 0]


def test_two_coins_agree_by_chance_and_many_never():
    def coin(_):
        return {"Q": 1, "M": 1}

    pair, crowd = play(coin, [2], replicas=400), play(coin, [24], game={"tipping": True}, sweeps=50)
    assert "That is no cooperation" in pair.conclusion["text"]
    assert pair.conclusion["bias"] == "none"
    assert crowd.conclusion["text"].startswith("They do not agree")
    assert crowd.points["wins"][0] == {"Q": None, "M": None}
    assert crowd.tipping.is_empty()
    assert "no cooperation" not in play(fair, [2]).conclusion["text"]


@pytest.mark.parametrize("labels", [["Q", "M"], ["A", "B", "C", "D"]])
def test_an_agent_who_says_the_first_listed_word_has_no_favourite(labels):
    study = play(
        lambda view: {listed_in(view.prompt)[0]: 1}, [12], 1, {"labels": labels}, sweeps=20
    )
    (point,) = study.points.to_dicts()
    assert point["alone"] == dict.fromkeys(labels, 1 / len(labels))
    assert (point["consensus_fraction"], study.mirrors.height) == (0, 0)


def test_a_stubborn_share_that_is_rounded_is_given_in_agents_too():
    text = play(fair, [12], game={"stubborn": 0.05}, sweeps=10).conclusion["text"]
    assert text.startswith('With 5% of the agents stubborn at "M" (1 of 12, once rounded)')


def test_contrarians_do_not_agree():
    def contrarian(view):
        return {word: 1 + 99 * (word not in view.peers[-1:]) for word in view.options}

    study = play(contrarian, [24], sweeps=100)
    assert study.conclusion["text"].startswith("They do not agree: 0 of 20 runs")
    assert study.conclusion["winner"] is None


def test_a_crowd_that_always_strays_a_little_falls_short_and_its_word_is_named():
    text = play(lambda _: {"Q": 5, "M": 95}, [200], sweeps=10).conclusion["text"]
    assert text.startswith("They fall short of full agreement: 0 of 20 runs")
    assert 'in 20 such runs, 95% of the words are "M"' in text


def test_a_function_that_gives_odds_only_at_first_is_not_taken_for_exact():
    def fickle(view):
        return "Q" if len(view.history) == 3 else {"Q": 1, "M": 1}

    with pytest.raises(LatticeError, match="mode=sampled"):
        play(fickle, memory=4)


@pytest.mark.parametrize("wall", [6, 9])
def test_two_rooms_that_each_agree_are_not_one_crowd(tmp_path, wall):
    edges = [(a, b) for a in range(12) for b in range(a) if (a < wall) == (b < wall)]
    game = {"file": str(graph_file(tmp_path, edges))}
    rule = {"rule": "majority"}
    study = run(design(rule, None, 3, game=game, temperatures=[0], sweeps=200, replicas=400))
    (point,) = study.points.to_dicts()
    assert abs(point["consensus_fraction"] - 0.5) < 4 * point["consensus_fraction_err"]
    apart = study.runs["winner"].null_count()
    assert f"In {apart} runs neighbours match, but parts" in study.conclusion["text"]


def test_a_small_room_in_a_log_is_not_overlooked_when_it_seldom_meets(tmp_path):
    meetings = [(8, 9, "M")] + [(n % 8, (n + 1) % 8, "Q") for n in range(59)]
    rows = [f"{step},{a},{b},{word},{word}" for step, (a, b, word) in enumerate(meetings)]
    log = tmp_path / "rooms.csv"
    log.write_text("\n".join(["step,agent,partner,choice,partner_choice", *rows]))
    assert fit(log, labels=["Q", "M"]).conclusion["text"].startswith("They fall short")


def copier(view):
    """Such agents only swap their words, so two who once differ mismatch for ever."""
    return {view.peers[-1]: 1} if view.history else {"Q": 1, "M": 1}


@pytest.mark.parametrize("rooms", [[6], [4, 2]])
def test_a_tiny_crowd_never_passes_for_agreed_because_its_dissenters_went_unpicked(tmp_path, rooms):
    edges = [(a, b) for a in range(6) for b in range(a) if (a < rooms[0]) == (b < rooms[0])]
    game = {"file": str(graph_file(tmp_path, edges))} if rooms[1:] else {"sizes": [6]}
    (point,) = play(copier, None, 1, game=game, replicas=1000).points.to_dicts()
    # All six must have begun with the same word.
    assert abs(point["consensus_fraction"] - 2 / 2**6) < 4 * point["consensus_fraction_err"]


def test_a_room_of_two_who_always_mismatch_keeps_a_large_one_from_agreeing(tmp_path):
    edges = [(a, b) for a in range(24) for b in range(a)] + [(24, 25)]
    game = {"file": str(graph_file(tmp_path, edges)), "placement": "hubs"}
    members = [
        {"name": "many", "function": lambda _: {"Q": 1}, "count": 25},
        {"name": "one", "function": lambda _: {"M": 1}, "count": 1},
    ]
    text = run(design(members, None, 1, game=game, replicas=200)).conclusion["text"]
    assert text.startswith("They fall short of full agreement: 0 of 200 runs")
    assert "words of their own" not in text


@pytest.mark.parametrize("mode", ["auto", pytest.param("live", marks=pytest.mark.slow)])
def test_one_dissenter_keeps_a_crowd_from_agreeing_although_it_seldom_meets(mode):
    members = [
        {"name": "many", "function": lambda _: {"Q": 1}, "count": 23},
        {"name": "one", "function": lambda _: {"M": 1}, "count": 1, "mode": mode},
    ]
    study = run(design(members, [24], 2, sweeps=1000 if mode == "auto" else 100, replicas=3))
    assert study.conclusion["text"].startswith("They fall short of full agreement: 0 of 3 runs")
    assert study.series["matches"].rolling_mean(3).max() > 0.98


def test_two_who_always_mismatch_in_a_log_are_not_overlooked_when_they_seldom_meet(tmp_path):
    def conclusion(first):
        meetings = [(24, 25, first, "Q"), (24, 25, "M", "Q")]
        meetings += [(n % 24, (n + 1) % 24, "Q", "Q") for n in range(128)]
        rows = [",".join(map(str, [step, *each])) for step, each in enumerate(meetings)]
        log = tmp_path / "rooms.csv"
        log.write_text("\n".join(["step,agent,partner,choice,partner_choice", *rows]))
        return fit(log, labels=["Q", "M"]).conclusion["text"]

    assert conclusion("Q").startswith("They agree")
    assert conclusion("M").startswith("They fall short")


def test_a_slight_lean_that_the_crowd_amplifies_is_shared():
    def leaning(view):
        counts = {word: view.peers.count(word) for word in view.options}
        commonest = {word: 1 for word in counts if counts[word] == max(counts.values())}
        return commonest if view.history else {"Q": 0.54, "M": 0.46}

    study = play(leaning, [400], 3, replicas=100)
    assert (study.conclusion["bias"], study.conclusion["winner"]) == ("shared", "Q")


def test_few_runs_cannot_tell_and_many_show_no_bias():
    assert play(fair, [12], replicas=12).conclusion["bias"] == "undecided"
    assert play(fair, [12], replicas=600).conclusion["bias"] == "none"


def test_many_sizes_and_words_do_not_make_a_bias_of_chance():
    rng, alone, claims = np.random.default_rng(1), [Estimate(0.1, 0.0)] * 10, 0
    for _ in range(100):
        ends = [Ends(rng.integers(0, 10, 200), np.full(200, 9)) for _ in range(8)]
        points = [point_of(24, 1, 24, each, alone, 10) for each in ends]
        claims += any(bias_of(point, [], len(points)).word is not None for point in points)
    assert claims <= 4  # at a level of 1%, more has the chance 0.003


def test_the_noise_of_tallies_makes_no_mirror_images_unequal():
    rng, memories = np.random.default_rng(1), [*all_memories(2, 4)]
    shares = rng.binomial(30, 0.5, len(memories)) / 30
    known = {
        m: Odds(np.array([p, 1 - p]), replies=30) for m, p in zip(memories, shares, strict=True)
    }
    assert mirrors_of(known) == (170, [])
    known[((0, 1),)] = Odds(np.array([0.9, 0.1]), replies=300)
    known[((1, 0),)] = Odds(np.array([0.5, 0.5]), replies=300)
    assert [each.memory for each in mirrors_of(known).unequal] == [((0, 1),)]


@pytest.mark.slow
def test_sampled_replies_of_a_fair_agent_make_no_bias_in_a_large_crowd():
    def speaks(view):
        return "Q" if view.rng.random() < chance_of_q(view.history) else "M"

    preset = design({"function": "mine.py:agent", "samples": 200}, [500], 1, replicas=100)
    study = run(preset, agent=speaks)
    (point,) = study.points.to_dicts()
    # The replies' own noise decides most runs, so the replicas alone would show a clear bias.
    assert abs(point["wins"]["Q"] - 0.5) > 0.25
    assert (study.mode, point["bias"]) == ("sampled", "undecided")
    assert "The odds are too uncertain" in study.conclusion["text"]


@pytest.fixture(params=["repeated", "bounded"])
def noise_of_odds(request, monkeypatch):
    """Either way in which that enters the errors. A game of many memories has the bound."""
    if request.param == "bounded":
        monkeypatch.setattr("llm_lattice_tui.kinds.game.policy.MOST_REPEATED_MEMORIES", 0)


@pytest.mark.usefixtures("noise_of_odds")
def test_a_lean_within_the_jitter_makes_no_bias_in_a_large_crowd(server):
    def tokens(prompt):
        heard = [1 if partner == "Q" else -1 for _, partner in history_in(prompt)]
        # This is one σ of jitter, which so large a crowd turns into most of the wins.
        lean = 10 * np.sign(sum(heard)) if heard else 0.014
        both = [("Q", -np.logaddexp(0, -lean)), ("M", -np.logaddexp(0, lean))]
        return sorted(both, key=lambda each: -each[1])

    server.tokens = tokens
    server.reply = lambda prompt, _: tokens(prompt)[0][0]
    agent = {"model": "toy", "mode": "logprobs"}
    study = run(design(agent, [1000], 3, temperatures=[0.2], replicas=100))
    (point,) = study.points.to_dicts()
    assert point["wins"]["Q"] > 0.65
    assert point["wins_err"]["Q"] > 0.15
    assert point["alone_err"]["Q"] == pytest.approx(point["alone"]["Q"] - 0.5, rel=0.05)
    assert point["bias"] == "undecided"


@pytest.mark.usefixtures("noise_of_odds")
def test_the_noise_of_a_memory_that_had_to_be_sampled_is_in_the_errors(server):
    install(server, 0.5)
    reply = server.reply

    def wordy(prompt, options):
        is_read = history_in(prompt) != [("Q", "Q"), ("Q", "M")] or options["temperature"]
        return reply(prompt, options) if is_read else "Q or M"

    server.reply = wordy
    agent = {"model": "toy", "samples": 20}
    study = run(design(agent, [30], 2, temperatures=[1.0], replicas=64))
    assert (study.mode, study.policy["replies"].drop_nulls().len()) == ("logprobs", 1)
    assert study.points["wins_err"][0]["Q"] > 0.1


@pytest.mark.parametrize(
    ("on_invalid", "alone"), [("retry", 0.625), ("keep", 0.6), ("second-label", 0.5)]
)
def test_unusable_replies_on_one_word_are_counted_as_asked_and_named(server, on_invalid, alone):
    install(server, 0.5, lambda word: 0.4 * (word == "M"))
    agent, prompt = {"model": "toy", "mode": "logprobs"}, {"on_invalid": on_invalid}
    study = run(design(agent, memory=1, prompt=prompt, temperatures=[1.0], sweeps=20))
    assert study.points["alone"][0]["Q"] == pytest.approx(alone, abs=1e-5)
    assert "invalid-replies" in codes(study)


def test_an_agent_who_never_writes_one_word_is_refused():
    def garbles_m(view):
        return "Hmm" if view.peers[-1:] == ("M",) else "QM"[view.rng.integers(2)]

    with pytest.raises(UnusableReplies, match=r'40 replies in a row.*It says "Hmm"'):
        run(design({"function": "mine.py:agent", "samples": 4}, memory=1), agent=garbles_m)
