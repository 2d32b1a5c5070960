"""The Client class, through which programs and the command reach jobs."""

import builtins
import contextlib
import copy
import os
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.api.status import Status
from trainyard.api.template import PinnedTemplate
from trainyard.api.text import plain
from trainyard.client import following, templates
from trainyard.client.apiserver.connection import Connection, path_of
from trainyard.client.calls import attaching
from trainyard.client.calls.cluster import Cluster
from trainyard.client.calls.code import Code
from trainyard.client.calls.session import Session
from trainyard.client.code import uploads
from trainyard.client.errors import Busy, NoCluster, Refused, TrainyardError
from trainyard.client.feed import Stop
from trainyard.client.following import Follower, Update
from trainyard.client.job_index import JobIndex
from trainyard.client.kept.jobs import KeptJob
from trainyard.client.logs import attempts
from trainyard.client.logs.job_logs import Logs
from trainyard.client.manifests.checking import check, job_manifest
from trainyard.client.pods.access import Access, ClusterAccess
from trainyard.client.records import Event, LogLine, Pod, parse_job
from trainyard.client.submitting import creation, replacing, submission


class Client:
    """Submits, reads and changes the jobs of one namespace. The defaults are those of kubectl."""

    def __init__(self, namespace: str | None = None, context: str | None = None, kubeconfig: str | None = None) -> None:
        try:
            self._found: Connection | NoCluster = Connection(kubeconfig, context)
        except NoCluster as missing:  # a local cluster needs none, so only the first request says so
            if kubeconfig or context:
                raise
            self._found = missing
        self.namespace = namespace or (self._found.namespace if isinstance(self._found, Connection) else "default")

    @property
    def _connection(self) -> Connection:
        if isinstance(self._found, NoCluster):
            raise self._found
        return self._found

    def submit(
        self,
        job: Spec | Json,
        *,
        name: str | None = None,
        folder: str | os.PathLike[str] | None = None,
        code_store: str | None = None,
        sync_secrets: Sequence[str] = (),
        say: submission.Say = lambda note: None,
        copy_code: bool = False,
        replace: bool = False,
    ) -> Job:
        """Create a job from a spec or a whole manifest. `folder` is packed, and becomes its working directory.

        With `copy_code`, a ConfigMap of code that belongs to another job is copied, since it goes with that job.
        With `replace`, a job of the same name saves, stops and is deleted first.
        """
        manifest, connection = self._placed(job_manifest(job, name)), self._connection
        packed = None if folder is None else Path(folder)
        with submission.prepare(manifest, packed, code_store, sync_secrets, say) as prepared:
            if copy_code and not packed:
                submission.copy_config_map(connection, prepared)
            if replace:
                replacing.make_way(connection, manifest, say)
            return parse_job(creation.create(connection, prepared, say))

    def cluster(
        self,
        spec: Spec | Json | None = None,
        *,
        name: str | None = None,
        folder: str | os.PathLike[str] | None = ".",
        idle_seconds: int | None = None,
        sync_secrets: Sequence[str] = (),
        local: bool = False,
        replace: bool = False,
        say: submission.Say = lambda note: print(plain(note), file=sys.stderr),
    ) -> Cluster:
        """Attach to the warm cluster of this name, or make it, and wait until it is ready for calls.

        `spec` describes the pods, and has no program. Before each call, they get the files of `folder` that have
        changed. With `local`, processes on this machine stand in for them.
        """
        manifest = job_manifest(spec or Spec(), name)
        options = manifest["spec"].setdefault("interactive", {})
        options |= {} if idle_seconds is None else {"idleSeconds": idle_seconds}
        check(manifest["spec"])
        code = Code(None if folder is None else Path(folder), shared=local)
        code.look()
        if local:
            access = attaching.locally(manifest, code.folder or Path(), replace)
        else:
            access = self.warm_access(manifest, sync_secrets, replace, say)
        session = Session(access, code, manifest["spec"].get("pip"), say)
        with contextlib.suppress(Busy):  # the caller may have come for that call's result
            session.prepare()
        return Cluster(session)

    def access(self, name: str) -> Access:
        """Return the way into a job's pods, for the functions of trainyard.client.debugging."""
        return ClusterAccess(self._connection, self.get(name))

    def warm_access(self, manifest: Json, sync_secrets: Sequence[str], replace: bool, say: submission.Say) -> Access:
        """Return the way into the pods of a warm cluster, which is made if need be."""
        return attaching.on_cluster(self._connection, self._placed(manifest), sync_secrets, replace, say)

    def within(self, namespace: str) -> "Client":
        """Return a client for another namespace of the same cluster."""
        other = copy.copy(self)
        other.namespace = namespace
        return other

    def index(self, namespace: str | None) -> JobIndex:
        """Return a list of a namespace's jobs, or with None of all, that keeps itself current."""
        return JobIndex(self._connection, namespace)

    def get(self, name: str) -> Job:
        return parse_job(self.manifest(name))

    def status(self, name: str) -> Status:
        return self.get(name).status

    def manifest(self, name: str) -> Json:
        """Return the job as the API server has it."""
        return self._connection.request("GET", self._path(name))

    def manifests(self, all_namespaces: bool = False) -> builtins.list[Json]:
        """Return the jobs as the API server has them, the oldest first."""
        listed = self._connection.items(path_of(names.PLURAL, None if all_namespaces else self.namespace))
        return sorted(listed, key=lambda body: body["metadata"]["creationTimestamp"])

    def list(self, all_namespaces: bool = False) -> builtins.list[Job]:
        return [parse_job(body) for body in self.manifests(all_namespaces)]

    def templates(self) -> templates.Templates:
        """Return the templates that this namespace's jobs can name."""
        return templates.available(self._connection, self.namespace)

    def template(self, name: str) -> PinnedTemplate:
        """Return the template that a job which names it would get now."""
        return templates.find(self._connection, self.namespace, name)

    def watch(self, name: str, timeout: float | None = None) -> Iterator[Status]:
        """Yield the status now and at each change until the job ends. Raise TimeoutError after `timeout` seconds."""
        last = None
        for update in Follower(self._connection, self.get(name)).updates(timeout):
            if isinstance(update, Job) and update.status != last:
                yield (last := update.status)

    def wait(self, name: str, timeout: float | None = None) -> Status:
        """Wait for the job to succeed or fail, and return its final status."""
        return next(status for status in self.watch(name, timeout) if status.finished)

    def logs(
        self,
        name: str,
        *,
        follow: bool = False,
        rank: int | None = None,
        tail: int | None = None,
        attempt: int | None = None,
    ) -> Iterator[LogLine]:
        """Yield all pods' lines. Under a command and on Ray, `rank` is a node rank. `tail` counts in each pod.

        Lines that the pods no longer have come from the job's history.
        """
        job = self.get(name)
        if stored := attempts.from_history(job, attempt, rank, tail):
            return stored
        logs = Logs(self._connection, job, rank, tail, whole=bool(attempt))
        if follow:
            lines = (u for u in Follower(self._connection, job, logs).updates() if isinstance(u, LogLine))
            return attempts.of_attempt(job, attempt, rank, lines)
        found = attempts.of_attempt(job, attempt, rank, logs.so_far(following.pods_of(self._connection, job), Stop()))
        return attempts.last_of_each_pod(found, tail) if attempt and tail is not None else found

    def follow(
        self,
        name: str,
        *,
        logs: bool = True,
        rank: int | None = None,
        tail: int | None = None,
        attempt: int | None = None,
    ) -> Iterator[Update]:
        """Yield changes of the job and its pods, Events and log lines as they come, and last the finished job."""
        job = self.get(name)
        if stored := attempts.from_history(job, attempt, rank, tail):
            return stored
        reader = Logs(self._connection, job, rank, tail, whole=bool(attempt)) if logs else None
        updates = Follower(self._connection, job, reader, details=True).updates()
        return attempts.of_attempt(job, attempt, rank, updates)

    def kept(self, name: str) -> KeptJob:
        """Return the job's history and artifacts. Reading them takes this machine's credentials for its store."""
        return KeptJob.of(self.get(name))

    def events(self, name: str) -> builtins.list[Event]:
        """Return the job's Events, the oldest first. A cluster usually keeps them for an hour."""
        return following.events_of(self._connection, self.get(name))

    def pods(self, name: str) -> builtins.list[Pod]:
        return following.pods_of(self._connection, self.get(name))

    def suspend(self, name: str) -> None:
        self._set_suspend(name, True)

    def resume(self, name: str) -> None:
        self._set_suspend(name, False)

    def scale(self, name: str, nodes: int) -> None:
        """Set the job's nodes. A job that is not elastic is suspended for that, and so saves and starts anew."""
        job = self._unfinished(name)
        if job.spec.nodes == nodes:
            return
        if job.spec.elastic or job.spec.suspend:
            self._connection.request("PATCH", self._path(name), {"spec": {"nodes": nodes}})
            return
        check(job.spec.to_json() | {"nodes": nodes})
        self._set_suspend(name, True)
        try:
            self._connection.request("PATCH", self._path(name), {"spec": {"nodes": nodes}})
        finally:
            self._connection.request("PATCH", self._path(name), {"spec": {"suspend": False}})

    def delete(self, name: str) -> None:
        """Delete a job with its pods and their logs, and the code archive, ConfigMap and Secrets made for it."""
        try:
            job = self.manifest(name)
        except Refused:  # the right to delete is enough
            job = None
        self._connection.request("DELETE", self._path(name))
        if job:
            uploads.release(self._connection, job)

    def _placed(self, manifest: Json) -> Json:
        if (wanted := manifest["metadata"].setdefault("namespace", self.namespace)) != self.namespace:
            raise TrainyardError(f"the manifest is for the namespace {wanted}, not {self.namespace}")
        return manifest

    def _set_suspend(self, name: str, suspend: bool) -> None:
        self._unfinished(name)
        self._connection.request("PATCH", self._path(name), {"spec": {"suspend": suspend}})

    def _unfinished(self, name: str) -> Job:
        if (job := self.get(name)).status.finished:
            raise TrainyardError(f"{name} has {job.status.phase.lower()}, and a finished job never runs again")
        return job

    def _path(self, name: str) -> str:
        return path_of(names.PLURAL, self.namespace, name)
