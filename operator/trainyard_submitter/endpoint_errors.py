"""Turns a failed connection or an HTTP error into a Failure that says what is wrong with the endpoint."""

import os
import re
import ssl
from urllib.parse import urlsplit

import aiohttp

from trainyard_submitter.causes import (
    CERTIFICATE_UNTRUSTED,
    ENDPOINT_INVALID,
    LOG_UNREADABLE,
    UNAUTHORIZED,
    UNREACHABLE,
    Failure,
)

TRANSIENT = (408, 429, 502, 503, 504)
EXPIRED, NOT_YET_VALID, WRONG_HOST, WRONG_IP = 10, 9, 62, 64  # OpenSSL's X509_V_ERR codes


def check_address(address: str) -> None:
    """Raise a Failure for a malformed address. The message does not quote it, since it may hold a password."""
    try:
        parts = urlsplit(address)
        sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    if not sound or parts.query or parts.fragment:
        raise Failure(ENDPOINT_INVALID, "ray.address must have the form https://HOST[:PORT][/PATH]")
    if "@" in parts.netloc:
        raise Failure(ENDPOINT_INVALID, "ray.address holds credentials. Move them to the Secret in ray.secretName")


def of_connection(address: str, error: Exception) -> Failure:
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        return _of_certificate(address, error.certificate_error)
    if isinstance(error, aiohttp.ClientConnectorSSLError) and not isinstance(error.os_error, ssl.SSLEOFError):
        why = getattr(error.os_error, "reason", None) or "no reason given"
        return Failure(ENDPOINT_INVALID, f"{address} does not complete a TLS handshake ({why}). Check scheme and port")
    if isinstance(error, aiohttp.ClientHttpProxyError):
        why = f"the proxy in HTTPS_PROXY answers {error.status}"
    elif isinstance(error, aiohttp.ClientResponseError):
        return no_jobs_api(address, "something other than HTTP")
    elif isinstance(error, aiohttp.ClientConnectorDNSError):
        why = f"the name {error.host} is not found in DNS"
    elif isinstance(error, aiohttp.ClientConnectorError):
        why = os.strerror(error.errno) if error.errno else "the connection failed"
        why += " at the proxy in HTTPS_PROXY" if isinstance(error, aiohttp.ClientProxyConnectionError) else ""
    else:
        why = "no answer in time" if isinstance(error, TimeoutError) else "the connection broke"
    return _unreachable(address, why)


def of_answer(address: str, request: str, status: int, body: str, authorization: str | None) -> Failure:
    """Return the Failure for an HTTP error. `request` is a method and a path; `authorization` is Basic or Bearer."""
    if status in (401, 403):
        sent = {"Basic": "the username and password", "Bearer": "the token"}.get(authorization or "")
        way_out = f"Check {sent} in the Secret in ray.secretName" if sent else "Give credentials in ray.secretName"
        return Failure(UNAUTHORIZED, f"{address} refuses {sent or 'anonymous requests'} (HTTP {status}). {way_out}")
    if status == 413:
        message = (
            f"{address} refuses the upload as too large (HTTP 413). Make spec.code smaller, or raise the limit of the"
            " proxy before Ray: client_max_body_size in nginx, the proxy-body-size annotation on an Ingress"
        )
        return Failure(ENDPOINT_INVALID, message)
    if request.endswith("/logs") and "UnicodeDecodeError" in body:
        message = f"Ray at {address} cannot serve the log, or the progress in it: the driver wrote other than UTF-8"
        return Failure(LOG_UNREADABLE, message)
    answer = f"HTTP {status} to {request}{f' ({gist})' if (gist := _gist(body)) else ''}"
    submitting = request.startswith("POST") and request.endswith("/jobs/")
    if status in TRANSIENT or (status == 500 and (not submitting or "try again later" in body)):
        return _unreachable(address, f"it answers {answer}")
    if submitting:
        return Failure(ENDPOINT_INVALID, f"{address} refuses the job: {answer}")
    return no_jobs_api(address, answer)


def of_redirect(address: str, location: str) -> Failure:
    target = re.sub(r"//[^/]*@|[?#].*", lambda match: "//" * match[0].startswith("//"), location)[:200]
    way_out = "Set ray.address to the Jobs API itself; a login page cannot be used"
    return Failure(ENDPOINT_INVALID, f"{address} redirects to {target}, which is not followed. {way_out}")


def no_jobs_api(address: str, answer: str) -> Failure:
    way_out = "Set ray.address to Ray's dashboard (port 8265) or a proxy before it, with its path prefix"
    return Failure(ENDPOINT_INVALID, f"{address} is no Ray Jobs API: it answers {answer}. {way_out}")


def _unreachable(address: str, why: str) -> Failure:
    way_out = "Check ray.address, that the cluster is up, and that pods may connect to it"
    return Failure(UNREACHABLE, f"cannot reach Ray at {address}: {why}. {way_out}", retry=True)


def _of_certificate(address: str, error: Exception) -> Failure:
    code = getattr(error, "verify_code", None)
    if code in (EXPIRED, NOT_YET_VALID):
        way_out = "Have it renewed"
    elif code in (WRONG_HOST, WRONG_IP):
        way_out = "Use a name from the certificate in ray.address"
    else:
        way_out = "Put its CA in the key ca.crt of the Secret in ray.secretName"
    why = str(getattr(error, "verify_message", error)).rstrip(".")
    message = f"the certificate of {address} is not trusted: {why}. {way_out}, or set ray.insecureSkipVerify"
    return Failure(CERTIFICATE_UNTRUSTED, message)


def _gist(body: str) -> str:
    """Return a page's title, or the last line of Ray's traceback."""
    if title := re.search(r"<title>([^<]*)", body, re.IGNORECASE):
        return title[1].strip()[:300]
    return next((line.strip() for line in reversed(body.splitlines()) if line.strip(" .")), "")[:300]
