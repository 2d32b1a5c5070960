"""Turns what a kubelet says of a pod that does not start into a reason and a remedy."""

from dataclasses import dataclass

from trainyard.api.reasons import Reason

IMAGE_ERRORS = {"ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError"}


@dataclass(frozen=True, slots=True)
class Obstacle:
    """Why something does not start."""

    reason: str
    message: str


def explain(reason: str, message: str) -> Obstacle:
    """Return a kubelet's complaint under a reason that says what is missing."""
    lower = message.lower()
    if reason in IMAGE_ERRORS or lower.startswith("failed to pull image"):
        return Obstacle(Reason.IMAGE_PULL_FAILED, f"{message}. Check the image's name, tag and pull secret")
    if "not found" in lower or "couldn't find key" in lower:
        for word, missing in (("secret ", Reason.SECRET_MISSING), ("configmap ", Reason.CONFIG_MAP_MISSING)):
            if word in lower:
                return Obstacle(missing, f"{message}. The job goes on once that exists in its namespace")
    return Obstacle(reason, message)
