"""The odds that the screen shows, and the notice before many memories are asked for."""

from collections.abc import Sequence
from typing import NamedTuple

from llm_lattice_tui.agents.calls import Meter
from llm_lattice_tui.agents.models import greedy
from llm_lattice_tui.base.arrays import Floats
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.kinds.game.cost import LIKELY_SWEEPS, likely_memories
from llm_lattice_tui.kinds.game.memory import Memory, shifted
from llm_lattice_tui.kinds.game.policy import GamePolicy, LoggedPolicy
from llm_lattice_tui.kinds.game.source import GameSource


class Chances(NamedTuple):
    """What an agent with one memory says."""

    words: Floats
    # The replies behind that, or 0 if they were not counted.
    replies: int
    # Whether a log lacks the memory, so that its latest meetings stand in for it.
    is_fallback: bool


def printed_forms(policy: GamePolicy, memory: Memory) -> list[Memory]:
    """Return the memories that prompts show for this one, which are several under a shuffle."""
    prompt = policy.prompts.preset.prompt
    words = len(prompt.labels)
    return [shifted(memory, shift, words) for shift in range(words if prompt.shuffle_labels else 1)]


def known_chances(policy: GamePolicy | None, memory: Memory) -> Chances | None:
    """Return the odds with a memory, unless somebody would have to be asked for them."""
    if policy is None:
        return None
    forms = printed_forms(policy, memory)
    is_free = isinstance(policy, LoggedPolicy) or policy.prompts.member.agent.rule
    if not (is_free or all(form in policy.known for form in forms)):
        return None
    (said,) = policy.said([memory], 0, Progress())
    replies = sum(policy.known[form].replies for form in set(forms))
    return Chances(said.chances[0], replies, said.fallback > 0)


class Learner:
    """Asks for new memories. Each notice covers a likely run, or twice the memories so far."""

    def __init__(self, source: GameSource) -> None:
        self._source = source
        # How many memories of each policy the notices have covered.
        self._covered: dict[GamePolicy, int] = {}

    def learn(
        self, policy: GamePolicy, memories: Sequence[Memory], agents: int, progress: Progress
    ) -> None:
        forms = [form for memory in memories for form in printed_forms(policy, memory)]
        new = [form for form in dict.fromkeys(forms) if form not in policy.known]
        if new and policy.prompts.member in self._source.called:
            self._give_notice(policy, new, agents, progress)
        policy.odds(new, progress)

    def _give_notice(
        self, policy: GamePolicy, new: Sequence[Memory], agents: int, progress: Progress
    ) -> None:
        prompts, needed = policy.prompts, len(policy.known) + len(new)
        if needed <= self._covered.get(policy, 0):
            return
        member, views = prompts.member, prompts.views_of(new[0])
        agent, asks, keys = self._source.agents[member.name], [*map(greedy, views)], "game.memory"
        if self._source.modes[member.name] == "sampled":
            samples = member.agent.samples * len(prompts.orders) // len(views)
            asks = [a for v in views for a in prompts.samples_of(v, policy.temperature, samples)]
            keys += " or agent.samples"
        if all(map(agent.holds, asks)):
            return
        turns = 2 * agents * LIKELY_SWEEPS * len(printed_forms(policy, ()))
        likely = round(likely_memories(len(prompts.labels), prompts.length, turns))
        covered = min(len(prompts), max(likely, 2 * needed))
        more = covered - len(policy.known)
        because = f"its agents may meet {more:,} more memories"
        Meter(agent).give_notice([(prompts, more * len(asks))], because, keys, progress)
        self._covered[policy] = covered
