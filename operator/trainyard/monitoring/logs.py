"""The operator's log."""

import logging

from pythonjsonlogger.json import JsonFormatter

from trainyard.settings import Settings


class _Text(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        job = "{namespace}/{job}: ".format_map(vars(record)) if hasattr(record, "job") else ""
        message = record.message.replace("\n", "\\n")  # text from a job must not pass for a log line
        return f"{self.formatTime(record)} {record.levelname} {record.name}: {job}{message}"


def formatter(settings: Settings) -> logging.Formatter:
    if settings.log_format == "text":
        return _Text()
    names = {"levelname": "level", "name": "logger", "exc_info": "traceback"}
    return JsonFormatter(["levelname", "name", "message"], rename_fields=names, timestamp="time")


def configure(settings: Settings) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(formatter(settings))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])  # below that, libraries log every event
    logging.getLogger("trainyard").setLevel(settings.log_level.upper())
    logging.captureWarnings(True)
