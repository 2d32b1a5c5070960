"""The stage without pods, in which a job is new or suspended. The spec is checked as the job leaves this stage."""

from dataclasses import replace

from trainyard.api import roles
from trainyard.api.group import Sizing, Stage, Streak
from trainyard.api.ray import NEEDS_KUBERAY, RayCluster
from trainyard.api.reasons import Reason
from trainyard.api.spec import Spec
from trainyard.api.status import Phase, Status
from trainyard.controller import phases
from trainyard.controller.consistency import templates
from trainyard.controller.consistency.spec_digest import is_unchanged, spec_digest
from trainyard.controller.faults import restarts
from trainyard.controller.group import group_of, size_of, with_group
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision, Event
from trainyard.controller.runtime import Runtime
from trainyard.controller.scheduling import cautions
from trainyard.runtimes import objects, stores


def begin(status: Status, observation: Observation, runtime: Runtime) -> Decision:
    """Enter the stage. Every member is given the name of a new pod, so the present pods are deleted as strays."""
    status = phases.at_rest(runtime.replace(status, runtime.members(status, observation)))
    status = phases.say(status, status.phase, Reason.STOPPING, "Removing the pods.")
    return Decision(status.but(group=group_of(status).entering(Stage.DORMANT, observation.now)))


def rest(status: Status, members: list[Member], observation: Observation, runtime: Runtime) -> Decision:
    if not observation.job.spec.suspend:

        def check(spec: Spec) -> str | None:
            merged = replace(observation, job=replace(observation.job, spec=spec))
            return _why_unbuildable(runtime.begin(status, merged), merged)

        return templates.pin(status, observation, check) or _wake(status, observation, runtime)
    if status.phase == Phase.SUSPENDED or any(pod.due_at or not pod.deleting for pod in observation.pods.values()):
        return Decision(status)
    message = "The job has no pods. Set suspend to false to go on."
    return Decision(phases.say(status, Phase.SUSPENDED, Reason.SUSPENDED, message), (Event(Reason.SUSPENDED, message),))


def _wake(status: Status, observation: Observation, runtime: Runtime) -> Decision:
    """Form the group from the spec as it is now, and go on to assemble it."""
    spec, now, group = observation.job.spec, observation.now, group_of(status)
    status = runtime.begin(status, observation)
    serial = max([size_of(status).next_serial, *(record.serial for record in group.members)])
    status = with_group(status, size=_sizing(status, spec, serial))
    if (store := stores.job_folder(replace(observation.job, status=status), observation.settings)) != status.store:
        status = with_group(status.but(store=store, artifacts=None), round=group.round if store else None)
    status = status.but(store_endpoint=stores.endpoint_of(store, spec, observation.settings))
    if problem := observation.job.spec_error or _why_unbuildable(status, observation):
        return phases.finish(status.but(group=group), Phase.FAILED, Reason.INVALID_SPEC, problem, now)
    if problem := stores.why_no_store(spec, store):
        return phases.finish(status.but(group=group), Phase.FAILED, Reason.NO_STORE, problem, now)
    if group.fault:  # the attempt had begun
        status = restarts.next_attempt(status, now, runtime)
    if not is_unchanged(own := observation.job.own_spec, group.spec_digest):
        folder = spec.checkpoint and spec.checkpoint.uri.rstrip("/") + "/"
        if folder and status.saved and not f"{status.saved.uri}/".startswith(folder):
            status = status.but(checkpoint=None, resumed_from=None)
        status = with_group(status, spec_digest=spec_digest(own), streak=Streak(), code=None, frugal=False)
    group = group_of(status).entering(Stage.ASSEMBLING, now).but(admission=group.admission + 1, addresses=[])
    group = group.but(members=roles.first_members(status.ray_cluster, spec, serial))
    status = phases.say(status, Phase.PENDING, Reason.STARTING, "").but(group=group)
    return Decision(status, cautions.at_start(status, observation, runtime))


def _sizing(status: Status, spec: Spec, serial: int) -> Sizing | None:
    """Return the sizing that the job starts with. Until a Trainer says more, only divisors of its full size suit it."""
    if not spec.changes_ranks:
        return None
    old = size_of(status)
    full = old.full or spec.nodes
    shares = full if spec.elastic and spec.checkpoint and spec.checkpoint.automatic and not spec.uses_ray else None
    return Sizing(full=full, trained=old.trained, shares=shares, next_serial=serial)


def _why_unbuildable(status: Status, observation: Observation) -> str | None:
    """Build the job's children on trial, since the CRD's schema cannot see into podTemplate."""
    job = replace(observation.job, status=status)
    if job.spec.autoscales and status.ray_cluster != RayCluster.KUBERAY:
        return f"The job has run with ray.cluster: {status.ray_cluster}, which it keeps, and {NEEDS_KUBERAY}"
    records = roles.first_members(status.ray_cluster, job.spec)
    try:
        objects.shared(job, observation.settings)
        for record in {(record.role, record.group): record for record in records}.values():
            objects.pod(job, observation.settings, "trial", record)
    except ValueError as error:
        return str(error)
    except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
        return f"podTemplate does not have the shape of a pod's metadata and spec ({error!r})"
    return None
