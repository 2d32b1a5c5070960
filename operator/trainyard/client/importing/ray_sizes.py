"""How many workers each of a RayJob's groups has, and which group becomes the main workers."""

from dataclasses import dataclass, replace

from trainyard.api.ray import MAX_GROUPS
from trainyard.api.size import MAX_NODES
from trainyard.api.spec import MAX_QUEUED_GROUPS
from trainyard.client.importing import pods
from trainyard.client.importing.fields import Field

_UNBOUNDED = 2**31 - 1
"""KubeRay's default maxReplicas."""
_COUNTS = ("replicas", "minReplicas", "maxReplicas")
_FIXED = "without enableInTreeAutoscaling the group has a fixed size"
_QUEUED = "Kueue admits a fixed number of pods, so the group has a fixed size"


@dataclass(frozen=True, slots=True)
class Workers:
    """Pods of one worker group."""

    group: Field
    least: int
    most: int
    idle_seconds: int | None = None

    @property
    def autoscales(self) -> bool:
        return self.most > self.least


@dataclass(frozen=True, slots=True)
class Plan:
    main: list[Field]
    """The groups that become the main workers. All have the same template."""
    nodes: int
    others: list[Workers]
    """What becomes ray.groups."""


def plan(cluster: Field, queued: bool) -> Plan | None:
    """Divide the cluster's workers between the main workers and ray.groups. Return None if it has no workers."""
    if not (found := _workers(cluster, queued)):
        return None
    chosen = max(found, key=_claim_to_be_main)
    template = chosen.group["template"].value
    main = [
        each for each in found if each is chosen or (not each.autoscales and each.group["template"].value == template)
    ]
    others = [each for each in found if each not in main]
    nodes = sum(each.least for each in main)
    if not nodes:
        chosen.group["minReplicas"].remark("one of these workers always runs: a job has at least one main worker")
    if chosen.most > (fixed := chosen.least if nodes else 1):  # main workers cannot autoscale
        others.insert(0, replace(chosen, least=0, most=chosen.most - fixed))
    others = _within_worker_limit(_within_group_limit(others, queued))
    if any(each.autoscales for each in others):
        cluster["enableInTreeAutoscaling"].remark("kept as maxNodes in ray.groups, which needs KubeRay in the cluster")
    return Plan([each.group for each in main], nodes or 1, others)


def _workers(cluster: Field, queued: bool) -> list[Workers]:
    """Return the groups that can have a worker, and drop the others."""
    switch, options = cluster["enableInTreeAutoscaling"], cluster["autoscalerOptions"]
    groups = [group for group in cluster["workerGroupSpecs"].items() if not group["suspend"].flag()]
    if not switch.flag():
        none_starts = not any(map(_replicas_at_start, groups))
        found = [_fixed(group, _FIXED, needed=none_starts and bool(group["maxReplicas"].value)) for group in groups]
        options.drop("it has no effect without enableInTreeAutoscaling")
    elif queued:
        found = [_fixed(group, _QUEUED, needed=_bounds(group)[1] > 0) for group in groups]
        switch.drop("Kueue admits a fixed number of pods: import the job without its queue label to autoscale")
        options.drop("a job in a Kueue queue does not autoscale")
    else:
        idle_seconds = options["idleTimeoutSeconds"].count()
        found = [_autoscaled(group, idle_seconds) for group in groups]
    for key, option in options.entries().items():
        if key != "idleTimeoutSeconds":
            option.drop("Trainyard configures the autoscaler")
    kept = [each for each in found if each.most]
    for group in set(cluster["workerGroupSpecs"].items()) - {each.group for each in kept}:
        group.drop("it is suspended" if group["suspend"].value else "it has no replicas")
    return kept


def _bounds(group: Field) -> tuple[int, int]:
    least, most = group["minReplicas"].count() or 0, group["maxReplicas"].count()
    most = _UNBOUNDED if most is None else most
    return min(least, most), most


def _replicas_at_start(group: Field) -> int:
    least, most = _bounds(group)
    return min(max(group["replicas"].count() or 0, least), most)


def _hosts(group: Field) -> int:
    return group["numOfHosts"].count() or 1


def _fixed(group: Field, reason: str, needed: bool = False) -> Workers:
    """Return a group at the size it starts with. One that starts empty gets a worker if it is `needed`."""
    replicas = _replicas_at_start(group)
    if needed and not replicas:
        replicas, reason = 1, f"one worker is assumed: {reason}"
    for key in _COUNTS:
        if group[key].value != replicas:
            group[key].drop(reason)
    group["idleTimeoutSeconds"].drop(reason)
    return Workers(group, replicas * _hosts(group), replicas * _hosts(group))


def _autoscaled(group: Field, default_idle_seconds: int | None) -> Workers:
    least, most = _bounds(group)
    if least == most:
        return _fixed(group, f"the group's bounds allow only {most}")
    if _replicas_at_start(group) > least:
        group["replicas"].drop("the group starts with its fewest workers, and grows when tasks wait")
    if _hosts(group) > 1:
        group["numOfHosts"].remark("it multiplies the group's bounds, but workers come and go one by one")
    idle = group["idleTimeoutSeconds"].count()
    return Workers(group, least * _hosts(group), most * _hosts(group), default_idle_seconds if idle is None else idle)


def _claim_to_be_main(workers: Workers) -> tuple[int, ...]:
    """Rank a group. The main workers always run, so a group that may be empty comes last, and more so with GPUs."""
    resources = pods.main_container(workers.group["template"])["resources"]
    has_gpus = any(
        name.endswith("/gpu") and count.value not in (0, "0")
        for kind in ("requests", "limits")
        for name, count in resources[kind].entries().items()
    )
    if workers.least:
        return True, has_gpus, not workers.autoscales, workers.least
    return False, not has_gpus, _replicas_at_start(workers.group)


def _within_group_limit(groups: list[Workers], queued: bool) -> list[Workers]:
    limit = MAX_QUEUED_GROUPS if queued else MAX_GROUPS
    for each in groups[limit:]:
        each.group.drop(f"a job {'in a Kueue queue ' * queued}may have {limit} groups beside its main workers")
    return groups[:limit]


def _within_worker_limit(groups: list[Workers]) -> list[Workers]:
    """Lower the highest ceilings evenly until the groups have MAX_NODES workers together."""
    if (needed := sum(each.least + each.autoscales for each in groups)) > MAX_NODES:
        raise ValueError(f"its further worker groups need {needed:,} workers, and may have {MAX_NODES:,} together")
    room, ceilings = MAX_NODES - sum(each.least for each in groups), {}
    for index, each in enumerate(sorted(groups, key=lambda each: each.most - each.least)):
        growth = min(each.most - each.least, room // (len(groups) - index))
        ceilings[each], room = each.least + growth, room - growth
        if ceilings[each] < each.most:
            reason = f"the groups may have {MAX_NODES:,} workers together"
            each.group["maxReplicas"].remark(f"maxNodes is {ceilings[each]}, as {reason}: set the most that you want")
    return [replace(each, most=ceilings[each]) for each in groups]
