"""Reaching a job's store from this machine."""

import contextlib
import os
import threading
from collections.abc import Iterator
from concurrent.futures import Future

from trainyard.api.job import Job
from trainyard.client.code.code_store import endpoint_for
from trainyard.client.errors import TrainyardError
from trainyard_checkpoint import JobError
from trainyard_store.job_folder import JobFolder

PROBE_SECONDS = 5


@contextlib.contextmanager
def explained() -> Iterator[None]:
    """Turn an error of the storage into one of the client."""
    try:
        yield
    except JobError as error:
        raise TrainyardError(error.message) from None


def use_endpoint(endpoint: str) -> None:
    """Point the storage package at a job's S3 server, unless this machine is set up for one of its own."""
    import boto3
    from botocore.exceptions import BotoCoreError

    try:
        os.environ["AWS_ENDPOINT_URL_S3"] = endpoint_for(endpoint, boto3.Session()) or endpoint
    except (BotoCoreError, ValueError) as error:
        raise TrainyardError(f"cannot read your AWS settings: {error}") from None


def folder_of(job: Job) -> JobFolder:
    """Return the job's folder, once its store has answered. A store that only pods can reach costs a few seconds."""
    if not (uri := job.status.store):
        raise TrainyardError(
            f"{job.name} has no store, so it keeps nothing. Give jobs one with --store or --checkpoint"
        )
    if "://" not in uri and not os.path.isdir(uri):
        advice = "Mount that volume here, and name the store on it with --store"
        raise TrainyardError(f"{job.name} keeps its files in {uri}, a folder that this machine lacks. {advice}")
    if job.status.store_endpoint:
        use_endpoint(job.status.store_endpoint)
    probed: Future[JobFolder] = Future()

    def probe() -> None:
        try:
            (folder := JobFolder.at(uri)).location.names()
            probed.set_result(folder)
        except JobError as error:
            probed.set_exception(TrainyardError(error.message))

    threading.Thread(target=probe, daemon=True).start()
    try:
        return probed.result(PROBE_SECONDS)
    except TimeoutError:
        advice = "Set AWS_ENDPOINT_URL or HADOOP_CONF_DIR to reach it, or wait for it with --store"
        raise TrainyardError(f"{uri} has not answered in {PROBE_SECONDS} s. {advice}") from None
