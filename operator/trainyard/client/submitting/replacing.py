"""Removing a job so that a new one can take its name, without losing its work."""

import contextlib

from trainyard.api import names
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.client.apiserver.connection import Connection, path_of
from trainyard.client.code import uploads
from trainyard.client.errors import NotFound, Refused, TrainyardError
from trainyard.client.following import Follower
from trainyard.client.pods.local_access import LocalAccess
from trainyard.client.records import parse_job
from trainyard.client.submitting.creation import CONFLICT
from trainyard.client.submitting.submission import Say


def make_way(connection: Connection, manifest: Json, say: Say) -> None:
    """Delete the job that has the manifest's name, if any. It first saves, and stays if the manifest is invalid."""
    namespace, name = manifest["metadata"]["namespace"], manifest["metadata"]["name"]
    path = path_of(names.PLURAL, namespace, name)
    try:
        connection.request("POST", path_of(names.PLURAL, namespace), manifest, fieldValidation="Strict", dryRun="All")
        return
    except Refused as error:
        if error.code != CONFLICT:  # which comes only after every check has passed
            raise
    with contextlib.suppress(NotFound):
        old = parse_job(body := connection.request("GET", path))
        if not (old.status.finished_or_suspended or old.deleting):
            say(f"Stopping the old {name}, which saves first")
            connection.request("PATCH", path, {"spec": {"suspend": True}})
            next(
                update
                for update in Follower(connection, old).updates()
                if isinstance(update, Job) and update.status.finished_or_suspended
            )
        connection.request("DELETE", path, {"preconditions": {"uid": old.uid}})
        if body["spec"].get("code") != manifest["spec"].get("code"):
            uploads.release(connection, body)


def make_way_locally(manifest: Json) -> None:
    """Stop the local job that has the manifest's name, as `make_way` does on a cluster."""
    from trainyard.client.manifests import admission  # its CEL library is slow to import

    with contextlib.suppress(NotFound):
        old = LocalAccess(manifest["metadata"]["name"])
        try:
            admission.admit(manifest)
        except ValueError as error:
            raise TrainyardError(str(error)) from None
        old.end()
