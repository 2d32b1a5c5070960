"""One job's reports and orders, in memory. The operator and a local job both keep them here."""

import contextlib
import time
from collections.abc import Callable, Iterator, Mapping

from trainyard.api.model import Json
from trainyard.controller.observation import ReceivedReport
from trainyard.protocol.capabilities import restricted
from trainyard.protocol.orders import Order
from trainyard.protocol.reports import Report
from trainyard.runtimes.naming import digest


class Mailbox:
    """The last report and the current order of each member, by pod name. The mailbox is not thread-safe."""

    def __init__(self, on_change: Callable[[bool], None]) -> None:
        """`on_change` is called for each report that says something new, with whether a decision is due at once."""
        self.orders: Mapping[str, Order] = {}
        """The keys are the job's members."""
        self.reports: dict[str, ReceivedReport] = {}
        self.recorded: Mapping[str, ReceivedReport] = {}
        """The reports that the stored status reflects."""
        self._on_change = on_change
        self._documents: dict[str, Json] = {}
        self._subscribers: dict[str, list[Callable[[], None]]] = {}

    def publish(self, orders: Mapping[str, Order]) -> None:
        """Replace the orders, forget former members, and wake the requests whose answer has changed."""
        before, self.orders = self.orders, orders
        for name, order in before.items():
            if name not in orders:
                self.reports.pop(name, None)
            if orders.get(name) != order:
                self._order_changed(name)

    def receive(self, name: str, pod_uid: str, report: Report) -> None:
        """Keep a member's report, unless a later one has overtaken it."""
        before = _report_of(self.reports.get(name), pod_uid)
        if before and before.sequence > report.sequence:
            return
        self.reports[name] = ReceivedReport(report, pod_uid, time.time())
        if report.capabilities != (before.capabilities if before else []):
            self._order_changed(name)
        if not before or before.essence != report.essence:
            self._on_change(True)
        elif before.sequence != report.sequence:
            self._on_change(False)

    def recorded_sequence(self, name: str, pod_uid: str) -> int:
        """Return the number of the pod's last report that the stored status reflects, or 0."""
        report = _report_of(self.recorded.get(name), pod_uid)
        return report.sequence if report else 0

    def order_document(self, name: str) -> Json:
        """Return as much of a member's order as its agent knows, with the tag by which it says which order it has."""
        if name not in self._documents:
            received = self.reports.get(name)
            capabilities = received.report.capabilities if received else ()
            self._documents[name] = _tagged(restricted(self.orders[name], capabilities))
        return self._documents[name]

    def is_current(self, name: str, tag: str | None) -> bool:
        """Say whether an agent that has the order with this tag is up to date."""
        return bool(tag == self.order_document(name)["tag"])

    @contextlib.contextmanager
    def subscribed(self, name: str, wake: Callable[[], None]) -> Iterator[None]:
        """Within the block, call `wake` when the member's order changes or its membership ends."""
        subscribers = self._subscribers.setdefault(name, [])
        subscribers.append(wake)
        try:
            yield
        finally:
            subscribers.remove(wake)
            if not subscribers:
                del self._subscribers[name]

    def forget_reports(self) -> None:
        """Drop all reports, and with them what the agents can do."""
        self.reports, self.recorded, self._documents = {}, {}, {}

    def wake_all(self) -> None:
        """Wake every request that waits for an order."""
        for name in self._subscribers:
            self._order_changed(name)

    def _order_changed(self, name: str) -> None:
        self._documents.pop(name, None)
        for wake in self._subscribers.get(name, ()):
            wake()


def _report_of(received: ReceivedReport | None, pod_uid: str) -> Report | None:
    """Return the report, unless an earlier pod of the same name sent it."""
    return received.report if received and received.pod_uid == pod_uid else None


def _tagged(order: Order) -> Json:
    document = order.to_json()
    return document | {"tag": digest(document)}
