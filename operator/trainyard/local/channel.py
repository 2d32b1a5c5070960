"""A local job's server for agents: plain HTTP on loopback, with a random token for each pod."""

import contextlib
import secrets
import socketserver
import threading
import urllib.parse
from collections.abc import Callable, Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

from trainyard.channel import endpoints
from trainyard.channel.endpoints import MAX_BODY_BYTES, Caller, Refused
from trainyard.cluster.mailbox import Mailbox
from trainyard.controller.observation import ReceivedReport
from trainyard.local.ports import LOOPBACK
from trainyard.protocol.orders import Order


class Channel:
    """Serves one job's mailbox from a thread for each connection. One lock guards the mailbox."""

    def __init__(self, job_uid: str, wake: Callable[[], None]) -> None:
        """`wake` is called, on a server thread, for each report that says something new."""
        self._job_uid, self._mailbox, self._lock = job_uid, Mailbox(lambda _: wake()), threading.Lock()
        self._callers: dict[str, Caller] = {}
        self._key = secrets.token_bytes(32)
        self._server = _Server(self)
        self.address = f"http://{LOOPBACK}:{self._server.server_address[1]}"
        threading.Thread(target=self._server.serve_forever, args=(0.05,), daemon=True).start()

    def close(self) -> None:
        self.publish({}, {})
        self._server.shutdown()
        self._server.server_close()

    def issue_token(self, name: str, pod_uid: str) -> str:
        token = secrets.token_hex(32)
        self._callers[token] = Caller(name, pod_uid, self._job_uid, self._mailbox)
        return token

    @property
    def reports(self) -> dict[str, ReceivedReport]:
        with self._lock:
            return dict(self._mailbox.reports)

    def publish(self, orders: Mapping[str, Order], recorded: Mapping[str, ReceivedReport]) -> None:
        """Give the members their orders. `recorded` holds the reports that the status reflects."""
        with self._lock:
            self._mailbox.recorded = recorded
            self._mailbox.publish(orders)

    def report(self, token: str, read_body: Callable[[], bytes]) -> bytes:
        self._caller(token)  # before the body is read
        body = read_body()
        with self._lock:
            return endpoints.post_report(self._caller(token), body)

    def order(self, token: str, known: str | None) -> bytes:
        changed = threading.Condition(self._lock)
        with changed:
            name = self._caller(token).name
            if self._mailbox.is_current(name, known):
                with self._mailbox.subscribed(name, changed.notify):
                    changed.wait(endpoints.HOLD_SECONDS)
            return endpoints.get_order(self._caller(token), self._key)

    def _caller(self, token: str) -> Caller:
        if not (caller := self._callers.get(token)):
            raise Refused(HTTPStatus.UNAUTHORIZED, endpoints.NO_TOKEN)
        if caller.name not in self._mailbox.orders:
            raise Refused(HTTPStatus.FORBIDDEN, endpoints.NO_MEMBER)
        return caller


class _Server(socketserver.ThreadingTCPServer):
    """A plain TCP server, because http.server's own asks DNS for the machine's name."""

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, channel: Channel) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        self.channel = channel


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Server

    def handle(self) -> None:
        with contextlib.suppress(OSError):  # an agent may go at any moment
            super().handle()

    def log_message(self, format: str, *args: object) -> None:
        """Log nothing: the terminal shows the job's output."""

    def do_GET(self) -> None:
        known = dict(urllib.parse.parse_qsl(self.path.partition("?")[2])).get("known")
        self._answer(endpoints.ORDER_PATH, lambda token: self.server.channel.order(token, known))

    def do_POST(self) -> None:
        self._answer(endpoints.REPORT_PATH, lambda token: self.server.channel.report(token, self._read_body))

    def _read_body(self) -> bytes:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or int(length) > MAX_BODY_BYTES:
            raise Refused(HTTPStatus.BAD_REQUEST, f"give a Content-Length of at most {MAX_BODY_BYTES}")
        return self.rfile.read(int(length))

    def _answer(self, path: str, serve: Callable[[str], bytes]) -> None:
        try:
            if self.path.partition("?")[0] != path:
                raise Refused(HTTPStatus.NOT_FOUND, "there is no such request")
            code, body = HTTPStatus.OK, serve(endpoints.bearer_token(self.headers.get("Authorization")))
        except Refused as refused:
            code, body, self.close_connection = refused.code, refused.text.encode(), True
        self.send_response(code)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)
