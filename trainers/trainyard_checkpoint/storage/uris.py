"""Choosing the backend from a URI."""

from __future__ import annotations

import os
import re
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from trainyard_agent import JobError
from trainyard_checkpoint.storage import errors
from trainyard_checkpoint.storage.folder import LocalPath
from trainyard_checkpoint.storage.hdfs import HdfsPath
from trainyard_checkpoint.storage.https import WebAddress
from trainyard_checkpoint.storage.location import Location
from trainyard_checkpoint.storage.s3 import S3Object

FORMS = "Use a path, s3://bucket/key, hdfs://host:port/path or https://host/path"
SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*)://(.*)", re.DOTALL)
BUCKET = re.compile(r"[A-Za-z0-9._-]{1,255}")
NAMENODE = re.compile(r"(?:(?:[A-Za-z0-9._-]+|\[[0-9A-Fa-f:.]+\])(?::(?P<port>[0-9]{1,5}))?)?")
S3_HOST = re.compile(
    r"(?:(?P<bucket>.+)\.)?s3(?:-fips|-accelerate)?(?:\.dualstack)?"
    r"(?:[.-](?:[a-z]{2}(?:-[a-z]+)+|external)-\d+)?\.amazonaws\.com(?:\.cn)?"
)
URL_PUNCTUATION = "/%:@!$&'()*+,;=?"


def locate(uri: str | os.PathLike[str]) -> Location:
    """Return the file or folder that a path or a URI names."""
    text = os.fspath(uri).strip()
    if not text or re.search(r"[\x00-\x1f\ud800-\udfff]", text):
        raise _invalid(f"a location is empty or holds a control character. {FORMS}")
    match = SCHEME.fullmatch(text)
    if match is None:
        if re.match(r"(s3a?|hdfs|https?):", text, re.IGNORECASE):  # or the model would go to a local folder named "s3:"
            raise _invalid(f"{text.partition(':')[0]}: must be followed by two slashes. {FORMS}")
        return _local(text)
    scheme, rest = match[1].lower(), match[2]
    if "@" in rest.partition("/")[0]:
        raise _invalid(f"a {scheme[:20]}:// location must not hold a user or a password. Put keys in a Secret")
    if scheme in ("s3", "s3a"):
        return _s3(rest)
    if scheme == "hdfs":
        return _hdfs(rest)
    if scheme in ("https", "http"):
        return _web(scheme, text)
    if scheme == "file":
        return _local(unquote(re.sub(r"^localhost/", "/", rest), errors="replace").replace("\0", "%00"))
    if scheme == "gs":
        advice = "Write s3:// in its place, with s3.endpoint https://storage.googleapis.com and HMAC keys"
        raise _invalid(f"gs:// locations are not supported. {advice}")
    raise _invalid(f"{scheme[:20]}:// locations are not supported. {FORMS}")


def _local(path: str) -> LocalPath:
    return LocalPath(Path(os.path.expanduser(path)).absolute())


def _s3(path: str) -> S3Object:
    bucket, _, key = path.partition("/")
    if not BUCKET.fullmatch(bucket):
        # Not quoted: a secret key with a slash in it, typed before the bucket, ends up here.
        raise _invalid("an S3 location must start with a bucket's name: letters, digits, dots and dashes")
    return S3Object(bucket, key.strip("/"))


def _hdfs(text: str) -> HdfsPath:
    authority, _, path = text.partition("/")
    match = NAMENODE.fullmatch(authority)
    if match is None or not 0 < int(match["port"] or 1) < 65536:
        raise _invalid("an HDFS location must start with a NameNode's host:port, a nameservice, or a third slash")
    return HdfsPath(authority) / path


def _web(scheme: str, text: str) -> Location:
    try:
        url = urlsplit(text)
        host, port = (url.hostname or "").encode("idna").decode(), url.port
    except ValueError:
        host = ""
    if not host or " " in host:
        raise _invalid(f"a {scheme}:// location has no valid host and port. {FORMS}")
    # A presigned URL carries its own right to read, which the job's keys may lack.
    if (match := S3_HOST.fullmatch(host)) and "Signature=" not in url.query:
        return _s3(f"{match['bucket'] or ''}{unquote(url.path)}".lstrip("/"))
    server = url.netloc if url.netloc.isascii() else f"{host}:{port}" if port else host  # a header must be ASCII
    return WebAddress(f"{scheme}://{server}{quote(url.path, URL_PUNCTUATION)}", quote(url.query, URL_PUNCTUATION))


def _invalid(message: str) -> JobError:
    return JobError(errors.INVALID_PARAMETERS, message)
