"""The text of a committee's panes. All that comes from a file or a model is made printable."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from textual.content import Content

from llm_lattice_tui.base.text import bar, counted, percentage, printable, shortened
from llm_lattice_tui.kinds.committee.panes.choices import RIGHT, chip, colour_of, glyph, marked

if TYPE_CHECKING:
    from llm_lattice_tui.kinds.committee.live.minutes import (
        ChangeOfMind,
        CommitteeSnapshot,
        Hearing,
        Score,
    )


CHANGED = "→"
# With more rounds than this, an answer takes two columns in place of six.
FEW_ROUNDS = 3
MAX_NAMED, MAX_VOTE_MARKS, MAX_REASON, MAX_QUESTION = 4, 9, 300, 20_000
SEES = {"all": "all the others", "ring": "its two neighbours", "star": "agent 1, who sees all"}


def question(snapshot: "CommitteeSnapshot") -> Content:
    """Return the question, and its choices with the agents who hold each."""
    item, size = snapshot.hearing.item, len(snapshot.members)
    votes = Counter(snapshot.hearing.choices[-size:])
    text = shortened(item.whole, MAX_QUESTION).expandtabs(4)
    lines = [Content.styled(printable(line), "bold") for line in text.splitlines()]
    for choice, words in enumerate(item.choices):
        count = votes[choice]
        marks = glyph(choice) * count if size <= MAX_VOTE_MARKS else f"{count:3}"
        lines.append(
            Content.assemble(
                (marks, colour_of(choice)),
                ("·" * (size - count) if size <= MAX_VOTE_MARKS else "", "dim"),
                " ",
                chip(choice),
                " " + printable(" ".join(words.split())),
                (f" {RIGHT} right" if choice == item.answer else "", "bold"),
            )
        )
    return Content("\n").join(lines)


def moved(move: "ChangeOfMind") -> str:
    if not move.joined:
        return "by itself"
    if len(move.joined) > MAX_NAMED:
        return f"joined {len(move.joined)} others"
    return f"joined {','.join(str(peer + 1) for peer in move.joined)}"


def _cells(hearing: "Hearing", agent: int, size: int, *, wide: bool) -> Iterator[Content]:
    changed = {move.round for move in hearing.moves.get(agent, ())}
    for round, choice in enumerate(hearing.choices[agent::size]):
        answer = marked(choice, hearing.item) if wide else chip(choice, with_glyph=False)
        cell = Content.styled(CHANGED if round in changed else " ", "bold") + answer
        yield cell.truncate(6 if wide else 2, pad=True)


def rounds(snapshot: "CommitteeSnapshot", *, reasons: bool) -> Content:
    """Return a row for each agent: its answers, whom it joined and perhaps its latest reasons."""
    hearing, size, wide = snapshot.hearing, len(snapshot.members), snapshot.rounds <= FEW_ROUNDS
    mixed = len({*snapshot.members}) > 1
    names = [
        Content(f"{number} {printable(name)}" if mixed else str(number)).truncate(12, ellipsis=True)
        for number, name in enumerate(snapshot.members, start=1)
    ]
    first = max(2, *(name.cell_length for name in names))
    later = range(1, snapshot.rounds + 1)
    heads = [" alone", *(f" rd {n} " for n in later)] if wide else [" 0"]
    heads += [] if wide else [f" {n % 10}" for n in later]
    lines = [Content.styled(" " * first + "".join(heads), "bold")]
    for agent, name in enumerate(names):
        cells = Content().join(_cells(hearing, agent, size, wide=wide))
        moves = "; ".join(map(moved, hearing.moves.get(agent, ())))
        row = name.truncate(first, pad=True) + cells.truncate(len("".join(heads)), pad=True)
        lines.append((row + " " + moves).rstrip())
        own = hearing.spoken[agent::size]
        if reasons and own and (reason := own[-1].text):
            lines.append(Content.styled(printable(shortened(reason, MAX_REASON)), "dim"))
    return Content("\n").join(lines)


def outcome(hearing: "Hearing", size: int, rounds: int) -> Content:
    """Return how the question has ended, or which round is being heard."""
    if not hearing.concluded:
        round = max(0, len(hearing.choices) - 1) // size
        return Content(f"round {round} of {rounds}" if round else "each answers alone")
    if not hearing.leaders:
        return Content.styled("No agent gave a usable answer", "bold $warning")
    if len(hearing.leaders) > 1:
        *others, last = map(chip, hearing.leaders)
        return Content.assemble("A tie of ", Content(", ").join(others), " and ", last)
    (choice,), right = hearing.leaders, hearing.item.answer
    votes = hearing.choices[-size:].count(choice)
    who = f"All {size}" if hearing.agreed is not None else f"{votes} of {size}"
    mark = "" if right is None else ", which is right" if choice == right else ", which is wrong"
    style = "bold $warning" if hearing.agreed_wrongly else ""
    return Content.assemble((f"{who} say ", style), chip(choice), (mark, style))


def _in_a_line(hearing: "Hearing") -> str:
    return printable(" ".join(shortened(hearing.item.text, MAX_REASON).split()))


def failure(hearing: "Hearing") -> str:
    """Return why a question is among the worst cases, or "" if it is not."""
    ways = {"lead lost": hearing.lost_lead, "all wrong": hearing.agreed_wrongly}
    return ", ".join(way for way, happened in ways.items() if happened)


def case(hearing: "Hearing") -> Content:
    """Return the line of one of the worst cases."""
    how = Content.styled(f" {failure(hearing):11}  ", "$warning")
    return how + _in_a_line(hearing)


def _ending(hearing: "Hearing", size: int) -> Content:
    """Return how a question has ended, in short."""
    if len(hearing.leaders) != 1:
        return Content("a tie" if hearing.leaders else "no answer")
    votes = hearing.choices[-size:].count(hearing.leaders[0])
    style = "bold $warning" if hearing.agreed_wrongly else ""
    return Content.assemble(
        marked(hearing.leaders[0], hearing.item), (f" {votes} of {size}", style)
    )


def earlier(snapshot: "CommitteeSnapshot") -> Content:
    """Return a line for each of the latest concluded questions, the newest first."""
    size = len(snapshot.members)
    columns = len(f"●A{RIGHT} {size} of {size}  ")
    return Content("\n").join(
        Content.assemble(
            _ending(each, size).truncate(columns, pad=True),
            (f"{each.item.where}  ", "dim"),
            _in_a_line(each),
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
    if liars := snapshot.liars:
        text += f" {liars} of them always {'gives' if liars == 1 else 'give'} a wrong answer."
    return Content(text)


def ways(snapshot: "CommitteeSnapshot", temperature: float, *, greedy: bool) -> list[str]:
    """Return the names of the ways to answer, in the order of their accuracies."""
    names = ["one call, T = 0" if greedy else "one call to beat", f"one call, T = {temperature:g}"]
    return [
        *names,
        f"vote of {len(snapshot.members)}",
        *(["discussion"] if snapshot.rounds else []),
    ]


def score(counts: "Score", names: list[str], width: int, *, plotted: bool) -> list[Content]:
    """Return the running accuracies, and how far the committee's agreement can be trusted.

    Blocks of colour stand for choices, so only the names have the colours of `plotted` curves.
    """
    if not counts.heard:
        return [Content.styled("Is that better than one call? The score follows.", "bold")]
    lines = [Content("The file gives no right answers, so nothing is marked.")]
    if accuracies := counts.accuracies:
        first = max(map(len, names)) + 1
        lines = [Content.styled(f"Right, on {counted(counts.marked, 'question')}", "bold")]
        answer, times = counts.right_answers.most_common(1)[0]
        rows = [(f"always {printable(shortened(answer, first - 8))}", times / counts.marked, "dim")]
        for index, (name, share) in enumerate(zip(names, accuracies, strict=False)):
            rows.append((name, share, f"$curve-{index}" if plotted else ""))
        for name, share, style in rows:
            figure = percentage(share).replace("over ", ">").replace("under ", "<")
            drawn = bar(share, max(1, width - first - 5))
            lines.append(
                Content.assemble((name.ljust(first), style), (drawn, "dim"), f"{figure:>5}")
            )
    agreed = f"All agreed on {counts.unanimous or 'none'} of {counts.heard}"
    if not (counts.unanimous and accuracies):
        return [*lines, Content.styled(f"{agreed}.", "bold")]
    wrong = (
        f"and were wrong on {counts.wrong or 'none'}.",
        "bold $warning" if counts.wrong else "bold",
    )
    return [*lines, Content.assemble((f"{agreed}, ", "bold"), wrong)]
