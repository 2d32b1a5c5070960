"""Works out why a process failed, from its exit code and the end of its error output."""

from __future__ import annotations

import re
from typing import Any

from trainyard_agent.logs.colours import without_colours
from trainyard_agent.processes import signal_name
from trainyard_agent.ray import worker_errors
from trainyard_agent.supervisor.faults.known_errors import recognise

KINDS = ("Limit", "Signal", "Error", "Communication")  # in the order of blame
MAX_MESSAGE = 2000
STALE_LINES = 30
TORCH_PREFIX = re.compile(r"^\[rank\d+\]: ?", re.MULTILINE)
# A progress bar leaves its line unfinished, so a traceback begins in the middle of that line.
BAR_BEFORE_TRACEBACK = re.compile(r"\r[^\r\n]*?(?=Traceback \(most recent call last\):\n)")
# "Original" marks a DataLoader worker's traceback. The traceback before it says only that the worker failed.
TRACEBACK = re.compile(r"^(?:Original )?Traceback \(most recent call last\):\n(?:(?: .*)?\n)*(\S.*)", re.MULTILINE)
SYNTAX_ERROR = re.compile(r"^  File .*\n(?:  .*\n){0,3}((?:Syntax|Indentation|Tab)Error: .*)", re.MULTILINE)
LAUNCHER = re.compile(r"ChildFailedError|CalledProcessError|SignalException")
COMMUNICATION = re.compile(
    r"Dist(Backend|Network|Store)Error|gloo/transport|Connection closed by peer|NCCL communicator was aborted"
    r"|ncclRemoteError|Watchdog caught collective operation timeout|Rendezvous(Connection|Closed|Timeout)Error"
    r"|\b(ActorDied|ActorUnavailable|NodeDied|OwnerDied|ObjectLost|LocalRayletDied)Error"
)
ABORT = re.compile(r"terminate called|watchdog thread terminated|Watchdog caught")


def last_exception(output: str, raised: bool) -> tuple[str, str] | None:
    """Return the line and the traceback of the exception that ended the program, or None.

    A launcher's own exception is passed over, because it says only that a child failed.
    """
    found = list(TRACEBACK.finditer(output)) or list(SYNTAX_ERROR.finditer(output))
    if not found:
        return None
    # In a command's output, the rank that failed stands among the peers that it took down.
    launched = LAUNCHER.search(found[-1][1])
    if not (raised or launched) and output.count("\n", found[-1].end()) > STALE_LINES:  # the program survived it
        return None

    def is_cause(candidate: re.Match[str]) -> bool:
        return not COMMUNICATION.search(candidate[1]) or bool(recognise("\n".join(_following(candidate))))

    match = max(reversed(found), key=lambda m: (not LAUNCHER.search(m[1]), bool(launched and is_cause(m))))
    if of_worker := worker_errors.worker_exception(output, COMMUNICATION):
        return of_worker
    following = _following(match) if not launched or COMMUNICATION.search(match[1]) else []
    return match[1].strip(), "\n".join([match[0], *following]).strip()


def _following(exception: re.Match[str]) -> list[str]:
    """Return the next few lines of the exception's message. NCCL gives the cause of its error there."""
    rest = exception.string[exception.end() : exception.end() + MAX_MESSAGE]
    return rest.partition("Traceback (most recent call last)")[0].split("\n")[1:6]


def last_words(output: str) -> str:
    """Return the last exception's line, or else the last ten lines of output."""
    exception = last_exception(_tidy(output), raised=False)
    return exception[0] if exception else "\n".join(output.splitlines()[-10:])


def _tidy(output: str) -> str:
    return TORCH_PREFIX.sub("", BAR_BEFORE_TRACEBACK.sub("\n", without_colours(output).replace("\r\n", "\n")))


def _final_error(code: int, output: str, exception: tuple[str, str] | None, last_lines: str) -> str:
    """Return the text of the error that ended the process, without source lines or errors that it lived through."""
    if exception and code == 1:
        return exception[0] + exception[1].partition(exception[0])[2]
    if code == -6 and (abort := ABORT.search(output)):  # the watchdog also aborts for its own rank's CUDA error
        return output[output.rfind("\n", 0, abort.start()) + 1 :]
    return last_lines if code > 0 else ""


def diagnose(
    code: int, output: str, out_of_memory: bool, named: dict[str, Any] | None, raised: bool = False
) -> dict[str, Any]:
    """Return a report's failure. `code` is negative for a signal, and `named` is a cause that the program gave.

    `raised` says that an exception is known to have ended the program.
    """
    if raised and code in (-6, -11):  # the process only crashed on its way out
        code = 1
    output = _tidy(output)
    exception = last_exception(output, raised)
    last_lines = "\n".join(output.strip().splitlines()[-10:])
    ending = {"signal": signal_name(-code)} if code < 0 else {"exitCode": code}

    def failure(kind: str, reason: str, summary: str, message: str, fatal: bool = False) -> dict[str, Any]:
        return dict(
            ending, kind=kind, reason=reason, summary=summary[:512], message=message[-MAX_MESSAGE:], fatal=fatal
        )

    if named := named or worker_errors.named_failure(exception):
        return failure("Error", named["reason"], f"failed: {named['message']}", named["message"], not named["retry"])
    if out_of_memory and (code in (-9, 137) or re.search("SIGKILL|signal: Killed", output)):
        return failure("Limit", "OutOfMemory", "was killed for lack of memory: raise resources.limits.memory", "")
    if found := recognise(_final_error(code, output, exception, last_lines)):
        (known, line), details = found, exception[1] if exception and code == 1 else f"{found[1]}\n{last_lines}"
        return failure("Error", known.reason, f"failed with {line}. {known.remedy}", details)
    if code == -6 and (symptom := COMMUNICATION.search(output)):  # NCCL's watchdog aborts
        what = "a collective timed out" if "collective operation timeout" in output else symptom[0]
        return failure("Communication", "CommunicationError", f"lost touch with its peers: {what}", last_lines)
    if code < 0:
        return failure("Signal", "Killed", f"was killed by {signal_name(-code)}", "" if code == -9 else last_lines)
    if exception and code == 1:
        line, traceback = exception
        if line.startswith("ray.exceptions.OutOfMemoryError"):
            return failure("Limit", "OutOfMemory", "lost a task for lack of memory: raise resources", traceback)
        if COMMUNICATION.search(line):
            return failure("Communication", "CommunicationError", f"lost touch with its peers: {line}", traceback)
        return failure("Error", "Exception", f"raised {line}", traceback)
    last = f": {last_lines.splitlines()[-1]}" if last_lines else ""
    return failure("Error", "ExitCode", f"exited with code {code}{last}", last_lines)
