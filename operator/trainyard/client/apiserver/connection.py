"""Requests to the API server, as plain JSON."""

import copy
import json
import re
import ssl
from collections.abc import Generator, Sequence
from typing import Any, Self
from urllib.parse import quote, unquote, urlencode

import urllib3

from trainyard.api import names
from trainyard.api.model import Json
from trainyard.client.apiserver.refusals import refusal
from trainyard.client.errors import NotConnected, Silent, TrainyardError, Unreachable
from trainyard.client.feed import Stop

CONNECT_SECONDS = 10
ANSWER_SECONDS = 60
EXEC_SECONDS = 15
"""How long a pod's agent may take to answer. It holds no request for more than a moment."""
SILENCE_SECONDS = 90
"""A stream that is silent for this long may be dead, and is opened again."""


def path_of(plural: str, namespace: str | None, *rest: str) -> str:
    root = f"/apis/{names.API_VERSION}" if plural in (names.PLURAL, names.TEMPLATE_PLURAL) else "/api/v1"
    parts = [*(["namespaces", namespace] if namespace else []), plural, *rest]
    if odd := [part for part in parts if not re.fullmatch(r"[^/%]*[^/%.][^/%]*", part)]:
        raise TrainyardError(f"{json.dumps(odd[0])} cannot be the name of a job or a namespace")
    return "/".join([root, *(quote(part, errors="replace") for part in parts)])


class Connection:
    def __init__(self, kubeconfig: str | None = None, context: str | None = None) -> None:
        # The kubernetes library is imported late, because that takes longer than a whole dry run.
        from trainyard.client.apiserver.kubeconfig import load, token_of

        self._configuration, self._pool, self.namespace = load(kubeconfig, context)
        self._token_of = token_of
        self._max_wait = float("inf")
        if not self._configuration.verify_ssl:  # the kubeconfig has insecure-skip-tls-verify
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)

    def with_timeout(self, seconds: float) -> Self:
        """Return a connection to the same cluster that waits at most that long to connect, and for an answer."""
        other = copy.copy(self)
        other._max_wait = seconds
        return other

    def request(self, method: str, path: str, body: Json | None = None, **query: str) -> Json:
        data = self._read(self._open(method, path, body, query, ANSWER_SECONDS))
        try:
            answer: Json = json.loads(data)
        except ValueError:
            raise TrainyardError(f"{self._configuration.host} does not answer as Kubernetes does") from None
        return answer

    def items(self, path: str, **query: str) -> list[Json]:
        return list(self.request("GET", path, None, **query)["items"])

    def stream(self, path: str, stop: Stop, **query: str) -> Generator[bytes, None, None]:
        response = self._open("GET", path, None, query, SILENCE_SECONDS)
        try:
            with stop.waking(response.shutdown):
                while not stop.is_set() and (chunk := response.read1(2**16)):
                    yield chunk
        except urllib3.exceptions.ReadTimeoutError as error:
            raise self._unreachable(error, Silent) from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise self._unreachable(error) from None
        finally:
            response.close()

    def websocket(self, path: str, query: list[tuple[str, str]], protocols: Sequence[str]) -> Any:
        """Open a WebSocket with the same trust, credentials and proxy as any request."""
        import websocket

        settings, proxy = self._pool.connection_pool_kw, self._pool.proxy
        tls = {"context": settings["ssl_context"], "server_hostname": settings.get("server_hostname")}
        route: Json = {"http_no_proxy": ["*"]}
        if proxy:
            route = {"http_proxy_host": proxy.host, "http_proxy_port": proxy.port or 80, "proxy_type": "http"}
            route |= {"http_no_proxy": ["-"], "http_proxy_auth": proxy.auth and unquote(proxy.auth).split(":", 1)}
        token = self._token_of(self._configuration)
        try:
            return websocket.create_connection(
                f"ws{self._configuration.host.removeprefix('http')}{path}?{urlencode(query, errors='replace')}",
                EXEC_SECONDS,
                header={"User-Agent": "trainyard"} | ({"Authorization": token} if token else {}),
                subprotocols=protocols,
                sslopt=tls,
                redirect_limit=0,
                **route,
            )
        except websocket.WebSocketBadStatusException as error:
            raise refusal(error.status_code, path, error.resp_body or b"") from None
        except (websocket.WebSocketException, OSError) as error:
            raise self._unreachable(error, NotConnected) from None

    def _open(self, method: str, path: str, body: Json | None, query: dict[str, str], seconds: float) -> Any:
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Content-Type": kind, "User-Agent": "trainyard"}
        if token := self._token_of(self._configuration):
            headers["Authorization"] = token
        timeout = urllib3.Timeout(connect=min(CONNECT_SECONDS, self._max_wait), read=min(seconds, self._max_wait))
        try:
            response = self._pool.request(
                method,
                f"{self._configuration.host}{path}?{urlencode(query, errors='replace')}",
                body=None if body is None else json.dumps(body).encode(),
                headers=headers,
                timeout=timeout,
                retries=False,
                preload_content=False,
            )
        except (
            urllib3.exceptions.ConnectTimeoutError,
            urllib3.exceptions.ProxyError,
        ) as error:  # or the port is closed
            raise self._unreachable(error, NotConnected) from None
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise self._unreachable(error) from None
        if response.status >= 300:
            raise refusal(response.status, path, self._read(response))
        return response

    def _read(self, response: Any) -> bytes:
        try:
            return bytes(response.read())
        except (urllib3.exceptions.HTTPError, OSError) as error:
            raise self._unreachable(error) from None

    def _unreachable(self, error: BaseException, kind: type[Unreachable] = Unreachable) -> Unreachable:
        while deeper := error.__cause__ or next((a for a in error.args if isinstance(a, BaseException)), None):
            error = deeper
        kind = NotConnected if isinstance(error, ssl.SSLCertVerificationError) else kind
        cause = getattr(error, "verify_message", None) or getattr(error, "strerror", None) or error
        return kind(f"cannot reach the cluster at {self._configuration.host} ({cause}): check --context")
