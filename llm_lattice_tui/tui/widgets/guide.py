"""The Live screen in plain words: what is shown, the verdict, and who has won the restarts."""

from collections import Counter
from collections.abc import Sequence

from textual.content import Content

from llm_lattice_tui.analysis.verdict import Verdict
from llm_lattice_tui.live.crowd import TALLY_SWEEPS, Snapshot
from llm_lattice_tui.live.session import LiveSession
from llm_lattice_tui.text import counted, printable
from llm_lattice_tui.tui.widgets.pane import Pane, swatches

# A live model's verdict is given once its replies have narrowed it down to so many.
MOST_POSSIBLE = 2


def verdict_name(verdict: Verdict) -> Content:
    good = verdict.name == "cooperative"
    return Content.styled(verdict.name, "bold $success" if good else "bold $warning")


def tally(wins: Counter[int], labels: Sequence[str], *, plain: bool) -> Content:
    """Return how many restarts each label has won."""
    up, down = swatches(labels, plain=plain)
    neither = f"  neither {wins[0]}" if wins[0] else ""
    return Content.assemble(("Wins ", "bold"), up, f" {wins[1]}  ", down, f" {wins[-1]}", neither)


class GuidePane(Pane):
    HELP = f"""
### The verdict
It says what these agents would do, worked out from their odds and not from this one run: do they
agree, and who picks the answer? On a lattice it is about five agents who all see each other,
since those get exactly the same prompts. A group is judged at its own size.

- The **coupling** is how much agents follow each other. **c** lowers it, and **C** raises it.
- The **bias** is how much they prefer one label, whatever the others say. **b** and **B** move it.
- **r** restarts, and tallies the run that it ends, if that lasted {TALLY_SWEEPS} sweeps with
  nothing changed. A label has won if two thirds of the agents hold it. Without a bias, either
  label wins about as often.
- **d** shows all the numbers in place of these words.
"""

    _text = Content()

    def show(
        self,
        snapshot: Snapshot,
        session: LiveSession,
        labels: Sequence[str],
        *,
        setting: str,
        note: str = "",
    ) -> None:
        """Show the text. `setting` says what an agent is and sees, with {agent} to be filled in."""
        lines, plain = list[Content](), self.app.no_color
        in_lesson = self.screen.has_class("-lesson")
        if not in_lesson:
            agent = (
                "an agent with a fixed rule"
                if session.preset.agent.rule
                else "a copy of one AI model"
            )
            up, down = swatches(labels, plain=plain)
            colours = Content.assemble("Its colour is its answer: ", up, "  ", down)
            lines += [Content(setting.format(agent=agent)), colours, Content()]
        lines += self._verdict(snapshot, session, labels)
        if note:
            lines.append(Content(note))
        if snapshot.wins:
            lines.append(tally(snapshot.wins, labels, plain=plain))
        else:
            lines.append(Content.styled("Restart with r to tally who wins.", "$text-muted"))
        self.border_title = "The agents" if in_lesson else "What you see"
        if (text := Content("\n").join(lines)) != self._text:
            self._text = text
            self.refresh(layout=True)

    def _verdict(
        self, snapshot: Snapshot, session: LiveSession, labels: Sequence[str]
    ) -> list[Content]:
        verdict, live = snapshot.verdict, session.source.live
        if live and not (verdict and len(verdict.possible) <= MOST_POSSIBLE):
            so_far = f"No verdict yet, after {counted(snapshot.updates, 'answer')}."
            return [Content.styled(so_far, "bold"), Content("A probe is quicker: press 4.")]
        if not verdict:
            return [Content.styled("The verdict is being worked out.", "bold"), Content()]
        whom = f" on a group of {verdict.outcome.agents:,}" if verdict.outcome else ""
        sentence = printable(verdict.sentence(labels))
        if session.controls.outside_field:
            sentence += " The outside field counts as bias."
        heading = Content.assemble(f"Verdict{whom}: ", verdict_name(verdict))
        return [heading, Content.styled(sentence, "bold")]

    def render(self) -> Content:
        return self._text
