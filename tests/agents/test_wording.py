import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from llm_lattice_tui.agents.wording import Wording
from llm_lattice_tui.llm.server import Reply
from llm_lattice_tui.preset.loading import load_preset
from llm_lattice_tui.preset.prompt import PromptSettings


def read(reply, **prompt):
    return Wording(PromptSettings(**prompt)).read(Reply(reply))


@pytest.mark.parametrize(
    ("reply", "said"),
    [
        ("yes", 1),
        ("**Yes.**", 1),
        ("_yes_", 1),
        ("'no'", -1),
        ("[NO]", -1),
        ("- no", -1),
        ("I would say yes, yes indeed", 1),
        ("<think>yes or no?</think>\nNo.", -1),
        ("I don't know", None),
        ("Not sure", None),
        ("yes/no", None),
        ("No-one knows", None),
        ("eyes", None),
        ("noël", None),
        ("<think>yes, but", None),
        ("", None),
    ],
)
def test_a_reply_is_read_by_whole_words(reply, said):
    assert read(reply) == said


@pytest.mark.parametrize(
    ("labels", "reply", "said"),
    [
        (["agree", "not agree"], "I do not  agree", -1),
        (["agree", "disagree"], "Disagree!", -1),
        (["1", "-1"], "-1", -1),
        (["+1", "-1"], "+1.", 1),
        (["k", "z"], "[k]", 1),
        (["k", "z"], "OK", None),
        (["👍", "👎"], "hm👎", -1),
        (["a.b", "c"], "axb", None),
    ],
)
def test_other_labels(labels, reply, said):
    assert read(reply, labels=labels) == said


def test_the_last_match_of_the_answer_pattern_decides():
    pattern = r"Answer: (\w+)"
    assert read("Answer: yes. Or rather, Answer: no, yes?", answer_pattern=pattern) == -1
    assert read("yes", answer_pattern=pattern) is None
    assert read("Answer: maybe", answer_pattern=pattern) is None


def test_the_public_codes_protocol_takes_any_yes():
    wording = Wording(load_preset("paper-reply").prompt)
    assert [wording.read(Reply(reply)) for reply in ("no, or\nYes", "No.", "hm")] == [1, -1, None]
    assert "['yes', 'no', 'no', 'yes']" in wording.write([1, -1, -1, 1])


def test_the_default_prompt_is_the_papers():
    assert Wording(PromptSettings()).write([1, -1, -1, 1]) == (
        "One rule: reply only yes/no. Your neighbours have states: [yes, no, no, yes]. "
        "What state would you like to have?"
    )


def test_other_braces_and_backslashes_stay_as_typed():
    prompt = PromptSettings(template='{"a": {neighbors}} {x}', labels=["\\1", "b"], separator="|")
    assert Wording(prompt).write([1, -1]) == '{"a": \\1|b} {x}'


@pytest.mark.slow
@settings(derandomize=True)
@given(st.text(), st.sampled_from(["yes", "Yes", "NO", "no"]), st.text("*_\"'[]().!? \n"))
def test_decoration_never_changes_an_answer(noise, label, decoration):
    assert read(noise) in (1, -1, None)
    assert read(decoration + label + decoration) == (1 if label.lower() == "yes" else -1)
