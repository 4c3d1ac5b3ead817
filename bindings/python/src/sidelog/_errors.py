"""One exception for each status of the C ABI."""

import json


class Error(Exception):
    """A call failed. `code` is its status; `line` and `path` say where, when the cause is in a file.

    `reason` is a stable word for the cause, such as "not-found", if it has one. `sidelog.h` lists them.
    """

    code: int
    reason: str | None = None
    line: int | None = None
    path: str | None = None


class InvalidArgumentError(Error, ValueError):
    """An argument is missing or of the wrong type."""

    code = 1


class BadInputError(Error, ValueError):
    """The data is wrong: not UTF-8, not JSON, a malformed event or a damaged file."""

    code = 2


class TooLargeError(Error):
    """The input is past a limit."""

    code = 3


class BadHandleError(Error):
    """The handle or its context is closed."""

    code = 4


class FileError(Error, OSError):
    """The file system refused."""

    code = 5


class UnsupportedError(Error):
    """This release does not know the format or version asked for."""

    code = 6


class InternalError(Error):
    """A bug in sidelog. Close the handle in use; everything else carries on."""

    code = 7


class BusyError(Error):
    """Another call is using the context; try again."""

    code = 8


_BY_CODE = {kind.code: kind for kind in Error.__subclasses__()}


class AskError(Error):
    """A question got no answer. `reason` says why, and `status` is the server's, if it answered with an error."""

    code = FileError.code
    status: int | None = None


def ask_error(reason: str, message: str, status: int | None = None) -> AskError:
    error = AskError(message)
    error.reason, error.status = reason, status
    return error


def failure(status: int, reply: bytes) -> Error:
    """The exception for a failed call. A status from a later release gives a plain `Error`."""
    detail = json.loads(reply)
    error = _BY_CODE.get(status, Error)(detail["message"])
    error.code, error.line, error.path = status, detail.get("line"), detail.get("path")
    error.reason = detail.get("reason")
    return error
