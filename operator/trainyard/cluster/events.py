"""A job's Kubernetes Events."""

import logging
import time

from trainyard.api.job import Job
from trainyard.api.model import timestamp
from trainyard.cluster.client import ApiError, Client
from trainyard.controller.plan import Event

log = logging.getLogger(__name__)


def log_fields(job: Job) -> dict[str, str]:
    """Return the `extra` fields of a log line about the job."""
    return {"namespace": job.namespace, "job": job.name}


async def post(client: Client, job: Job, event: Event) -> None:
    """Log the Event and write it. A failed write is only logged, since nothing depends on an Event."""
    log.info("%s: %s", event.reason, event.message, extra=log_fields(job))
    now = timestamp(time.time())
    body = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"namespace": job.namespace, "name": f"{job.name}.{time.time_ns():x}"},
        "involvedObject": job.reference | {"namespace": job.namespace},
        "type": "Warning" if event.warning else "Normal",
        "reason": event.reason,
        "message": event.message,
        "source": {"component": "trainyard"},
        "firstTimestamp": now,
        "lastTimestamp": now,
        "count": 1,
    }
    try:
        await client.create(body)
    except ApiError as error:
        log.warning("Cannot write an Event: %s", error, extra=log_fields(job))
