"""When a model answers too rarely for its replies to be asked again until they are usable."""

from collections import Counter
from collections.abc import Sequence

from llm_lattice_tui.agents.situations import Situations
from llm_lattice_tui.errors import UnusableReplies
from llm_lattice_tui.physics.policy import Policy
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.text import printable, quoted

USABLE_SHARE = 1 / 3
# Log-probabilities are never quite zero. Below this, a prompt counts as having no usable reply.
NEVER = 1e-3


class Refusal(UnusableReplies):
    """A model will not answer. The error holds some replies, and the policy measured so far."""

    def __init__(self, message: str, examples: list[str], policy: Policy | None) -> None:
        super().__init__(message)
        self.examples = examples
        self.policy = policy


def refuse(
    preset: Preset, cause: str, examples: Sequence[str] = (), policy: Policy | None = None
) -> Refusal:
    """Return the error for a model that will not answer, quoting its commonest replies."""
    name = printable(preset.agent.model or preset.agent.recording or "")
    labels = " or ".join(map(quoted, preset.prompt.labels))
    examples = [text for text, _ in Counter(examples).most_common(3)]
    shown = ", ".join(map(quoted, examples))
    return Refusal(
        f"{name} will not answer {labels}: {cause}."
        + (f" It says {shown}." if shown else "")
        + " Try a larger model, a plainer prompt.template, a lower temperature, "
        "or more agent.max_tokens if it reasons first",
        examples,
        policy,
    )


def require_usable(
    preset: Preset,
    situations: Situations,
    policy: Policy,
    temperature: float,
    examples: Sequence[str] = (),
) -> None:
    """Refuse a policy that would rest on the few replies that happened to parse.

    Any model rambles when it is hot enough, which the warning `invalid-replies` covers. So the
    share of usable replies is required at the study's lowest temperature only.
    """
    if preset.prompt.on_invalid != "retry":
        return
    usable = 1 - policy.p_invalid
    where = f"at T = {temperature:g}"
    if temperature <= preset.run.temperatures[0] and usable.mean() < USABLE_SHARE:
        cause = f"{usable.mean():.0%} of its replies {where} are usable"
        raise refuse(preset, cause, examples, policy)
    if usable.min() < NEVER:
        prompt = situations.prompt(int(usable.argmin()), 0)
        cause = f"{where} it has no usable reply to {quoted(prompt, 200)}"
        raise refuse(preset, cause, examples, policy)
