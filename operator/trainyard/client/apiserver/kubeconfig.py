"""Finding the cluster as kubectl does: --kubeconfig, KUBECONFIG, ~/.kube/config, then the pod's service account.

This is the client's only use of the kubernetes library. It works from 30.1 on, since kfp allows no later one.
"""

import logging.handlers
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies

import urllib3
import yaml
from kubernetes.client import Configuration
from kubernetes.client.rest import RESTClientObject
from kubernetes.config import ConfigException, load_incluster_config
from kubernetes.config.kube_config import KubeConfigLoader, KubeConfigMerger

from trainyard.client.errors import NoCluster, TrainyardError
from trainyard.client.manifests import yaml_text

POD_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
LOOPBACK = ("localhost", "127.0.0.1", "::1")
UNUSABLE = (ConfigException, OSError, ValueError, LookupError, TypeError, AttributeError, OverflowError, ImportError)
"""What an unusable kubeconfig raises. The library checks no types, and a SOCKS proxy needs a package of its own."""


def load(kubeconfig: str | None, context: str | None) -> tuple[Any, urllib3.PoolManager, str]:
    """Return the library's Configuration, a pool of connections set up by it, and the default namespace."""
    named = kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config"
    paths = [os.path.expanduser(path) for path in named.split(os.pathsep)]
    paths = [path for path in paths if os.path.isfile(path) and os.path.getsize(path)]
    if not paths and (kubeconfig or context or "KUBERNETES_SERVICE_HOST" not in os.environ):
        raise NoCluster(f"no cluster is configured: there is no kubeconfig at {named}. Set KUBECONFIG, or use --local")
    configuration = Configuration()
    try:
        namespace = _from_files(paths, context, configuration) if paths else _from_pod(configuration)
        return configuration, _pool_for(configuration), namespace
    except yaml.YAMLError:  # the error would quote the file, which holds credentials
        raise TrainyardError(f"the kubeconfig {named} is not valid YAML") from None
    except UNUSABLE as error:
        source = f"the kubeconfig {named}" if paths else "this pod's service account"
        raise TrainyardError(f"cannot use {source}: {_without_entries(str(error))}") from None


def token_of(configuration: Any) -> str:
    """Return the Authorization header, renewed if it has expired. Older versions of the library use the second name."""
    found = map(configuration.get_api_key_with_prefix, ("BearerToken", "authorization"))
    return str(next(filter(None, found), "")).strip()


def _pool_for(configuration: Any) -> urllib3.PoolManager:
    """Return the library's pool, set to verify the server's chain and name as kubectl does.

    From Python 3.13 on, the default also insists on extensions that the authorities of older EKS and GKE clusters lack.
    """
    pool: urllib3.PoolManager = RESTClientObject(configuration).pool_manager
    settings = pool.connection_pool_kw
    tls = settings["ssl_context"] = urllib3.util.create_urllib3_context(cert_reqs=settings["cert_reqs"])
    tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not configuration.ssl_ca_cert:
        tls.load_default_certs()
    certificate, key = settings.pop("cert_file"), settings.pop("key_file")
    if certificate:  # once, since threads share the context and would each load it again
        tls.load_cert_chain(certificate, key, password="")
    return pool


def _set_proxy(configuration: Any, named: str | None) -> None:
    """Use the kubeconfig's proxy, else the environment's. Older versions of the library know neither."""
    server, proxies = urlsplit(configuration.host), getproxies()
    usual = None if server.hostname in LOOPBACK else proxies.get(server.scheme) or proxies.get("all")
    configuration.proxy, configuration.no_proxy = named or usual, proxies.get("no")


def _without_entries(message: str) -> str:
    """Remove kubeconfig entries from a message. The library names one by its whole content, credentials included."""
    return re.sub(r"(?s)/\{'.*\}", "", message)


def _from_pod(configuration: Any) -> str:
    load_incluster_config(configuration)
    _set_proxy(configuration, None)
    return POD_NAMESPACE.read_text().strip()


def _from_files(paths: list[str], context: str | None, configuration: Any) -> str:
    for path in paths:
        yaml_text.compose(Path(path).read_bytes())  # the library would expand aliases without end
    merged = KubeConfigMerger(os.pathsep.join(paths))
    known = [entry["name"] for entry in merged.config.value["contexts"]]
    # For kubectl the first file that names a current context decides. For the library it is the last.
    context = context or next(filter(None, (file.get("current-context") for file in merged.config_files.values())), "")
    if context not in known:
        problem = f"no context named {context}" if context else "no current context"
        choice = f"pass --context with one of {', '.join(known)}" if known else "add a cluster, or use --local"
        raise TrainyardError(f"the kubeconfig has {problem}: {choice}")
    loader = KubeConfigLoader(merged.config, context, config_base_path=None, config_persister=merged.save_changes)
    with _logged_errors() as errors:
        loader.load_and_set(configuration)
    if errors:
        problem = _without_entries(errors[0].getMessage())
        raise TrainyardError(f"the credential plugin of context {context} failed: {problem}")
    if not getattr(loader, "host", None):  # the library would send the credentials to http://localhost
        raise ConfigException(f"the cluster of context {context} has no server")
    if not re.fullmatch("[ -~]*", "".join(configuration.api_key.values()).strip()):
        raise ConfigException(f"the token of context {context} has a line break or another odd character in it")
    cluster = merged.config["clusters"].get_with_name(loader.current_context["context"]["cluster"])["cluster"]
    _set_proxy(configuration, cluster.safe_get("proxy-url"))
    return str(loader.current_context["context"].get("namespace") or "default")


@contextmanager
def _logged_errors() -> Iterator[list[logging.LogRecord]]:
    """Collect the errors that the library logs. It only logs that an exec plugin failed, and goes on without it."""
    handler = logging.handlers.BufferingHandler(100)
    handler.setLevel(logging.ERROR)
    handler.addFilter(lambda record: record.module == "kube_config")
    logging.root.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        logging.root.removeHandler(handler)
