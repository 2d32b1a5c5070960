"""What a pod takes from the user's image, and what it overrides."""

from trainyard.api.model import Json
from trainyard.api.spec import Spec
from trainyard.settings import Settings

USER_FIELDS = ("runAsUser", "runAsGroup", "runAsNonRoot")


def keeps_user(spec: Spec) -> bool:
    return bool(spec.image and spec.use_image_user)


def overridden(spec: Spec) -> list[str]:
    """Return which of its user and its entrypoint the job's own image does not get."""
    if not spec.image:
        return []
    return ["user"] * (not spec.use_image_user) + ["entrypoint"] * (spec.has_agent and not spec.use_image_entrypoint)


def security_context(spec: Spec, settings: Settings) -> Json:
    """Return the pod's security context. Its fsGroup lets any user write to what the installer made."""
    context = {"seccompProfile": {"type": "RuntimeDefault"}} | settings.pod_security_context
    return {name: value for name, value in context.items() if not (keeps_user(spec) and name in USER_FIELDS)}


def through_entrypoint(container: Json) -> Json:
    """Return the container with its command as the first arguments of the image's ENTRYPOINT."""
    rest = {name: value for name, value in container.items() if name != "command"}
    return rest | {"args": [*container["command"], *container["args"]]}


def user_of(container: Json) -> Json:
    """Return the fields of a container's security context that choose its user, so that a sidecar can share them."""
    return {key: value for key, value in container.get("securityContext", {}).items() if key.startswith("runAs")}
