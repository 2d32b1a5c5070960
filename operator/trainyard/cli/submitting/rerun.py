"""Finding the job that trainyard rerun goes on from."""

import contextlib

from trainyard.cli.submitting.flags import Flags
from trainyard.client import Client, Job, KeptJob, NotFound
from trainyard.client.submitting.successor import check_stopped


def old_job(name: str, flags: Flags) -> Job:
    """Return the job from the cluster or, if that has forgotten it, from the store that the flags name."""
    if not (flags.local and flags.store):
        with contextlib.suppress(*[NotFound] * bool(flags.store)):
            job = Client(flags.namespace, flags.context, flags.kubeconfig).get(name)
            check_stopped(job)
            return job
    return KeptJob.find(flags.store or "", name, flags.namespace).job
