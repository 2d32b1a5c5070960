"""Turning the API server's refusals into one line."""

import json
import re

from trainyard.api import names
from trainyard.api.model import Json
from trainyard.client.errors import NotFound, Refused, TrainyardError, Unreachable

NOISE = re.compile(r'Invalid value: ("object"|"array"|null): |\S+ in body ')
UNCHECKED = "some validation rules were not checked"


def refusal(code: int, path: str, answer: bytes) -> TrainyardError:
    status = _status_of(answer)
    message, details = str(status["message"])[:2000], status.get("details") or {}
    where = f" in namespace {found[1]}" if (found := re.search("/namespaces/([^/]+)/", path)) else ""
    if code >= 500 or code == 429:
        return Unreachable(f"the cluster answered with the error {code}: {message}")
    if code == 401:
        return Refused("the cluster does not accept your credentials: log in again, or check --context", code)
    if code == 403 and " cannot " in message:
        return Refused(f"no permission: {message.partition('is forbidden: ')[2] or message}. Ask its admin", code)
    if code == 404:
        return NotFound(_missing(details, path, where) or message)
    if code == 409 and details.get("kind") == names.PLURAL and status.get("reason") == "AlreadyExists":
        return Refused(f"a job named {details['name']} exists{where}: delete it, or choose another --name", code)
    if causes := [cause for cause in details.get("causes", []) if UNCHECKED not in cause.get("message", "")]:
        message = "; ".join(dict.fromkeys(map(_cause, causes)))
    return Refused(f"the cluster refused it: {message.rpartition('strict decoding error: ')[2]}", code)


def _status_of(answer: bytes) -> Json:
    try:
        status = json.loads(answer)
    except ValueError:
        status = None
    if isinstance(status, dict) and "message" in status:
        return status
    return {"message": answer.decode(errors="replace")[:200]}


def _missing(details: Json, path: str, where: str) -> str | None:
    if details.get("kind") == "namespaces":
        return f"there is no namespace {details['name']}: create it, or choose another with -n"
    if names.GROUP not in path:
        return None
    if f"/{names.TEMPLATE_PLURAL}" in path:
        return (
            None
            if details.get("name")
            else "this cluster has no TrainingTemplate CRD: ask its admin to upgrade Trainyard"
        )
    if details.get("name"):
        return f"there is no job named {details['name']}{where}: see trainyard list -A"
    return "Trainyard is not installed on this cluster (it has no TrainingJob CRD): install the chart, or use --local"


def _cause(cause: Json) -> str:
    field, message = cause.get("field", "<nil>"), NOISE.sub("", cause.get("message", ""))
    return message if field == "<nil>" else f"{field}: {message}"
