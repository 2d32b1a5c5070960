"""Converting Kubeflow's PyTorchJob."""

from trainyard.api.model import Json
from trainyard.client.importing import metadata, pods, programs
from trainyard.client.importing.fields import Field, filled

ONE_TEMPLATE = "every node runs the Worker's template, which differs here"


def spec_of(job: Field) -> Json:
    roles = {name.lower(): role for name, role in job["pytorchReplicaSpecs"].required().entries().items()}
    sizes = {name: _replicas(roles[name]) for name in ("worker", "master") if name in roles}
    present = [roles[name] for name, size in sizes.items() if size]
    if not present:
        raise ValueError(f"{job['pytorchReplicaSpecs'].path} has no Master or Worker replica")
    chosen = present[0]
    for name, size in sizes.items():
        if not size:
            roles[name].drop("it has no replicas")
        elif roles[name] is not chosen:
            roles[name]["template"].follow(chosen["template"], ONE_TEMPLATE)
            roles[name]["restartPolicy"].follow(chosen["restartPolicy"], "the Worker's holds for the whole group")

    main = pods.main_container(chosen["template"], "pytorch")
    for port in main["ports"].items():
        if port["name"].value == "pytorchjob-port":
            port.drop("each attempt has a port of its own, in MASTER_PORT")
    spec = pods.spec_fields(pods.read(chosen["template"], main))
    if not (spec.get("image") or spec.get("command")):
        raise ValueError(f"{main.path} has neither an image nor a command")

    elastic, policy = job["elasticPolicy"], job["runPolicy"]
    processes = programs.processes_of(job["nprocPerNode"] if job["nprocPerNode"] else elastic["nProcPerNode"])
    nodes = _size(elastic, sum(sizes.values()), has_command="command" in spec)
    spec = programs.for_pytorch(filled(spec | nodes | {"processesPerNode": processes}), main)
    if not ({"script", "module", "processesPerNode"} & spec.keys()) and programs.ranks_per_node(spec) > 1:
        spec["env"] = _counting_pods(spec.get("env", []))
    _drop_policies(elastic, policy)
    failures = _max_failures(chosen["restartPolicy"], policy["backoffLimit"], elastic["maxRestarts"])
    return pods.limited(spec, failures, activeSeconds=policy["activeDeadlineSeconds"].count()) | {
        "suspend": policy["suspend"].flag() or None,
        "ttlSecondsAfterFinished": policy["ttlSecondsAfterFinished"].count(),
    }


def _replicas(role: Field) -> int:
    count = role["replicas"].count()
    return 1 if count is None else count


def _size(policy: Field, replicas: int, has_command: bool) -> Json:
    """Return `nodes`, and `elastic` if the policy gives a range. As in Kubeflow, a lone bound stands for both."""
    bounds = [policy[key] for key in ("minReplicas", "maxReplicas") if policy[key]]
    if not has_command:
        for bound in bounds:
            bound.drop("an image's own entrypoint cannot be elastic: give it as command, and set elastic.minNodes")
        return {"nodes": replicas}
    counts = [count for bound in bounds if (count := bound.count())] or [replicas]
    if counts[0] > counts[-1]:
        raise ValueError(f"{bounds[0].path} is greater than maxReplicas")
    if counts[0] == counts[-1]:
        return {"nodes": counts[0]}
    return {"nodes": counts[-1], "elastic": {"minNodes": counts[0]}}


def _counting_pods(env: list[Json]) -> list[Json]:
    """Set WORLD_SIZE to the number of pods, as Kubeflow does without a number in nprocPerNode. Ours counts GPUs."""
    if any(variable["name"] == "WORLD_SIZE" for variable in env):
        return env
    return [{"name": "WORLD_SIZE", "value": "$(NNODES)"}, *env]


def _drop_policies(elastic: Field, policy: Field) -> None:
    for key, field in elastic.entries().items():
        if key.startswith("rdzv") or key == "standalone":
            field.drop("Trainyard arranges the rendezvous")
        elif key == "metrics":
            field.drop("the job takes as many nodes as it finds room for, and kubectl scale changes the most")
    policy["cleanPodPolicy"].drop("a finished job's pods end, and stay for their logs until the job is deleted")
    policy["schedulingPolicy"].drop(metadata.NO_GANG)


def _max_failures(restart: Field, backoff: Field, elastic: Field) -> int | None:
    if restart.value == "Never" and not elastic:
        restart.take()
        backoff.drop("with restartPolicy Never, nothing was retried: raise restart.maxFailures to retry")
        return 0
    limit = backoff if backoff and restart.value != "Never" else elastic
    for unused in {backoff, elastic} - {limit}:
        unused.drop(f"restart.maxFailures is the one limit, and follows {limit.path}")
    if restart.value == "ExitCode":
        restart.drop("every failure is retried: list the codes that must not be in restart.fatalExitCodes")
    elif limit and restart.value in ("OnFailure", "Never"):
        restart.take()
    else:
        restart.drop("the whole group restarts after a failure, up to restart.maxFailures times")
    return limit.count()
