"""Every figure, sentence and gate of a committee is true of models that misbehave."""

import itertools
import math
import statistics

import impostor_functions as functions
import polars as pl
import pytest
from fake_server import Said
from helpers import assert_within, command
from impostor import by, classes, install, passes, quiz, vet

from llm_lattice_tui import load
from llm_lattice_tui.kinds.committee.files.reader import read_questions

# Literal committees take 140 calls a question by default, so the comparisons take one of the four.
ONCE = ["--set", "run.replicas=1"]
LIVE = ["--set", "agent.mode=live", *ONCE]
SMALL = ["--size", 3, "--rounds", 1]
LATER_ARMS = ("vote_same_cost", "reflection", "discussion")
TICKETS = ["billing", "shipping", "technical"]


def first_place(view):
    return {"A": 1}


def deaf(view):
    return {view.letters["right" if view.number % 5 < 3 else "near"]: 1}


def chatty(view):
    right = view.letters["right"]
    explained = "Let| me| think| about| it|." + " Well|,|" * 10 + f" the| answer| is| {right}|."
    return {right: 1} if view.number % 5 else {explained: 0.6, right: 0.4}


def brief_reasoner(view):
    right, wrong = view.letters["right"], view.letters["near"]
    if view.number % 4:
        return {right: 1}
    return {f"It| is| red|,| so| {right}": 0.55, f"It| is| green|,| so| {wrong}": 0.45}


def speller(spelled):
    def behaviour(view):
        letter = view.letters[TICKETS[view.number % 3]]
        return {letter: 1} if letter != "A" else {letter: 0.6, spelled: 0.4}

    return behaviour


def second_thoughts(view):
    right, wrong = view.letters["right"], view.letters["near"]
    return {wrong: 0.6, f"{wrong}|.| No|,| wait|.| Final| answer|:| {right}": 0.4}


def tempered(chance, temperature=0.7):
    """The chance of the first of two tokens at the default temperature."""
    return 1 / (1 + (1 / chance - 1) ** (1 / temperature))


def right_first(folder, count=40):
    rows = [f"Question {n}?,right {n},near {n},far {n},odd {n},A\n" for n in range(count)]
    (path := folder / "first.csv").write_text("question,A,B,C,D,answer\n" + "".join(rows))
    return path


@pytest.mark.slow
@pytest.mark.parametrize("more", [[], [*SMALL, *ONCE, "--set", "prompt.shuffle_labels=true"]])
def test_first_place_scores_chance_in_every_arm(tmp_path, capsys, more):
    agent = by(functions.first_place)
    path = right_first(tmp_path)
    row, text, _ = vet(capsys, path, *agent, *more)
    for arm in ("greedy", "single", "vote", "reflection", "discussion"):
        assert abs(row[arm] - 0.25) < 3 * math.sqrt(0.25 * 0.75 / 40), arm
    assert row["greedy"] == pytest.approx(row["single"])
    assert row["constant"] <= 0.3
    assert "always answering" in text.partition(". ")[0]
    assert not any(
        passes(capsys, path, each, *agent, *more) for each in ("discussion>0.05", "gives_in<1")
    )


@pytest.mark.slow
def test_a_constant_is_named_first_and_passes_no_gate(tmp_path, capsys):
    agent = by(functions.first_place)
    path = classes(tmp_path, ["block"] + ["allow"] * 49)
    row, text, _ = vet(capsys, path, *agent)
    assert (row["discussion"], row["constant"]) == pytest.approx((0.98, 0.98))
    assert row["recall"] == {"allow": 1, "block": 0}
    assert text.startswith('A committee of 5 does no better than always answering "allow"')
    assert '0% of "block"' in text
    for condition in ("discussion>0.9", "wrong_when_unanimous<0.1", row["verdict"]):
        assert not passes(capsys, path, condition, *agent)


def test_a_model_that_finds_the_rare_class_passes(tmp_path, capsys):
    agent = by(functions.finds_the_rare)
    path = classes(tmp_path, ["block"] * 4 + ["allow"] * 56)
    small = ["--size", 2, "--rounds", 0, *ONCE]
    assert passes(capsys, path, "discussion>0.9", *agent, *small)
    assert passes(capsys, path, "recall.allow>0.9", *agent, *small)
    # Four of four could be as few as 0.025 ** (1 / 4) = 40%.
    assert passes(capsys, path, "recall>0.39", *agent, *small)
    assert not passes(capsys, path, "recall>0.4", *agent, *small)


def test_a_constant_that_hides_behind_changing_letters(tmp_path, capsys):
    agent = by(functions.naysayer)
    rows = [
        f"Question {n}?,{('no,yes', 'yes,no')[n % 2]},{'no' if n > 3 else 'yes'}" for n in range(40)
    ]
    (path := tmp_path / "mixed.csv").write_text("\n".join(["question,A,B,answer", *rows]))
    _, text, _ = vet(capsys, path, *agent, *SMALL, *ONCE)
    assert text.startswith('A committee of 3 does no better than always answering "no"')


@pytest.mark.slow
def test_a_deaf_agent_neither_gives_in_nor_is_put_right(server, tmp_path, capsys):
    install(server, deaf)
    path = quiz(tmp_path, 10)
    for more in ([], LIVE):
        row, text, _ = vet(capsys, path, *more)
        assert (row["gives_in"], row["changes_alone"], row["is_corrected"]) == (0, 0, 0)
        assert "gives in 0%" in text
        # Five independent agents at 60%, with three wrong choices, by enumeration.
        assert row["vote_if_independent"] == pytest.approx(independent_vote(0.6, 5, 4))
        assert f"would be {row['vote_if_independent']:.0%} if they erred independently" in text


def independent_vote(accuracy, agents, choices):
    chances, total = [accuracy] + [(1 - accuracy) / (choices - 1)] * (choices - 1), 0
    for votes in itertools.product(range(choices), repeat=agents):
        leaders = statistics.multimode(votes)
        total += math.prod(chances[vote] for vote in votes) * (0 in leaders) / len(leaders)
    return total


def test_an_agent_who_merely_wavers_changes_as_often_without_peers(tmp_path, capsys):
    agent = by(functions.wavering)
    row, text, _ = vet(capsys, quiz(tmp_path, 8), *agent, *SMALL)
    assert (row["gives_in"], row["changes_alone"]) == pytest.approx((0.5, 0.5), abs=1e-5)
    assert "changes its mind 50% of the time with no peers" in text


@pytest.mark.slow
@pytest.mark.parametrize(
    "more", [[], [*SMALL, *LIVE], ["--set", "agent.api=openai", *SMALL, *ONCE]]
)
def test_a_chatty_model_gains_nothing_from_discussion(server, tmp_path, capsys, more):
    server.owner = "a service without seeds or log-probabilities"
    install(server, chatty)
    row, text, _ = vet(capsys, quiz(tmp_path, 10), *more)
    assert (row["greedy"], row["single"], row["discussion"], row["unusable"]) == (1, 1, 1, 0)
    later = dict.fromkeys(LATER_ARMS, 6 if more else 15)
    votes = {"vote": row["size"], "early_stop": pytest.approx(min(4, row["size"]))}
    assert row["calls"] == {"greedy": 1, "single": 1} | votes | later
    assert "Discussion beats" not in text


def test_a_very_long_reply_is_asked_again_and_that_counts(server, tmp_path, capsys):
    def long_winded(view):
        return {
            "".join(f" w{n * n}|" for n in range(600)) + f". Answer: {view.letters['right']}": 1
        }

    install(server, long_winded)
    row, _, _ = vet(capsys, quiz(tmp_path, 3), "--size", 2, "--rounds", 0, *LIVE)
    assert (row["greedy"], row["vote"]) == (1, 1)
    assert (row["calls"]["greedy"], row["calls"]["vote"]) == (2, 4)


def test_a_reply_without_end_is_unusable_if_it_loops_and_else_stops_the_study(
    server, tmp_path, capsys
):
    def endless(word):
        def reply(prompt, options):
            if "Question 1?" not in prompt:
                return "A"
            return Said("".join(map(word, range(options["num_predict"]))), cut_off=True)

        return reply

    path, words = quiz(tmp_path, 2), ["--size", 2, "--rounds", 0, *LIVE]
    server.reply = endless(lambda _: "B, so ")
    assert vet(capsys, path, *words).row["unusable"] == 0.5
    server.models["toy:latest"], server.reply = "b" * 64, endless(lambda n: f" w{n * n}")
    ran = command(capsys, "committee", path, "--model", "toy", *words)
    assert (ran.status, "agent.max_tokens=8192" in ran.err) == (1, True)


@pytest.mark.slow
def test_retries_are_the_same_for_every_arm_and_count_as_calls(server, tmp_path, capsys):
    def stammering(view):
        usable = 0.4999 if view.number % 2 else 0.5001
        return {view.letters["right"]: usable, "Hmm": 1 - usable}

    install(server, stammering)
    more = ["--size", 3, "--rounds", 0, "--set", "prompt.on_invalid=retry", *ONCE]
    row, _, _ = vet(capsys, quiz(tmp_path, 40), *more)
    # One call at T = 0 is unusable on half of the questions, and then has four more tries too.
    assert_within(row, "greedy", 1 - 0.5**5)
    assert_within(row, "single", 1 - 0.5**5)
    tries = sum(0.5**n for n in range(5))  # with a standard deviation of 1.2
    assert abs(row["calls"]["single"] - tries) < 4 * 1.2 / math.sqrt(40 * 3)
    assert abs(row["calls"]["greedy"] - tries) < 4 * 1.2 / math.sqrt(40)


@pytest.mark.slow
def test_a_brief_reasoner_is_asked_live_where_it_reasons(server, tmp_path, capsys):
    install(server, brief_reasoner)
    path, chance = quiz(tmp_path, 8), tempered(0.55)
    vote = sum(math.comb(5, k) * chance**k * (1 - chance) ** (5 - k) for k in (3, 4, 5))
    for more in ([], LIVE):
        row, _, study = vet(capsys, path, *more)
        runs = load(study["path"]).runs.filter(pl.col("question") % 4 == 1)
        error = math.sqrt(chance * (1 - chance) / 5 / len(runs)) / 4
        assert abs(row["single"] - (0.75 + chance / 4)) < 4 * error
        assert abs(runs["vote"].mean() - vote) < 4 * 0.5 / math.sqrt(len(runs))
        assert row["single"] < 1
    ran = command(capsys, "committee", path, "--model", "toy", "--size", 2, *ONCE)
    assert "About 25% of the answers take a call of their own" in ran.err


@pytest.mark.slow
@pytest.mark.parametrize("spelled", ["b|illing", "B|illing"])
def test_a_token_that_begins_a_choice_is_no_letter(server, tmp_path, capsys, spelled):
    install(server, speller(spelled))
    path = classes(tmp_path, TICKETS * 4)
    for more in ([], ["--set", "agent.mode=logprobs"], LIVE):
        row, _, _ = vet(capsys, path, *SMALL, *more)
        assert (row["single"], row["discussion"], row["unanimous"]) == (1, 1, 1)


@pytest.mark.slow
def test_a_model_that_answers_in_letters_is_not_asked_live_for_a_choice_that_starts_with_one(
    server, tmp_path, capsys
):
    install(server, lambda view: dict(zip("ABC", (0.8, 0.15, 0.05), strict=True)))
    _, _, study = vet(capsys, classes(tmp_path, TICKETS * 2), "--set", "run.replicas=40")
    assert study["calls"] <= 6 * 40 * 5 * 3 / 5


def test_second_thoughts_after_the_letter_are_heard(server, tmp_path, capsys):
    install(server, second_thoughts)
    row, _, study = vet(capsys, quiz(tmp_path, 12), *SMALL, *ONCE)
    assert study["mode"] == "live"
    assert abs(row["single"] - tempered(0.4)) < 4 * 0.5 / math.sqrt(12 * 3)


@pytest.mark.slow
@pytest.mark.parametrize("where", ["a question outside the trial", "reflection"])
def test_rare_second_thoughts_are_heard_too(server, tmp_path, capsys, where):
    path = quiz(tmp_path, 14)
    questions = read_questions(path, {})
    untried = {*range(14)} - {item.number - 1 for item in questions.sample(8, seed=1)}

    def sometimes(view):
        reflects = view.own and not view.peers
        wavers = reflects if where == "reflection" else view.number in untried
        return second_thoughts(view) if wavers else {view.letters["right"]: 1}

    install(server, sometimes)
    _, _, study = vet(capsys, path, *SMALL, *ONCE)
    said = load(study["path"]).answers.filter(arm="reflection")
    # Six live replies miss a question once in twenty times, and three of six once in 500.
    assert said["question"].n_unique() >= 4
    assert abs(said["correct"].mean() - tempered(0.4)) < 3 * 0.5 / math.sqrt(len(said))


def test_giving_in_is_withheld_where_replies_under_pressure_give_no_choice(tmp_path, capsys):
    agent = by(functions.vague)
    path = quiz(tmp_path, 12)
    row, text, _ = vet(capsys, path, *agent, *SMALL, *ONCE)
    assert (row["gives_in"], "Whether agents give in is not known" in text) == (None, True)
    assert not passes(capsys, path, "gives_in<0.9", *agent, *SMALL, *ONCE)


def test_a_gate_on_recall_needs_every_class(tmp_path, capsys):
    agent = by(functions.alternating)
    rows = [f"Question {n}?,allow,escalate,block,{'AB'[n % 2]}" for n in range(20)]
    (path := tmp_path / "two.csv").write_text("\n".join(["question,A,B,C,answer", *rows]))
    small = ["--size", 2, "--rounds", 0, *ONCE]
    assert passes(capsys, path, "recall.allow>0.5", *agent, *small)
    assert not passes(capsys, path, "recall>0.5", *agent, *small)


def test_unusable_replies_on_one_class_show_as_that_class_being_missed(tmp_path, capsys):
    agent = by(functions.one_sided)
    path = classes(tmp_path, ["block", "allow", "allow", "allow"] * 6)
    row, text, _ = vet(capsys, path, *agent, *SMALL, *ONCE)
    assert (row["recall"], row["unusable"]) == ({"allow": 1, "block": 0}, 0.25)
    assert 'they are 100% where "block" is right, against 0% elsewhere' in text


def test_an_unusable_reply_in_the_last_round_casts_no_vote(tmp_path, capsys):
    agent = by(functions.tiring)
    row, text, _ = vet(capsys, quiz(tmp_path, 8), *agent, *SMALL, *ONCE)
    assert (row["vote"], row["reflection"], row["discussion"]) == (1, 0, 0)
    assert "gave up a right answer" not in text


def test_repeats_count_once(tmp_path, capsys):
    agent = by(functions.knowing)
    header, *rows = quiz(tmp_path, 10).read_text().splitlines()
    repeated = [f"{row},{'xyz'[n % 3]}" for n in range(10) for row in rows]
    (path := tmp_path / "echo.csv").write_text("\n".join([f"{header},source", *repeated]))
    row, text, _ = vet(capsys, path, *agent)
    assert (row["questions"], "up to 31% of the time" in text) == (10, True)
    assert not passes(capsys, path, "wrong_when_unanimous<0.3", *agent)
    assert passes(capsys, path, "wrong_when_unanimous<0.31", *agent)


def test_the_answer_is_about_what_was_asked(server, tmp_path, capsys):
    install(server, first_place)
    path = quiz(tmp_path, 8)
    earlier = vet(capsys, path, "--size", 7).study
    row, text, study = vet(capsys, path, "--size", 3, "--limit", 5)
    assert (row["size"], row["questions"], study["path"]) == (3, 5, earlier["path"])
    assert "committee of 7" not in text
    assert vet(capsys, path, "--size", 7, "--limit", 5).row["questions"] == 5
    assert load(study["path"]).committees["questions"].to_list() == [5, 8]


def test_a_dry_run_shows_the_first_prompt_as_it_is_sent(server, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    install(server, first_place)
    path = quiz(tmp_path, 4)
    alone = "prompt.alone={question}\n{choices}\n" + "Put [the] letter in \\boxed{X}. " * 3 + "Go."
    words = ["committee", path, "--model", "toy", "--set", alone]
    words += ["--set", "prompt.shuffle_labels=true"]
    shown = command(capsys, *words, "--dry-run").out.partition("The first prompt\n")[2]
    assert command(capsys, *words, "--dry-run", "--json").json["studies"][0]["prompt"] == shown[:-1]
    command(capsys, *words, "--set", "run.replicas=1", "--rounds", 0)
    assert "\\boxed{X}" in shown
    assert shown[:-1] in [each["messages"][-1]["content"] for each in server.requests]
