"""Turning hdfs-native's exceptions into JobErrors. Most are RuntimeErrors, which only their text tells apart."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator

from trainyard_agent import JobError
from trainyard_checkpoint.storage import errors
from trainyard_checkpoint.storage.hdfs_client import CONFIG_VARIABLE, USER_VARIABLE

CONFIG = f"the ConfigMap named in hdfs.configMap ({CONFIG_VARIABLE})"
JAVA_ERROR = re.compile(r'RPCError\("(?:[\w$]+\.)*([\w$]+)", "(.*?)(?:\\n|"\)$)')
DENIED = {"AccessControlException", "AuthorizationException"}
WRONG_PATH = {
    "FileAlreadyExistsException",
    "InvalidPathException",
    "ParentNotDirectoryException",
    "PathComponentTooLongException",
    "PathIsNotEmptyDirectoryException",
}
# An older NameNode reports a path through a file as a lack of the right to execute that file.
THROUGH_A_FILE = re.compile(r"not a directory|access=EXECUTE, inode=.*?:-[-rwxtT]{9}")
WRONG_KIND = re.compile(r"must both be directories|is non empty|Invalid (file|path) name")


@contextlib.contextmanager
def explained(action: str, uri: str) -> Iterator[None]:
    try:
        yield
    except JobError:
        raise
    except BaseException as error:
        if not isinstance(error, (OSError, RuntimeError)) and type(error).__name__ != "PanicException":
            raise
        raise _explain(error, action, uri) from error


def _explain(error: BaseException, action: str, uri: str) -> JobError:
    match = JAVA_ERROR.search(str(error))
    kind, text = (match[1], match[2].replace('\\"', '"')) if match else ("", str(error).partition("\n")[0])
    failed = f"cannot {action} {uri}"
    if THROUGH_A_FILE.search(text):
        if action != "write":
            return errors.not_found(uri)
        return JobError(errors.INVALID_PARAMETERS, f"{failed}: a part of its path is a file. Choose another folder")
    if isinstance(error, IsADirectoryError) or text.startswith("Path is not a file"):
        return JobError(errors.INVALID_PARAMETERS, f"{failed}: it is a directory. Name a file")
    if isinstance(error, FileNotFoundError):
        return errors.not_found(uri)
    if isinstance(error, FileExistsError) or kind in WRONG_PATH or WRONG_KIND.search(text):
        advice = "Check the names, and which parts of the path are files and folders"
        return JobError(errors.INVALID_PARAMETERS, f"{failed}: {text[:300]}. {advice}")
    if text.startswith(("SASLError", "GSSAPIError", "NoSASLMechanism", "SIMPLE authentication")):
        return JobError(errors.ACCESS_DENIED, f"{failed}: HDFS wants Kerberos ({text[:300]}). Check {CONFIG}")
    if kind in DENIED:
        user = os.environ.get(USER_VARIABLE)
        who = f"hdfs.user ({USER_VARIABLE}) is {user or 'not set'}"
        return JobError(errors.ACCESS_DENIED, f"{failed}: {text[:300]}. {who}: set it to a user who may {action} there")
    if "QuotaExceeded" in kind or "QuotaByStorageType" in kind:
        return JobError(errors.FULL, f"{failed}: {text[:300]}. Free some space, or raise the quota")
    if isinstance(error, NotImplementedError) or text.startswith(("Invalid", "UrlParse", "XmlParse", "Unsupported")):
        advice = f"Write it as hdfs://host:port/path, or check core-site.xml and hdfs-site.xml in {CONFIG}"
        return JobError(errors.INVALID_PARAMETERS, f"{failed}: {text[:300]}. {advice}")
    if "lookup address" in text:
        return errors.unreachable(failed, f"a host's name is unknown (a nameservice must be defined in {CONFIG})")
    return errors.unreachable(failed, f"the NameNode or a DataNode failed ({text[:300]})")
