"""The odds that a member of a committee gives."""

import math

import pytest

from llm_lattice_tui.agents.models import ReplyingAgent
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.questions import Item
from llm_lattice_tui.kinds.committee.respondent import Respondent
from llm_lattice_tui.llm.server import Place, Reply
from llm_lattice_tui.preset.agent import AgentSettings
from llm_lattice_tui.preset.member import Member
from llm_lattice_tui.preset.prompt import PromptSettings


def test_two_questions_with_one_shuffled_prompt_each_get_their_own_odds():
    top = [("A", math.log(0.9)), ("B", math.log(0.1))]

    class Sure(ReplyingAgent):
        def reply(self, ask, progress):
            return Reply("A", top, places=[Place("A", top)])

    settings = Member("m", 1.0, "", AgentSettings(model="m"))
    member = Respondent(settings, Sure("m"), 1, Progress(), exact=True)
    prompt = PromptSettings(alone="{question}\n{choices}")
    first = Ballot(Item(1, "line 2", "A fruit?", ("pear", "leek"), 0), (0, 1), prompt)
    second = Ballot(Item(2, "line 3", "A fruit?", ("leek", "pear"), 1), (1, 0), prompt)
    assert first.alone().prompt == second.alone().prompt
    for ballot in (first, second):
        odds = member.odds(ballot, ballot.alone(), 1.0, None)
        assert odds.chances[ballot.item.answer] == pytest.approx(0.9)
