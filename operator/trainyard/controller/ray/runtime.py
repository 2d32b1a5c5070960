"""Ray's answers to the questions that the stages ask. controller/runtime.py describes each question."""

from collections.abc import Iterator

from trainyard.api import roles
from trainyard.api.failure import Fault
from trainyard.api.ray import RayCluster
from trainyard.api.reasons import Reason
from trainyard.api.spec import Spec
from trainyard.api.status import Status
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision, Prune, Subject
from trainyard.controller.pods.complaints import Obstacle
from trainyard.controller.pods.state import PodState
from trainyard.controller.ray import autoscaling, clusters, kuberay, progress, replacements
from trainyard.controller.ray.record import ray_of, with_ray
from trainyard.controller.runtime import Runtime
from trainyard.protocol.orders import Order
from trainyard.protocol.reports import ReportedProgress
from trainyard.runtimes import submitter
from trainyard.runtimes.kuberay import API_VERSION, KIND
from trainyard.runtimes.ray import saves_on_eviction

RAYLET_SECONDS = 1.0
"""Ray ends a driver with no traceback a moment before its node's raylet is gone, which is the better cause."""


class RayRuntime(Runtime):
    """A group in which one driver runs the program, and whose workers can be replaced while it does."""

    runs_ranks = False
    program = "The driver"
    how_to_save = "ray.train.report(..., checkpoint=...), early and often."

    def head(self, status: Status) -> str | None:
        return ray_of(status).head

    def begin(self, status: Status, observation: Observation) -> Status:
        return clusters.begin(status, observation)

    def adopt(self, status: Status, observation: Observation) -> Decision:
        return autoscaling.follow(kuberay.adopt(status, observation), observation, self)

    def follow_head(self, status: Status, members: list[Member]) -> Status:
        return clusters.follow_head(status, members)

    def replace(self, status: Status, leaving: list[Member]) -> Status:
        status = kuberay.dismiss(super().replace(status, leaving), leaving)
        head_leaves = any(member.role.heads for member in leaving)
        return with_ray(status, head=None, address=None) if head_leaves else status

    def order(self, status: Status, order: Order) -> Order:
        ray, runs = ray_of(status), order.action == "run"
        return order.but(
            head=ray.head,
            head_address=ray.address,
            takes_over=runs and ray.lost is not None,
            hurry=runs and ray.completed_at is not None,
        )

    def patience(self, fault: Fault, members: list[Member]) -> float:
        unexplained = (fault.failure.reason, fault.failure.exit_code) == (Reason.EXIT_CODE, 1)
        return RAYLET_SECONDS if unexplained and any(member.role.joins for member in members) else 0

    def replace_lost(self, status: Status, members: list[Member], observation: Observation) -> Decision | None:
        return replacements.replace_lost(status, members, observation, self)

    def await_replacements(self, status: Status, members: list[Member], observation: Observation) -> Decision | None:
        return replacements.await_joining(status, members, observation, self)

    def replacements_joined(self, status: Status, now: float) -> Status:
        return replacements.all_joined(status, now)

    def workers_removed(self, status: Status, now: float) -> Status:
        return replacements.workers_removed(status, now)

    def earliest_stop(self, status: Status, members: list[Member]) -> float:
        return replacements.handover_due(status, members)

    def counted_loss(self, status: Status, fault: Fault) -> Fault | None:
        return replacements.counted_loss(status, fault)

    def next_attempt(self, status: Status) -> Status:
        return with_ray(replacements.forget(status), completed_at=None)

    def merged_progress(self, status: Status, reported: list[ReportedProgress]) -> ReportedProgress | None:
        return None if reported[0].at is None else progress.merged(status, reported)

    def with_progress_time(self, status: Status, at: float | None) -> Status:
        return with_ray(status, progress_at=at)

    def await_last_reports(self, status: Status, members: list[Member], observation: Observation) -> Decision | None:
        return progress.await_last_reports(status, members, observation)

    def pod_owner(self, status: Status, observation: Observation) -> Subject | None:
        cluster = kuberay.wanted_cluster(status, observation)
        return Subject("RayCluster", cluster) if cluster else None

    def late_owner(self, status: Status, observation: Observation) -> tuple[Subject, Obstacle] | None:
        return kuberay.late_cluster(status, observation)

    def may_create(self, members: list[Member]) -> bool:
        """The driver's pod waits for KubeRay's head, since it needs KubeRay's Secret and can do nothing alone."""
        return all(member.pod and member.pod.node for member in members if member.role == roles.KUBERAY_HEAD)

    def kept_pods(self, status: Status, observation: Observation) -> set[str]:
        return kuberay.kept_pods(status, observation)

    def needs_grace(self, stray: PodState, spec: Spec) -> bool:
        """A submitter still has to hand its remote job over, and a worker may have a checkpoint to save."""
        return stray.role == roles.SUBMITTER.name or (stray.role == roles.WORKER.name and saves_on_eviction(spec))

    def prunes(self, status: Status, observation: Observation) -> tuple[Prune, ...]:
        if status.ray_cluster != RayCluster.KUBERAY:
            return ()
        return (Prune(API_VERSION, KIND, kuberay.wanted_cluster(status, observation)),)

    def location(self, spec: Spec, nodes: int) -> str:
        return (spec.ray and spec.ray.address) or super().location(spec, nodes)

    def cautions(self, status: Status, observation: Observation) -> Iterator[tuple[Reason, str]] | None:
        return _secrets_withheld(observation) if status.ray_cluster == RayCluster.EXTERNAL else None


def _secrets_withheld(observation: Observation) -> Iterator[tuple[Reason, str]]:
    if secrets := ", ".join(submitter.withheld(observation.job, observation.settings)):
        message = f"The remote job gets nothing from these Secrets, since ray.forwardSecrets is false: {secrets}"
        yield Reason.SECRETS_WITHHELD, message
