"""The agent's end of the channel: one thread posts reports, and another waits for the operator's orders."""

from __future__ import annotations

import contextlib
import http.client
import json
import os
import socket
import ssl
import threading
import time
import urllib.parse
from collections.abc import Callable
from typing import Any

from trainyard_agent.logs import relay
from trainyard_agent.progress.status_fields import is_count
from trainyard_agent.supervisor.orders import Order, Unreadable

HEARTBEAT_SECONDS = 2.0
CONNECT_TIMEOUT = 2.0  # a connection made just as the operator goes stays aimed at the old pod
REPORT_TIMEOUT = 4.0
ORDER_TIMEOUT = 25.0  # above the 20 s for which the operator holds a request
MAX_PAUSE = 1.0
STUCK_SECONDS = 60
"""After this long without word from the main thread the heartbeat stops, so that the operator replaces the pod."""
MAX_ANSWER_BYTES = 256 * 1024


class Refused(Exception):
    def __init__(self, code: int, words: str, successor: str | None) -> None:
        super().__init__(f"{code} {words}")
        self.code, self.successor = code, successor


def _client() -> http.client.HTTPConnection:
    """Return a connection to the operator. Only a local job may use plain HTTP, as its token stays on the machine."""
    url = urllib.parse.urlsplit(os.environ["TRAINYARD_CHANNEL"])
    if url.scheme != "http":
        context = ssl.create_default_context(cadata=os.environ["TRAINYARD_CHANNEL_CA"])
        return http.client.HTTPSConnection(url.netloc, timeout=CONNECT_TIMEOUT, context=context)
    if url.hostname not in ("127.0.0.1", "::1"):
        raise ValueError(f"TRAINYARD_CHANNEL is {url.geturl()}, but only 127.0.0.1 and ::1 may do without https")
    return http.client.HTTPConnection(url.netloc, timeout=CONNECT_TIMEOUT)


def document_of(answer: bytes) -> dict[str, Any]:
    if len(answer) > MAX_ANSWER_BYTES:
        raise Unreadable(f"the operator's answer is longer than {MAX_ANSWER_BYTES >> 10} KiB")
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(document := json.loads(answer), dict):
            return document
    raise Unreadable("the operator's answer is no JSON object")


class Connection:
    def __init__(self, timeout: float) -> None:
        self._http = _client()
        self._timeout = timeout

    def interrupt(self) -> None:
        """Make the call that another thread is waiting in fail at once."""
        if open_socket := self._http.sock:
            with contextlib.suppress(OSError):
                socket.socket.shutdown(open_socket, socket.SHUT_RDWR)

    def call(self, path: str, body: dict[str, Any] | None = None) -> dict[str, Any]:
        try:
            with open(os.environ["TRAINYARD_CHANNEL_TOKEN"]) as file:  # the kubelet renews it
                headers = {"Authorization": f"Bearer {file.read().strip()}"}
            headers["Trainyard-Job"] = os.environ.get("TRAINYARD_JOB_UID", "")
            data = None if body is None else json.dumps(body, ensure_ascii=False).encode(errors="replace")
            if not self._http.sock:
                self._http.connect()
                self._http.sock.settimeout(self._timeout)
            self._http.request("GET" if body is None else "POST", path, data, headers)
            response = self._http.getresponse()
            answer = response.read(MAX_ANSWER_BYTES + 1)
            if response.status != 200:
                raise Refused(
                    response.status, answer.decode(errors="replace")[:200], response.getheader("Trainyard-Successor")
                )
            return document_of(answer)
        except Exception:
            self._http.close()
            raise


class Channel:
    def __init__(self, wake: Callable[[], None], expects_placement: bool = False, reports_first: bool = False) -> None:
        self.order = Order()
        self.removed_at: float | None = None
        """When the operator first answered that this pod is no longer a member of a job."""
        self.successor: str | None = None
        """Whether another pod has replaced this one since its removal: none, awaited or present."""
        self._wake, self._expects_placement, self._reports_first = wake, expects_placement, reports_first
        self._sent: tuple[int, dict[str, Any]] = 0, {}
        self._recorded = 0
        self._published_at = time.monotonic()
        self._news = threading.Event()
        self._reports, self._orders = Connection(REPORT_TIMEOUT), Connection(ORDER_TIMEOUT)

    def start(self) -> None:
        for step in (self._report, self._listen):
            threading.Thread(target=self._repeat, args=(step,), daemon=True).start()

    def publish(self, state: dict[str, Any], urgent: bool) -> None:
        """Set the state to report. It is sent at once if it is urgent, and otherwise with the next heartbeat."""
        self._published_at = time.monotonic()
        sequence, old = self._sent
        if state != old:
            self._sent = sequence + 1, state
        if urgent:
            self._news.set()

    @property
    def recorded(self) -> bool:
        """Whether the job's status reflects the last state that was published."""
        return self._recorded >= self._sent[0]

    def _report(self) -> None:
        self._news.clear()
        if time.monotonic() > self._published_at + STUCK_SECONDS:
            self._news.wait(HEARTBEAT_SECONDS)
            return
        answer = self._post_report(self._reports)
        if not is_count(answer.get("recorded")):
            raise Unreadable("the operator's answer does not say which report it has recorded")
        self._recorded = answer["recorded"]
        self.removed_at = self.successor = None
        self._news.wait(HEARTBEAT_SECONDS)

    def _post_report(self, connection: Connection) -> dict[str, Any]:
        sequence, state = self._sent
        return connection.call("/v1/report", dict(state, sequence=sequence))

    def _listen(self) -> None:
        if self._reports_first and not self.order.tag:  # an order lacks what the agent is not yet known to understand
            self._post_report(self._orders)
        order = self._fetch_order(known=self.order.tag)
        starts = order.action == "run" and (self.order.action, self.order.attempt) != ("run", order.attempt)
        if starts and self._expects_placement and not order.placement:
            # The operator is older, or it has just taken over and not seen this agent's capabilities. Find out which.
            self._post_report(self._orders)
            order = self._fetch_order(known="")
        self.order = order
        self._wake()

    def _fetch_order(self, known: str) -> Order:
        """Return the order, after waiting a while for it to differ from the one whose tag is `known`."""
        return Order.parse(self._orders.call(f"/v1/order?known={urllib.parse.quote(known)}"))

    def _repeat(self, step: Callable[[], None]) -> None:
        failures = 0
        while True:
            try:
                step()
                if failures and step == self._report:  # the held request may be with an operator that is gone
                    self._orders.interrupt()
                failures = 0
            except Exception as error:  # whatever it is: without this thread, the node would count as lost
                failures += 1
                if isinstance(error, Refused) and error.code == 403:
                    self.removed_at = self.removed_at or time.monotonic()
                    self.successor = error.successor
                if failures == 8 and step == self._report:
                    relay.say(f"Cannot report to the operator; training goes on, and so does trying: {error}")
                elif failures == 8 and isinstance(error, Unreadable):
                    relay.say(f"The last order stays in force, since {error}")
                time.sleep(min(MAX_PAUSE, 0.05 * 2 ** min(failures - 1, 5)))
