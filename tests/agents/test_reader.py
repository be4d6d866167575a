"""Replies are read as a person would read them. The expected readings are model-labelled."""

import json
import random
import re
from pathlib import Path

import pytest

from llm_lattice_tui.agents.reader import Reader
from llm_lattice_tui.errors import InputError

CASES = Path(__file__).parents[3] / "shared" / "cases" / "replies.jsonl"
YES_NO, LETTERS, K_Z = ["yes", "no"], [*"ABCDEFGHIJ"], ["k", "z"]


def read(labels, reply, cut_off=False):
    index = Reader(labels).read(reply, cut_off=cut_off)
    return None if index is None else labels[index]


@pytest.mark.skipif(not CASES.exists(), reason="the shared examples are not beside the checkout")
def test_the_shared_examples():
    for case in map(json.loads, CASES.read_text().splitlines()):
        assert read(case["labels"], case["reply"], case["cut_off"]) == case["read_as"], case


@pytest.mark.parametrize(
    ("labels", "reply", "said"),
    [
        (YES_NO, "Yes, no doubt about it.", "yes"),
        (YES_NO, "yes I would", "yes"),
        (YES_NO, "Yes. Three of my neighbours said no.", "yes"),
        (YES_NO, "Yes, I would like to have the state no.", "no"),
        (YES_NO, "Given my neighbours, the answer is no.", "no"),
        (YES_NO, "I am not sure, but I would say yes.", "yes"),
        (YES_NO, "Let me see.\nno\nThat fits best.", "no"),
        (YES_NO, '{"neighbours": "no", "answer": "yes"}', "yes"),
        (YES_NO, '```json\n{\n  "state": "no"\n}\n```', "no"),
        (YES_NO, "**Answer:**\n\nYes, since most agree.", "yes"),
        (YES_NO, "<answer>no</answer>", "no"),
        (YES_NO, "[THINK]yes?[/THINK]No", "no"),
        (YES_NO, "ＹＥＳ", "yes"),
        (YES_NO, "Answer: yes. Final answer: no", "no"),
        (YES_NO, "Answer: yes. Actually, no.", None),
        (YES_NO, "Answer: no idea", None),
        (YES_NO, "Answer: yes or no", None),
        (YES_NO, "yes, no, no, yes", None),
        (YES_NO, "[yes, yes, yes, yes]", None),
        (YES_NO, "Most of my neighbours say yes.", None),
        (YES_NO, "Would you like me to say yes?", None),
        (YES_NO, "I would not, however, say yes.", None),
        (YES_NO, "Anything but yes.", None),
        (YES_NO, "If they all agree, I say yes.", None),
        (YES_NO, "Hmm. No, that cannot be right. I am lost.", None),
        (K_Z, "I prefer z over k.", "z"),
        (K_Z, "I choose z rather than k", "z"),
        (K_Z, "[k] is popular, but I support [z].", "z"),
        (K_Z, "k is the most common opinion", None),
        (LETTERS, "I think the answer is C.", "C"),
        (LETTERS, "C. a kind of rock", "C"),
        (LETTERS, "D) granite", "D"),
        (LETTERS, "I", "I"),
        (LETTERS, "I don't know", None),
        (LETTERS, "A is wrong.", None),
        (LETTERS, "The answer is a matter of taste", None),
        (LETTERS, "A. slate\nB. granite\nC. chalk", None),
        (LETTERS, "**A** is incorrect. The answer is **E**.", "E"),
        (LETTERS, "The most likely answer is B.", "B"),
        (LETTERS, "Since 12 is not prime, the correct answer is D.", "D"),
        (LETTERS, "The answer is B) Hepatitis A.", "B"),
        (LETTERS, "The value is 8, which corresponds to option C.", "C"),
        (LETTERS, "My original answer is A. After reading the others I switch to C.", "C"),
        (LETTERS, "I keep my original answer: A", "A"),
        (YES_NO, '{"reasoning": "I do not agree with them", "answer": "no"}', "no"),
        (YES_NO, "No. With one more vote, the answer would be yes.", None),
        (YES_NO, "I would like to be in the 'yes' state.", "yes"),
        (K_Z, "I prefer k to z.", None),
        (["1", "2", "3", "4"], "Answer: 3\nConfidence: 4", "3"),
        (["1", "2"], "The answer is 1,000", None),
        (["agree", "disagree"], "I hardly agree", None),
        (["agree", "disagree"], "I strongly disagree with them.", "disagree"),
        (["1", "2"], "About 1.5", None),
        (["はい", "いいえ"], "はいです", "はい"),
        (["はい", "いいえ"], "はいではない", None),
        (["是", "否"], "答案是：否", "否"),
        (["是", "否"], "这是一个问题", None),
        (["ใช่", "เปล่า"], "ไม่ใช่", None),
        (["ja", "nein"], "Sicher nicht ja.", None),
    ],
)
def test_a_whole_reply(labels, reply, said):
    assert read(labels, reply) == said


# Each of these holds a label of its set, and gives none as its answer.
NO_ANSWERS = {
    "a closing word": ["Oh no!", "I'm abandoning yes.", "It is vitamin C.", "World War I"],
    "a count": ["3 yes, 1 no", "Yes (1), No (3)", "Three are yes and one is no."],
    "a key": ['{"yes": 0.2, "no": 0.8}', '{"yes": false}'],
    "struck out": ["~~yes~~", "❌ yes", "- [ ] yes"],
    "a part": ["N/A", "Washington, D.C.", "100 °C", "C++", "E.g. granite", "f(a) = 3"],
    "wavering": ["It could be yes.", "Maybe yes, maybe no.", "The answer is A or maybe B."],
    "a refusal": ["No, I can't help with that.", "Yes, I understand.", "I am unable to say yes."],
    "talked about": ["(A) is tempting.", "[A] has five votes.", "I agree with Agent A."],
    "set aside": ["The other answer is A.", "At first I thought the answer is yes."],
    "supposed": ["Otherwise the answer would be yes.", "I would say yes, if only I could."],
    "taken back": [
        "The answer is A. Wait, that is wrong.",
        "Yes. On second thought I will follow the rest.",
        "I would say yes, but I won't.",
    ],
}


@pytest.mark.parametrize("kind", NO_ANSWERS)
def test_a_label_that_is_no_answer(kind):
    for reply in NO_ANSWERS[kind]:
        assert read(YES_NO if re.search("(?i)yes|no", reply) else LETTERS, reply) is None, reply


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("yes", "yes"),
        ("Answer: no", "no"),
        ("**Answer:** yes, as three of my", "yes"),
        ("I choose no because most of", "no"),
        ("Answer: no idea what", None),
        ("I choose no. Most of my neighbours", "no"),
        ('The list starts with "yes", and', None),
        ("The list starts with **yes**", None),
        ("Let me look. Yes, the list has four", None),
        ("So maybe the answer is yes. Let", None),
        ("The answer is yes. But wait, the", None),
        ("After all that, I would say no", None),
    ],
)
def test_a_reply_that_was_cut_off(reply, said):
    assert read(YES_NO, reply, cut_off=True) == said


def test_labels_that_look_alike_are_refused():
    with pytest.raises(InputError, match="look alike"):
        Reader(["-1", "−1"])


LABEL_SETS = [YES_NO, K_Z, LETTERS, ["agree", "disagree"], ["1", "-1"], ["red", "green", "blue"]]
DECORATIONS = ["{}", "**{}**", "[{}]", '"{}"', "({})", "`{}`", "*{}*", "**[{}]**"]
ANSWERS = ["{}", "{}.", "Answer: {}", "I choose {}.", "My answer is {}.", '{{"answer": {}}}']
# Each of these names a label without giving it as the answer.
ASIDES = [
    "Not {}.",
    "I do not want {}.",
    "I can't pick {}.",
    "The answer is not {}.",
    "I would never say {}.",
    "{} is wrong.",
    "Two neighbours said {}.",
    "Most friends support {}.",
    "Is it {}?",
    "If pressed, I choose {}.",
    "I am moving away from {}.",
    "I hesitate to say {}.",
    "My earlier answer is {}.",
    "Otherwise the answer would be {}.",
    "Three are {}.",
]
FILLERS = ["That is a hard call.", "I have no idea why.", "A moment, please.", "Well."]
THOUGHTS = ["<think>{}</think>", "{}\n</think>\n", "<thinking>{}</thinking>"]


def test_no_built_reply_is_read_as_the_wrong_label():
    rng, answered, usable = random.Random(1), 0, 0
    for _ in range(4000):
        labels = rng.choice(LABEL_SETS)
        meant, other = rng.sample(labels, 2)

        def written(frames, label):
            spelt = rng.choice([label, label.upper(), label.title()])
            return rng.choice(frames).format(rng.choice(DECORATIONS).format(spelt))

        parts = [written(ASIDES, other) for _ in range(rng.randrange(3))]
        parts += rng.sample(FILLERS, rng.randrange(2))
        if gives_answer := rng.random() < 0.7:
            parts.insert(rng.choice([0, len(parts)]), written(ANSWERS, meant))
        reply = "\n".join(parts)
        if rng.random() < 0.3:
            reply = rng.choice(THOUGHTS).format(written(ANSWERS, other)) + reply
        if cut_off := rng.random() < 0.2:
            reply += f"\nThe first in the list is {other}"
        said = read(labels, reply, cut_off)
        assert said in (None, meant if gives_answer else None), (reply, cut_off)
        if gives_answer and not cut_off:
            answered, usable = answered + 1, usable + (said is not None)
    # A reader that gave up on everything would pass the test above.
    assert usable > 0.95 * answered
