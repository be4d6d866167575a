"""How a study of committees is planned, run, costed and analysed."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby, product
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from llm_lattice_tui.agents.calls import Span
from llm_lattice_tui.base.progress import Progress
from llm_lattice_tui.base.text import counted, duration, listed, percentage, shortened
from llm_lattice_tui.base.threads import Threads, count_of, for_each
from llm_lattice_tui.crowd.members import MemberKind, export_recording, note_members
from llm_lattice_tui.errors import Blocked, InputError, TemperatureRefused
from llm_lattice_tui.kinds.committee import upgrade
from llm_lattice_tui.kinds.committee.analysis import CommitteeFindings, blocked_in
from llm_lattice_tui.kinds.committee.cost import estimate_committee_calls
from llm_lattice_tui.kinds.committee.deploy.advice import obstacle_to_target, too_few
from llm_lattice_tui.kinds.committee.discussion import Committee, SittingId, ballot_and_luck
from llm_lattice_tui.kinds.committee.files.reader import questions_of
from llm_lattice_tui.kinds.committee.prompts import Ballot
from llm_lattice_tui.kinds.committee.respondent import BlockedQuestion, Respondent
from llm_lattice_tui.kinds.committee.settings import CommitteeSettings
from llm_lattice_tui.kinds.committee.sitting import hold_sitting
from llm_lattice_tui.kinds.committee.source import NO_GREEDY, CommitteeSource
from llm_lattice_tui.kinds.committee.tables import ASKED, asked_rows
from llm_lattice_tui.llm.model import Access
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.grid import MAX_RUNS
from llm_lattice_tui.study.folder import JOURNALS, Folder
from llm_lattice_tui.study.kind import Assignment, Work, refuse_lattice_options
from llm_lattice_tui.study.target import Target
from llm_lattice_tui.study.writer import Writer

if TYPE_CHECKING:
    from llm_lattice_tui.study.plan import Plan


# The computing time and the compressed size of one answer, and the size of one reply with its
# log-probabilities, which is in the journal and in the recording.
ANSWER_SECONDS, ANSWER_BYTES, REPLY_BYTES = 3e-4, 20, 2500

# So many questions keep a large server busy, even if each has one sitting at a time.
MANY_QUESTIONS = 64
# A question has at least about so many calls going. More questions at once only cost CPU.
CALLS_OF_A_QUESTION = 4


class CommitteeKind(MemberKind[CommitteeSource]):
    SHOWS_PROMPT = True

    def open_source(self, preset: Preset, access: Access) -> CommitteeSource:
        settings = CommitteeSettings.of(preset)
        return CommitteeSource(preset, questions_of(Path(settings.questions), preset), access)

    def check(self, plan: "Plan[CommitteeSource]") -> None:
        if plan.setup.scheduler:
            raise InputError(
                "--scheduler cannot run committees, whose work is all model calls; repeat --host "
                "to use several servers"
            )
        if (sittings := plan.preset.run_count * len(plan.source.items)) > MAX_RUNS:
            raise InputError(
                f"this makes {sittings:,} runs, and the limit is {MAX_RUNS:,}; take fewer "
                "questions with --limit, or fewer sizes, temperatures or replicas"
            )

    def runs(self, plan: "Plan[CommitteeSource]") -> list[SittingId]:
        run = plan.preset.run
        # One question's sittings go together, so that the server's prompt cache serves them.
        grid = product(plan.source.items, plan.preset.sizes, run.temperatures, range(run.replicas))
        return [SittingId(size, t, item.number, replica) for item, size, t, replica in grid]

    def still_possible(self, runs: list[SittingId], folder: Folder) -> list[SittingId]:
        blocked = blocked_in(folder)
        return [sitting for sitting in runs if sitting.question not in blocked]

    def resume(self, plan: "Plan[CommitteeSource]", folder: Folder) -> bool:
        source, held = plan.source, folder.manifest.provenance
        source.block_again(held)
        source.no_greedy |= {*held.get(NO_GREEDY, ())}
        return super().resume(plan, folder)

    def prepare(
        self,
        plan: "Plan[CommitteeSource]",
        earlier: list[SittingId],
        writer: Writer,
        progress: Progress,
    ) -> None:
        source = plan.source
        if all(item.number in source.blocked for item in source.items):
            raise Blocked("every question was blocked by a content filter; --fresh asks again")
        source.keep_replies_in(plan.path / JOURNALS)
        if source.called and plan.runs_left(plan.folder()):
            _try_members(plan, writer, progress)
            has_runs = bool(Folder(plan.path, mending=True).finished_runs())
            source.survey(progress, has_runs=has_runs)
            _say_cost_of_live_calls(source, plan.runs_left(plan.folder()), progress)
        asked = {item.number for item in source.items} | {each.question for each in earlier}
        items = [item for item in source.questions.items if item.number in asked]
        ASKED.write(plan.path, asked_rows(items))
        writer.note(understood=source.questions.understood, reading=source.questions.reading)
        if source.replays_0_2:
            writer.note(**{upgrade.REPLAYED: upgrade.FORMAT})
        note_members(source, writer)

    def simulate(self, task: Assignment[CommitteeSource]) -> None:
        plan, left, writer, progress = task.plan, task.left, task.writer, task.progress
        source, total = plan.source, len(plan.runs())
        items = {item.number: item for item in source.questions.items}
        source.check_caches(progress)
        members = source.respondents(progress)

        def sit(sitting: SittingId) -> None:
            try:
                if sitting.question not in source.blocked:
                    item = items[sitting.question]
                    committee = Committee(plan.preset, members, item, sitting, asks_ahead=True)
                    writer.add(hold_sitting(committee))
            except BlockedQuestion as error:
                source.block(error)
                note_members(source, writer)
            progress.finish_run()
            progress.advance()

        def sit_in_turn(sittings: list[SittingId]) -> None:
            for sitting in sittings:
                progress.check()
                sit(sitting)

        lists, threads = _shared_out(left, source.threads, all(each.exact for each in members))
        progress.begin("Asking the committees", max(total, len(left)), max(0, total - len(left)))
        try:
            for_each(sit_in_turn, lists, threads, progress, end_together=True)
        finally:
            _note_unusable(members, writer)
            source.note_obstacles(members)
            note_members(source, writer)
        design = _design(Preset.model_validate(writer.manifest.preset))
        export_recording(source, plan.path, design)

    def work(self, plan: "Plan[CommitteeSource]", left: list[SittingId], *, cached: bool) -> Work:
        source = plan.source
        answers = sum(sitting.size for sitting in left) * (source.settings.rounds + 1)
        calls = estimate_committee_calls(source, left, cached=cached)
        return Work(
            updates=Span(answers, answers),
            calls=calls,
            seconds=Span(answers * ANSWER_SECONDS, answers * ANSWER_SECONDS),
            disk_bytes=Span(*(answers * ANSWER_BYTES + n * REPLY_BYTES for n in calls.calls)),
            notes=[],
        )

    def first_prompt(self, plan: "Plan[CommitteeSource]") -> tuple[str, str]:
        source = plan.source
        member = source.members[0]
        plain = Ballot.plain(source.items[0], source.preset.prompt)
        ballot, _ = ballot_and_luck(source.preset, member, plain, replica=0, agent=0)
        return member.system, ballot.alone().prompt

    def narrow(self, plan: "Plan[CommitteeSource]", folder: Folder) -> bool:
        preset, numbers = plan.preset, [item.number for item in plan.source.items]
        rows = (
            pl.col("size").is_in(preset.sizes)
            & pl.col("temperature").is_in(preset.run.temperatures)
            & pl.col("question").is_in(numbers)
            & (pl.col("replica") < preset.run.replicas)
        )
        folder.narrow(preset.with_copies(), rows)
        return True

    def obstacle_to_target(self, plan: "Plan[CommitteeSource]") -> str:
        labelled = all(item.is_labelled for item in plan.source.items)
        return obstacle_to_target(plan.preset, labelled=labelled)

    def warning_on_target(self, plan: "Plan[CommitteeSource]", target: Target) -> str:
        return too_few(target, len(plan.source.items))

    def analyse(
        self, folder: Folder, fit_sizes: Sequence[int] | None, pool: int
    ) -> CommitteeFindings:
        refuse_lattice_options(folder, fit_sizes, pool)
        return CommitteeFindings.of(folder)


def _shared_out(
    left: list[SittingId], threads: Threads, by_odds: bool
) -> tuple[list[list[SittingId]], Threads]:
    """Return the lists of sittings that one thread each holds in turn, and the threads for those.

    By odds, a question's sittings mostly need the same prompts, and would only wait for each other.
    """
    by_question = [[*own] for _, own in groupby(left, key=lambda each: each.question)]
    if by_odds and callable(threads) and len(by_question) >= MANY_QUESTIONS:
        return by_question, lambda: count_of(threads) // CALLS_OF_A_QUESTION
    return [[each] for each in left], threads


def _try_members(plan: "Plan[CommitteeSource]", writer: Writer, progress: Progress) -> None:
    """Settle how the members are asked, at their own temperature if they refuse the default."""
    source = plan.source
    try:
        source.decide(progress)
    except TemperatureRefused:
        # The folder must not name a temperature at which nothing was asked.
        used = {sitting.temperature for sitting in Folder(plan.path, mending=True).finished_runs()}
        if not source.preset.temperature_is_open:
            if used:
                writer.note_temperatures([*used])
            raise
        source.take_own_temperature(progress)
        writer.note_temperatures([*used, *source.preset.run.temperatures])
        source.decide(progress)


def _say_cost_of_live_calls(
    source: CommitteeSource, left: list[SittingId], progress: Progress
) -> None:
    live = [name for name in source.model_of if source.modes[name] == "live"]
    if live:
        because = source.reasons.get(live[0]) or "agent.mode asks for that"
        whose = "" if len(live) == len(source.members) else f" of {listed(live)}"
        opening = f"Every answer{whose} takes a call of its own, because {because}."
    elif share := max((source.live_shares.get(name, 0) for name in source.model_of), default=0):
        opening = (
            f"About {percentage(share)} of the answers take a call of their own, because the "
            "model's odds for their prompts leave weight on other words than a letter."
        )
    else:
        return
    cost = estimate_committee_calls(source, left, cached=True)
    progress.before_many_calls(
        f"{opening} That is about {counted(int(cost.calls.least), 'call')}, or "
        f"{duration(cost.seconds.least)}. A --limit on the questions, or fewer run.replicas, "
        "would take less."
    )


def _note_unusable(members: Sequence[Respondent], writer: Writer) -> None:
    """Keep the commonest unusable replies in the manifest, for the report to show."""
    counts = Counter[str](writer.manifest.provenance.get("unusable_replies", {}))
    for member in members:
        for text, count in [*member.unusable.items()]:
            counts[shortened(text, 200)] += count
    if counts:
        writer.note(unusable_replies=dict(counts.most_common(5)))


def _design(preset: Preset) -> str:
    """Return in words which sittings a preset asks for."""
    settings = CommitteeSettings.of(preset)
    keys = settings.model_dump(include={"limit", "sizes", "rounds", "shape"}, exclude_none=True)
    keys |= {"stubborn": settings.stubborn} if settings.stubborn else {}
    keys |= preset.run.model_dump(include={"temperatures", "replicas"}) | {"seed": preset.seed}
    return "its own questions with " + ", ".join(f"{key} = {value}" for key, value in keys.items())


STUDY = CommitteeKind()
