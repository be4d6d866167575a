"""The pane with a committee's replies, in the order in which they came."""

from typing import TYPE_CHECKING

from textual.content import Content

from llm_lattice_tui.app.widgets.pane import TextPane
from llm_lattice_tui.base.text import percentage, printable
from llm_lattice_tui.kinds.committee.panes.choices import chip, marked, swatch
from llm_lattice_tui.kinds.committee.panes.words import moved
from llm_lattice_tui.kinds.committee.questions import LETTERS
from llm_lattice_tui.preset.member import ONLY_MEMBER

if TYPE_CHECKING:
    from llm_lattice_tui.kinds.committee.live.minutes import CommitteeSnapshot, Spoken

# So many of a question's latest answers are listed, and so many of an answer's likeliest choices.
MAX_LISTED, MAX_ODDS = 100, 4


def _odds(chances: tuple[float, ...]) -> Content:
    """Return the likeliest choices with their chances. Lines break only between them."""
    *usable, unusable = chances
    likeliest = sorted(range(len(usable)), key=lambda choice: -usable[choice])[:MAX_ODDS]
    shares = [(swatch(choice), usable[choice]) for choice in sorted(likeliest)]
    if rest := sum(chance for choice, chance in enumerate(usable) if choice not in likeliest):
        shares.append((Content("others"), rest))
    if unusable >= 0.005:
        shares.append((Content("unusable"), unusable))
    return Content("  ").join(
        name + f" {percentage(share)}".replace(" ", "\xa0") for name, share in shares
    )


def _what_was_said(spoken: "Spoken") -> Content:
    if spoken.lies:
        return Content.styled("the likeliest wrong answer, as always", "dim")
    if spoken.chances:
        return Content.styled("drawn from ", "dim") + _odds(spoken.chances)
    if spoken.text is None:
        return Content.styled("chosen by its code", "dim")
    return Content(f"“{printable(spoken.text)}”")


def _heading(snapshot: "CommitteeSnapshot", place: int) -> Content:
    """Return who gave the answer at this place, what it holds since, and whom it joined."""
    hearing, size = snapshot.hearing, len(snapshot.members)
    (round, agent), choice = divmod(place, size), hearing.choices[place]
    spoken, name = hearing.spoken[place], f"Agent {agent + 1}"
    if len({*snapshot.members}) > 1 and snapshot.members[agent] != ONLY_MEMBER:
        name += f", {printable(snapshot.members[agent])}"
    parts = [Content.styled(name, "bold"), marked(choice, hearing.item)]
    if spoken.unusable:
        outcome = "no vote" if choice is None else "so it keeps its answer"
        parts.append(Content.styled(f"unusable reply, {outcome}", "$warning"))
    elif choice is not None and hearing.item.form:
        parts.append(Content(printable(spoken.letter)))
    elif spoken.text is not None and choice is not None and spoken.letter != LETTERS[choice]:
        parts.append(Content(f"shown to it as {spoken.letter}"))
    for move in hearing.moves.get(agent, ()):
        if move.round == round:
            before = hearing.choices[place - size]
            was = Content("had no answer") if before is None else "was " + chip(before)
            parts.append(was + f", {moved(move)}")
    return Content("  ").join(parts)


def transcript(snapshot: "CommitteeSnapshot") -> Content:
    """Return the answers to the question so far, each with its reply or else its odds."""
    spoken, size = snapshot.hearing.spoken, len(snapshot.members)
    if not spoken:
        return Content.styled("Nobody has answered yet.", "dim")
    first, lines = max(0, len(spoken) - MAX_LISTED), []
    if first:
        lines.append(Content.styled(f"The latest {MAX_LISTED} of {len(spoken):,} answers", "dim"))
    for place in range(first, len(spoken)):
        if place == first or place % size == 0:
            title = f"Round {place // size}" if place >= size else "Alone"
            lines += [Content()] if lines else []
            lines.append(Content.styled(title, "bold underline"))
        lines += [_heading(snapshot, place), Content("  ") + _what_was_said(spoken[place])]
    return Content("\n").join(lines)


class RepliesPane(TextPane):
    HELP = """
### Replies
Each answer to this question, as it arrives. Words in quotes are the agent's own, without its
thoughts, and cut short at … if they are long. "Drawn from" means that no reply was written: the
answer was drawn from the agent's odds for that very prompt. Where the choices are shuffled, a reply
has the letters that its agent was shown. The pane follows the newest answer unless you scroll up.
"""

    _shown: object = None
    _follows = True

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        # Replies come faster than layouts, so only a move upwards ends the following.
        if self.is_vertical_scroll_end or new_value < old_value:
            self._follows = self.is_vertical_scroll_end

    def on_resize(self) -> None:
        self._follow()

    def _follow(self) -> None:
        if self._follows:
            self.scroll_end(animate=False)

    def show(self, snapshot: "CommitteeSnapshot") -> None:
        hearing = snapshot.hearing
        if hearing is self._shown:
            return
        self._follows |= len(hearing.spoken) <= 1
        self._shown, self.border_title = hearing, "Replies"
        drawn = hearing.spoken and all(each.chances for each in hearing.spoken)
        self.border_subtitle = "from the odds, so without words" if drawn else ""
        self.write(transcript(snapshot))
        self._follow()
