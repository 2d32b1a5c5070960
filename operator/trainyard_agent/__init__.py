"""The calls with which a training program reports to its TrainingJob. Outside a job they do nothing."""

from trainyard_agent.reporting import JobError, busy, keep, report, report_failure, report_resumed, warn

__all__ = ["JobError", "busy", "keep", "report", "report_failure", "report_resumed", "warn"]
