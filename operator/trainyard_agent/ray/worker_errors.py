"""Finds a Ray worker's own exception inside the one that ended the driver.

Ray Core, Data, Train and Tune each wrap it in errors of their own. This reads the driver's output, so it also works for
a command and on an external cluster.
"""

from __future__ import annotations

import os
import re
from typing import Any, NamedTuple

HEADING = "Traceback (most recent call last):\n"
MAX_LINE = 350  # of the exception's first line, so that the place still fits into a summary
MAX_TRACEBACK = 1900

FROM_WORKER = re.compile(r"^\([^\n]{0,300}?pid=\d+[^)\n]{0,80}\) .*\n?", re.MULTILINE)
TRAIN_ERROR = re.compile(r"^ray\.train\.[\w.]*(?:WorkerGroup|Controller)Error: .*\n", re.MULTILINE)
TRAIN_RANKS = re.compile(r"^\[Rank (\d+)[\d,]* Error Snippet\]:\n", re.MULTILINE)
# A worker's traceback ends with a line break of its own, so one more blank line stands before the driver's next.
QUOTED_TRACEBACK = re.compile(r"(?:Snippet\]:|\S\n\n(?:During handling|The above exception) .*\n)\nTraceback \(")
TASK_ERROR = re.compile(r"^ray\.exceptions\.(?:RayTaskError|\w+: The actor died because of an error raised)", re.M)
TUNE_ERROR = re.compile(r"^(?:ray\.tune\.[\w.]*TuneError: \('Trials did not|RuntimeError: No best trial)", re.M)
TUNE_TRIAL = re.compile(rf"Trial task failed for trial (\S+)\n{re.escape(HEADING)}")
TUNE_LOG_LINE = re.compile(r"^\d{4}-\d\d-\d\d [\d:,]+\t", re.MULTILINE)
FRAME = re.compile(r'  File "(.*)", line (\d+)')
EXCEPTION = re.compile(r"[A-Za-z_][\w.<>]*(?::|$)")
WRAPPER = re.compile(r"ray\.(?:exceptions\.RayTaskError|[\w.]*(?:UserCodeException|StartTraceback))")
LIBRARY = re.compile(r"/(?:site|dist)-packages/|/lib/python3\.\d+/|^python/ray/|^<")
UNSHARED = re.compile(r"Unable to set up cluster storage|read/write access to the configured storage path")


class Raised(NamedTuple):
    line: str
    """The exception's type, and the first line of its message."""
    place: str
    """A file and a line, or nothing for a worker that died."""
    traceback: str


def worker_exception(output: str, symptom: re.Pattern[str]) -> tuple[str, str] | None:
    """Return the worker's exception, as a line that says where it was raised and as a traceback.

    The result is None if the last exception is the driver's own. `symptom` matches errors that a peer's failure causes.
    """
    output = FROM_WORKER.sub("", output)
    last = output.rpartition(f"\n{HEADING}")[2]
    if snippets := _train_error(output):
        raised, who = _first_to_fail(snippets, symptom)
    elif TASK_ERROR.search(last):
        raised, who = _innermost(last), "a Ray worker"
    elif TUNE_ERROR.search(last) and len(trials := TUNE_TRIAL.split(output)) > 1:
        raised, who = _innermost(TUNE_LOG_LINE.split(trials[-1])[0]), f"Ray Tune's trial {trials[-2][:80]}"
    else:
        return None
    if not raised:
        return None
    line = raised.line if len(raised.line) <= MAX_LINE else f"{raised.line[:MAX_LINE]}..."
    where = f"in {who}, at {raised.place}" if raised.place else f"in {who}"
    return f"{line} ({where})", raised.traceback


def named_failure(exception: tuple[str, str] | None) -> dict[str, Any] | None:
    """Return the cause as a JobError would name it, if a worker could not see the folder that Ray saves to."""
    if not exception or not UNSHARED.search(exception[0]):
        return None
    # A submitter holds the job's variables under a prefix.
    has_uri = any(name.endswith("TRAINYARD_CHECKPOINT_URI") for name in os.environ)
    advice = (
        "Both checkpoint.uri and any storage_path in the script must be on S3 or on a claim in volumes. "
        "The Warning RayStorageUnusable tells if checkpoint.uri was passed over"
        if has_uri
        else "Set checkpoint.uri to S3 or to a folder on a claim in volumes, and leave storage_path out of the script"
    )
    message = f"Ray's workers cannot save a checkpoint in a folder that only the driver's node has. {advice}"
    return {"reason": "CheckpointNotShared", "message": message, "retry": has_uri}  # S3 may only have been away


def _train_error(output: str) -> str | None:
    """Return the message of Ray Train's error, unless the driver raised another after it."""
    _, *messages = TRAIN_ERROR.split(output)
    if messages and messages[-1].count(f"\n{HEADING}") <= len(QUOTED_TRACEBACK.findall(messages[-1])):
        return messages[-1]
    return None


def _first_to_fail(message: str, symptom: re.Pattern[str]) -> tuple[Raised | None, str]:
    """Choose among the ranks in Ray Train's error: one that raised, else one that died, else one that lost its peer."""
    whole, *parts = TRAIN_RANKS.split(message)
    snippets = {f"Ray Train's rank {parts[at][:9]}": parts[at + 1] for at in range(0, len(parts), 2)}
    found = [
        (raised, who)
        for who, snippet in (snippets or {"Ray Train's controller": whole}).items()
        if (raised := _innermost(snippet) or _without_traceback(snippet))
    ]
    return min(found, key=lambda it: (bool(symptom.search(it[0].line)), bool(it[0].place)), default=(None, ""))


def _innermost(text: str) -> Raised | None:
    """Return the last exception in the text that is no wrapper of Ray's, with the frames that lead to it."""
    lines, first_frame, found = text.split("\n"), None, None
    for number, line in enumerate(lines):
        if first_frame is None and FRAME.match(line):
            first_frame = number
        elif first_frame is not None and not line.startswith(" "):
            if EXCEPTION.match(line) and not WRAPPER.match(line):
                found = first_frame, number
            first_frame = None
    if not found:
        return None
    frames, line = lines[found[0] : found[1]], lines[found[1]]
    places = [frame for frame in map(FRAME.match, frames) if frame]
    path, number_in_file = ([place for place in places if not LIBRARY.search(place[1])] or places)[-1].groups()
    message = "\n".join(lines[found[1] : found[1] + 6]).partition("\n\n")[0].rstrip()[: MAX_TRACEBACK // 2]
    stack = "\n".join(frames)[len(message) - MAX_TRACEBACK :]
    return Raised(line, f"{os.path.basename(path)}:{number_in_file}"[-60:], f"{HEADING}{stack}\n{message}")


def _without_traceback(snippet: str) -> Raised | None:
    """Describe a worker that died, or whose traceback Ray Train cut. The snippet's last line says most."""
    if not (snippet := snippet.strip()):
        return None
    if "running low on memory" in snippet:
        kind = "ray.exceptions.OutOfMemoryError"
    elif "The actor died" in snippet:
        kind = "ray.exceptions.ActorDiedError"
    else:
        kind = "ray.train.TrainingFailedError"
    return Raised(f"{kind}: {snippet.splitlines()[-1]}", "", snippet[-MAX_TRACEBACK:])
