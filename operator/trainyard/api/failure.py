"""Why an attempt ended."""

from enum import StrEnum

from trainyard.api.model import Record, Timestamp


class Failure(Record):
    """What last ended an attempt."""

    reason: str
    """The cause, in one word."""
    message: str
    """The details, such as the end of the traceback."""
    rank: int | None = None
    """The rank that failed first, if it was one rank."""
    pod: str | None = None
    """The pod in which the failure began."""
    node: str | None = None
    """That pod's node."""
    exit_code: int | None = None
    """The exit code, if the process exited."""
    signal: str | None = None
    """The signal, if one killed the process."""
    time: Timestamp | None = None
    """When the operator learnt of the failure."""


class Kind(StrEnum):
    """Kinds of fault. When several show at once, the first in this order is the cause and the rest are symptoms."""

    REQUEST = "Request"
    DISRUPTION = "Disruption"
    RESIZE = "Resize"
    LIMIT = "Limit"
    SIGNAL = "Signal"
    ERROR = "Error"
    HANG = "Hang"
    COMMUNICATION = "Communication"


class Fault(Record):
    """The best-known cause of the stop that is under way."""

    kind: Kind
    """The fault's place in the order of blame."""
    summary: str
    """The fault in one line."""
    failure: Failure
    fatal: bool = False
    """Whether another attempt would fail in the same way."""
    graceful: bool = False
    """Whether every rank is still able to save."""

    @classmethod
    def of_job(cls, kind: Kind, reason: str, message: str, graceful: bool = False) -> "Fault":
        """Return a fault that began in no pod, such as a suspension or a resize."""
        return cls(kind=kind, summary=message, failure=Failure(reason=reason, message=message), graceful=graceful)
