"""Between a plan and the task that a job stores: all that it needs, wherever the worker starts."""

import json
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path

from llm_lattice_tui.apis import APIS
from llm_lattice_tui.disk import write_whole
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.jobs.database import Job, Task
from llm_lattice_tui.jobs.queue import NewJob, Queue
from llm_lattice_tui.llm.model import addresses, key_fingerprint
from llm_lattice_tui.preset.loading import build_preset
from llm_lattice_tui.studies.plan import Plan, Setup

# After this long without its server, a job makes way for the others.
PATIENCE = 15


def enqueue(plans: list[Plan], queue: Queue) -> list[Job]:
    """Add a job for each plan. Jobs run apart, so each gets an equal share of `max_calls`."""
    if (budget := plans[0].setup.max_calls) is not None:
        plans = [
            replace(plan, setup=replace(plan.setup, max_calls=(budget + index) // len(plans)))
            for index, plan in enumerate(plans)
        ]
    return queue.add([_job(plan, queue) for plan in plans])


def _job(plan: Plan, queue: Queue) -> NewJob:
    source, preset, setup, key = plan.source, plan.preset.resolved(), plan.setup, ""
    if source.model:
        api = plan.preset.agent.api
        setup, key = replace(setup, hosts=addresses(api, setup.hosts)), key_fingerprint(api)
        if any("@" in host for host in setup.hosts):
            raise InputError("a job would store the password in its server's address; use a key")
    elif source.recording and source.kind == "recording":
        # The file may have changed or gone by the time that the job runs.
        copy = queue.folder / "recordings" / f"{source.recording.fingerprint[:16]}.json"
        copy.parent.mkdir(parents=True, exist_ok=True)
        write_whole(copy, source.recording.to_json().encode())
        preset["agent"]["recording"] = str(copy)
    stored = {name: value for name, value in asdict(setup).items() if name != "patience"}
    return NewJob(plan.preset.name, plan.path, plan.preset.run_count, Task(preset, stored, key))


def plan_of(job: Job, task: Task) -> Plan:
    preset = build_preset(task.preset, {}, f"job {job.id}")
    setup = Setup(**task.setup, patience=PATIENCE)
    if setup.max_calls is not None:
        setup = replace(setup, max_calls=setup.max_calls - job.calls)
    return Plan.of(preset, Path(job.out), setup)


def has_its_key(plan: Plan, task: Task) -> bool:
    return not plan.source.model or key_fingerprint(plan.preset.agent.api) == task.key_fingerprint


def key_fingerprints() -> dict[str, str]:
    return {api: key_fingerprint(api) for api in APIS}


def preflight_warnings(plans: list[Plan], queue: Queue) -> list[str]:
    """Return what will hold up or fail these jobs, if nothing changes before their turn."""
    found, theirs = [], key_fingerprints()
    with suppress(OSError, ValueError):  # a worker that is only starting has our keys
        theirs = json.loads(queue.keys.read_text())
    for api in {plan.preset.agent.api for plan in plans if plan.source.model}:
        if theirs.get(api) != key_fingerprint(api):
            found.append(
                f"the running worker has another {APIS[api].key}, so this will pause at its turn; "
                "resume it from this shell once the queue is idle"
            )
    for plan in {plan.source.name: plan for plan in plans}.values():
        try:
            plan.source.identity()
        except LatticeError as error:
            found.append(str(error))
    return list(dict.fromkeys(found))
