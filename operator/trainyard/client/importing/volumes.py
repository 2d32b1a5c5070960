"""Converting those of a pod's volumes that the spec's own fields can express."""

from trainyard.api.model import Json

SHARED_MEMORY = "/dev/shm"
_MOUNT_OPTIONS = {"name", "mountPath", "subPath", "readOnly"}


def typed_volumes(pod: Json, mounts: list[Json]) -> tuple[Json, list[Json], list[Json]]:
    """Return the fields `volumes` and `sharedMemory`, and the volumes and mounts that are left for podTemplate."""
    others = [*pod.get("containers", []), *pod.get("initContainers", [])]
    shared = [mount["name"] for container in others for mount in container.get("volumeMounts", [])]
    fields: Json = {"volumes": []}
    left = []
    for volume in pod.get("volumes", []):
        own = [mount for mount in mounts if mount.get("name") == volume["name"]]
        plain = own and volume["name"] not in shared and all(_is_plain(mount) for mount in own)
        source = {key: value for key, value in volume.items() if key != "name"}
        if plain and (typed := _source(source)):
            options = [{key: value for key, value in mount.items() if key != "name"} for mount in own]
            fields["volumes"] += [
                typed | each | ({"readOnly": True} if "readOnly" in typed else {}) for each in options
            ]
        elif plain and own == [{"name": volume["name"], "mountPath": SHARED_MEMORY}] and _is_memory(source):
            fields["sharedMemory"] = source["emptyDir"].get("sizeLimit")
        else:
            left.append(volume)
            continue
        mounts = [mount for mount in mounts if mount not in own]
    return fields, left, mounts


def _is_plain(mount: Json) -> bool:
    return mount.keys() <= _MOUNT_OPTIONS and mount["mountPath"].startswith("/")


def _source(source: Json) -> Json | None:
    match source:
        case {"persistentVolumeClaim": {"claimName": name, **options}, **rest} if not rest:
            if options in ({}, {"readOnly": False}):
                return {"claimName": name}
            if options == {"readOnly": True}:
                return {"claimName": name, "readOnly": True}
        case {"configMap": {"name": name, **options}, **rest} if not (options or rest):
            return {"configMap": name}
    return None


def _is_memory(source: Json) -> bool:
    match source:
        case {"emptyDir": {"medium": "Memory", **options}, **rest}:
            return not rest and options.keys() <= {"sizeLimit"}
    return False
