"""A stand-in for KubeRay's operator, which makes a Secret, and pods from a RayCluster's templates."""

import uuid


def ray_clusters(job):
    return job.cluster.get(f"/apis/ray.io/v1/namespaces/{job.namespace}/rayclusters")["items"]


def make_secret(job, ray_cluster):
    secret = {"metadata": {"name": ray_cluster["metadata"]["name"]}, "stringData": {"auth_token": uuid.uuid4().hex}}
    job.cluster.send("POST", f"{job.core}/secrets", secret)


def make_pod(job, ray_cluster, group):
    """Make a pod from the group's template, which the API server checks strictly and against Pod Security."""
    name, uid = (ray_cluster["metadata"][key] for key in ("name", "uid"))
    owner = {"apiVersion": "ray.io/v1", "kind": "RayCluster", "name": name, "uid": uid, "controller": True}
    metadata, spec = group["template"]["metadata"], group["template"]["spec"]
    token = {"name": "RAY_AUTH_TOKEN", "valueFrom": {"secretKeyRef": {"name": name, "key": "auth_token"}}}
    containers = [container | {"env": [*container["env"], token]} for container in spec["containers"]]
    metadata = metadata | {"generateName": f"{name}-", "ownerReferences": [owner]}
    pod = {"metadata": metadata, "spec": spec | {"containers": containers}}
    return job.cluster.send("POST", f"{job.core}/pods?fieldValidation=Strict", pod)["metadata"]["name"]
