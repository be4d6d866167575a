"""Between a plan and the task that a job stores: all that it needs, wherever the worker starts."""

from dataclasses import asdict, replace
from pathlib import Path

from llm_lattice_tui.agents.model import addresses, key_fingerprint
from llm_lattice_tui.errors import InputError, LatticeError
from llm_lattice_tui.files.disk import write_whole
from llm_lattice_tui.files.jobs import Job, Task
from llm_lattice_tui.files.presets import build_preset
from llm_lattice_tui.studies.plan import Plan, Setup
from llm_lattice_tui.studies.queue import NewJob, Queue

# After this long without its server, a job makes way for the others.
PATIENCE = 15


def enqueue(plans: list[Plan], queue: Queue) -> list[Job]:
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
    return Plan.of(preset, Path(job.out), Setup(**task.setup, patience=PATIENCE))


def has_its_key(plan: Plan, task: Task) -> bool:
    return not plan.source.model or key_fingerprint(plan.preset.agent.api) == task.key_fingerprint


def misgivings(plans: list[Plan]) -> list[str]:
    """What will hold up or fail these jobs, if nothing changes before their turn."""
    found = []
    for plan in {plan.source.name: plan for plan in plans}.values():
        try:
            plan.source.identity()
        except LatticeError as error:
            found.append(str(error))
    return list(dict.fromkeys(found))
