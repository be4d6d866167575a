"""The server settings of the shell that adds a job, with the secrets among them kept off the disk.

A job stores each secret as a placeholder. The secret itself goes to the worker through a named
pipe, which only its owner can open, and lives in the worker's memory.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from llm_lattice_tui.base import seeds
from llm_lattice_tui.llm.addresses import split_login
from llm_lattice_tui.llm.apis import APIS

KEYS = [api.key for api in APIS.values()]
PROXIES = ["http_proxy", "https_proxy", "all_proxy", "no_proxy"]
CERTIFICATES = ["SSL_CERT_FILE", "SSL_CERT_DIR"]
SHARED = [*PROXIES, *map(str.upper, PROXIES), *CERTIFICATES, "OPENAI_ORG_ID", "OPENAI_PROJECT_ID"]
_HIDDEN = "<secret> "
# Azure's. Any other query may hold a key.
_HARMLESS_QUERY = re.compile(r"api-version=[\w.-]+")

# Each secret, by its placeholder.
Secrets = dict[str, str]


def key_fingerprint(key: str) -> str:
    """Return a short hash that tells one key from another without giving it away."""
    return seeds.digest("key", key)[:12] if key else ""


def key_placeholder(fingerprint: str) -> str:
    return f"{_HIDDEN}key {fingerprint}" if fingerprint else ""


def storable(value: str) -> str:
    """Return an address as it is, or a placeholder if it may hold a password or a key."""
    address, login = split_login(value)
    secrets: list[object] = [login] if login else []
    bare, _, query = address.partition("?")
    if query and not _HARMLESS_QUERY.fullmatch(query):
        address, secrets = bare, [*secrets, query]
    # A password may be weak, so too little of its hash is kept to confirm a guess.
    return f"{_HIDDEN}password {seeds.digest(*secrets)[:3]} for {address}" if secrets else value


def shell_variables() -> dict[str, str]:
    """Return this shell's server settings apart from the keys, in a form that can be stored."""
    found = {name: storable(os.environ[name]) for name in SHARED if name in os.environ}
    # The worker has another working folder.
    paths = {name: str(Path(found[name]).absolute()) for name in CERTIFICATES if found.get(name)}
    return found | paths


def shell_secrets(hosts: Iterable[str] = ()) -> Secrets:
    """Return the keys and passwords in this shell's variables and in these addresses."""
    names = [*SHARED, *(api.host for api in APIS.values())]
    values = [*hosts, *(os.environ.get(name, "") for name in names)]
    keys = filter(None, map(os.environ.get, KEYS))
    passwords = {storable(value): value for value in values if storable(value) != value}
    return passwords | {key_placeholder(key_fingerprint(key)): key for key in keys}


class SecretMissing(Exception):
    """The worker was not given a secret that a job needs. The message says which."""


def revealed(value: str, secrets: Secrets) -> str:
    """Return the secret that a placeholder stands for, and any other value as it is."""
    if value.startswith(_HIDDEN) and value not in secrets:
        address = value.partition(" for ")[2]
        raise SecretMissing(f"the password for {address}" if address else "the server's key")
    return secrets.get(value, value)


@contextmanager
def applied(variables: Mapping[str, str | None]) -> Iterator[None]:
    """Set these variables of this process for a while. None unsets one."""

    def apply(values: Mapping[str, str | None]) -> None:
        for name, value in values.items():
            os.environ.pop(name, None)
            if value is not None:
                os.environ[name] = value

    before = {name: os.environ.get(name) for name in variables}
    apply(variables)
    try:
        yield
    finally:
        apply(before)


@contextmanager
def new_pipe(path: Path) -> Iterator[int]:
    """Make the pipe and yield its reading end, for a worker that is about to start."""
    path.unlink(missing_ok=True)
    with suppress(OSError):  # where a disk has no pipes, a worker has only its own shell's secrets
        os.mkfifo(path, 0o600)
    # Open for writing too, so that it never reads as ended.
    pipe = os.open(path if path.is_fifo() else os.devnull, os.O_RDWR | os.O_NONBLOCK)
    try:
        yield pipe
    finally:
        os.close(pipe)


def send_secrets(path: Path, secrets: Secrets) -> None:
    """Hand secrets to the running worker. If that fails, a job that needs one pauses."""
    flags = os.O_WRONLY | os.O_NONBLOCK
    if secrets and path.is_fifo():
        with suppress(OSError), os.fdopen(os.open(path, flags), "wb", 0) as pipe:
            pipe.write(b"\n" + json.dumps(secrets).encode())


def received_secrets(pipe: int) -> Secrets:
    """Return the secrets that were sent since the last call."""
    data, secrets = b"", Secrets()
    with suppress(BlockingIOError):
        while part := os.read(pipe, 2**16):
            data += part
    for line in data.splitlines():
        with suppress(ValueError):  # a full pipe cuts a line short
            secrets |= json.loads(line)
    return secrets
