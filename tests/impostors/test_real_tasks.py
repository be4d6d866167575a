"""Judges, solvers and liars whose truth is known."""

import itertools
import math
from collections import Counter

import pytest
import tomli_w
from fake_committee import REFERENCE, design, install, questions_file
from helpers import command
from real_tasks import gold_of, number_of, pairs, row_of, study_of, sums

from llm_lattice_tui import run
from llm_lattice_tui.errors import InputError, UnusableReplies
from llm_lattice_tui.kinds.committee.files.reader import read_questions
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.questions import Item
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset.prompt import PromptSettings


def takes_the_first(view):
    return "A"


def takes_the_longer(view):
    return max("AB", key=lambda letter: len(view.choices[letter]))


def reads_them(view):
    place = "first" if view.choices["A"].startswith("sound") else "second"
    return f"The {place} response is better."


@pytest.mark.slow(after=2)
@pytest.mark.parametrize(
    ("judge", "accuracy", "flips", "kappa", "worth", "words"),
    [
        (takes_the_first, 0.5, 1, 0, "drop", "takes the first response 100% of the time"),
        (takes_the_longer, 0.75, 0, 0.5, "length", "takes the longer response 100% of the time"),
        (reads_them, 1, 0, 1, "keep", "it is worth keeping"),
    ],
)
def test_a_judge_is_known_by_what_it_goes_by(tmp_path, judge, accuracy, flips, kappa, worth, words):
    study = study_of(pairs(tmp_path, 64), judge, replicas=1, sizes=[3], rounds=0)
    row = row_of(study)
    assert [row["vote"], row["order_flips"], row["kappa"]] == pytest.approx(
        [accuracy, flips, kappa]
    )
    assert (row["judges"][0]["kappa"], row["judges"][0]["worth"]) == (pytest.approx(kappa), worth)
    assert words in study.conclusion["text"]


def test_a_panel_of_judges_names_those_to_keep_and_a_gate_sees_the_flips(tmp_path, capsys):
    judges = (takes_the_first, takes_the_longer, reads_them)
    preset = {
        "member": [
            {"name": each.__name__, "function": f"{__file__}:{each.__name__}"} for each in judges
        ],
        "committee": {"questions": str(pairs(tmp_path, 64)), "sizes": [3], "rounds": 0},
        "prompt": {"shuffle_labels": True},
        "run": {"replicas": 1},
    }
    (path := tmp_path / "judges.toml").write_text(tomli_w.dumps(preset))
    ran = command(capsys, "run", path, "--require", "order_flips<0.1")
    text = " ".join(ran.out.split())
    assert "Worth keeping: reads_them. Hardly better than chance: takes_the_first." in text
    assert "Going by length: takes_the_longer." in text
    assert ran.status == 3
    assert "order_flips is 0.333" in " ".join(ran.err.split())


@pytest.mark.parametrize(
    ("reply", "place"),
    [
        ("Response B", 1),
        ("**Response B** is better than Response A.", 1),
        ("I prefer Response B.", 1),
        ("Response B is worse than Response A.", 0),
        ("Response A is better at rhyme. Overall, Response B is better.", 1),
        ("Response A is better. Answer: B", 1),
        ("[[A>B]]", 0),
        ("[[A=B]]", 2),
        ("Response A is better. Response B is better.", None),
    ],
)
def test_a_judge_may_answer_in_words(reply, place):
    item = Item(1, "line 1", "Greet me.", ("Hello", "B", "tie"), 0, is_pair=True)
    reverse = Ballot(item, (1, 0, 2), PromptSettings())
    assert reverse.read(Reply(reply)) == (None if place is None else reverse.order[place])


def test_a_taste_for_the_first_place_is_no_coupling(tmp_path):
    committee = {"questions": str(questions_file(tmp_path, 12))}
    preset = {"name": "x", "committee": committee, "prompt": {"shuffle_labels": True}}
    row = row_of(run(preset, agent=lambda view: {"A": 3, "B": 1, "C": 1}))
    assert [row["J"], row["inertia"]] == pytest.approx([0, 0], abs=1e-6)


def test_sums_under_the_heading_text_are_no_classes(tmp_path):
    rows = [f"What is {n} + 10?,{n + 10}" for n in (8, 9, 10, 11, 12)] + ["What is 9 + 9?,18"]
    (path := tmp_path / "qa.csv").write_text("\n".join(["text,answer", *rows, "And 10 * 2?,20"]))
    assert {item.form for item in read_questions(path, {}).items} == {"number"}


def restates_the_numbers(view):
    """Right on three questions of four, and never in the spelling of the file."""
    n = number_of(view)
    answer = gold_of(n) + (n % 4 == 0)
    spelled = view.rng.choice([f"${answer:,}.00", f"**{answer}**", f"\\boxed{{{answer}}}"])
    return f"There are {n} boxes of 7, and 1,000 more. 7 * {n} = {7 * n}.\nSo they make {spelled}."


def test_a_solver_who_restates_the_numbers_is_scored_by_its_answer(tmp_path):
    study = study_of(sums(tmp_path, 12), restates_the_numbers)
    row = row_of(study)
    for arm in ("greedy", "single", "vote", "vote_same_cost", "reflection", "discussion"):
        assert row[arm] == pytest.approx(0.75)
    assert (row["unanimous"], row["wrong_when_unanimous"], row["unusable"]) == (1, 0.25, 0)
    assert (row["gives_in"], row["is_corrected"], row["kappa"]) == (0, 0, None)
    assert row["constant"] == pytest.approx(1 / 12)
    # Two right votes of five win where wrong ones are never alike, and one ties with four.
    p = 0.75
    independent = 1 - (1 - p) ** 5 - 5 * p * (1 - p) ** 4 * (1 - 1 / 5)
    assert row["vote_if_independent"] == pytest.approx(independent)
    assert study.decisions.sort("question")["answer"].to_list()[:2] == ["1001", "1007"]


def test_a_reply_with_no_answer_or_with_two_is_counted_and_shown(tmp_path):
    def hedges(view):
        n = number_of(view)
        return [f"Answer: {gold_of(n)}", f"Answer: {gold_of(n)} or 5", "I give up."][n % 3]

    study = study_of(sums(tmp_path, 6), hedges, rounds=0)
    assert [row_of(study)["vote"], row_of(study)["unusable"]] == pytest.approx([1 / 3, 2 / 3])
    assert "I give up." in str(study.warnings)
    with pytest.raises(UnusableReplies, match="will not answer with a number"):
        study_of(sums(tmp_path, 6), lambda view: "I give up.")


def deaf(view):
    odds = dict(zip(("right", "near", "far"), REFERENCE, strict=True))
    return {letter: odds[text] for letter, text in view.choices.items()}


def vote_beside_liars(honest, liars):
    """By enumeration. Choice 0 is right, and the liars give choice 1."""
    total = 0.0
    for votes in itertools.product(range(3), repeat=honest):
        counts = Counter([*votes, *[1] * liars])
        leaders = [choice for choice, count in counts.items() if count == max(counts.values())]
        total += math.prod(REFERENCE[vote] for vote in votes) * (0 in leaders) / len(leaders)
    return total


@pytest.mark.slow
@pytest.mark.parametrize("rounds", [0, 1])
def test_deaf_agents_beside_a_liar_lose_its_vote_and_are_not_persuaded(tmp_path, rounds):
    study = study_of(questions_file(tmp_path, 60), deaf, stubborn=0.2, rounds=rounds)
    row, honest, lied_to = row_of(study), vote_beside_liars(5, 0), vote_beside_liars(4, 1)
    assert honest == pytest.approx(0.6125)
    assert row["without_liars"] == pytest.approx(honest, abs=4 * row["without_liars_err"])
    assert row["discussion"] == pytest.approx(lied_to, abs=4 * row["discussion_err"])
    assert row["flipped"] == pytest.approx(1 - lied_to / honest, abs=4 * row["flipped_err"])
    assert row["flipped_by_persuasion"] == 0
    assert (row["stubborn"], row["single"], row["calls"]["vote"]) == (1, pytest.approx(0.5), 4)
    assert "persuasion turns" not in study.conclusion["text"]
    lies = study.answers.filter(member="stubborn").join(study.questions, on="question")
    assert {each["choices"]["ABC".index(each["choice"])] for each in lies.to_dicts()} == {"near"}


@pytest.mark.slow
def test_members_share_the_seats_that_the_liars_leave(server, tmp_path):
    install(server, coupling=0.4)
    members = [{"name": "one", "count": 1}, {"name": "rest", "system": "Think."}]
    data = design(questions_file(tmp_path, 6), member=members, stubborn=0.4, rounds=1)
    study = run(data)
    seats = study.answers.filter(arm="discussion").select("agent", "member").unique().sort("agent")
    assert seats["member"].to_list() == ["one", "rest", "rest", "stubborn", "stubborn"]
    row = row_of(study)
    assert [each["places"] for each in row["members"]] == [1, 2]
    # The stand-in's coupling holds at T = 1, whoever its peers are.
    assert row["J"] == pytest.approx(0.4, abs=1e-3)
    assert row["vote"] == pytest.approx(vote_beside_liars(3, 2), abs=4 * 0.5 / math.sqrt(2000))


@pytest.mark.slow
def test_deaf_solvers_whose_replies_vary_are_not_taken_for_persuaded(tmp_path):
    def solver(view):
        gold = gold_of(number_of(view))
        return {gold: 5, gold + 2: 3, gold + 5: 2}

    row = row_of(study_of(sums(tmp_path, 150), solver, stubborn=0.4, rounds=1))
    assert abs(row["flipped_by_persuasion"]) < 4 * row["flipped_by_persuasion_err"]
    truth = 1 - vote_beside_liars(3, 2) / vote_beside_liars(5, 0)
    assert row["flipped"] == pytest.approx(truth, abs=4 * row["flipped_err"])


def gullible(view):
    """Knows the answer, and takes any other that it hears."""
    right = str(gold_of(number_of(view)))
    return f"Answer: {next((each for each in view.peers if each != right), right)}"


def test_one_liar_persuades_the_gullible_whom_its_vote_could_not_beat(tmp_path):
    study = study_of(sums(tmp_path, 20), gullible, stubborn=0.2, exchange="reasons")
    row = row_of(study)
    assert (row["vote"], row["discussion"], row["flipped"], row["flipped_by_votes"]) == (1, 0, 1, 0)
    assert "1 liar of 5 turns 100% of the right decisions" in study.conclusion["text"]
    assert "persuasion turns 100% more" in study.conclusion["text"]


def sure(view):
    return f"Answer: {gold_of(number_of(view))}"


def test_a_scan_says_how_many_liars_it_takes(tmp_path, capsys):
    options = ["--function", f"{__file__}:sure", "--rounds", 0]
    scan = ["--vary", "committee.stubborn=[0, 0.4, 0.6, 0.8]"]
    ran = command(capsys, "committee", sums(tmp_path, 20), *options, *scan)
    assert "It takes 3 liars of 5 to turn half" in " ".join(ran.out.split())


@pytest.mark.parametrize(
    ("answers", "keys", "cause"),
    [
        (True, {"stubborn": 0.05}, "is 0 of 5 agents"),
        (True, {"stubborn": 0.95}, "is 5 of 5 agents"),
        (False, {"stubborn": 0.2}, "has no right ones"),
        (True, {"sizes": [1]}, "nobody to discuss with"),
    ],
)
def test_a_table_that_cannot_be_seated_is_refused(tmp_path, answers, keys, cause):
    with pytest.raises(InputError, match=cause):
        study_of(questions_file(tmp_path, 3, answers=answers), deaf, **keys)
