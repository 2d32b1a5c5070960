"""Supervises this pod's processes in one attempt, from their start until nothing of them is left."""

from __future__ import annotations

import contextlib
import os
import signal
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from trainyard_agent import processes
from trainyard_agent.logs import relay
from trainyard_agent.logs.pattern_sink import PatternSink
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.logs.sinks import STDERR, STDOUT, Sink
from trainyard_agent.progress.step_timing import step_timing
from trainyard_agent.progress.summary import Progress
from trainyard_agent.progress.waiting import Waiting
from trainyard_agent.reporting import HANDOVER_FILE
from trainyard_agent.supervisor.faults import diagnosis
from trainyard_agent.supervisor.faults.stacks import Inspection
from trainyard_agent.supervisor.leftovers import Leftovers
from trainyard_agent.supervisor.ray_node import RayNode
from trainyard_agent.supervisor.start_rank import RankStarter

DRAIN_SECONDS = 0.25
EXIT_SECONDS = 10
RESOURCE_TRACKER, TRACKER_SECONDS = ".resource_tracker import main", 1
SHM_MANAGER = "/torch_shm_manager\0"
"""With RESOURCE_TRACKER, a part of the command line of each helper that `Attempt.clear` spares."""
UNBOUNDED_SECONDS = 1e9  # the kubelet ends the pod's grace period itself


class Process:
    """A rank, a command or a driver, with the relays of its output."""

    def __init__(self, rank: int | None, redactor: Redactor, sinks: Sequence[Sink]) -> None:
        self.rank = rank
        self.out, self.err = (relay.Relay(redactor, sinks, rank, stream) for stream in (STDOUT, STDERR))
        self.pid = 0
        self.code: int | None = None

    def drain(self, seconds: float) -> None:
        """Wait for the rest of the output, but only this long, because a grandchild may keep the pipes open."""
        deadline = time.monotonic() + seconds
        for pipe in (self.err, self.out):
            pipe.join(max(0, deadline - time.monotonic()))


class Attempt:
    def __init__(
        self,
        number: int,
        starter: RankStarter,
        folder: str,
        redactor: Redactor,
        ray: RayNode | None,
        spared: Callable[[], int | None] = lambda: None,
    ) -> None:
        """The attempt never kills the pod's Ray node, nor the process whose id `spared` returns."""
        self.number, self._ray, self._spared = number, ray, spared
        self._leftovers = Leftovers(folder)
        self._killed_at: float | None = None
        self._starter, self.folder, self._redactor = starter, folder, redactor
        self._started_at = time.monotonic()
        self._stopped_at: float | None = None
        self._inspection: Inspection | None = None
        self.progress = Progress(folder, redactor, newest_wins=ray is not None)
        self.waiting = Waiting(folder, redactor)
        self.failures: list[dict[str, Any]] = []
        self._kill_at: float | None = None
        """When the processes get SIGKILL. None until they have been asked to stop."""
        self._cleared, self._handover = False, ""
        self._oom_kills = processes.oom_kills()
        self.processes: list[Process] = []
        self.pattern_sink: PatternSink | None = None
        self.client_sink: Sink | None = None
        self.environments: dict[int | None, dict[str, str]] = {}
        """Each rank's variables. None stands for a command, a driver and a pod that starts no process."""

    def start(self, rank: int | None, environment: dict[str, str]) -> None:
        own_sinks = [sink for sink in (self.pattern_sink, self.client_sink) if sink]
        process = Process(rank, self._redactor, [*relay.pod_sinks(), *own_sinks])
        if not self.processes:
            self._started_at = time.monotonic()
        self.processes.append(process)
        try:
            process.pid = self._starter.start(environment, process.out.pipe, process.err.pipe)
        except (OSError, ValueError) as error:
            process.code = 127
            named = {"reason": "CannotStart", "message": f"cannot run the program: {error}", "retry": False}
            self._fail(process, diagnosis.diagnose(127, "", False, named))
        finally:
            os.close(process.out.pipe)
            os.close(process.err.pipe)

    @property
    def state(self) -> str:
        if self._kill_at is not None:
            return "idle" if self._cleared else "stopping"
        return "completed" if self.processes and all(process.code == 0 for process in self.processes) else "running"

    @property
    def failure(self) -> dict[str, Any] | None:
        return min(self.failures, key=lambda f: (diagnosis.KINDS.index(f["kind"]), not f["fatal"]), default=None)

    @property
    def failed_code(self) -> int | None:
        """The exit code of the process that `failure` is about, if it has exited. A negative code is a signal."""
        failure = self.failure
        return next((p.code for p in self.processes if failure and p.code and p.rank == failure["rank"]), None)

    def for_report(self) -> dict[str, Any]:
        measured = step_timing(self.progress.statuses, self._started_at, self._stopped_at or time.monotonic())
        paused = self.progress.breakpoints if self.state == "running" else []
        breakpoints = [{"rank": found["rank"], "place": found["place"]} for found in paused]
        report = self.progress.for_report()
        self.waiting.follow(report.get("progress", {}).get("step"))
        return dict(report, pace=measured, breakpoints=breakpoints, waiting=self.waiting.for_report)

    @property
    def stacks(self) -> list[dict[str, Any]] | None:
        return self._inspection.stacks if self._inspection else None

    def inspect(self) -> None:
        """Collect the ranks' stacks. Call this repeatedly until `stacks` has them."""
        self._inspection = self._inspection or Inspection(self.folder, self.progress.statuses, self._redactor)
        self._inspection.poll()

    def look(self) -> list[dict[str, Any]]:
        """Return each rank's stack for a user. This waits for the ranks, so the main thread must not call it."""
        if self._inspection:
            return self.stacks or []
        inspection = Inspection(self.folder, dict(self.progress.statuses), self._redactor, hung=False)
        while inspection.stacks is None:
            time.sleep(0.02)
            inspection.poll()
        return inspection.stacks

    def notice(self, ended: dict[int, int]) -> None:
        """Record exits and progress. Call this before `stop`, or a process that had failed would count as stopped."""
        self.progress.refresh()
        for process in self.processes:
            if process.code is None and process.pid in ended:
                process.code = ended[process.pid]
                if process.code and self._kill_at is None:
                    self._diagnose(process, process.code)
        if not self.failures:
            self._notice_raised(EXIT_SECONDS)
        if not self.failures and self._kill_at is None:
            self.progress.notice_exits()
        if self.pattern_sink and self.state == "completed":  # the last lines hold the last step
            for process in self.processes:
                process.drain(DRAIN_SECONDS)
            self.pattern_sink.finish()
            self.pattern_sink = None
            self.progress.refresh()

    def _notice_raised(self, seconds_ago: float) -> None:
        """Fail each process that raised this long ago and still lives. A thread can keep it from ever exiting."""
        for process in self.processes:
            age = self._since_raised(process)
            if process.code is None and self._kill_at is None and age is not None and age >= seconds_ago:
                self._diagnose(process, 1)

    def _since_raised(self, process: Process) -> float | None:
        raised_at = self.progress.statuses.get(process.pid, {}).get("raisedAt")
        return None if raised_at is None else time.monotonic() - raised_at

    def _diagnose(self, process: Process, code: int) -> None:
        if any(failure["rank"] == process.rank for failure in self.failures):
            return
        if process.code not in (None, -signal.SIGKILL):
            process.drain(DRAIN_SECONDS)
        output, raised = process.err.tail.decode(errors="replace"), self._since_raised(process) is not None
        pid = None if process.rank is None else process.pid
        named = self.progress.failure_named_by(pid, diagnosis.last_words(output) if code == 1 else "")
        self._fail(process, diagnosis.diagnose(code, output, processes.oom_kills() > self._oom_kills, named, raised))

    def _fail(self, process: Process, failure: dict[str, Any]) -> None:
        self.failures.append(dict(failure, rank=process.rank, at=time.time() - (self._since_raised(process) or 0)))
        relay.say(f"{'The program' if process.rank is None else f'Rank {process.rank}'} {failure['summary']}")

    def send(self, number: int) -> bool:
        """Send a signal to the attempt's processes, and return whether any is left.

        A rank's children do not get the signal, since its DataLoader workers must outlive a save. A command's whole
        process group gets it, since a shell passes nothing on.
        """
        ranks = [p.pid for p in self.processes if p.pid and p.rank is not None and p.code is None]
        groups = [-p.pid for p in self.processes if p.pid and p.rank is None]
        reached = [processes.send(target, number) for target in ranks + groups]
        return any(reached)

    def stop(self, grace_seconds: float) -> None:
        """Stop the processes. Call this repeatedly until `state` is idle. The earliest deadline of all calls counts."""
        now = time.monotonic()
        self._stopped_at = self._stopped_at or now
        if self.state == "completed" or self._cleared:
            return
        self._notice_raised(DRAIN_SECONDS)  # a newer exception is still unread, and most likely a symptom
        if self._kill_at is None and grace_seconds:
            self._ask_to_stop()
        self._kill_at = min(self._kill_at or now + grace_seconds, now + grace_seconds)
        if now >= self._kill_at or not self.send(0):
            self._cleared = self.clear()

    def _ask_to_stop(self) -> None:
        self.send(signal.SIGTERM)
        self.send(signal.SIGCONT)  # a frozen rank would hold its peers for the whole grace period, and none would save

    def note_handover(self, handover: str) -> None:
        """Tell the ranks whether their pod stays in a planned resize. Call this before they are asked to stop."""
        if handover != self._handover:
            self._handover = handover
            with contextlib.suppress(OSError):  # the ranks then save to storage
                Path(self.folder, HANDOVER_FILE).write_text(handover)

    def withdraw(self, successor: str | None, terminating: bool) -> None:
        """Stop if the pod is terminating. `successor` says whether another pod has replaced this one in the job."""
        if terminating:
            self.stop(UNBOUNDED_SECONDS)

    def clear(self) -> bool:
        """Kill all of the attempt's processes and their descendants, remove what they held, and return True when done.

        Two helpers free shared memory after their program has died, so they are left to do that. Python's resource
        tracker does it at once, and is awaited. torch's manager takes 2 s, and the next attempt need not wait for it.
        """
        if self.pattern_sink:
            self.pattern_sink.close()
        self._killed_at = self._killed_at or time.monotonic()
        survivors = {pid: words for pid, words in self._survivors().items() if SHM_MANAGER not in words}
        for pid, words in survivors.items():
            if RESOURCE_TRACKER not in words or time.monotonic() > self._killed_at + TRACKER_SECONDS:
                processes.send(pid, signal.SIGKILL)
        if not survivors:
            self._leftovers.remove()
        return not survivors

    def close(self) -> None:
        """Clear the attempt as the agent leaves, and pass on the last of its output."""
        deadline = time.monotonic() + TRACKER_SECONDS
        while not self.clear() and time.monotonic() < deadline:
            time.sleep(0.01)
            processes.reap()
        for process in self.processes:
            process.drain(5)

    def _survivors(self) -> dict[int, str]:
        """Return the command line of each of the attempt's processes, by its id."""
        spared = self._starter.parent_pid, self._ray.pid if self._ray else None, self._spared()
        return {pid: processes.command_line(pid) for pid in processes.descendants(but=spared)}
