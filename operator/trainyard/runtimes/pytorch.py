"""The PyTorch runtime: a pod for each node."""

from trainyard.api.group import MemberRecord
from trainyard.api.job import Job
from trainyard.api.model import Json
from trainyard.runtimes import naming, program
from trainyard.runtimes.environment import variables
from trainyard.runtimes.pod import build_pod
from trainyard.runtimes.sizing import Size, size_of
from trainyard.settings import Settings

FIRST_PORT, PORTS = 29500, 3000  # below the ephemeral range


def master_port(attempt: int) -> int:
    """Return a port of the attempt's own, so that a straggler from an earlier one cannot join it."""
    return FIRST_PORT + (attempt - 1) % PORTS


def pod(job: Job, settings: Settings, name: str, member: MemberRecord) -> Json:
    spec, size = job.spec, size_of(job.spec, settings)
    container: Json = {"env": _rendezvous(job, size, member)}
    if spec.elastic and (sizing := job.status.group and job.status.group.size):
        container["env"] += variables({"TRAINYARD_FULL_NODES": sizing.full})
    if spec.has_agent:
        options = [f"--processes={size.processes}", *program.preload_options(spec), *program.provision_options(spec)]
        options += program.progress_options(spec) + ["--moves"] * spec.changes_ranks
        container |= program.under_agent(options, program.words_of(spec))
    elif spec.args:
        container["args"] = spec.args
    return build_pod(job, settings, size, name, member, container)


def _rendezvous(job: Job, size: Size, member: MemberRecord) -> list[Json]:
    """Return the variables by which an entrypoint finds its peers. An agent sets them anew from each order."""
    shared = {
        "MASTER_ADDR": f"{naming.host_name(job, 0)}.{naming.service_name(job)}",
        "MASTER_PORT": master_port(job.status.attempt),
        "NNODES": job.spec.nodes,
        "NODE_RANK": member.id,
    }
    for_torchrun = {f"PET_{name}": value for name, value in shared.items()} | {"PET_NPROC_PER_NODE": size.processes}
    return variables({**shared, **for_torchrun, "RANK": member.id, "WORLD_SIZE": job.spec.nodes * size.processes})
