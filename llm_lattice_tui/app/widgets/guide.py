"""The Live screen in plain words: what is shown, the verdict, and who has won the restarts."""

from collections import Counter
from collections.abc import Sequence

from textual.content import Content

from llm_lattice_tui.app.crowd_session import SpinSession
from llm_lattice_tui.app.widgets.pane import Pane, swatches
from llm_lattice_tui.base.text import counted, printable, shortened
from llm_lattice_tui.crowd.live import TALLY_SWEEPS
from llm_lattice_tui.crowd.live_spins import SpinSnapshot
from llm_lattice_tui.crowd.verdict import Verdict
from llm_lattice_tui.preset.agent import AgentSettings
from llm_lattice_tui.stats.agreement import agreement_sentence, share_of

# A live model's verdict is given once its replies have narrowed it down to so many.
MOST_POSSIBLE = 2


def verdict_name(verdict: Verdict) -> Content:
    good = verdict.name == "cooperative"
    return Content.styled(verdict.name, "bold $success" if good else "bold $warning")


def tally(wins: Counter[int | None], labels: Sequence[str], *, plain: bool) -> Content:
    """Return how many restarts each label has won."""
    if not wins:
        return Content.styled("Restart with r to tally who wins.", "dim")
    up, down = swatches(labels, plain=plain)
    neither = f"  neither {wins[None]}" if wins[None] else ""
    return Content.assemble(("Wins ", "bold"), up, f" {wins[1]}  ", down, f" {wins[-1]}", neither)


def standing_at(share: float, leader: str, labels: int, *, stubborn: bool) -> str:
    """Return how far a crowd agrees, if this share of its free agents holds the leading label."""
    who = "The free agents" if stubborn else "They"
    return agreement_sentence(share, shortened(printable(leader), 20), labels, who)


def standing(snapshot: SpinSnapshot, labels: Sequence[str]) -> str:
    """Return how far the free agents agree now. `labels` are those of +1 and −1."""
    leader = labels[0 if snapshot.free_m >= 0 else 1]
    return standing_at(share_of(abs(snapshot.free_m)), leader, 2, stubborn=bool(snapshot.pins))


def no_verdict(snapshot: SpinSnapshot, session: SpinSession) -> str:
    """Return why there is no verdict, or nothing if there is one."""
    verdict = snapshot.verdict
    if session.source.live and not (verdict and len(verdict.possible) <= MOST_POSSIBLE):
        answers = counted(snapshot.updates, "answer")
        return f"No verdict yet, after {answers}. A probe is quicker: press 4."
    return "" if verdict else "The verdict is being worked out."


def _verdict(snapshot: SpinSnapshot, session: SpinSession, labels: Sequence[str]) -> list[Content]:
    if reason := no_verdict(snapshot, session):
        return [Content.styled(reason, "bold")]
    verdict = snapshot.verdict
    assert verdict
    whom = ""
    if verdict.outcome:
        whom = f" on {verdict.outcome.agents:,} {'free' if snapshot.pins else 'such'} agents"
    sentence = printable(verdict.sentence(labels))
    if verdict.name == "cooperative" and verdict.outcome and not snapshot.winner:
        # "They agree" would not be true of the crowd on show.
        such = f"{verdict.outcome.agents:,} such agents"
        sentence = f"In time, {printable(verdict.clause(labels, such))}."
    if session.controls.outside_field:
        sentence += " The outside field counts as bias."
    heading = Content.assemble(f"Verdict{whom}: ", verdict_name(verdict))
    return [heading, Content.styled(sentence, "bold")]


def agent_in_words(agent: AgentSettings) -> str:
    """Return what one agent is, for a viewer who has read nothing else."""
    words = {"rule": "an agent with a fixed rule", "function": "an agent written in Python"}
    return words.get(agent.source, "a copy of one AI model")


def explanation(
    snapshot: SpinSnapshot,
    session: SpinSession,
    labels: Sequence[str],
    wins: Content,
    *,
    setting: str,
    note: str,
) -> Content:
    """Return the setting, how the crowd stands, the verdict, a note and the tally.

    `labels` are those of +1 and −1. `setting` says what an agent is and sees, with {agent} to be
    filled in, or is empty.
    """
    lines = []
    if setting:
        agent = agent_in_words(session.preset.agent)
        lines.append(Content(f"{setting.format(agent=agent)} Its colour is its answer."))
    lines += [Content(standing(snapshot, labels)), *_verdict(snapshot, session, labels)]
    if note:
        lines.append(Content(note))
    return Content("\n").join([*lines, wins])


class GuidePane(Pane):
    HELP = f"""
### The verdict
It says what these agents would do, worked out from their odds and not from this one run: do they
agree, and who picks the answer? On a lattice it is about five agents who all see each other,
since those get exactly the same prompts. A group is judged at its own size.

- The **coupling** is how much agents follow each other. **c** lowers it, and **C** raises it.
- The **bias** is how much they prefer one label, whatever the others say. **b** and **B** move it.
- **r** restarts, and tallies the run that it ends, if that lasted {TALLY_SWEEPS} sweeps with
  nothing changed. A label has won if three quarters of the free agents hold it. Without a bias,
  either label wins about as often.
- **d** gives the room of these words to the plots.
"""

    _text = Content()

    def show(self, text: Content) -> None:
        self.border_title = "What you see"
        if text != self._text:
            self._text = text
            # Most changes are of one number, and a new layout is dear.
            if self.display:
                lines = text.get_height({}, max(1, self.size.width))
                self.refresh(layout=lines != self.size.height)

    def render(self) -> Content:
        return self._text
