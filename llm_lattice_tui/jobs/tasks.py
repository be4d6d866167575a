"""Between a plan and the task that a job stores: all that it needs, wherever the worker starts."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, chdir, contextmanager, nullcontext
from dataclasses import asdict, replace
from hashlib import sha256
from pathlib import Path

from llm_lattice_tui.base import paths
from llm_lattice_tui.base.disk import write_whole
from llm_lattice_tui.base.paths import ending
from llm_lattice_tui.base.text import listed, printable
from llm_lattice_tui.errors import InputError, LatticeError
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
from llm_lattice_tui.llm.apis import APIS
from llm_lattice_tui.llm.model import open_servers
from llm_lattice_tui.preset import Preset
from llm_lattice_tui.preset.loading import build_preset
from llm_lattice_tui.study import upgrade
from llm_lattice_tui.study.plan import Plan, Setup

# After this long without its server, a job makes way for the others.
PATIENCE = 15
# The fields of a Setup that belong to one process.
NOT_STORED = ("patience", "spot_checks", "functions")
# Among a task's variables, the folder from which a function's relative paths count.
WORKING_FOLDER = "PWD"


def enqueue(plans: list[Plan], queue: Queue) -> list[Job]:
    """Add a job for each plan. Jobs run apart, so each gets an equal share of `max_calls`."""
    if (budget := plans[0].setup.max_calls) is not None:
        plans = [
            replace(plan, setup=replace(plan.setup, max_calls=(budget + index) // len(plans)))
            for index, plan in enumerate(plans)
        ]
    return queue.add([_job(plan, queue) for plan in plans], plans[0].setup.hosts)


def _job(plan: Plan, queue: Queue) -> NewJob:
    source, setup = plan.source, replace(plan.setup, hosts=())
    files = {key: _copy(queue, p.read_bytes(), ending(p)) for key, p in plan.preset.files().items()}
    preset, key, variables = plan.preset.with_files(files).resolved(), "", {}
    if plan.preset.temperature_is_open:
        del preset["run"]["temperatures"]
    if source.model:
        api = plan.preset.agent.api
        if others := {each.agent.api for each in plan.preset.members() if each.agent.model} - {api}:
            raise InputError(
                f"a job keeps the address and the key of one kind of server, but agent.api is "
                f'"{api}" and a member\'s is "{others.pop()}"; use `run` for this study'
            )
        default = os.environ.get(APIS[api].host)
        hosts = plan.setup.hosts or [default or open_servers(api, ())[0].address]
        setup = replace(setup, hosts=[storable(host) for host in hosts])
        key, variables = key_fingerprint(os.environ.get(APIS[api].key, "")), shell_variables()
    elif source.replayed and not paths.is_bundled_recording(plan.preset.agent.name):
        recording = source.replayed.to_json().encode()
        preset["agent"]["recording"] = str(_copy(queue, recording, ".json"))
    if source.functions:
        variables[WORKING_FOLDER] = str(Path.cwd())
    stored = {key: value for key, value in asdict(setup).items() if key not in NOT_STORED}
    task = Task(
        preset, stored, key, variables, plan.named, plan.in_set, [*plan.varied], source.code()
    )
    return NewJob(plan.preset.name, plan.path, len(plan.runs()), task, plan.turn)


def _copy(queue: Queue, data: bytes, suffix: str) -> Path:
    """Keep a job's input, since its file may have changed or gone by the time that the job runs."""
    copy = queue.inputs / (sha256(data).hexdigest()[:16] + suffix)
    copy.parent.mkdir(parents=True, exist_ok=True)
    write_whole(copy, data)
    return copy


@contextmanager
def server_settings_of(task: Task, secrets: Secrets) -> Iterator[Task]:
    """Take on the server settings of the shell that added a task, and yield it with its secrets."""
    agent = task.preset.get("agent", {})
    # Where [agent] is a rule and a member is a model, only the hosts show that a server is used.
    if not (agent.get("model") or task.setup.get("hosts")):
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


def working_folder_of(task: Task) -> AbstractContextManager[object]:
    """Return a context in the folder in which a task with a function was added, if that exists."""
    folder = (task.variables or {}).get(WORKING_FOLDER)
    return chdir(folder) if folder and Path(folder).is_dir() else nullcontext()


def _with_inputs(preset: Preset, queue: Queue) -> Preset:
    """Return the preset with its copied inputs beside the queue, which may have been moved."""
    files = {key: queue.inputs / path.name for key, path in preset.files().items()}
    recording = Path(preset.agent.recording or "")
    copy = queue.folder / recording.parent.name / recording.name
    if recording.is_absolute() and copy.exists():
        agent = preset.agent.model_copy(update={"recording": str(copy)})
        preset = preset.model_copy(update={"agent": agent})
    return preset.with_files(files)


def plan_of(job: Job, task: Task, queue: Queue) -> Plan:
    preset = _with_inputs(build_preset(task.preset, {}, f"job {job.id}"), queue)
    setup = Setup(**task.setup, patience=PATIENCE)
    if setup.max_calls is not None:
        setup = replace(setup, max_calls=setup.max_calls - job.calls)
    plan, varied = Plan.of(preset, Path(job.out), setup), task.varied or upgrade.varied_keys(preset)
    if changed := plan.source.changed_functions(task.code):
        raise InputError(
            f"the code of {printable(listed(changed))} has changed since this job was added; put "
            "it back and resume the job, or add a new one"
        )
    return replace(plan, named=task.named, in_set=task.in_set, varied=varied)


def preflight_warnings(plans: list[Plan]) -> list[str]:
    """Return what will hold up or fail these jobs, if nothing changes before their turn."""
    found = []
    for plan in {plan.source.name: plan for plan in plans}.values():
        try:
            plan.source.identity()
        except LatticeError as error:
            found.append(str(error))
    return list(dict.fromkeys(found))
