"""Runs one attempt: submits the remote job or attaches to it, follows it, and stops it when asked."""

import asyncio
import functools
import os
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, TypeVar

from trainyard_agent import warn
from trainyard_submitter import causes, packages, remote_log
from trainyard_submitter.causes import Failure
from trainyard_submitter.jobs_api import JobsApi
from trainyard_submitter.submission import Submission

STOPPED = 143
STOP_POLL_SECONDS = 0.1
STATUS_POLL_SECONDS = 0.5
RETRY_SECONDS = 5
LAST_LOG_SECONDS = 30

T = TypeVar("T")


class Attempt:
    def __init__(self, api: JobsApi, submission: Submission, status_folder: Path) -> None:
        self._api, self._submission, self._id = api, submission, submission.id
        self._started, self._stop = status_folder / "started", status_folder / "stop"
        self._name = f"Ray job {submission.id} at {api.address}"
        self._relay = remote_log.Relay(sys.stderr.buffer)
        self._warned: set[str] = set()

    async def run(self) -> int:
        if not self._started.exists() and not await self._begin():
            return STOPPED
        job = await self._follow()
        if self._stop.exists():
            return STOPPED
        try:
            return causes.exit_code(job, self._name)
        except Failure as failure:
            if failure.reason == causes.KILLED and "raisedAt" in self._relay.status:  # it only crashed on its way out
                return 1
            raise

    async def _begin(self) -> bool:
        """Submit the remote job or attach to it. Return False if asked to stop while nothing has been submitted."""
        try:
            request = await self._unless_stopped(self._prepare)
            if request:  # never cancelled, or Ray might take the job after the look below has found none
                await _with_retries(lambda: self._submit(request))
            if not self._stop.exists():
                return True
        except Failure:
            if not self._stop.exists():
                raise
        jobs = {}
        try:
            jobs = await self._attempts()
            await self._stop_earlier(jobs, wait=False)
        except Failure as failure:
            _say(f"A remote job may be left running: {failure.message}")
        return self._submission.attempt in jobs

    async def _unless_stopped(self, work: Callable[[], Awaitable[T]]) -> T | None:
        if self._stop.exists():
            return None
        task = asyncio.ensure_future(work())
        while not task.done() and not self._stop.exists():
            await asyncio.wait([task], timeout=STOP_POLL_SECONDS)
        return None if task.cancel() else task.result()

    async def _prepare(self) -> dict[str, Any] | None:
        """Stop earlier attempts, upload the code, and return the request to submit, or None if it was submitted."""
        await (
            self._await_endpoint() if os.environ.get("TRAINYARD_TAKES_OVER") else _with_retries(self._api.check_version)
        )
        jobs = await self._attempts()
        if self._submission.attempt in jobs:
            _say(f"Attached to {self._name}")
            return None
        if max(jobs, default=0) > self._submission.attempt:
            message = f"attempt {max(jobs)} has been submitted to {self._api.address}, so this one is not"
            raise Failure(causes.JOB_STOPPED, message, retry=True)
        await self._stop_earlier(jobs, wait=True)
        options = self._submission.options
        library = await self._upload(packages.library(options.trainer))
        code = await self._upload(packages.entries(options.code)) if options.code else None
        return self._submission.request(library, code)

    async def _await_endpoint(self) -> None:
        """Wait for the endpoint with no time limit, since an earlier pod's submission may be running there."""
        while True:
            try:
                return await self._api.check_version()
            except Failure as failure:
                self._warn_of_outage(failure)
            await asyncio.sleep(STATUS_POLL_SECONDS)

    async def _attempts(self) -> dict[int, dict[str, Any]]:
        """Return this TrainingJob's remote jobs, by attempt."""
        numbered = (
            (self._submission.attempt_of(job["submission_id"]), job) for job in await _with_retries(self._api.jobs)
        )
        return {number: job for number, job in numbered if number is not None}

    async def _stop_earlier(self, jobs: dict[int, dict[str, Any]], wait: bool) -> None:
        for number, job in jobs.items():
            if number < self._submission.attempt and not causes.has_ended(job):
                _say(f"Stopping attempt {number}, which is still active at {self._api.address}")
                stop = functools.partial(self._stop_job, job["submission_id"])
                while not await _with_retries(stop) and wait:
                    await asyncio.sleep(STATUS_POLL_SECONDS)

    async def _stop_job(self, submission_id: str) -> bool:
        """Ask a job to stop, and return whether it has ended. Ray ignores this until the job has a supervisor."""
        await self._api.stop(submission_id)
        return causes.has_ended(await self._api.job(submission_id))

    async def _upload(self, content: packages.Content) -> str:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            archive = await asyncio.to_thread(packages.pack, content, Path(folder))
            await _with_retries(lambda: self._api.upload(archive.name, archive))
        return archive.name

    async def _submit(self, request: dict[str, Any]) -> None:
        if self._stop.exists():
            return
        try:
            await self._api.submit(request)
        except Failure:
            if await self._api.job(self._id) is None:  # or else only the answer was lost, now or in an earlier try
                raise
        _say(f"Submitted {self._name}")

    async def _follow(self) -> dict[str, Any] | None:
        """Relay the job's log until it ends. Return its final state, or None if the cluster has forgotten it."""
        async with asyncio.TaskGroup() as group:
            log = group.create_task(remote_log.follow(self._api, self._id, self._relay, self._warn_of_outage))
            job = await self._unless_stopped(self._await_end)
            if self._stop.exists():
                job = await self._await_end(stopping=True)
            log.cancel()
        if job is not None:
            try:
                await _with_retries(lambda: remote_log.catch_up(self._api, self._id, self._relay), LAST_LOG_SECONDS)
            except Failure as failure:
                self._warn("RayLogIncomplete", f"The end of the log is missing: {failure.message}")
        self._relay.finish()
        return job

    async def _await_end(self, stopping: bool = False) -> dict[str, Any] | None:
        while True:
            try:
                if stopping:
                    await self._api.stop(self._id)
                job = await self._api.job(self._id)
            except Failure as failure:
                self._warn_of_outage(failure)
            else:
                if job and job["status"] != "PENDING":
                    self._started.touch()
                if causes.has_ended(job):
                    return job
            await asyncio.sleep(STATUS_POLL_SECONDS)

    def _warn_of_outage(self, failure: Failure) -> None:
        reason = failure.reason if failure.reason == causes.LOG_UNREADABLE else "RayConnectionLost"
        self._warn(reason, f"The remote job is left running, and is asked again: {failure.message}")

    def _warn(self, reason: str, message: str) -> None:
        if reason not in self._warned:
            self._warned.add(reason)
            warn(reason, message)
            _say(message)


async def _with_retries(call: Callable[[], Awaitable[T]], seconds: float = RETRY_SECONDS) -> T:
    deadline = time.monotonic() + seconds
    while True:
        try:
            return await call()
        except Failure as failure:
            if not failure.retry or time.monotonic() >= deadline:
                raise
        await asyncio.sleep(STATUS_POLL_SECONDS)


def _say(message: str) -> None:
    print(f"[trainyard] {message}", file=sys.stderr, flush=True)
