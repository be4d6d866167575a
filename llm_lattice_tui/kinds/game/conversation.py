"""A game in which members are asked live, with one call for each turn."""

import random
from collections.abc import Sequence
from typing import NamedTuple

from llm_lattice_tui.agents.agent import Answer, Answerer, View
from llm_lattice_tui.agents.usable import give_up, tries
from llm_lattice_tui.base import seeds
from llm_lattice_tui.kinds.game.crowd import Game
from llm_lattice_tui.kinds.game.memory import Memory, shifted
from llm_lattice_tui.kinds.game.policy import instead_of_unusable
from llm_lattice_tui.kinds.game.prompts import GamePrompts, ask


class Turn(NamedTuple):
    """One agent's part of a meeting."""

    agent: int
    word: int
    # The rest is for an agent who was asked, whose memory is as its prompt showed it.
    member: str = ""
    memory: Memory = ()
    view: View | None = None
    # The last is the one that counted.
    answers: Sequence[Answer] = ()


def take_turn(
    game: Game, agent: int, members: Sequence[GamePrompts], temperature: float, answerer: Answerer
) -> Turn:
    """Return what an agent says at the next meeting. `Game.meet` then makes the meeting."""
    if game.is_stubborn(agent):
        return Turn(agent, int(game.held[agent]) - 1)
    index, memory, words = int(game.seating.member[agent]), game.memory(agent), game.words
    occasion = (game.key, game.step, agent)
    rng = random.Random(seeds.seed(occasion))
    if policy := game.table.policies[index]:
        chances = policy.said([memory], 0, game.progress)[0].chances[0]
        return Turn(agent, rng.choices(range(words), chances.tolist())[0])
    prompts = members[index]
    member, prompt = prompts.member, prompts.preset.prompt
    shift = rng.randrange(words) if prompt.shuffle_labels else 0
    memory, temperature = shifted(memory, shift, words), member.temperature_at(temperature)
    view, answers = prompts.view(memory, rng.sample(range(words), words)), list[Answer]()
    for attempt in range(tries(prompt.on_invalid)):
        number = seeds.seed(occasion, attempt, bits=48) if member.can_vary(temperature) else 0
        answers.append(answerer(member.name, ask(view, temperature, number)))
        if (word := answers[-1].option) is not None:
            break
    if word is None:
        if prompt.on_invalid == "retry":
            raise give_up(
                prompts.preset, temperature, view.prompt, [each.reply for each in answers]
            )
        instead = instead_of_unusable(memory, words, prompt.on_invalid)
        word = rng.choices(range(words), instead.tolist())[0]
    return Turn(agent, (word - shift) % words, member.name, memory, view, answers)
