"""The roles that the members of a job's group can have, and which members each kind of job has."""

from dataclasses import dataclass

from trainyard.api.group import MemberRecord
from trainyard.api.ray import MAIN_GROUP, RayCluster
from trainyard.api.reasons import Reason
from trainyard.api.spec import Spec


@dataclass(frozen=True, slots=True)
class Role:
    """What a member does in its group. The controller acts on these traits, and not on the role's name."""

    name: str
    """The value of the pod's role label."""
    title: str = "pod"
    """What messages put before the pod's name."""
    drives: bool = False
    """The job succeeds when the programs of all such members have succeeded."""
    counts: bool = False
    """The member is one of status.nodes."""
    expendable: bool = False
    """The member's pod can be replaced while the attempt goes on."""
    heads: bool = False
    """The member runs Ray's head, which the others join."""
    joins: bool = False
    """The member runs a Ray node that needs the head's address."""
    adopted: bool = False
    """KubeRay makes and names the member's pod."""
    group: str | None = None
    """The group of Ray workers that the member belongs to, unless its record names another."""
    disruptions: tuple[Reason, ...] = ()
    """Failures that the member reports, but that a cluster caused and not the program."""


TRAINER = Role("worker", drives=True, counts=True)
HEAD = Role("head", "Ray's head pod", drives=True, heads=True)
WORKER = Role("worker", "Ray's worker pod", counts=True, expendable=True, joins=True, group=MAIN_GROUP)
DRIVER = Role("driver", "the driver's pod", drives=True, joins=True)
KUBERAY_HEAD = Role("head", HEAD.title, heads=True, adopted=True)
KUBERAY_WORKER = Role("worker", WORKER.title, counts=True, expendable=True, joins=True, adopted=True, group=MAIN_GROUP)
SUBMITTER = Role(
    "submitter",
    "the submitter's pod",
    drives=True,
    counts=True,
    expendable=True,
    disruptions=(Reason.REMOTE_JOB_STOPPED, Reason.REMOTE_JOB_LOST),
)

# Each kind of job has one member in each role but the last, and then one for each node in the last role.
_ROLES: dict[RayCluster | None, tuple[Role, ...]] = {
    None: (TRAINER,),
    RayCluster.PODS: (HEAD, WORKER),
    RayCluster.KUBERAY: (DRIVER, KUBERAY_HEAD, KUBERAY_WORKER),
    RayCluster.EXTERNAL: (SUBMITTER,),
}
_BY_NAME = {cluster: {role.name: role for role in roles} for cluster, roles in _ROLES.items()}


def role_of(cluster: RayCluster | None, member: MemberRecord) -> Role:
    return _BY_NAME[cluster].get(member.role, _ROLES[cluster][-1])


def first_member(cluster: RayCluster | None, member_id: int, serial: int = 0) -> MemberRecord:
    """Return the record that a member has when its group is formed. Its rank is then its id."""
    role = _ROLES[cluster][min(member_id, len(_ROLES[cluster]) - 1)]
    return MemberRecord(id=member_id, role=role.name, group=role.group, serial=serial, rank=member_id)


def first_members(cluster: RayCluster | None, spec: Spec, serial: int = 0) -> list[MemberRecord]:
    """Return the records that the job's members start with. The workers of ray.groups come last."""
    members = [first_member(cluster, member_id, serial) for member_id in range(group_size(cluster, spec))]
    further = [group.name for group in spec.groups for _ in range(group.nodes)]
    main = len(members) - len(further)
    return members[:main] + [member.but(group=name) for member, name in zip(members[main:], further, strict=True)]


def nodes_wanted(cluster: RayCluster | None, spec: Spec) -> int:
    return 1 if cluster == RayCluster.EXTERNAL else spec.nodes + sum(group.nodes for group in spec.groups)


def group_size(cluster: RayCluster | None, spec: Spec) -> int:
    return len(_ROLES[cluster]) - 1 + nodes_wanted(cluster, spec) + (spec.spare_nodes or 0)
