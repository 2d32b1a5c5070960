"""Lists of jobs and pods, which bring the cache up to date where a watch may lag or have missed a deletion."""

import contextlib
import logging
from collections.abc import Callable

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.cluster import versions
from trainyard.cluster.cache import Cache, T
from trainyard.cluster.client import JOBS, PODS, ApiError, Client
from trainyard.cluster.state import State
from trainyard.controller.pods.state import PodState
from trainyard.settings import Settings

MANY_PODS = 50
"""From this many pods of a job, comparing their versions first saves more time than a second request may cost."""
log = logging.getLogger(__name__)


def store(cache: Cache[T], parse: Callable[[Json], T], body: Json) -> None:
    """Parse an object into the cache, unless the cache has that version or a later one."""
    metadata = body["metadata"]
    if (known := cache.get(metadata["uid"])) and known.version >= int(metadata["resourceVersion"]):
        return
    try:
        cache.put(parse(body))
    except (ValueError, LookupError):  # one unreadable object must not hold up the others
        log.exception("Cannot read %s/%s", metadata["namespace"], metadata["name"])


async def _relist(
    client: Client, cache: Cache[T], parse: Callable[[Json], T], known: list[T], path: str, **query: str
) -> None:
    listed, version = set(), 0
    async for page in client.pages(path, cache.page_size, **query):
        version = int(page["metadata"]["resourceVersion"])
        for body in page["items"]:
            listed.add(body["metadata"]["uid"])
            store(cache, parse, body)
    cache.keep_only(known, listed, version)


async def relist_all(client: Client, state: State, settings: Settings) -> None:
    """List all jobs and their pods. One of several watched namespaces may refuse, and is then marked as unlisted."""
    for scope in settings.scopes:
        jobs = [job for job in state.jobs.all() if scope in (None, job.namespace)]
        pods = [pod for pod in state.pods.all() if scope in (None, pod.namespace)]
        try:
            # Pods first: a job that is known without them would look as if it had lost them.
            await _relist(client, state.pods, PodState.parse, pods, PODS.path(scope), labelSelector=names.JOB_LABEL)
            await _relist(client, state.jobs, Job.parse, jobs, JOBS.path(scope))
            state.note_listed(scope or "")
        except ApiError as error:
            if error.code != 403 or not scope or len(settings.scopes) == 1:
                raise
            state.unlisted.add(scope)
            log.warning("Cannot look into the namespace %s: %s", scope, error)


async def refresh_pods(client: Client, state: State, job: Job) -> None:
    """Make sure that the cache shows the job's pods as they are now."""
    path, selector = PODS.path(job.namespace), f"{names.JOB_LABEL}={job.name}"
    if len(state.pods.of_job(job.uid)) < MANY_PODS or not await _is_cached(client, state, job, path, selector):
        await _relist(client, state.pods, PodState.parse, state.pods.of_job(job.uid), path, labelSelector=selector)


async def _is_cached(client: Client, state: State, job: Job, path: str, selector: str) -> bool:
    """Say whether the cache has every pod of a consistent list, in that version or a later one, and no other."""
    with contextlib.suppress(ValueError, LookupError):  # a proxy may answer in JSON
        answer = await client.request_bytes("GET", path, None, versions.MEDIA_TYPE, {"labelSelector": selector})
        listed = versions.by_uid(answer)
        up_to_date = all((pod := state.pods.get(uid)) and pod.version >= version for uid, version in listed.items())
        return up_to_date and all(pod.uid in listed for pod in state.pods.of_job(job.uid))
    return False
