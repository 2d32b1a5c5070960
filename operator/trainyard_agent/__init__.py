"""The calls with which a training program reports to its TrainingJob. Outside a job they do nothing."""

from trainyard_agent.memory_room import spare_memory
from trainyard_agent.reporting import (
    JobError,
    busy,
    keep,
    report,
    report_failure,
    report_resumed,
    report_snapshot,
    report_steady_batch,
    stays_in_resize,
    warn,
)

__all__ = [
    "JobError",
    "busy",
    "keep",
    "report",
    "report_failure",
    "report_resumed",
    "report_snapshot",
    "report_steady_batch",
    "spare_memory",
    "stays_in_resize",
    "warn",
]
