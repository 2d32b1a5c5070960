"""Looking into a job's ranks: a shell, their stacks and their use, and the debugger of a breakpoint."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from trainyard.api.model import Json
from trainyard.client.errors import TrainyardError, Unreachable
from trainyard.client.pods.access import Access
from trainyard.client.pods.line import Line, each
from trainyard.client.ranks import Choice, node_rank_of, ranks_per_node
from trainyard.client.records import Pod
from trainyard.client.usage import RankUsage, in_record


@dataclass(frozen=True, slots=True)
class Stack:
    rank: int
    """On Ray this is the node rank."""
    place: str
    """Where the main thread stands, in the program's own code."""
    text: str
    """Every thread's stack, the innermost call first."""


def shell(access: Access, rank: int, words: list[str], tty: bool) -> int:
    """Run a shell, or the given command, with a rank's variables, and return its exit code."""
    job = access.job()
    Choice.of(job, rank)  # which refuses a rank that the job lacks
    node = rank // (ranks_per_node(job) or 1)
    with _lines(access, lambda pod: node_rank_of(pod, job) == node) as [line, *_]:
        _ask(line, "hello")
        return access.join(line.pod.name, ["shell", str(rank), *words], tty)


def stacks(access: Access, rank: int | None = None) -> list[Stack]:
    """Return where each rank stands, or one does. The ranks go on undisturbed."""
    job = access.job()

    def rank_of(pod: Pod, stack: Json) -> int:
        return (node_rank_of(pod, job) or 0) if job.spec.uses_ray else int(stack["rank"])

    with _lines(access) as lines:
        found = [
            Stack(rank_of(line.pod, stack), stack["place"], stack.get("dump", ""))
            for line, answer in zip(lines, each(lines, lambda line: _ask(line, "stacks")), strict=True)
            for stack in answer["stacks"]
        ]
    if not (chosen := [stack for stack in found if rank in (None, stack.rank)]):
        which = "no rank" if rank is None else f"no rank {rank}"
        raise TrainyardError(f"{which} of {access.name} is running Python code now: see trainyard explain")
    return sorted(chosen, key=lambda stack: stack.rank)


def usage(access: Access) -> list[RankUsage]:
    """Return what each rank uses in the next second."""
    with _lines(access) as lines:
        answers = each(lines, lambda line: list(in_record(_ask(line, "usage"), line.pod.name)))
    return [use for answer in answers for use in answer]


def debug(access: Access, rank: int | None, say: Callable[[str], None]) -> int:
    """Attach to a rank at a breakpoint. With no rank given it is the lowest, and the others are let go on.

    They would otherwise keep the debugged rank waiting in its next collective.
    """
    with _lines(access) as lines:
        waiting = _waiting(lines)
        if not (chosen := next((found for found in waiting if rank in (None, found[0])), None)):
            these = ", ".join(str(found[0]) for found in waiting)
            advice = f"These do: {these}" if waiting else "Call breakpoint() where one should"
            which = "no rank" if rank is None else f"no rank {rank}"
            raise TrainyardError(f"{which} of {access.name} waits at a breakpoint. {advice}")
        number, pid, line = chosen
        released = _release(waiting, number) if rank is None else 0
        say(f"Attached to rank {number}. c lets it go on" + f". {released} more went on already" * bool(released))
        code = access.join(line.pod.name, ["debug", str(pid)], tty=False)
        if rank is None and not released:  # they may have come later than the debugger
            with contextlib.suppress(TrainyardError):
                _release(_waiting(lines), number)
        return code


def _waiting(lines: list[Line]) -> list[tuple[int, int, Line]]:
    """Return the rank, the process id and the line of each process at a breakpoint."""
    answers = zip(lines, each(lines, lambda line: _ask(line, "breakpoints")), strict=True)
    found = [(entry["rank"], entry["pid"], line) for line, answer in answers for entry in answer["breakpoints"]]
    return sorted(found, key=lambda entry: entry[0])


def _release(waiting: list[tuple[int, int, Line]], but: int) -> int:
    others = [(pid, line) for rank, pid, line in waiting if rank != but]
    for pid, line in others:
        line.ask("release", {"pids": [pid]})
    return len(others)


def _ask(line: Line, operation: str) -> Json:
    try:
        return line.ask(operation)
    except Unreachable as error:
        advice = f"A pod that has just started, or is older than this command, needs kubectl exec {line.pod.name}"
        raise Unreachable(f"{str(error).rstrip('.')}. {advice}") from None


@contextlib.contextmanager
def _lines(access: Access, wanted: Callable[[Pod], bool] = lambda pod: True) -> Iterator[list[Line]]:
    job = access.job()
    if job.status.finished:
        raise TrainyardError(
            f"{job.name} has {job.status.phase.lower()}, and its pods have ended. To keep them next time, "
            "submit with --hold SECONDS"
        )
    if not job.spec.has_agent:
        raise TrainyardError(f"{job.name} runs its image's entrypoint without the agent: use kubectl exec")
    if not (lines := [Line(access, pod) for pod in access.pods() if wanted(pod)]):
        raise TrainyardError(f"that pod of {job.name} is not running. {job.status.reason}: {job.status.message}")
    try:
        yield lines
    finally:
        for line in lines:
            line.close()
