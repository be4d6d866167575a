"""The rows of the Models screen: a probe, a recorded game, a search for a prompt, or a download."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from rich.console import Group, RenderableType
from rich.text import Text

from llm_lattice_tui.app.session import Consent, open_members
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import bar, duration, printable
from llm_lattice_tui.errors import InputError
from llm_lattice_tui.preset import Preset

if TYPE_CHECKING:
    from llm_lattice_tui.crowd.probing.probe import Probed
    from llm_lattice_tui.crowd.probing.search import Search, SearchOutcome
    from llm_lattice_tui.crowd.probing.targets import Target
    from llm_lattice_tui.report.document import Chapter

BAR, SHORT_BAR = 30, 6
VERDICT_STYLES = {"cooperative": "$success", "unusable": "$error"}


class Address(NamedTuple):
    """Where models are asked. Without hosts, that is the server which the environment names."""

    api: str
    hosts: tuple[str, ...]


class RowTexts(NamedTuple):
    """What a row has to say. A large screen sets the details beside the answer."""

    answer: RenderableType
    details: RenderableType = ""


@dataclass(eq=False, kw_only=True)
class Row:
    """One piece of work and its outcome. A row never moves to another server."""

    STOPPED: ClassVar[str]
    name: str
    # A recording has none.
    address: Address | None
    # Its place in the palette, from its first probe on.
    colour: int | None = None
    # Set while the work waits for its turn, or runs.
    progress: Progress | None = None
    consent: Consent | None = None
    trouble: str = ""
    # Whether the Live screen is to show it as soon as the work is done.
    then_open: bool = False

    def work(self, progress: Progress) -> None:
        """Do the work, on a thread of its own, and keep the outcome."""
        raise NotImplementedError

    def stop(self) -> None:
        """Stop the work. The row is free at once, while its thread waits for calls in flight."""
        if self.progress:
            self.progress.cancel()
        self.progress, self.then_open = None, False

    def to_watch(self) -> Preset:
        """Return the preset for the Live screen."""
        raise NotImplementedError

    def texts(self) -> RowTexts:
        """Return the outcome, or else how the work stands."""
        return RowTexts(self._status())

    @property
    def outcome(self) -> object:
        """What the work has found, or None."""
        return None

    @property
    def hosts(self) -> tuple[str, ...]:
        return self.address.hosts if self.address else ()

    @property
    def question(self) -> str:
        """What the work would take, while it waits for leave to make so many calls."""
        return self.consent.question if self.progress and self.consent else ""

    @property
    def state(self) -> tuple[str, str]:
        """The row's state in a word or two, and the style of those words."""
        if self.question:
            return "needs a yes", "$warning"
        if self.progress:
            return self._count(self.progress), "$primary"
        if self.trouble:
            return "failed", "$error"
        return self._verdict()

    @property
    def status(self) -> str:
        """The lines that stand in place of an outcome, or "" where there is nothing to wait for."""
        if self.question:
            return f"{self.question} Press y to go ahead, or c to stop."
        if progress := self.progress:
            return printable(progress.notice) or self._doing(progress)
        return printable(self.trouble)

    def _status(self) -> Text:
        return Text(self.status or self.STOPPED)

    def _count(self, progress: Progress) -> str:
        return f"{progress.done}/{progress.total}" if progress.total else "waiting"

    def _doing(self, progress: Progress) -> str:
        return f"{printable(progress.phase)}. Press c to stop."

    def _verdict(self) -> tuple[str, str]:
        return "stopped", "dim"


@dataclass(eq=False, kw_only=True)
class ProbeRow(Row):
    STOPPED = "Press enter to probe it with this prompt, e to write your own, or g to tune it."
    target: "Target"
    probed: "Probed | None" = None
    chapter: "Chapter | None" = None

    def work(self, progress: Progress) -> None:
        from llm_lattice_tui.crowd.probing.catalogue import probe_one
        from llm_lattice_tui.crowd.probing.report import chapter_of

        probed = probe_one(self.target, self.hosts, progress)
        self.probed, self.chapter = probed, chapter_of(probed)

    def to_watch(self) -> Preset:
        from llm_lattice_tui.crowd.probing.catalogue import to_watch

        assert self.probed
        return to_watch(self.probed)

    @property
    def outcome(self) -> "Chapter | None":
        return self.chapter

    @property
    def is_complete(self) -> bool:
        return bool(self.probed and not (self.probed.error or self.trouble))

    def _verdict(self) -> tuple[str, str]:
        if not self.probed:
            return "not probed", "dim"
        verdicts = {result.verdict.name for result in self.probed.results}
        verdict = verdicts.pop() if len(verdicts) == 1 else "mixed"
        return verdict, VERDICT_STYLES.get(verdict, "")

    def texts(self) -> RowTexts:
        from llm_lattice_tui.crowd.probing.report import replies
        from llm_lattice_tui.report.render.terminal import paragraph, table, warnings

        shown = self.probed.source.preset if self.probed else self.target.preset
        prompt = Text(printable(shown.prompt.template.replace("\n", " ⏎ ")), "italic")
        if self.status or not (self.probed and (chapter := self.chapter)):
            return RowTexts(self._status(), prompt)
        heard = replies(self.probed)
        answer = Group(
            *(Text(printable(each), "" if n else "bold") for n, each in enumerate(chapter.answer)),
            *(Text(printable(note), "dim") for note in chapter.notes),
            table(chapter.summary) if chapter.summary else Group(),
            table(heard) if heard.rows else paragraph(["This recording keeps no replies."]),
            warnings(chapter.caveats),
            paragraph(chapter.details),
        )
        origin = Text(printable(f"{chapter.origin}. {chapter.reason}"), "dim")
        others = [each for each in chapter.listings if each != heard]
        return RowTexts(answer, Group(prompt, origin, *map(table, others)))


@dataclass(eq=False, kw_only=True)
class GameRow(Row):
    """A recording of a game, which has no probe and can only be watched."""

    STOPPED = "Press o to watch it on the Live screen."
    preset: Preset
    # What the recording is of, once it has been read.
    about: str = ""

    def work(self, progress: Progress) -> None:
        source = open_members(self.preset, ())
        credit = source.log.credit if source.log else ""
        self.about = f"{source.name} at the naming game: a {source.kind}. {credit}".strip()

    def to_watch(self) -> Preset:
        return self.preset

    @property
    def outcome(self) -> str:
        return self.about

    def _verdict(self) -> tuple[str, str]:
        return "game", ""

    def texts(self) -> RowTexts:
        if self.status or not self.about:
            return super().texts()
        advice = f"A game has no probe, since its bias can show only in a crowd. {self.STOPPED}"
        return RowTexts(Group(Text(printable(self.about)), Text(advice, "bold")))


class Tune(NamedTuple):
    """A search for a prompt, as it was asked for."""

    search: "Search"
    temperature: float
    budget: int


@dataclass(eq=False, kw_only=True)
class TuneRow(Row):
    STOPPED = "Stopped. Its replies are cached, so press g to go on."
    # The row whose prompt the search begins with.
    parent: ProbeRow
    tune: Tune
    so_far: "SearchOutcome | None" = None
    found: "SearchOutcome | None" = None

    def work(self, progress: Progress) -> None:
        def watch(so_far: "SearchOutcome") -> None:
            self.so_far = so_far

        search, temperature, budget = self.tune
        self.so_far = self.found = search.run(temperature, budget, progress, watch)

    def to_watch(self) -> Preset:
        if not (self.found and self.found.best):
            raise InputError("No prompt gave usable replies, so there is nothing to watch.")
        return self.found.best

    @property
    def outcome(self) -> "SearchOutcome | None":
        return self.found

    def _count(self, progress: Progress) -> str:
        return progress.subject.removeprefix("the ") or "waiting"

    def _doing(self, progress: Progress) -> str:
        calls, budget = self.so_far.calls if self.so_far else 0, self.tune.budget
        meter = bar(min(1, calls / budget), BAR, "·")
        spent = f"{meter} {calls:,} of {budget:,} calls before this prompt"
        now = f"{progress.phase}: {progress.done}/{progress.total}. " if progress.total else ""
        subject = f"Trying {progress.subject}" if progress.subject else "Waiting"
        return f"{spent}\n{subject}. {printable(now)}Press c to stop."

    def _verdict(self) -> tuple[str, str]:
        if not self.found:
            return super()._verdict()
        if self.found.error:
            return "cut short", "$error"
        return self.found.verdict, VERDICT_STYLES.get(self.found.verdict, "")

    def texts(self) -> RowTexts:
        from llm_lattice_tui.report.render.terminal import paragraph, table, warnings

        if self.status or not self.found:
            return super().texts()
        chapter = self.found.chapter
        error = [f"Failed: {self.found.error}."] if self.found.error else []
        sentences = [*error, *chapter.answer]
        advice = "Press o to open the best prompt on the Live screen, where s saves it."
        answer = Group(
            *(Text(printable(each), "" if n else "bold") for n, each in enumerate(sentences)),
            paragraph([advice] if self.found.best else []),
            warnings(chapter.caveats),
        )
        origin = Text(printable(chapter.origin), "dim")
        return RowTexts(answer, Group(origin, *map(table, chapter.listings)))


@dataclass(eq=False, kw_only=True)
class PullRow(Row):
    STOPPED = "Stopped. Ollama keeps what it got, so press u to go on."
    # The model's name in the server's list, once it is there, and what there is to say of that.
    listed: str = ""
    remarks: list[str] = field(default_factory=list)

    def work(self, progress: Progress) -> None:
        from llm_lattice_tui.crowd.probing.catalogue import pull

        self.listed = pull(self.name, self.hosts, progress)
        self.remarks = progress.remarks or [f"The server has {self.name} already."]

    def _count(self, progress: Progress) -> str:
        return _share(progress, SHORT_BAR) if progress.total else "pulling"

    def _doing(self, progress: Progress) -> str:
        if not progress.total:
            return super()._doing(progress)
        size = f"{progress.done / 1e9:.2f} of {progress.total / 1e9:.2f} GB"
        left = f", {duration(seconds)} left" if (seconds := progress.seconds_left()) else ""
        return f"{_share(progress, BAR)}  {size}{left}\n{super()._doing(progress)}"

    def texts(self) -> RowTexts:
        advice = "Press u to change the name, or to try again." if self.trouble else ""
        return RowTexts(Group(self._status(), advice))


def _share(progress: Progress, width: int) -> str:
    share = min(1, progress.done / (progress.total or 1))
    return f"{bar(share, width, '·')} {int(share * 100)}%"
