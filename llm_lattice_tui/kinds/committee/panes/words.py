"""The text of a committee's panes. All that comes from a file or a model is made printable."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from textual.content import Content

from llm_lattice_tui.base.text import bar, counted, listed, percentage, printable, shortened
from llm_lattice_tui.kinds.committee.questions import LETTERS, Item

if TYPE_CHECKING:
    from llm_lattice_tui.kinds.committee.live.minutes import (
        ChangeOfMind,
        CommitteeSnapshot,
        Hearing,
        Score,
    )


RIGHT, WRONG = "✓", "✗"
# With more rounds than this, an answer takes two columns in place of six.
FEW_ROUNDS = 3
MAX_NAMED, MAX_VOTE_MARKS, MAX_REASON, MAX_QUESTION = 4, 9, 300, 20_000
# The columns that the longest outcome takes.
OUTCOME = 33
SEES = {"all": "all the others", "ring": "its two neighbours", "star": "agent 1, who sees all"}


def _style(item: Item, choice: int | None) -> str:
    if item.answer is None or choice is None:
        return ""
    return "$primary" if choice == item.answer else "$secondary"


def question(snapshot: "CommitteeSnapshot") -> Content:
    """Return the question, and its choices with the agents who hold each."""
    item, size, votes = (
        snapshot.hearing.item,
        len(snapshot.members),
        Counter(snapshot.hearing.choices[-len(snapshot.members) :]),
    )
    text = shortened(item.whole, MAX_QUESTION).expandtabs(4)
    lines = [Content.styled(printable(line), "bold") for line in text.splitlines()]
    for choice, words in enumerate(item.choices):
        count = votes[choice]
        marks = ("●" * count).ljust(size, "·") if size <= MAX_VOTE_MARKS else f"{count:3}"
        lines.append(
            Content.assemble(
                (f"{marks} {LETTERS[choice]}", _style(item, choice)),
                " " + printable(" ".join(words.split())),
                (f" {RIGHT} right" if choice == item.answer else "", "$primary"),
            )
        )
    return Content("\n").join(lines)


def _moved(move: "ChangeOfMind") -> str:
    if not move.joined:
        return "by itself"
    if len(move.joined) > MAX_NAMED:
        return f"joined {len(move.joined)} others"
    return f"joined {','.join(str(peer + 1) for peer in move.joined)}"


def _cells(hearing: "Hearing", agent: int, size: int, *, wide: bool) -> Iterator[Content]:
    changed = {move.round for move in hearing.moves.get(agent, ())}
    for round, choice in enumerate(hearing.choices[agent::size]):
        text = "?" if choice is None else LETTERS[choice]
        if wide and choice is not None and hearing.item.answer is not None:
            text += RIGHT if choice == hearing.item.answer else WRONG
        style = _style(hearing.item, choice) + (" bold reverse" if round in changed else "")
        yield Content.assemble((text, style.strip()), " " * ((6 if wide else 2) - len(text)))


def rounds(snapshot: "CommitteeSnapshot") -> Content:
    """Return a row for each agent: its answer in each round, and whom it joined."""
    hearing, size, wide = snapshot.hearing, len(snapshot.members), snapshot.rounds <= FEW_ROUNDS
    mixed = len({*snapshot.members}) > 1
    names = [
        Content(f"{number} {printable(name)}" if mixed else str(number)).truncate(12, ellipsis=True)
        for number, name in enumerate(snapshot.members, start=1)
    ]
    first = max(3, *(name.cell_length for name in names)) + 1
    later = range(1, snapshot.rounds + 1)
    heads = ["alone ", *(f"rd {n}  " for n in later)] if wide else ["0 "]
    heads += [] if wide else [f"{n % 10} " for n in later]
    lines = [Content.styled(" " * first + "".join(heads), "bold")]
    for agent, name in enumerate(names):
        cells = Content().join(_cells(hearing, agent, size, wide=wide))
        moves = "; ".join(map(_moved, hearing.moves.get(agent, ())))
        row = name.truncate(first, pad=True) + cells.truncate(len("".join(heads)), pad=True)
        lines.append((row + moves).rstrip())
        if reason := hearing.reasons.get(agent):
            lines.append(Content.styled(printable(shortened(reason, MAX_REASON)), "dim"))
    return Content("\n").join(lines)


def outcome(hearing: "Hearing", size: int, rounds: int) -> Content:
    """Return how the question has ended, or which round is being heard."""
    if not hearing.concluded:
        round = max(0, len(hearing.choices) - 1) // size
        return Content(f"round {round} of {rounds}" if round else "each answers alone")
    votes = Counter(choice for choice in hearing.choices[-size:] if choice is not None)
    if not votes:
        return Content.styled("No agent gave a usable answer", "bold $warning")
    leaders = sorted(choice for choice, count in votes.items() if count == max(votes.values()))
    if len(leaders) > 1:
        return Content.styled(f"A tie of {listed(LETTERS[each] for each in leaders)}", "bold")
    (choice,), right = leaders, hearing.item.answer
    who = f"All {size}" if hearing.agreed is not None else f"{votes[choice]} of {size}"
    mark = "" if right is None else ", which is right" if choice == right else ", which is wrong"
    style = "$warning" if hearing.agreed_wrongly else _style(hearing.item, choice)
    return Content.styled(f"{who} say {LETTERS[choice]}{mark}", f"bold {style}".strip())


def earlier(snapshot: "CommitteeSnapshot") -> Content:
    """Return a line for each of the latest concluded questions, the newest first."""
    return Content("\n").join(
        Content.assemble(
            outcome(each, len(snapshot.members), snapshot.rounds).truncate(OUTCOME, pad=True),
            (f"{each.item.where}  ", "dim"),
            printable(" ".join(shortened(each.item.text, MAX_REASON).split())),
        )
        for each in snapshot.score.latest
    )


def setting(snapshot: "CommitteeSnapshot", shape: str, *, are_models: bool) -> Content:
    """Return what a committee is, for a viewer who has read nothing else."""
    who = "AI agents" if len({*snapshot.members}) > 1 else "copies of one AI model"
    text = f"{len(snapshot.members)} {who if are_models else 'agents'} answer alone."
    if snapshot.rounds:
        times = counted(snapshot.rounds, "round")
        text += f" For {times}, each then sees {SEES[shape]}, and answers again."
    return Content(text)


def ways(snapshot: "CommitteeSnapshot", temperature: float, *, greedy: bool) -> list[str]:
    """Return the names of the ways to answer, in the order of their accuracies."""
    names = ["one call, T = 0" if greedy else "one call to beat", f"one call, T = {temperature:g}"]
    return [
        *names,
        f"vote of {len(snapshot.members)}",
        *(["discussion"] if snapshot.rounds else []),
    ]


def score(counts: "Score", names: list[str], width: int) -> list[Content]:
    """Return the running accuracies, and how far the committee's agreement can be trusted."""
    if not counts.heard:
        return [Content.styled("Is that better than one call? The score follows.", "bold")]
    lines = [Content("The file gives no right answers, so nothing is marked.")]
    if accuracies := counts.accuracies:
        first = max(map(len, names)) + 1
        lines = [Content.styled(f"Right, on {counted(counts.marked, 'question')}", "bold")]
        letter, times = counts.right_letters.most_common(1)[0]
        rows = [(f"always {letter}", times / counts.marked, "dim")]
        for index, (name, share) in enumerate(zip(names, accuracies, strict=False)):
            rows.append((name, share, f"$curve-{index}"))
        for name, share, style in rows:
            figure = percentage(share).replace("over ", ">").replace("under ", "<")
            drawn = bar(share, max(1, width - first - 5))
            lines.append(Content.assemble(name.ljust(first), (drawn, style), f"{figure:>5}"))
    agreed = f"All agreed on {counts.unanimous or 'none'} of {counts.heard}"
    if not (counts.unanimous and accuracies):
        return [*lines, Content.styled(f"{agreed}.", "bold")]
    wrong = (
        f"and were wrong on {counts.wrong or 'none'}.",
        "bold $warning" if counts.wrong else "bold",
    )
    return [*lines, Content.assemble((f"{agreed}, ", "bold"), wrong)]
