"""A client of Ray's Jobs API. Every call either returns an answer or raises a Failure."""

import contextlib
import functools
import json
import ssl
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

import aiohttp

from trainyard_submitter import credentials, endpoint_errors
from trainyard_submitter.credentials import Credentials

BRIEF = aiohttp.ClientTimeout(total=5)
USUAL = aiohttp.ClientTimeout(connect=5, sock_read=30, total=300)
UPLOAD = aiohttp.ClientTimeout(connect=5, total=600)  # Ray keeps a package that no job uses for that long
QUIET_TAIL = aiohttp.ClientWSTimeout(ws_receive=60, ws_close=1)  # Ray answers no pings


class JobsApi:
    def __init__(self, address: str, secret: Path | None, insecure: bool) -> None:
        endpoint_errors.check_address(address)
        self.address = address.rstrip("/")
        self._secret, self._insecure = secret, insecure

    async def __aenter__(self) -> Self:
        self._session = aiohttp.ClientSession(trust_env=True, timeout=USUAL, middlewares=[self._refuse_redirect])
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def check_version(self) -> None:
        self._parse(await self._call("GET", "/api/version", timeout=BRIEF), "ray_version")

    async def job(self, submission_id: str) -> dict[str, Any] | None:
        """Return the job, or None if Ray itself says that there is none. A proxy with no route also answers 404."""
        body = await self._call("GET", f"/api/jobs/{submission_id}", absent=f"{submission_id} does not exist")
        return None if body is None else self._parse(body, "status")

    async def jobs(self) -> list[dict[str, Any]]:
        jobs = _json(await self._call("GET", "/api/jobs/"))
        if not isinstance(jobs, list):
            raise endpoint_errors.no_jobs_api(self.address, "with no list of jobs")
        return [job for job in jobs if _holds(job, "submission_id") and _holds(job, "status")]

    async def upload(self, name: str, archive: Path) -> None:
        """Upload a package unless Ray has it. Asking also makes Ray keep the package for a while."""
        path = f"/api/packages/gcs/{name}"
        if await self._call("GET", path, absent="") is None:
            with archive.open("rb") as data:
                await self._call("PUT", path, data=data, timeout=UPLOAD)

    async def submit(self, request: dict[str, Any]) -> None:
        self._parse(await self._call("POST", "/api/jobs/", json=request), "submission_id")

    async def stop(self, submission_id: str) -> None:
        await self._call("POST", f"/api/jobs/{submission_id}/stop", absent=f"{submission_id} does not exist")

    async def log(self, submission_id: str) -> str:
        text: str = self._parse(await self._call("GET", f"/api/jobs/{submission_id}/logs"), "logs")["logs"]
        return text

    async def tail(self, submission_id: str) -> AsyncIterator[str]:
        """Yield the log from its start, in pieces, for as long as the connection lasts."""
        url, access = f"{self.address}/api/jobs/{submission_id}/logs/tail", self._access(self._credentials())
        with self._explained():
            async with self._session.ws_connect(url, timeout=QUIET_TAIL, max_msg_size=0, **access) as socket:
                while (message := await socket.receive()).type is aiohttp.WSMsgType.TEXT:
                    yield message.data

    async def _call(self, method: str, path: str, absent: str | None = None, **arguments: Any) -> str | None:
        """Return the answer's body, or None for a 404 that has the text `absent` in it."""
        secret = self._credentials()
        with self._explained():
            async with self._session.request(method, self.address + path, **self._access(secret), **arguments) as reply:
                body = (await reply.read()).decode(errors="replace")
        if reply.status == 200:
            return body
        if reply.status == 404 and absent is not None and absent in body:
            return None
        kind = secret.authorization and secret.authorization.partition(" ")[0]
        raise endpoint_errors.of_answer(self.address, f"{method} {path}", reply.status, secret.hidden_in(body), kind)

    def _credentials(self) -> Credentials:
        """Read the credentials anew, because the kubelet replaces the files when the Secret changes."""
        secret = Credentials.read(self._secret)
        if secret.authorization and urlsplit(self.address).scheme != "https":
            raise credentials.invalid(f"is not sent unencrypted to {self.address}. Use https in ray.address")
        return secret

    def _access(self, secret: Credentials) -> dict[str, Any]:
        headers = {"Authorization": secret.authorization} if secret.authorization else {}
        return {"headers": headers, "ssl": False if self._insecure else _trusting(secret.ca)}

    async def _refuse_redirect(
        self, request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
    ) -> aiohttp.ClientResponse:
        """Refuse redirects, so that the credentials and the job's variables go only to the given address."""
        reply = await send(request)
        if 300 <= reply.status < 400:
            reply.close()
            raise endpoint_errors.of_redirect(self.address, reply.headers.get("Location", "nowhere"))
        return reply

    @contextlib.contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (aiohttp.ClientError, OSError) as error:
            raise endpoint_errors.of_connection(self.address, error) from None

    def _parse(self, body: str | None, key: str) -> dict[str, Any]:
        answer: dict[str, Any] = _json(body)
        if not _holds(answer, key):
            raise endpoint_errors.no_jobs_api(self.address, f"with something other than JSON that holds {key}")
        return answer


def _holds(answer: object, key: str) -> bool:
    return isinstance(answer, dict) and isinstance(answer.get(key), str)


def _json(body: str | None) -> Any:
    try:
        return json.loads(body or "")
    except (ValueError, RecursionError):
        return None


@functools.lru_cache(maxsize=1)
def _trusting(ca: str | None) -> ssl.SSLContext:
    """Return a TLS context that trusts only the given CA, or the system's if none is given."""
    try:
        context = ssl.create_default_context(cadata=ca)
    except (ssl.SSLError, ValueError):
        raise credentials.invalid("has a ca.crt that holds no certificate in PEM form") from None
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # an intermediate, or the server's own, will do
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # Python 3.13 sets it, and many private authorities fail it
    return context
