"""Makes the job's checkpoint.uri the default storage_path of Ray Train and Ray Tune.

Ray's own default is a folder in the driver's home, which no other node can see.
"""

from __future__ import annotations

import collections
import functools
import importlib
import os
import sys
import urllib.parse
from types import ModuleType
from typing import Any

from trainyard_agent.in_rank import import_hooks
from trainyard_agent.reporting import warn

URI_VARIABLE = "TRAINYARD_CHECKPOINT_URI"


def set_default() -> None:
    if os.environ.get(URI_VARIABLE):
        import_hooks.on_import("ray.train.v2.api.config", functools.partial(_wrap_run_config, resumes=True))
        import_hooks.on_import("ray.air.config", functools.partial(_wrap_run_config, resumes=False))  # Tune's
        import_hooks.on_import("ray.tune.experiment.experiment", _wrap_experiment)  # for tune.run()


def for_arrow(uri: str) -> str:
    """Return the location as Arrow reads it: with an absolute path or a scheme that it knows, and escaped."""
    scheme, separator, rest = uri.strip().partition("://")
    if not separator:
        return os.path.abspath(os.path.expanduser(uri.strip()))
    return f"s3://{urllib.parse.quote(rest)}" if scheme.lower() in ("s3", "s3a") else uri.strip()


@functools.cache
def _storage_path() -> str | None:
    """Return checkpoint.uri, or None if Ray cannot write there, so that a script which needs no storage still works."""
    uri = os.environ[URI_VARIABLE]
    try:
        file_system, folder = importlib.import_module("pyarrow.fs").FileSystem.from_uri(for_arrow(uri))
        file_system.create_dir(folder)
        file_system.open_output_stream(f"{folder}/.validate_storage_marker").close()  # as Ray itself checks
    except (OSError, ValueError, NotImplementedError) as error:
        message = f"Ray cannot write to checkpoint.uri, so it keeps its results in ~/ray_results. {uri}: {error}"
        warn("RayStorageUnusable", message)
        print(f"[trainyard] {message}", file=sys.stderr)
        return None
    print(f"[trainyard] The script names no storage_path, so Ray keeps its results in {uri}", file=sys.stderr)
    return for_arrow(uri)


def _wrap_run_config(module: ModuleType, resumes: bool) -> None:
    """Give RunConfig the default storage_path, and a name that is the same in every attempt, by which Train resumes.

    The name has a number, or a script's second run would go on from its first one's checkpoint. On a warm
    cluster, each call has names of its own.
    """
    complete = module.RunConfig.__post_init__
    runs: collections.Counter[str] = collections.Counter()

    @functools.wraps(complete)
    def complete_with_storage(config: Any) -> None:
        if config.storage_path is None and not config.storage_filesystem and (path := _storage_path()):
            config.storage_path = path
            if resumes and not config.name:
                owner = (os.environ.get("TRAINYARD_CALL") or os.environ["TRAINYARD_JOB_UID"])[:8]
                runs[owner] += 1
                config.name = f"{os.environ['TRAINYARD_JOB']}-{owner}-{runs[owner]}"
        complete(config)

    module.RunConfig.__post_init__ = complete_with_storage


def _wrap_experiment(module: ModuleType) -> None:
    create = module.Experiment.__init__

    @functools.wraps(create)
    def create_with_storage(experiment: Any, *arguments: Any, **options: Any) -> None:
        if not (options.get("storage_path") or options.get("storage_filesystem")):
            options["storage_path"] = _storage_path()
        create(experiment, *arguments, **options)

    module.Experiment.__init__ = create_with_storage
