"""Creating a job with its code, its ConfigMap and its Secrets: all of them, or none."""

import contextlib
import time
import uuid

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.client.apiserver.connection import Connection, path_of
from trainyard.client.code import uploads
from trainyard.client.errors import NotConnected, NotFound, Refused, TrainyardError, Unreachable
from trainyard.client.records import parse_job
from trainyard.client.submitting.interruption import all_or_nothing
from trainyard.client.submitting.submission import Say, Submission, child_of

CONFLICT = 409
SUBMISSION_ANNOTATION = f"{names.GROUP}/submission"
"""Holds a random value, by which an undo tells its own job from someone else's job of the same name."""
UNDO_SECONDS = 3
"""How long an undo goes on looking for a job whose request got no answer, and how long it waits for each answer."""
PAUSE_SECONDS = 0.1


def create(connection: Connection, submission: Submission, say: Say) -> Json:
    """Create the job and what it needs, and return the job as the API server has it."""
    creation = _Creation(connection, submission, say)
    return all_or_nothing(creation.run, creation.undo)


class _Creation:
    def __init__(self, connection: Connection, submission: Submission, say: Say) -> None:
        self._connection, self._submission, self._say = connection, submission, say
        self._manifest, metadata = submission.job, submission.job["metadata"]
        self._name, self._namespace, self._mark = metadata["name"], metadata["namespace"], uuid.uuid4().hex
        if not isinstance(annotations := metadata.get("annotations") or {}, dict):
            raise TrainyardError("metadata.annotations must be a mapping, such as {owner: me}")
        metadata["annotations"] = annotations | {SUBMISSION_ANNOTATION: self._mark}
        self._jobs = path_of(names.PLURAL, self._namespace)
        self._may_exist, self._uid = False, ""
        self._upload: uploads.Upload | None = None

    def run(self) -> Json:
        """Create the job before what it owns, so that nothing exists without an owner. Its pods wait for the rest."""
        children = [self._submission.config_map] if self._submission.config_map else []
        for name, source in self._submission.secrets.items():
            children.append(child_of(self._manifest, "Secret", name) | {"stringData": source.read()})
        self._provide_code()
        self._may_exist = True
        try:
            created = self._connection.request("POST", self._jobs, self._manifest, fieldValidation="Strict")
        except (Refused, NotConnected):
            self._may_exist = False
            raise
        job = parse_job(created)
        self._uid = job.uid
        for child in children:
            self._create_child(job, child)
        return created

    def undo(self) -> None:
        """Delete the job and its upload. Kubernetes deletes what the job owns, also what is created after this."""
        try:
            if self._may_exist:
                self._delete_job()
        except TrainyardError as error:
            delete = f"trainyard delete {self._name} -n {self._namespace}"
            self._say(f"Warning: a half-made job may be left ({error}). Remove it: {delete}")
        else:
            if self._upload:
                self._upload.remove()

    def _provide_code(self) -> None:
        spec, file = self._manifest["spec"], self._submission.upload
        if not file:
            uploads.keep_if_borrowed(spec, self._say)
            return
        self._connection.request("POST", self._jobs, self._manifest, fieldValidation="Strict", dryRun="All")
        self._upload = uploads.Upload(self._connection, self._namespace, spec)
        spec["code"]["uri"] = self._upload.uri
        self._upload.send(file)
        self._upload.sweep()

    def _create_child(self, job: Job, child: Json) -> None:
        path, name = path_of(f"{child['kind'].lower()}s", job.namespace), child["metadata"]["name"]
        child["metadata"]["ownerReferences"] = [job.reference]
        try:
            self._connection.request("POST", path, child)
            return
        except Refused as error:
            if error.code != CONFLICT:
                raise
        with contextlib.suppress(NotFound):  # one of a deleted job of this name is about to be collected
            old = self._connection.request("GET", f"{path}/{name}")["metadata"]
            if old.get("labels", {}).get(names.JOB_LABEL) != job.name:
                raise TrainyardError(f"a {child['kind']} named {name} is in the way: choose another --name")
            self._connection.request("DELETE", f"{path}/{name}", {"preconditions": {"uid": old["uid"]}})
        self._connection.request("POST", path, child)

    def _delete_job(self) -> None:
        """Delete the job if it is ours. The API server may still be storing one whose request was abandoned."""
        connection, deadline = self._connection.with_timeout(UNDO_SECONDS), time.monotonic() + UNDO_SECONDS
        path = path_of(names.PLURAL, self._namespace, self._name)
        while True:
            last_try = time.monotonic() >= deadline
            try:
                if uid := self._uid or self._uid_if_ours(connection.request("GET", path)["metadata"]):
                    connection.request("DELETE", path, {"preconditions": {"uid": uid}})
                return
            except NotFound:
                if self._uid or last_try:
                    return
            except Unreachable:
                if time.monotonic() >= deadline:
                    raise
            time.sleep(PAUSE_SECONDS)

    def _uid_if_ours(self, metadata: Json) -> str | None:
        return metadata["uid"] if metadata.get("annotations", {}).get(SUBMISSION_ANNOTATION) == self._mark else None
