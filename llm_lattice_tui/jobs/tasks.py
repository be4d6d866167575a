"""Between a plan and the task that a job stores: all that it needs, wherever the worker starts."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from llm_lattice_tui.apis import APIS
from llm_lattice_tui.disk import write_whole
from llm_lattice_tui.errors import LatticeError
from llm_lattice_tui.jobs.database import Job, Task
from llm_lattice_tui.jobs.queue import NewJob, Queue
from llm_lattice_tui.jobs.variables import (
    SHARED,
    Secrets,
    applied,
    key_fingerprint,
    key_placeholder,
    revealed,
    shell_variables,
    storable,
)
from llm_lattice_tui.llm.model import open_servers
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
    return queue.add([_job(plan, queue) for plan in plans], plans[0].setup.hosts)


def _job(plan: Plan, queue: Queue) -> NewJob:
    source, preset, setup = plan.source, plan.preset.resolved(), replace(plan.setup, hosts=())
    key, variables = "", {}
    if source.model:
        api = plan.preset.agent.api
        default = os.environ.get(APIS[api].host)
        hosts = plan.setup.hosts or [default or open_servers(api, ())[0].address]
        setup = replace(setup, hosts=[storable(host) for host in hosts])
        key, variables = key_fingerprint(os.environ.get(APIS[api].key, "")), shell_variables()
    elif source.recording and source.kind == "recording":
        # The file may have changed or gone by the time that the job runs.
        copy = queue.folder / "recordings" / f"{source.recording.fingerprint[:16]}.json"
        copy.parent.mkdir(parents=True, exist_ok=True)
        write_whole(copy, source.recording.to_json().encode())
        preset["agent"]["recording"] = str(copy)
    stored = {name: value for name, value in asdict(setup).items() if name != "patience"}
    task = Task(preset, stored, key, variables)
    return NewJob(plan.preset.name, plan.path, plan.preset.run_count, task)


@contextmanager
def settings_of(task: Task, secrets: Secrets) -> Iterator[Task]:
    """Take on the server settings of the shell that added a task, and yield it with its secrets."""
    agent = task.preset.get("agent", {})
    if not agent.get("model"):
        yield task
        return
    key = revealed(key_placeholder(task.key_fingerprint), secrets)
    variables: dict[str, str | None] = {APIS[agent.get("api", "ollama")].key: key}
    if task.variables is not None:
        own = {name: revealed(value, secrets) for name, value in task.variables.items()}
        variables |= dict.fromkeys(SHARED) | own
    hosts = [revealed(host, secrets) for host in task.setup.get("hosts", ())]
    with applied(variables):
        yield replace(task, setup=task.setup | {"hosts": hosts})


def plan_of(job: Job, task: Task) -> Plan:
    preset = build_preset(task.preset, {}, f"job {job.id}")
    setup = Setup(**task.setup, patience=PATIENCE)
    if setup.max_calls is not None:
        setup = replace(setup, max_calls=setup.max_calls - job.calls)
    return Plan.of(preset, Path(job.out), setup)


def preflight_warnings(plans: list[Plan]) -> list[str]:
    """Return what will hold up or fail these jobs, if nothing changes before their turn."""
    found = []
    for plan in {plan.source.name: plan for plan in plans}.values():
        try:
            plan.source.identity()
        except LatticeError as error:
            found.append(str(error))
    return list(dict.fromkeys(found))
