"""The numbers that --rank takes, and the pods that they stand for. Under a command and on Ray, they are node ranks."""

from dataclasses import dataclass

from trainyard.api import roles
from trainyard.api.job import Job
from trainyard.client.errors import TrainyardError
from trainyard.client.records import Pod
from trainyard.runtimes.sizing import sized


@dataclass(frozen=True, slots=True)
class Choice:
    """Whose lines are wanted. None stands for everybody's."""

    node: int | None = None
    rank: int | None = None
    """The rank, which is set only where the agent marks each line with its rank."""
    text: bytes = b""
    """What a line of the history must hold, in lower case."""

    @classmethod
    def of(cls, job: Job, rank: int | None) -> "Choice":
        """Return the choice of one rank. Under a command and on Ray, that is a node rank."""
        per_node, count = ranks_per_node(job), rank_count(job)
        if per_node and job.spec.changes_ranks and (rank or 0) >= 0:  # any pod may have had the rank
            return cls(None, rank)
        if rank is not None and not 0 <= rank < count:
            raise TrainyardError(f"{job.name} has no rank {rank}: its ranks are 0 to {count - 1}")
        return cls(None if rank is None else rank // (per_node or 1), rank if per_node else None)


def ranks_per_node(job: Job) -> int | None:
    """Return the ranks in each pod, or None where the agent does not start them, and so cannot mark their lines."""
    spec = job.spec
    if spec.uses_ray or not (spec.trainer or spec.script or spec.module or spec.interactive):
        return None
    try:
        return sized(spec, {}).processes
    except (ValueError, LookupError, TypeError, AttributeError):  # the job's status says what is wrong with its spec
        return None


def rank_count(job: Job) -> int:
    """Return how many ranks the job can have, with those of the workers that an autoscaler may add."""
    if per_node := ranks_per_node(job):
        return job.spec.nodes * per_node
    added = sum((group.max_nodes or group.nodes) - group.nodes for group in job.spec.groups)
    return roles.group_size(job.status.ray_cluster, job.spec) + added


def node_rank_of(pod: Pod, job: Job) -> int | None:
    """Return the pod's node rank. A pod that KubeRay made has no label for it, so the status names that pod."""
    of_kuberay = job.status.kube_ray_pods or []
    return of_kuberay.index(pod.name) if pod.name in of_kuberay else pod.node_rank
