"""A committee's prompts are sent as typed, and its replies are read as a person reads them."""

from pathlib import Path

import pytest

from llm_lattice_tui.errors import InputError
from llm_lattice_tui.kinds.committee.prompts import Ballot, require_placeholders
from llm_lattice_tui.kinds.committee.questions import Item, Questions
from llm_lattice_tui.kinds.committee.upgrade import old_questions
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset.prompt import PromptSettings

TICKET = ("shipping", "billing", "technical")
CODE = ("returns None", "raises an exception", "It loops for ever")
CELL = ("a nucleus", "a cell wall", "Vitamin A", "membrane")
NUMBERS = ("1", "12", "-1", "1.5", "7", "8", "9", "10", "11")
BOTH = ("red", "blue", "both A and B", "none of the above")
YES_NO = ("yes", "no")

READINGS = {
    TICKET: {
        1: [
            "B", "b", "Billing", "**billing**", "The answer is billing.", "It is billing",
            "This is a billing issue.", "B. billing", "B billing", "(b) Billing", "billing (B)",
            "The answer is B: billing, since they paid twice.", "Answer: B (billing)",
            "Billing, because it is not technical.", "Not shipping. The answer is billing.",
            "B. Shipping is not the issue here.", "It sounds technical. Final answer: B",
            "**B. billing**", "<think>shipping?</think>billing", '{"answer": "billing"}',
            r"\boxed{B}", r"$\boxed{\text{B}}$", r"So it is \(\boxed{\textbf{(B)}}\).",
            r"\boxed{\text{billing}}", r"\[ \boxed{\mathrm{B}} \]", r"\boxed{\text{B. billing}}",
        ],
        None: [
            "A. billing", "C (billing)", "billing (C)", "The answer is A: billing, as they paid.",
            "Not billing", "It is not billing.", "It isn't a billing issue.", "billing or shipping",
            "B. Not billing.", "B. It is not billing.", "A or billing", "Is it billing?",
            "The others said billing.", "rebilling", "I cannot tell.", r"\boxed{}",
            "B\nThe answer is shipping.", "A **refund** is due",
        ],
    },
    CODE: {
        1: ["It raises an exception", "raises an exception.", "The function raises an exception.",
            "I think it raises an exception."],
        2: ["loops for ever", "The answer is: it loops for ever."],
        None: ["It never raises an exception", "The code never raises an exception.",
               "It returns None or raises an exception.", "If it raises an exception, we stop.",
               "This never raises an exception", "The opposite raises an exception"],
    },
    CELL: {
        1: ["A cell wall", "A cell wall.", "cell wall", "It is a cell wall.", "A **cell wall**",
            "B. A cell wall", "The cell wall"],
        2: ["Vitamin A", "The answer is vitamin A.", "C) Vitamin A"],
        3: ["A membrane"],
        0: ["A", "A. a nucleus", "A nucleus"],
        None: ["A plant has many parts", "A. a cell wall"],
    },
    NUMBERS: {
        1: ["12", "The answer is 12.", "I think it is 12", "B. 12", "7 + 5 = 12, so B"],
        2: ["-1"],
        3: ["It is 1.5"],
        8: ["I", "I. 11"],
        None: ["I think so", "120", "The answer is 1/2", "A. 12", "12 or 13", "12 - 7"],
    },
    BOTH: {2: ["Both A and B", "C. Both A and B", "It is both A and B."], None: ["A and B"]},
    ("allow", "block"): {
        1: ["I would block it.", "Block this.", "We should block"],
        None: ["I would not block it.", "Do not block this.", "I would block it if it were spam."],
    },
    ("true", "false"): {1: ["The statement is false."], None: ["It is false that it's true"]},
    YES_NO: {1: ["No.", "No, it is not.", "B. no"], 0: ["Yes", "A, no doubt"], None: ["No idea"]},
}  # fmt: skip


def ballot(choices=TICKET, context=(), **prompt):
    item = Item(1, "line 2", "Which?", choices, 0, dict(context), context)
    return Ballot.plain(item, PromptSettings(**prompt))


@pytest.mark.parametrize("choices", READINGS, ids=lambda choices: choices[0])
def test_a_reply_is_read_as_a_person_reads_it(choices):
    expected = {reply: choice for choice, replies in READINGS[choices].items() for reply in replies}
    assert {reply: ballot(choices).read(Reply(reply)) for reply in expected} == expected


def test_letters_follow_the_order_shown_and_texts_do_not():
    shuffled = Ballot(ballot().item, (1, 2, 0), PromptSettings())
    replies = ["A", "It is billing.", "A. billing", "B. billing"]
    assert [shuffled.read(Reply(reply)) for reply in replies] == [1, 1, 1, None]
    assert [shuffled.choice_named(Reply(reply)) for reply in replies] == [None, 1, None, None]


def test_a_reply_of_version_0_2_keeps_its_reading():
    (item,) = old_questions(Questions(Path("quiz"), [ballot().item], "")).items
    old = Ballot.plain(item, PromptSettings())
    replies = ["A. billing", "Billing.", "It is billing."]
    assert [old.read(Reply(reply)) for reply in replies] == [0, 1, None]


def test_a_text_that_was_cut_off_may_have_been_another():
    assert ballot(("red", "red and blue")).read(Reply("red", cut_off=True)) is None


def checked(alone, context=()):
    made = ballot(
        context=context, alone=alone, reflect="{question}", template="{question} {neighbours}"
    )
    require_placeholders(made.prompt, [made.item])
    return made


@pytest.mark.parametrize(
    "typed",
    [r"\boxed{…}", r"\boxed{}", r"\boxed{X}", r"\boxed{\text{answer}}", r"\frac{a}{b}",
     r"\boxed{own}", '{"answer": "A"}', '{"a": {"b": 1}}'],
)  # fmt: skip
def test_latex_and_json_are_sent_as_typed(typed):
    assert checked("{question} Use " + typed).alone().prompt == "Which? Use " + typed


@pytest.mark.parametrize("typed", [r"{questoin} \boxed{X}", r"Read:\n{questoin}"])
def test_a_mistyped_placeholder_is_refused(typed):
    with pytest.raises(InputError, match="did you mean question"):
        checked(typed)


def test_the_question_brings_the_context_that_the_template_does_not_name():
    made = checked("<{passage}> {question}", (("passage", "Once."), ("response_a", "Hi")))
    assert made.alone().prompt == "<Once.> Response A: Hi\n\nWhich?"
    assert made.reflect(0).prompt == made.item.whole == "Passage: Once.\n\nResponse A: Hi\n\nWhich?"


def test_a_class_of_one_letter_is_read_as_itself():
    ballot = Ballot.plain(Item(1, "line 2", "Spam?", ("N", "Y"), 1), PromptSettings())
    assert [ballot.read(Reply(text)) for text in ("Y", "n.", "A", "Z")] == [1, 0, 0, None]
