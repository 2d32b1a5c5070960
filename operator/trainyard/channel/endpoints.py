"""The channel's two requests, free of any web framework, so that the operator and a local job answer alike.

A server finds out which member is calling, and does the waiting in its own way.
"""

import hmac
from collections.abc import Mapping
from http import HTTPStatus
from typing import NamedTuple

from pydantic_core import to_json

from trainyard.cluster.mailbox import Mailbox
from trainyard.protocol.reports import BadReport, Report

REPORT_PATH, ORDER_PATH = "/v1/report", "/v1/order"
MAX_BODY_BYTES = 256 * 1024
"""Twice the longest report that the agent can make."""
HOLD_SECONDS = 20
"""How long a request for the order is held while the agent already has that order."""
NO_TOKEN = "send the pod's token as a bearer token"
NO_MEMBER = "this pod is not a member of any job"


class Refused(Exception):
    """The request is answered with an error status, and its connection is closed."""

    def __init__(self, code: HTTPStatus, text: str, headers: Mapping[str, str] | None = None) -> None:
        self.code, self.text, self.headers = code, text, headers


class Caller(NamedTuple):
    """The member whose token came with a request."""

    name: str
    pod_uid: str
    job_uid: str
    mailbox: Mailbox


def bearer_token(authorization: str | None) -> str:
    scheme, _, token = (authorization or "").partition(" ")
    if scheme != "Bearer" or not token:
        raise Refused(HTTPStatus.UNAUTHORIZED, NO_TOKEN)
    return token


def post_report(caller: Caller, body: bytes) -> bytes:
    """Take a report, and answer with the number of the last one that the stored status reflects."""
    try:
        report = Report.parse(body)
    except BadReport as error:
        raise Refused(HTTPStatus.BAD_REQUEST, str(error)) from error
    caller.mailbox.receive(caller.name, caller.pod_uid, report)
    return to_json({"recorded": caller.mailbox.recorded_sequence(caller.name, caller.pod_uid)})


def get_order(caller: Caller, key: bytes) -> bytes:
    """Answer with the caller's order. An order that names a Ray head also carries the token of that Ray cluster.

    The token is derived from `key`, so every replica gives the same token and none is stored.
    """
    order = caller.mailbox.order_document(caller.name)
    if "head" in order:
        order = order | {"rayToken": hmac.digest(key, f"ray {caller.job_uid}".encode(), "sha256").hex()}
    return to_json(order)
