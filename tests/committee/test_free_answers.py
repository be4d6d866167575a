"""Reading numbers and short texts from replies."""

import csv
from collections import defaultdict
from pathlib import Path

import pytest

from llm_lattice_tui.kinds.committee.free import form_of, is_marked, read_free, read_gold

SOLUTIONS = Path(__file__).parents[3] / "shared" / "votes" / "gsm8k-solutions.csv"

EIGHTEEN = [
    "18",
    "18.",
    "$18.00",
    "Eighteen.",
    "9 * 2 = <<9*2=18>>18\n#### 18",
    "#### Step 1: 16 eggs\nShe has 9.\n#### Step 2\nShe makes $18.",
    "#### Final Answer\n18 dollars",
    "**Answer:** 18",
    "**Answer**: **18** dollars a day",
    "*Answer: 18*",
    "Answer:\n\n18\n\nShe sells 9 eggs.",
    "Answer: 3 + 15 = 18",
    "Answer: 18 = 3 + 15",
    "Answer: x = 18",
    "Answer: 18 (3 per day for 6 days)",
    "Answer: 18 eggs in 6 days",
    "Answer: 18. That is 3 per day for 6 days.",
    "Answer: 18, because 3 * 6 is that and not 20",
    "Answer: eighteen eggs",
    "Answer: 18 m²",
    "Answer: She pays $18 for the 9 eggs.",
    "Answer: She makes $18.\nExplanation: she sells 9 eggs at $2.",
    "Answer: Janet has 16 eggs. She sells 9.\nSo she makes $18.",
    "Answer:\n1. She has 16 eggs.\n2. She sells 9.\n3. She makes $18.",
    "A: Let's think step by step. 9 * 2 = 18. The answer is 18.",
    "The answer is 18, not 20.",
    "The answer is not 20. It is 18.",
    "The final answer is $\\boxed{18}$. I hope it is correct.",
    "Final answer:\n\\[\n\\boxed{\\$18 \\text{ dollars}}\n\\]",
    "The answer is \\(18\\).",
    "The answer is $18$.",
    '{"reason": "9 eggs", "answer": 18}',
    "<answer>18</answer> from 9 eggs",
    "<think>Answer: 20</think>18",
    "Janet has 16 eggs, eats 3 and bakes 4. She makes 18 dollars.",
    "Given: 16, 3, 4, 2.\nSo she makes 18. Let me know if you need more!",
    "She makes **18** dollars from 9 eggs.",
    "She makes 18 (3 per day for 6 days).",
    "She makes 18.\n(3 per day for 6 days)",
    "She sells 9 eggs for $18.",
    "Since she sells 9 eggs, she makes 18.",
    "She sells them, and because there are 9, she makes 18.",
    "She has 9; so she makes 18.",
    "20-2=18",
    "18\n\nExplanation: she sells 9 eggs at $2.",
    "Answer: 20\nWait, I forgot the muffins.\nAnswer: 18",
    "The answer is 20 before the muffins. Final answer: 18",
    "Agent 2's answer is 20, but my answer is 18.",
    "My previous answer: 20\nAnswer: 18",
    "Answer: 18\nAnswer: $18.00",
    "That makes 18. I hope this answer is helpful.",
    "Answer - 18",
    "She has 16. Here is how to get the answer: 16 - 7 = 9\n9 * 2 = 18",
    "She has 16 eggs.\nAnswer:\nFirst, 16 - 7 = 9.\nThen 9 * 2 = 18.",
    "A: 5 apples\nB: 13 apples\nTotal: 18",
    "Total: 18.\nConfidence: 90%",
    "The total is $18.\n\nNote: this assumes 3 eggs.",
    "1. She sells 9.\n2. That makes 18.\n3. We are done.",
    "#### 18 dollars\nShe has 9 eggs.",
    "答案是18。",
    "an age-18 student",
]
NUMBERS = {
    "$1,200.00": "1200",
    "Answer: 1\\,200": "1200",
    "\\boxed{1{,}200}": "1200",
    "1 200": "1200",
    "1.2e3": "1200",
    "1.2 × 10³": "1200",
    "$1.2 million": "1200000",
    "1/2": "0.5",
    ".50": "0.5",
    "\\boxed{\\frac{1}{2}}": "0.5",
    "-\\dfrac{2}{6}": "-1/3",
    "1½": "1.5",
    "1 1/2 cups": "1.5",
    "2\\frac{1}{4}": "2.25",
    "It falls to −5.": "-5",
    "Answer: -$5": "-5",
    "Answer: $-5": "-5",
    "-0.0": "0",
    "25%": "25",
    "twenty-one": "21",
    "1e-7": "0.0000001",
}
NO_NUMBER = [
    "",
    "I don't know.",
    "18 or 20",
    "Answer: 18 or 20",
    "Answer: 18 eggs, or maybe 20",
    "Answer: 18 (or 20)",
    "Answer: **18** or **20**",
    "It is between 3 and 5.",
    "Answer: 3-5",
    "Answer: 3–5",
    "It takes 3 to 5 days.",
    "Answer: 3, 5",
    "Answer: 3,5",
    "Answer: 3 + 15",
    "Answer: 18\nAnswer: 20",
    "\\boxed{18} or \\boxed{20}",
    "Final answer: 18\nThe answer is 20.",
    "I cannot answer question 3.",
    "She has 16 eggs. There is not enough information.",
    "She has 16 eggs and eats 3. How many are left?",
    "She has 16 eggs.\nAnswer: unknown",
    "She has 16 eggs.\nAnswer:",
    "The answer is not 20.",
    "She has 16 - 3 =",
    "<think>It is 18",
    "Answer: 3:30",
    "Answer: 2 hours 30 minutes",
    "The answer is 18. Wait, no, it is 20.",
    "Answer: 18. Or 20.",
    "Answer: 1/0",
    "\\boxed{2^{10}}",
    "\\boxed{\\sqrt{2}}",
    "\\boxed{2\\pi}",
    "\\boxed{\\frac{x}{2}}",
    "two hundred",
    "one third",
    "1e999999999",
    "9" * 5000,
    "Answer: " + "9" * 5000,
]
TEXTS = {
    "Paris": "paris",
    "The Eiffel Tower.": "eiffel tower",
    "It lies on the Seine.\n**Answer:** “Paris”!": "paris",
    "The answer is Paris. It lies on the Seine.": "paris",
    "Answer:\nParis (the capital)": "paris",
    "Answer: Paris, because it is the capital": "paris",
    "The capital of that country is **Paris**.": "paris",
    "\\boxed{\\text{Paris}}": "paris",
    "Answer: St. Louis": "st. louis",
    "Answer: J. K. Rowling": "j. k. rowling",
    "Vitamin A": "vitamin a",
    "I think it is Paris.": "paris",
    "Answer: Not guilty": "not guilty",
    "The answer is not Paris.": None,
    "C++": "c++",
    "Answer: $1,200.00": "1200",
    "Answer: Lyon\nSorry, I mixed them up.\nAnswer: Paris": "paris",
    "Answer: Lyon\nAnswer: Paris": None,
    "Answer: Paris or Lyon": None,
    "I don't know.": None,
    "Answer: I do not know": None,
    "There are many cities in France that one could name here": None,
    "...": None,
}


@pytest.mark.parametrize("reply", EIGHTEEN)
def test_the_answer_is_what_a_person_would_take(reply):
    assert read_free(reply, "number") == "18"


@pytest.mark.parametrize(("reply", "number"), NUMBERS.items())
def test_a_number_has_one_spelling(reply, number):
    assert read_free(reply, "number") == read_free(number, "number") == number


@pytest.mark.parametrize("reply", NO_NUMBER, ids=lambda reply: reply[:40])
def test_a_reply_with_no_number_or_two_is_unusable(reply):
    assert read_free(reply, "number") is None


@pytest.mark.parametrize(("reply", "text"), TEXTS.items())
def test_a_text_has_one_spelling(reply, text):
    assert read_free(reply, "free") == text
    assert text is None or read_free(text, "free") == read_gold(text, "free") == text


def test_gold_says_how_answers_are_compared():
    assert form_of(["18", "$1,200", "5%", "3 + 4 = 7\n#### 7"]) == "number"
    assert form_of(["18", "Apollo 11"]) == form_of(["4 July 1776"]) == "free"
    assert is_marked("So.\nA: 18")
    assert not is_marked("She makes 18.")


@pytest.mark.skipif(not SOLUTIONS.exists(), reason="the published solutions are not here")
def test_gsm8k_solutions_have_their_published_accuracies():
    right = defaultdict(list)
    with SOLUTIONS.open(newline="") as file:
        for row in csv.DictReader(file):
            gold = read_gold(row["gold"], "number")
            right[row["agent"]].append(read_free(row["answer"], "number") == gold)
    assert {agent: sum(marks) / len(marks) for agent, marks in right.items()} == {
        "6b_finetuning": 0.225,
        "6b_verification": 0.375,
        "175b_finetuning": 0.325,
        "175b_verification": 0.55,
    }


@pytest.mark.parametrize(
    ("gold", "other"),
    [
        ("Gen. Grant", "Gen. Lee"),
        ("p - q", "p"),
        ("(a + 5) (b + 2)", "(a + 5) (b + 3)"),
        ("Panic! at the Disco", "Panic"),
        ("Who Framed Roger Rabbit?", "Who Framed"),
    ],
)
def test_a_text_is_not_cut_short_at_its_own_punctuation(gold, other):
    right = read_gold(gold, "free")
    assert right is not None
    assert read_free(f"Answer: {gold}", "free") == right
    assert read_free(f'{{"answer": "{gold}", "sure": true}}', "free") == right
    assert read_free(f"Answer: {other}", "free") != right


@pytest.mark.parametrize(
    ("reply", "question", "answer"),
    [
        ("So she makes 235 dollars in 4 days.", "What does she make in 4 days?", "235"),
        ("So she makes 235 dollars in 4 days.", "How long until she has $235?", "4"),
        ("So she makes 235 dollars in 4 days.", "", None),
        ("I keep my answer of 243, although one of the others said 244.", "", "243"),
        ("My answer remains 18. The others who answered 20 forgot the muffins.", "", "18"),
        ("I had 243, but I agree with the others who said 244.", "", "244"),
        ("**18**\n\nShe has 16 eggs, and sells the rest at $2.", "", "18"),
        ("Answer: negative 10", "", "-10"),
        ("Answer: $1.2M", "", "1200000"),
        ("Answer: 18; 20", "", None),
        ("Answer: 18 but possibly 20", "", None),
    ],
)
def test_numbers_of_the_question_and_of_other_agents_are_no_answer(reply, question, answer):
    assert read_free(reply, "number", question) == answer
