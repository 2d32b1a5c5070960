"""Finding the cluster as kubectl does: --kubeconfig, KUBECONFIG, ~/.kube/config, then the pod's service account."""

import logging.handlers
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import urllib3
import yaml
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import ConfigException, load_incluster_config
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from trainyard.client import yaml_text
from trainyard.client.errors import TrainyardError

POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
LOOPBACK = ("localhost", "127.0.0.1", "::1")
UNUSABLE = (ConfigException, OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError, ImportError)
"""The library checks no types, and a SOCKS proxy needs a package of its own."""


def load(kubeconfig: str | None, context: str | None) -> tuple[Any, urllib3.PoolManager, str]:
    """The library's Configuration, a pool of connections set up by it, and the default namespace."""
    named = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [os.path.expanduser(path) for path in named.split(os.pathsep)]
    paths = [path for path in paths if os.path.isfile(path) and os.path.getsize(path)]
    if not paths and (kubeconfig or context or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise TrainyardError(
            f"no cluster is configured: there is no kubeconfig at {named}. Set KUBECONFIG, or use --local"
        )
    configuration = Configuration()
    try:
        namespace = _from_files(paths, context, configuration) if paths else _from_pod(configuration)
        return configuration, RESTClientObject(configuration).pool_manager, namespace
    except yaml.YAMLError:  # its words would quote the file, which holds credentials
        raise TrainyardError(f"the kubeconfig {named} is not valid YAML") from None
    except UNUSABLE as error:
        source = f"the kubeconfig {named}" if paths else "this pod's service account"
        raise TrainyardError(f"cannot use {source}: {_without_entries(str(error))}") from None


def _without_entries(message: str) -> str:
    """The library names an entry of the kubeconfig by its whole content, credentials included."""
    return re.sub(r"(?s)/\{'.*\}", "", message)


def _from_pod(configuration: Any) -> str:
    load_incluster_config(configuration)
    return POD_NAMESPACE.read_text().strip()


def _from_files(paths: list[str], context: str | None, configuration: Any) -> str:
    for path in paths:
        yaml_text.compose(Path(path).read_text())  # the library would expand aliases without end
    merged = KubeConfigMerger(os.pathsep.join(paths))
    known = [entry["name"] for entry in merged.config.value["contexts"]]
    # For kubectl the first file that names a current context decides. For the library it is the last.
    context = context or next(filter(None, (file.get("current-context") for file in merged.config_files.values())), "")
    if context not in known:
        problem = f"no context named {context}" if context else "no current context"
        choice = f"pass --context with one of {', '.join(known)}" if known else "add a cluster, or use --local"
        raise TrainyardError(f"the kubeconfig has {problem}: {choice}")
    loader = KubeConfigLoader(merged.config, context, config_base_path=None, config_persister=merged.save_changes)
    proxy_of_environment = configuration.proxy
    with _logged_errors() as errors:
        loader.load_and_set(configuration)
    if errors:
        problem = _without_entries(errors[0].getMessage())
        raise TrainyardError(f"the credential plugin of context {context} failed: {problem}")
    if not getattr(loader, "host", None):  # the library would send the credentials to http://localhost
        raise ConfigException(f"the cluster of context {context} has no server")
    if not re.fullmatch("[ -~]*", configuration.api_key.get("BearerToken", "").strip()):
        raise ConfigException(f"the token of context {context} has a line break or another odd character in it")
    if configuration.proxy == proxy_of_environment and urlsplit(configuration.host).hostname in LOOPBACK:
        configuration.proxy = None
    return str(loader.current_context["context"].get("namespace") or "default")


@contextmanager
def _logged_errors() -> Iterator[list[logging.LogRecord]]:
    """The library only logs that an exec plugin failed, and goes on without credentials."""
    handler = logging.handlers.BufferingHandler(100)
    handler.setLevel(logging.ERROR)
    handler.addFilter(lambda record: record.module == "kube_config")
    logging.root.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.root.removeHandler(handler)
