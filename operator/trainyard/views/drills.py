"""Judging a drill from what the ranks of its two runs have printed. trainyard_checkpoint/drill.py prints it."""

import contextlib
import re
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

LINE = re.compile(r"trainyard-drill (\{.*\})\s*$")


class Note(BaseModel):
    event: Literal["step", "kill", "resumed", "began"]
    attempt: int
    rank: int
    time: float
    loop: int = 0
    """Which of the program's successive Checkpointers the note is about."""
    step: int = 0
    parts: dict[str, int] = Field(default_factory=dict)
    source: str = ""
    weights: int | None = None
    """A digest of the weights from which a program without a Checkpointer begins an attempt."""


class Difference(NamedTuple):
    step: int
    parts: list[str]
    ranks: list[int]


@dataclass(frozen=True, slots=True)
class Verdict:
    killed_at: int
    resumed_at: int | None
    """None if the second attempt began from weights that the first never had."""
    source: str
    seconds: float | None
    """From the kill until its step was done again."""
    compared: int
    """How many steps after the kill were compared."""
    difference: Difference | None
    """The first difference that the kill has caused."""
    unrepeatable: Difference | None
    """The first difference between the two runs before the kill."""
    last_steps: tuple[int, int]

    @property
    def exact(self) -> bool:
        same_length = self.last_steps[0] == self.last_steps[1]
        return bool(self.resumed_at) and same_length and not (self.difference or self.unrepeatable)


Steps = dict[tuple[int, int, int], Note]
"""Notes by loop, step and rank."""


@dataclass(slots=True)
class Run:
    notes: list[Note] = field(default_factory=list)

    def take(self, line: str) -> bool:
        """Keep the note in a line of the log, and return whether it had one."""
        with contextlib.suppress(ValidationError):
            if found := LINE.search(line):
                self.notes.append(Note.model_validate_json(found[1]))
                return True
        return False

    def first(self, event: str, attempt: int = 1) -> Note | None:
        return next((n for n in self.notes if (n.event, n.attempt, n.rank) == (event, attempt, 0)), None)

    def steps(self, attempt: int, offset: int = 0) -> Steps:
        notes = (note for note in self.notes if (note.event, note.attempt) == ("step", attempt))
        return {(note.loop, note.step + offset, note.rank): note for note in notes}

    @property
    def middle_step(self) -> int | None:
        """The step at which to kill, or None if the first loop has fewer than two."""
        steps = sorted(step for loop, step, rank in self.steps(1) if (loop, rank) == (0, 0))
        return steps[(len(steps) - 1) // 2] if len(steps) > 1 else None


def judge(whole: Run, killed: Run, kill: Note, cut_at: int | None = None) -> Verdict:
    """Compare the runs. With `cut_at`, each attempt was ended at that step of its own count."""
    expected, before = whole.steps(1), killed.steps(1)
    resumed_at, source, offset = _resumption(killed, before)
    after = killed.steps(2, offset)
    unrepeatable = _first_difference(expected, before)
    # Where the program does not repeat itself, only the steps that were done twice can show what the kill has changed.
    reference = before if unrepeatable else expected
    past = min((note.time for (_, step, rank), note in after.items() if step >= kill.step and not rank), default=None)
    return Verdict(
        killed_at=kill.step,
        resumed_at=resumed_at,
        source=source,
        seconds=past and past - kill.time,
        compared=len({key[:2] for key in after.keys() & reference.keys()}),
        difference=_first_difference(reference, after) if resumed_at is not None else None,
        unrepeatable=unrepeatable,
        last_steps=(max(expected)[1], min(max(after, default=(0, 0))[1], cut_at or 2**63)),
    )


def _resumption(killed: Run, before: Steps) -> tuple[int | None, str, int]:
    """Return the step that the second attempt went on from, from where, and what to add to its steps' numbers."""
    if not (began := killed.first("began", 2)):
        resumed = killed.first("resumed", 2)
        return (resumed.step, resumed.source, 0) if resumed and resumed.step else (0, "", 0)
    same = [step for (_, step, rank), note in before.items() if not rank and note.parts["weights"] == began.weights]
    if same:
        return max(same), "the program's own files", max(same)
    first = killed.first("began")
    return (0 if first and first.weights == began.weights else None), "", 0


def _first_difference(expected: Steps, found: Steps) -> Difference | None:
    differing = {
        key: parts
        for key in expected.keys() & found.keys()
        if (parts := [name for name, digest in expected[key].parts.items() if found[key].parts.get(name) != digest])
    }
    if not differing:
        return None
    first = [key for key in sorted(differing) if key[:2] == min(differing)[:2]]
    return Difference(
        first[0][1], list(dict.fromkeys(p for key in first for p in differing[key])), [k[2] for k in first]
    )


def sentences(verdict: Verdict) -> list[str]:
    said = [_cost(verdict)]
    if found := verdict.unrepeatable:
        said.append(
            f"Two runs differ even with no fault, {_where(found)}. Seed the program, and use deterministic kernels."
        )
    if verdict.resumed_at == 0:
        said.append(
            "The job does not resume: it found no saved state. Check that it saves before that step, and loads."
        )
    elif found := verdict.difference:
        said.append(f"The job does not resume exactly. It differs {_where(found)}.")
        said.append(
            "Check that the saved state has all that a step depends on: the data's position, schedulers, generators."
        )
    elif verdict.resumed_at is None:
        said.append("The job does not resume exactly: it went on from weights that it had at none of its steps.")
    elif verdict.last_steps[0] != verdict.last_steps[1]:
        said.append("The killed run ended at step {1}, and the unbroken one at step {0}.".format(*verdict.last_steps))
    elif verdict.unrepeatable:
        said.append(f"The {verdict.compared} step(s) that were done again gave the same state as the first time.")
    else:
        said.append(f"The job resumes exactly: all {verdict.compared} steps after the kill equal the unbroken run's.")
    return said


def _cost(verdict: Verdict) -> str:
    killed = f"Rank 0 was killed after step {verdict.killed_at}."
    if verdict.resumed_at is None:
        return killed
    start = f"went on from step {verdict.resumed_at} in {verdict.source}" if verdict.resumed_at else "began again"
    time = f", and was back at that step after {verdict.seconds:.1f} s" if verdict.seconds else ""
    return f"{killed} The job {start}, did {verdict.killed_at - verdict.resumed_at} step(s) again{time}."


def _where(difference: Difference) -> str:
    ranks = ", ".join(map(str, difference.ranks[:8])) + " and more" * (len(difference.ranks) > 8)
    return f"first at step {difference.step}, in {', '.join(difference.parts)} of rank {ranks}"
