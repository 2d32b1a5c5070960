"""Where a trainer's model goes, and whether it outlives the pod."""

import os
import tempfile
from pathlib import Path

from trainyard_checkpoint.storage import Location, locate
from trainyard_checkpoint.storage.folder import is_lasting
from trainyard_trainers.loop.group import Group


def prepare_output(output: str | None, group: Group) -> Location:
    """Return the output folder.

    Fail before training if it cannot be written, and warn if it will not outlive the pod.
    """
    in_job = bool(os.environ.get("TRAINYARD_JOB"))
    fallback = Path(tempfile.gettempdir() if in_job else ".", "output")  # a pod's working directory may be read-only
    folder = locate(output or os.environ.get("TRAINYARD_CHECKPOINT_URI") or fallback)
    if group.leads:
        folder.check_writable()
        if in_job and not is_lasting(folder):
            message = (
                f"the model is saved to {folder}, which is lost with the pod. "
                "Set checkpoint.uri or output to S3 or HDFS, or to a folder on a claim in volumes"
            )
            group.warn("OutputNotLasting", message)
    return folder
