"""What the client raises. Each message is one line that a user can act on."""

import re

from trainyard.api.text import plain


class TrainyardError(Exception):
    def __init__(self, message: str) -> None:
        line = " ".join(plain(message).split())
        super().__init__(re.sub(r"(?<!\S)(\S{400})\S{4,}", r"\1...", line))  # a long word may come from a damaged file


class NoCluster(TrainyardError):
    """There is no kubeconfig, and this is no pod."""


class Unreachable(TrainyardError):
    """The API server did not answer, or is in trouble. A later try may work."""


class NotConnected(Unreachable):
    """No connection was made, so the request had no effect."""


class Silent(Unreachable):
    """An open stream brought nothing for a long time, so the connection is either idle or dead."""


class Refused(TrainyardError):
    """The API server refused the request. `code` is the HTTP status."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class NotFound(Refused):
    def __init__(self, message: str) -> None:
        super().__init__(message, 404)


class Busy(TrainyardError):
    """The warm cluster is running another client's call."""


class RankLost(TrainyardError):
    """A call has lost a rank, a pod or a Ray worker. `reason` is the cause, as the job's status names it."""

    def __init__(self, message: str, reason: str) -> None:
        super().__init__(message)
        self.reason = reason


class ObjectLost(TrainyardError):
    """The ranks that kept this object have been replaced."""


class RemoteError(Exception):
    """A call has raised on a rank. This is the cause of that exception, or stands in for one that cannot come here."""

    def __init__(self, culprit: str, rank: int, traceback: str) -> None:
        super().__init__(culprit, rank, traceback)
        self.rank, self.traceback = rank, traceback

    def __str__(self) -> str:
        return plain(f"{self.args[0]} raised:\n{self.traceback.rstrip()}")
