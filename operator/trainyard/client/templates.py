"""Reads the templates that a namespace's jobs can name, and shows what one would make of a job."""

import contextlib
import os
from dataclasses import dataclass

from trainyard.api import names, templating
from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.api.template import PinnedTemplate
from trainyard.client.apiserver.connection import Connection, path_of
from trainyard.client.errors import NotFound, Refused, TrainyardError
from trainyard.runtimes.groups import workers_of
from trainyard.settings import Settings

NAMESPACE_VARIABLE = "TRAINYARD_OPERATOR_NAMESPACE"
NO_DEFAULTS = Settings(agent_image="", trainer_image="", cuda_trainer_image="")


@dataclass(frozen=True, slots=True)
class Templates:
    manifests: list[Json]
    """The templates by name. One of the job's namespace hides the operator's of the same name."""
    namespaces: list[str]
    """The namespaces that were read."""
    unread: str | None = None
    """Why the operator's namespace was not."""


def _namespaces(namespace: str) -> list[str]:
    """Return where the operator looks. Nothing that a user may read names its namespace, so the user must."""
    return list(dict.fromkeys([namespace, os.environ.get(NAMESPACE_VARIABLE) or NO_DEFAULTS.namespace]))


def available(connection: Connection, namespace: str) -> Templates:
    found: dict[str, Json] = {}
    read, unread = [], None
    for place in _namespaces(namespace):
        try:
            listed = list(connection.items(path_of(names.TEMPLATE_PLURAL, place)))
        except Refused:
            if place == namespace:
                raise
            unread = f"You may not list the shared templates in {place}. The chart's rbac.templateReaders allows that"
        else:
            identity = {"apiVersion": names.API_VERSION, "kind": names.TEMPLATE_KIND}
            found = {body["metadata"]["name"]: identity | body for body in listed} | found
            read.append(place)
    return Templates([found[name] for name in sorted(found)], read, unread)


def find(connection: Connection, namespace: str, name: str) -> PinnedTemplate:
    """Return the template that a job of this namespace would get now."""
    for place in (places := _namespaces(namespace)):
        with contextlib.suppress(NotFound):
            return PinnedTemplate.of(connection.request("GET", path_of(names.TEMPLATE_PLURAL, place, name)))
    raise NotFound(f"there is no template {name} in the namespace {' or '.join(places)}: see trainyard templates")


def merged_into(spec: Json, template: PinnedTemplate) -> Json:
    """Return a manifest's spec with the template merged in, or raise if the two cannot run together."""

    def size(merged: Spec) -> None:
        workers_of(merged, NO_DEFAULTS)

    own = Spec.model_validate(spec)
    if problem := templating.why_incompatible(own, template, size):
        raise TrainyardError(problem)
    fields = templating.merged_fields(own, template.spec)
    return {name: fields[name] for name in (*spec, *fields)}
