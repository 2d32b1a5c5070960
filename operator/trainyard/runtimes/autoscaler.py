"""Turns on KubeRay's autoscaler, a container that KubeRay adds to the head's pod.

KubeRay gives that pod a service account which may change pods and RayClusters. Only the autoscaler gets its token.
"""

from trainyard.api.merge import merge
from trainyard.api.model import Json
from trainyard.runtimes import ray
from trainyard.runtimes.environment import variables
from trainyard.runtimes.image import user_of
from trainyard.runtimes.pod import RESTRICTED

ACCOUNT, ACCOUNT_PATH = "trainyard-autoscaler", "/var/run/secrets/kubernetes.io/serviceaccount"
ACCOUNT_FILES = [
    {"serviceAccountToken": {"path": "token", "expirationSeconds": 3600}},
    {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
]
RESOURCES = {"requests": {"cpu": "100m", "memory": "512Mi"}, "limits": {"cpu": "1", "memory": "1Gi"}}


def added_to(cluster: Json) -> Json:
    """Return a RayCluster's spec with the autoscaler on."""
    pod = {
        "automountServiceAccountToken": False,
        "volumes": [{"name": ACCOUNT, "projected": {"sources": ACCOUNT_FILES}}],
    }
    trainer = cluster["headGroupSpec"]["template"]["spec"]["containers"][0]
    options = {
        "version": "v2",
        "resources": RESOURCES,
        "securityContext": RESTRICTED | user_of(trainer),
        "env": variables({name: value for name, value in ray.SETTINGS.items() if "USAGE_STATS" in name}),
        "volumeMounts": [{"name": ACCOUNT, "mountPath": ACCOUNT_PATH, "readOnly": True}],
    }
    head = {"headGroupSpec": {"template": {"spec": pod}}}
    added: Json = merge(cluster, head | {"enableInTreeAutoscaling": True, "autoscalerOptions": options})
    return added
