"""Makes sure that all of a job's pods run the same code, though its ConfigMap or S3 object can be replaced."""

from trainyard.api.reasons import Reason
from trainyard.api.status import Phase, Status
from trainyard.controller import phases
from trainyard.controller.group import group_of, with_group
from trainyard.controller.members import Member
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Decision


def hold(status: Status, members: list[Member], observation: Observation) -> Decision:
    """Pin the code that the first pod got, and fail the job if another pod got other code."""
    brought = [member.pod.code for member in members if member.pod and member.pod.code]
    if not (brought and (code := observation.job.spec.code)):
        return Decision(status)
    pinned = group_of(status).code or brought[0]
    if all(found.digest == pinned.digest for found in brought):
        return Decision(with_group(status, code=pinned))
    source = code.uri or f"The ConfigMap {code.config_map}"
    message = (
        f"{source} has changed since the job began, and a new pod got other code. Apply the job again to go on from "
        "its checkpoint with the new code. Give each version a name of its own, or have the bucket keep versions."
    )
    return phases.finish(status, Phase.FAILED, Reason.CODE_CHANGED, message, observation.now)
