"""Builds the one pod of a job on an external Ray cluster. It runs the operator's image, with that cluster's Secret."""

import re
from dataclasses import replace

from trainyard.api import names
from trainyard.api.group import MemberRecord
from trainyard.api.job import Job
from trainyard.api.merge import merge
from trainyard.api.model import Json
from trainyard.api.pod_fields import Quantity
from trainyard.api.ray import Ray
from trainyard.runtimes import environment, installer, paths, program
from trainyard.runtimes.environment import literal
from trainyard.runtimes.other_pods import head_templates
from trainyard.runtimes.pod import build_pod
from trainyard.runtimes.sizing import head_size, size_of
from trainyard.settings import Settings

PREFIX = "TRAINYARD_REMOTE_"
"""Marks the variables that are for the remote job, and keeps them from acting on the submitter."""
REQUESTS: dict[str, Quantity] = {"cpu": "50m", "memory": "128Mi"}
GRACE_SECONDS = 60  # to wait for a successor, and else to stop the remote job
REMOTE_ONLY = ("image", "env", "env_from", "volumes", "node_selector", "s3", "hdfs", "hugging_face")


def pod(job: Job, settings: Settings, name: str, member: MemberRecord) -> Json:
    spec, ray = job.spec, job.spec.ray or Ray()
    size = head_size(spec, REQUESTS)
    options = [f"--address={ray.address}", *(f"--pip={line}" for line in spec.pip or [])]
    options += ["--insecure"] * ray.insecure_skip_verify + ["--trainer"] * bool(spec.trainer)
    options += [f"--code={paths.CODE}"] * bool(spec.code)
    options += [f"--credentials={paths.RAY_CREDENTIALS}"] * bool(ray.secret_name)
    words = ["module", "trainyard_submitter", *map(literal, [*options, "--", *program.words_of(spec)])]
    container = program.under_agent(["--role=submitter", *program.progress_options(spec)], words)
    container |= _remote_environment(job, settings, ray)
    own: Json = {"terminationGracePeriodSeconds": GRACE_SECONDS}
    if ray.secret_name:
        volume = {"name": "trainyard-ray", "secret": {"secretName": ray.secret_name}}
        own["volumes"] = [volume]
        container["volumeMounts"] = [{"name": volume["name"], "mountPath": paths.RAY_CREDENTIALS, "readOnly": True}]
    local = replace(job, spec=spec.model_copy(update=dict.fromkeys(REMOTE_ONLY)))
    access = {"env": _variables(job, settings), "envFrom": [source.to_json() for source in spec.env_from or []]}
    templates = [
        {"spec": own},
        installer.with_access_of(job, access),
        *([{"spec": {"initContainers": [{"name": names.UPLOADER, **access}]}}] if job.status.store else []),
        *head_templates(spec, size, image=settings.agent_image),
    ]
    return build_pod(local, settings, size, name, member, container, templates)


def withheld(job: Job, settings: Settings) -> list[str]:
    """Return the Secrets that the spec uses and the remote job will not see."""
    if job.spec.ray and job.spec.ray.forward_secrets:
        return []
    named = [_secret_of(variable) for variable in _variables(job, settings)]
    named += [source.secret_ref.name for source in job.spec.env_from or [] if source.secret_ref]
    return sorted(set(filter(None, named)))


def _variables(job: Job, settings: Settings) -> list[Json]:
    values: dict[str, object] = {
        "TRAINYARD_RAY_WORKERS": job.spec.nodes * size_of(job.spec, settings).processes,
        "RAY_JOB_STOP_WAIT_TIME_S": job.spec.timeouts.grace_seconds,  # Ray's own is 3 s
    }
    ours = environment.portable_variables(job, settings) + environment.variables(values)
    merged: list[Json] = merge(ours, [variable.to_json() for variable in job.spec.env or []], "env")
    return merged


def _secret_of(variable: Json) -> str | None:
    name: str | None = variable.get("valueFrom", {}).get("secretKeyRef", {}).get("name")
    return name


def _remote_environment(job: Job, settings: Settings, ray: Ray) -> Json:
    sent = [variable for variable in _variables(job, settings) if ray.forward_secrets or not _secret_of(variable)]
    sources = [source for source in job.spec.env_from or [] if ray.forward_secrets or not source.secret_ref]
    known = {variable["name"] for variable in sent}

    def renamed(reference: re.Match[str]) -> str:
        return f"$({PREFIX}{reference[1]})" if reference[1] and (sources or reference[1] in known) else reference[0]

    env = [variable | {"name": PREFIX + variable["name"]} for variable in sent]
    for variable in env:
        if "value" in variable:
            variable["value"] = re.sub(r"\$\$|\$\(([^)]*)\)", renamed, variable["value"])
    return {
        "env": env,
        "envFrom": [source.to_json() | {"prefix": PREFIX + (source.prefix or "")} for source in sources],
    }
