"""Failures that users are told about in one message, without a traceback."""

import errno
from collections.abc import Sequence


class LatticeError(Exception):
    """The work failed. The message names the cause and the remedy."""

    exit_status = 1


class InputError(LatticeError):
    """A preset, an argument or a file is wrong."""

    exit_status = 2


class MissingModel(InputError):
    """An Ollama server lacks a model, which it may be able to pull."""


class ServerError(LatticeError):
    """The model server refused a request, or sent something that is no answer."""


class BadRequest(ServerError):
    """The server will not take a request as it is. `body` holds its whole answer."""

    def __init__(self, message: str, body: str) -> None:
        super().__init__(message)
        self.body = body


class RetryableError(ServerError):
    """One call failed, and the same call may work a moment later."""


class ServerAway(RetryableError):
    """The server cannot be reached, or has no room for the call."""

    def __init__(self, message: str, retry_after: float = 0, status: int | None = None) -> None:
        super().__init__(message)
        # That with which a busy server refused the call.
        self.status = status
        self.retry_after = retry_after


class TemperatureRefused(ServerError):
    """The model cannot be asked at this temperature."""


class Blocked(ServerError):
    """The server's content filter blocked a prompt, or the reply to it."""


class UnusableReplies(LatticeError):
    """The model does not answer with a label."""


class FunctionFailed(LatticeError):
    """A user's function raised, or returned what is no answer. Its notes say where."""

    def __init__(self, message: str, lines: Sequence[str] = ()) -> None:
        super().__init__(message)
        for line in lines:
            self.add_note(line)


class Stopped(Exception):
    """The work was asked to stop."""


class CallsSpent(Stopped):
    """The budget of model calls is used up."""


def is_disk_full(error: OSError) -> bool:
    return error.errno in (errno.ENOSPC, errno.EDQUOT)


def write_failure(error: OSError, path: object) -> LatticeError:
    """Return the error to show when writing a file or a folder failed."""
    if is_disk_full(error):
        return LatticeError(
            f"the disk is full, so cannot write {path}: {error.strerror}. Nothing is lost: free "
            "some space, and the same command continues"
        )
    return LatticeError(
        f"cannot write {error.filename2 or error.filename or path}: {error.strerror}. Nothing is "
        "lost: once that is put right, run the same command again"
    )
