"""Finds pods that have outlived an upgrade, and whose ranks would not understand those of a newer pod."""

from trainyard.api.spec import Spec
from trainyard.controller.members import Member
from trainyard.controller.runtime import Runtime


def outdated(members: list[Member], spec: Spec, runtime: Runtime) -> list[Member]:
    """Return the members that differ from the youngest pod, which is of the installed release, also after a rollback.

    A built-in trainer takes the checkpoint package from its image and not from the agent, so its image counts too.
    """
    by_image = spec.trainer and runtime.runs_ranks  # otherwise the head may have an image of its own
    releases = [
        (member.pod.created, (member.report.exchange, member.pod.image if by_image else ""), member)
        for member in members
        if member.pod and member.report and member.usable
    ]
    newest = max(((created, release) for created, release, _ in releases), default=(0, None))[1]
    return [member for _, release, member in releases if release != newest]
