"""Jobs and their pods, from the fields of a manifest."""

from trainyard.api import roles
from trainyard.api.job import Job
from trainyard.api.spec import Spec
from trainyard.api.status import Status
from trainyard.runtimes import objects
from trainyard.settings import Settings

SETTINGS = Settings(
    agent_image="agent:1",
    trainer_image="cpu:1",
    cuda_trainer_image="cuda:1",
    rank_requests={"cpu": "500m", "memory": "1Gi"},
    pod_security_context={"runAsNonRoot": True, "runAsUser": 1000},
)
PROGRAMS = {
    "trainer": {"trainer": {"mnist": {"data": "/data"}}},
    "script": {"script": "train.py", "code": {"files": {"train.py": "pass"}}},
    "module": {"module": "train", "image": "mine:1"},
    "command": {"command": ["torchrun", "train.py"]},
    "entrypoint": {"image": "mine:1"},
    "entrypoint with code": {"image": "mine:1", "code": {"files": {"train.py": "pass"}}},
}


def job_of(uid="uid-1", status=None, **spec):
    """It runs a script unless it names a program or an image."""
    if not spec.keys() & {"trainer", "script", "module", "command", "image"}:
        spec["script"] = "train.py"
    return Job("mnist", "team", uid, Spec.model_validate(spec), Status.model_validate(status or {}))


def pod_of(settings=SETTINGS, node_rank=0, **fields):
    return member_pod(job_of(**fields), node_rank, settings, "mnist-pod")


def member_pod(job, member_id, settings=SETTINGS, name="pod"):
    return objects.pod(job, settings, name, roles.first_member(job.status.ray_cluster, member_id))


def template(**container):
    return {"spec": {"containers": [{"name": "trainer", **container}]}}


def named(items, name):
    (item,) = (item for item in items if item["name"] == name)
    return item


def trainer(pod):
    return named(pod["spec"]["containers"], "trainer")


def containers(pod):
    return pod["spec"]["containers"] + pod["spec"].get("initContainers", [])


def mounted_at(pod, path):
    (mount,) = (mount for mount in trainer(pod)["volumeMounts"] if mount["mountPath"].rstrip("/") == path)
    return named(pod["spec"]["volumes"], mount["name"])


def kubelet_expand(text, variables):
    """Kubernetes' expansion, written apart from the agent's so that the two can be compared."""
    result = ""
    while text:
        if text.startswith("$$"):
            result, text = result + "$", text[2:]
        elif text.startswith("$(") and ")" in text:
            name, _, text = text[2:].partition(")")
            result += variables.get(name, f"$({name})")
        else:
            result, text = result + text[0], text[1:]
    return result


def environment(pod):
    """The plain variables, as the container sees them."""
    seen = {}
    for variable in trainer(pod)["env"]:
        if "value" in variable:
            seen[variable["name"]] = kubelet_expand(variable["value"], seen)
    return seen
