"""HTTP sessions with the API server: the pod's own token on each request, and a count of the answers."""

import re
import ssl
import time

import aiohttp
from aiohttp import ClientHandlerType, ClientMiddlewareType, ClientRequest, ClientResponse
from kubernetes.aio import client, config

from trainyard.cluster.metrics import API_REQUESTS

CONNECT_SECONDS = 3
HEADERS = {"User-Agent": "trainyard", "Accept-Encoding": "identity"}  # gzip costs a list more than it saves
_RESOURCE = re.compile(r"/(?:api|apis/[^/]+)/[^/]+/(?:namespaces/[^/]+/)?([^/]+)(?:/[^/]+(/[^/]+)?)?")


def resource_of(path: str) -> str:
    """Return the resource that a request's path names, such as pods or trainingjobs/status."""
    found = _RESOURCE.fullmatch(path)
    return found[1] + (found[2] or "") if found else "other"


class Connection:
    def __init__(self, configuration: client.Configuration) -> None:
        self._configuration = configuration
        self._tls = ssl.create_default_context(cafile=configuration.ssl_ca_cert)
        self._tls.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 sets it; older clusters' authorities fail it
        self.server: str = configuration.host
        self.timeouts = 0
        """How many times a session has timed out. Every client replaces its session when this count rises."""
        self.troubled_at = time.monotonic()
        """When the API server last gave no answer, or a refusal that a restart of the operator would not cure."""

    @classmethod
    def in_cluster(cls) -> "Connection":
        configuration = client.Configuration()
        config.load_incluster_config(configuration)
        return cls(configuration)

    def session(self, *middlewares: ClientMiddlewareType, reuse: bool = True) -> aiohttp.ClientSession:
        connector = aiohttp.TCPConnector(ssl=self._tls, force_close=not reuse, limit=64 * reuse)
        return aiohttp.ClientSession(connector=connector, headers=HEADERS, middlewares=(*middlewares, self._send))

    async def _send(self, request: ClientRequest, handler: ClientHandlerType) -> ClientResponse:
        for credential in (await self._configuration.auth_settings()).values():  # reads the token anew each minute
            request.headers[credential["key"]] = credential["value"]
        code = "none"
        try:
            response = await handler(request)
            code = str(response.status)
            return response
        finally:
            if code in ("none", "403", "429") or code.startswith("5"):
                self.troubled_at = time.monotonic()
            verb = "WATCH" if "watch" in request.url.query else request.method
            API_REQUESTS.labels(verb, resource_of(request.url.path), code).inc()
