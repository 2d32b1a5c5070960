"""What tells the runs of a sweep apart: the settings in which jobs of one program differ."""

import itertools
from collections.abc import Iterator, Sequence

from trainyard.client import Job

COMPARED = ("template", "nodes", "gpusPerNode", "processesPerNode", "image")


def differences(jobs: Sequence[Job]) -> list[str]:
    """Return for each job its settings that not all jobs with the same program share, as in "lr=0.01 nodes=2"."""
    owns = [dict(settings(job)) for job in jobs]
    shared: dict[object, set[tuple[str, str]]] = {}
    for job, own in zip(jobs, owns, strict=True):
        shared.setdefault(_program(job), set(own.items())).intersection_update(own.items())
    return [
        " ".join("=".join(filter(None, item)) for item in own.items() if item not in shared[_program(job)])
        for job, own in zip(jobs, owns, strict=True)
    ]


def _program(job: Job) -> object:
    spec = job.spec
    return spec.script, spec.module, spec.command and spec.command[0], spec.trainer and tuple(spec.trainer.to_json())


def settings(job: Job) -> Iterator[tuple[str, str]]:
    spec = job.spec
    yield from _options([*(spec.command or [])[1:], *(spec.args or [])])
    yield from ((variable.name, variable.value) for variable in spec.env or [] if variable.value is not None)
    fields = spec.to_json()
    for parameters in fields.get("trainer", {}).values():
        yield from ((name, str(value)) for name, value in parameters.items())
    yield from ((name, str(fields[name])) for name in COMPARED if name in fields)


def _options(words: list[str]) -> Iterator[tuple[str, str]]:
    """Pair each flag with its value, whether it is written --lr 0.1, --lr=0.1 or lr=0.1."""
    taken = False
    for word, following in itertools.zip_longest(words, words[1:], fillvalue="--"):
        name, equals, value = word.partition("=")
        if taken:
            taken = False
        elif _is_flag(word) and not equals and not _is_flag(following):
            taken = True
            yield name.lstrip("-"), following
        else:
            yield (name.lstrip("-"), value) if equals else (word, "")


def _is_flag(word: str) -> bool:
    return word.startswith("-") and not word[1:2].isdigit()
