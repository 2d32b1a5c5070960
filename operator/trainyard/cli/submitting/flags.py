"""The flags of trainyard submit, and how they change a spec."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from trainyard.api.model import Json
from trainyard.api.pod_fields import amount
from trainyard.client import TrainyardError
from trainyard.runtimes.environment import literal

SECONDS = {"s": 1, "m": 60, "h": 3600}
SECRET_NAME = re.compile("(TOKEN|SECRET|PASSWORD|_KEY)$", re.IGNORECASE)
EXCLUSIVE = (
    ("local", "detach"),
    ("folder", "no_code"),
    ("module", "command"),
    *(("on", other) for other in ("name", "detach", "dry_run", "output", "hold", "max_failures")),
)


@dataclass(frozen=True)
class Flags:
    words: Sequence[str] = ()
    passed_on: int = 0
    """How many of the words came after --."""
    files: Sequence[str] = ()
    module: str | None = None
    command: bool = False
    name: str | None = None
    template: str | None = None
    nodes: int | None = None
    min_nodes: int | None = None
    spare_nodes: int | None = None
    gpus: int | None = None
    processes_per_node: int | None = None
    cpu: str | None = None
    memory: str | None = None
    image: str | None = None
    image_user: bool = False
    image_entrypoint: bool = False
    runtime: str | None = None
    env: Sequence[str] = ()
    secret: Sequence[str] = ()
    volume: Sequence[str] = ()
    pip: Sequence[str] = ()
    requirement: Sequence[str] = ()
    checkpoint: str | None = None
    checkpoint_every: str | None = None
    auto_resume: bool = False
    store: str | None = None
    artifacts: Sequence[str] = ()
    resume_if: str | None = None
    resume_arg: Sequence[str] = ()
    total_steps: int | None = None
    rerun: bool = False
    """Whether the first word names a job to go on from, and not a script."""
    preload: Sequence[str] = ()
    max_failures: int | None = None
    log_pattern: str | None = None
    queue: str | None = None
    s3_secret: str | None = None
    sync_secrets: Sequence[str] = ()
    folder: Path | None = None
    no_code: bool = False
    code_store: str | None = None
    steps: int | None = None
    """The step after which a drill's runs end."""
    hold: int | None = None
    on: str | None = None
    idle: int | None = None
    replace: bool = False
    local: bool = False
    detach: bool = False
    dry_run: bool = False
    output: str | None = None
    namespace: str | None = None
    context: str | None = None
    kubeconfig: str | None = None

    @classmethod
    def of(cls, given: dict[str, Any]) -> "Flags":
        flags = cls(**{field.name: given[field.name] for field in fields(cls) if given[field.name] is not None})
        for one, other in EXCLUSIVE:
            if getattr(flags, one) and getattr(flags, other):
                raise TrainyardError(f"--{one} and --{other.replace('_', '-')} do not go together")
        if flags.idle and not flags.on:
            raise TrainyardError("--idle is for a warm cluster: add --on NAME")
        if flags.replace and not (flags.name or flags.on or flags.files):
            raise TrainyardError("--replace needs the name of the job to replace: add --name NAME")
        if given.get("drill") and (flags.on or flags.replace or flags.hold):
            raise TrainyardError("a drill makes two jobs of its own: leave --on, --replace and --hold out")
        if bool(flags.resume_if) != bool(flags.resume_arg):
            raise TrainyardError(
                "--resume-if and --resume-arg go together: --resume-if out/ckpt.pt --resume-arg=--resume"
            )
        for word in (*flags.words, *flags.env, *flags.resume_arg):
            if re.search("[\ud800-\udfff]", word):
                raise TrainyardError(f"{os.fsencode(word)!r} is not UTF-8, and a manifest holds nothing else")
        return flags


def split(values: Sequence[str]) -> list[str]:
    """Return the distinct words of a flag that may be repeated, or may hold several words between commas."""
    return list(dict.fromkeys(word.strip() for value in values for word in value.split(",") if word.strip()))


def apply(flags: Flags, spec: Json) -> None:
    """Write the flags into the spec. A flag overrides a field, or adds to a list."""
    settings = {
        ("template",): flags.template,
        ("nodes",): flags.nodes,
        ("elastic", "minNodes"): flags.min_nodes,
        ("spareNodes",): flags.spare_nodes,
        ("gpusPerNode",): flags.gpus,
        ("processesPerNode",): flags.processes_per_node,
        ("image",): flags.image,
        ("useImageUser",): flags.image_user or None,
        ("useImageEntrypoint",): flags.image_entrypoint or None,
        ("runtime",): flags.runtime and {"pytorch": "PyTorch", "ray": "Ray"}.get(flags.runtime.lower(), flags.runtime),
        ("resources", "requests", "cpu"): _quantity("--cpu", flags.cpu),
        ("resources", "requests", "memory"): _quantity("--memory", flags.memory),
        ("resources", "limits", "memory"): flags.memory,
        ("checkpoint", "uri"): flags.checkpoint,
        ("checkpoint", "automatic"): flags.auto_resume or None,
        ("store",): flags.store,
        ("artifacts", "paths"): split(flags.artifacts) or None,
        ("artifacts", "resume", "when"): flags.resume_if,
        ("artifacts", "resume", "args"): [literal(word) for word in flags.resume_arg] or None,
        ("progress", "totalSteps"): flags.total_steps,
        ("restart", "preload"): split(flags.preload) or None,
        ("restart", "maxFailures"): flags.max_failures,
        ("restart", "holdSeconds"): flags.hold,
        ("progress", "logPattern"): flags.log_pattern,
        ("s3", "secretName"): flags.s3_secret,
        ("scheduling", "queue"): flags.queue,
    }
    for path, value in settings.items():
        if value is not None:
            _put(spec, path, value)
    if flags.checkpoint_every:
        _set_cadence(spec, flags.checkpoint_every)
    if (flags.auto_resume or flags.checkpoint_every) and "uri" not in spec["checkpoint"]:
        raise TrainyardError("--auto-resume and --checkpoint-every need a place to save to: add --checkpoint URI")
    if flags.resume_if and not spec["artifacts"].get("paths"):
        raise TrainyardError(f"{flags.resume_if} is put back only if it is kept: add --artifacts with its folder")
    _extend(spec, "env", [_variable(text) for text in flags.env], "name")
    _extend(spec, "volumes", [_volume(text) for text in flags.volume], "mountPath")
    for field, more in (("envFrom", [{"secretRef": {"name": n}} for n in split(flags.secret)]), ("pip", flags.pip)):
        if more:
            spec[field] = [*spec.get(field, []), *more]


def warnings(flags: Flags) -> Iterator[str]:
    for name in (text.partition("=")[0] for text in flags.env):
        if SECRET_NAME.search(name) and not flags.local:
            yield f"Warning: whoever can read the job can read {name}. Prefer --secret or --sync-secrets"


def _set_cadence(spec: Json, text: str) -> None:
    if not (parts := re.fullmatch(r"([0-9]{1,9}) ?([smh]?)", text)):
        raise TrainyardError(f"--checkpoint-every {text}: give a number of steps, or a time such as 90s, 5m or 1h")
    _put(spec, ("checkpoint", "everySeconds" if parts[2] else "everySteps"), int(parts[1]) * SECONDS.get(parts[2], 1))
    spec["checkpoint"].pop("everySteps" if parts[2] else "everySeconds", None)


def _put(spec: Json, path: tuple[str, ...], value: object) -> None:
    for key in path[:-1]:
        spec[key] = spec.get(key) or {}
        if not isinstance(spec := spec[key], dict):
            raise TrainyardError(f"spec.{'.'.join(path[:-1])} must be a mapping")
    spec[path[-1]] = value


def _extend(spec: Json, field: str, items: list[Json], key: str) -> None:
    if items:
        spec[field] = list({item[key]: item for item in (*spec.get(field, []), *items)}.values())


def _quantity(flag: str, text: str | None) -> str | None:
    try:
        if text is not None and amount(text) < 2**20 and flag == "--memory":
            raise ValueError(f"{text} is less than 1Mi: give a unit, as in 512Mi or 32Gi")
    except ValueError as error:
        raise TrainyardError(f"{flag}: {error}") from None
    return text


def _variable(text: str) -> Json:
    name, equals, value = text.partition("=")
    if not name or not (equals or name in os.environ):
        raise TrainyardError(f"--env {name}: give NAME=VALUE, or the name of a variable that is set here")
    return {"name": name, "value": literal(value if equals else os.environ[name])}


def _volume(text: str) -> Json:
    if not (parts := re.fullmatch(r"(configmap/)?([a-z0-9][a-z0-9.-]*):(/.*?)(:ro|:rw)?", text)):
        raise TrainyardError(f"--volume {text}: give CLAIM:/PATH or configmap/NAME:/PATH, with :ro for read-only")
    volume = {"configMap" if parts[1] else "claimName": parts[2], "mountPath": parts[3]}
    return volume | ({"readOnly": True} if parts[4] == ":ro" else {})
