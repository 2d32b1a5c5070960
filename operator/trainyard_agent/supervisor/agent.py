"""PID 1 of a training pod: starts and stops its ranks as the operator orders, and reports their state."""

from __future__ import annotations

import contextlib
import os
import select
import shutil
import signal
import time
from typing import Any

from trainyard_agent import processes
from trainyard_agent.logs import relay
from trainyard_agent.logs.pattern_sink import PatternSink
from trainyard_agent.logs.redaction import Redactor
from trainyard_agent.progress import kubeflow
from trainyard_agent.progress.summary import MAX_REPORTED_WARNINGS
from trainyard_agent.store.history_sink import HistorySink
from trainyard_agent.supervisor import control_socket
from trainyard_agent.supervisor.attempt import Attempt
from trainyard_agent.supervisor.calls.calls import Calls
from trainyard_agent.supervisor.channel import Channel
from trainyard_agent.supervisor.debugging import Debugging
from trainyard_agent.supervisor.external_attempt import ExternalAttempt
from trainyard_agent.supervisor.keeping import Keeping
from trainyard_agent.supervisor.launch import Launch
from trainyard_agent.supervisor.memory_volume import MemoryVolume
from trainyard_agent.supervisor.orders import Order
from trainyard_agent.supervisor.pod_setup.pod_checks import PodChecks
from trainyard_agent.supervisor.pod_setup.requirements import Requirements
from trainyard_agent.supervisor.probes import Probes
from trainyard_agent.supervisor.ray_node import RayNode
from trainyard_agent.supervisor.s3_keys import S3Keys
from trainyard_agent.supervisor.start_rank import RankStarter
from trainyard_agent.supervisor.usage import Usage

POLL_SECONDS = 0.25
HURRIED_POLL_SECONDS = 0.02
LAST_REPORT_SECONDS = 20
"""How long a terminated agent waits for the job's status to show its last report. A failover takes less."""
REMOVED_SECONDS = 30
"""How long the agent carries on after the operator has said that this pod is no longer a member of the job."""
FLUSH_SECONDS = 5
EXCHANGE = 6
"""The version of what ranks send each other through trainyard_checkpoint. Raise it whenever that changes: the
operator keeps pods of different versions out of one attempt."""
CAPABILITIES = ("rank-in-order", "store", "memory", "probes", "resizes", "calls")
"""What this agent understands beyond the first release's orders. The operator gives it no other kinds of order."""
PASSED_ON = (signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2)


class Agent:
    """The main loop: collect exits, obey the order, report, and sleep until something happens."""

    def __init__(self, launch: Launch, history: HistorySink | None) -> None:
        self._launch = launch
        self._as_made = launch
        """The launch with the placement that the pod was made for."""
        self._redactor = Redactor(os.environ)
        self._kubeflow = kubeflow.Server(os.environ["TRAINYARD_RUN"])
        self._kubeflow.announce()
        self._keys = S3Keys()
        self._wake_reader, self._wake_writer = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self._keeping = history and Keeping(history, self._redactor, self._wake)
        if self._keeping:
            self._kubeflow.on_step = self._keeping.record
        self._memory, self._probes = MemoryVolume(), Probes(self._wake)
        self._starter = RankStarter(launch, self._redactor)
        self._requirements = Requirements(launch, self._redactor)
        self._checks = PodChecks(launch, self._redactor)
        self._ray = RayNode(launch, self._redactor) if launch.runs_ray else None
        self._calls = Calls(launch, self._starter, self._redactor, self._wake) if launch.idle_seconds else None
        self._prepare(Order())  # before the channel, because the warm parent's imports take longest
        self._channel = Channel(self._wake, expects_placement=not launch.role, reports_first=launch.moves)
        self._awaits_imports = launch.moves
        """Whether the first order is still to come. It names what a spare must import before it counts as ready."""
        self._attempt: Attempt | None = None
        self._started_by = Order()
        self._number = 0
        """The number of the last attempt that was started or stopped here. No attempt is started twice."""
        self._terminating = False
        self._leave_by: float | None = None
        self._last_state: dict[str, Any] = {}
        """The fields of the last report whose change is worth a report at once."""

    def run(self) -> int:
        signal.set_wakeup_fd(self._wake_writer, warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, *PASSED_ON):
            signal.signal(number, self._on_signal)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGTERM])
        self._publish()
        self._channel.start()
        usage = Usage(lambda: self._attempt, runs_ranks=not self._launch.role)
        if self._keeping:
            usage.record_to(self._keeping.record)
        operations = {"usage": usage.look, **Debugging(lambda: self._attempt, lambda: self._launch).operations}
        control_socket.serve({**operations, **(self._calls.operations if self._calls else {})})
        while True:
            ended = processes.reap()
            for part in (self._requirements, self._checks, self._starter, self._ray, self._attempt, self._calls):
                if part:
                    part.notice(ended)
            self._obey(order := self._channel.order)
            if self._calls:
                self._calls.follow(order, self._attempt, self._start_processes, self._set_up)
            if self._keeping:
                self._keeping.follow(order, self._attempt, self._on_its_own)
            self._publish()
            if self._may_leave():
                return self._leave()
            hurried = self._state == "stopping" or self._terminating or self._channel.order.inspect
            poll = HURRIED_POLL_SECONDS if hurried else POLL_SECONDS
            awaited = [self._wake_reader, *self._starter.awaited, *(self._ray.awaited if self._ray else ())]
            if self._wake_reader in select.select(awaited, [], [], poll)[0]:
                os.read(self._wake_reader, 4096)

    def _wake(self) -> None:
        with contextlib.suppress(BlockingIOError):
            os.write(self._wake_writer, b"\0")

    def _on_signal(self, number: int, _: object) -> None:
        if number in (signal.SIGTERM, signal.SIGINT):
            self._terminating = True
        elif number in PASSED_ON and self._attempt:
            self._attempt.send(number)

    @property
    def _current(self) -> Attempt | None:
        """The last attempt that was started, unless the operator has since told this pod to stop a later one."""
        return self._attempt if self._attempt and self._attempt.number == self._number else None

    @property
    def _state(self) -> str:
        state = self._attempt.state if self._attempt else "idle"
        state = "idle" if state == "completed" and not self._current else state
        preparing = self._starter.preparing or self._awaits_imports or not self._set_up
        return "preparing" if state == "idle" and preparing else state

    @property
    def _set_up(self) -> bool:
        return self._requirements.done and (not self._ray or self._ray.up)

    def _has_artifacts(self, order: Order) -> bool:
        return not self._keeping or self._keeping.is_ready(order)

    def _prepare(self, order: Order, between_attempts: bool = True) -> None:
        """Once pip has finished, start whichever of the GPU check, the Ray node and the warm parent is due."""
        if not self._requirements.done:
            return
        self._checks.prepare()
        # A Ray node that replaces a lost one gets tasks as soon as it has joined, so its files must come first.
        has_files = self._has_artifacts(order) and not (self._calls and self._calls.supplies.awaited)
        if self._ray and (self._ray.pid or order.action != "run" or has_files):
            self._ray.obey(order)
        if between_attempts:
            self._starter.prepare()

    @property
    def _removed(self) -> bool:
        since = self._channel.removed_at
        return since is not None and time.monotonic() > since + REMOVED_SECONDS

    @property
    def _on_its_own(self) -> bool:
        """Whether the pod is ending, and the operator will not tell it what to do with its files."""
        unheard = self._leave_by is not None and time.monotonic() >= self._leave_by and not self._channel.recorded
        return self._channel.removed_at is not None or unheard

    def _obey(self, order: Order) -> None:
        action, number, attempt = order.action, order.attempt, self._attempt
        if attempt:
            attempt.note_handover("" if self._terminating else order.handover)
            attempt.withdraw(self._channel.successor, self._terminating)
            if action == "exit" or self._removed or number > attempt.number:
                attempt.stop(0)
            elif action == "stop" and number == attempt.number:
                attempt.stop(order.grace_seconds)
            elif order.inspect and number == attempt.number:
                attempt.inspect()
        self._place(order)
        self._probes.follow(order.peers)
        if not self._terminating:
            self._learn(order)
            self._prepare(order, between_attempts=self._state == "preparing")
        self._awaits_imports = self._awaits_imports and not order.tag
        startable = self._set_up and not self._terminating and self._has_artifacts(order)
        if action == "stop":
            self._number = max(self._number, number)
        elif action == "run" and number > self._number and startable and (not attempt or attempt.clear()):
            self._start(order)

    def _learn(self, order: Order) -> None:
        """Let the starter learn a cold attempt's imports, or end warm starts if one may have done harm."""
        attempt, starter = self._attempt, self._starter
        failure = attempt and attempt.failure
        if order.frugal:
            starter.stop_learning("the job has run out of memory")
        elif attempt and self._calls:  # a warm cluster's programs are short, and often fail early by their own doing
            starter.learn(attempt.progress.has_stepped, over=attempt.state != "running")
        elif attempt and failure and starter.forked and not attempt.progress.has_stepped and _is_own(failure):
            starter.stop_learning("a warm start has failed before its first step")
        elif attempt and self._state == "running":
            starter.learn(attempt.progress.has_stepped)
        elif not attempt and order.action == "wait" and self._requirements.done:
            starter.learn_from_others(order.imports)

    def _place(self, order: Order) -> None:
        """Take the order's placement as soon as it is known, so that the warm parent has time to import under it.

        An order to run with no placement comes from an older operator, and means the one that the pod was made for.
        """
        if order.placement:
            launch = self._launch.placed(order.placement)
        else:
            launch = self._as_made if order.action == "run" and order.attempt > self._number else self._launch
        if launch != self._launch:
            self._launch = launch
            self._starter.adopt(launch)

    def _start(self, order: Order) -> None:
        root = os.path.join(os.environ["TRAINYARD_RUN"], "attempts")
        if self._keeping:
            self._keeping.collect()
        shutil.rmtree(root, ignore_errors=True)
        folder = os.path.join(root, str(order.attempt))
        os.makedirs(folder)
        self._number = order.attempt
        relay.say(f"Starting attempt {self._number}", begins_attempt=self._number)
        if self._keeping:
            self._keeping.begin(folder)
        kind = ExternalAttempt if self._launch.role == "submitter" else Attempt
        self._attempt = kind(self._number, self._starter, folder, self._redactor, self._ray, lambda: self._checks.pid)
        self._kubeflow.forget()
        self._started_by = order
        self._attempt.environments = self._environments(self._launch, {})
        if not self._calls:
            self._start_processes(None, {})

    def _environments(self, launch: Launch, more: dict[str, str]) -> dict[int | None, dict[str, str]]:
        assert self._attempt
        order, folder = self._started_by, self._attempt.folder
        more = {**self._keys.current(), **self._memory.for_attempt(order), **more}
        self._redactor.learn(more)
        return {rank: {**launch.environment(order, rank, folder), **more} for rank in launch.ranks or [None]}

    def _start_processes(self, program: Launch | None, variables: dict[str, str]) -> None:
        """Start the attempt's processes. On a warm cluster, a client may have given another program and variables."""
        assert self._attempt
        attempt, launch = self._attempt, program or self._launch
        self._starter.program = program
        resumes = self._keeping and launch.words and (program or not self._calls)
        self._starter.further_arguments = self._keeping.resume_arguments() if self._keeping and resumes else []
        if self._calls:
            attempt.environments = self._environments(launch, variables)
        if launch.log_pattern and launch.ranks:
            environment = launch.environment(self._started_by, None, attempt.folder)
            attempt.pattern_sink = PatternSink(launch.log_pattern, environment)
        for rank in launch.ranks:
            attempt.start(rank, attempt.environments[rank])

    def _publish(self) -> None:
        """Hand the channel this pod's report. A change of `state` is sent at once, and the rest with the heartbeat."""
        current, keeping = self._current, self._keeping
        if current and "at" in self._kubeflow.status:
            current.progress.take(0, self._kubeflow.status)  # no process has the id 0
        of_attempt = current.for_report() if current else {}
        state = {
            "attempt": self._number,
            "state": self._state,
            "terminating": self._terminating,
            "failure": current and current.failure,
            "broken": self._requirements.failure or (self._ray and self._ray.failure) or (keeping and keeping.failure),
            "head": self._ray and self._ray.head,
            "stacks": current and current.stacks,
            "spendsMemory": "snapshot" in of_attempt or bool(self._starter.noted),
            "unreached": self._probes.addresses(answering=False),
            "batchShares": of_attempt.get("batchShares"),
            "breakpoints": of_attempt.get("breakpoints", []),
            "calls": self._calls and self._calls.for_report(),
            "pending": of_attempt.get("pending", False),
            "warnings": self._warnings(of_attempt.get("warnings", {})),
            **({"store": keeping.for_report()} if keeping else {}),
        }
        rest = {
            "address": os.environ["TRAINYARD_POD_IP"],
            "exchange": EXCHANGE,
            "capabilities": CAPABILITIES,
            "reached": self._probes.addresses(answering=True),
            "imports": (self._launch.moves and self._starter.imported) or None,
        }
        urgent = state != self._last_state or self._leave_by is not None or self._channel.order.hurry
        self._channel.publish({**of_attempt, **rest, **state}, urgent)
        self._last_state = state

    def _warnings(self, of_ranks: dict[str, str]) -> dict[str, str]:
        of_store = self._keeping.warnings if self._keeping else {}
        warnings = {**of_store, **self._checks.warnings, **self._starter.warnings, **of_ranks}
        return dict(list(warnings.items())[:MAX_REPORTED_WARNINGS])

    def _may_leave(self) -> bool:
        if self._state in ("running", "stopping"):
            return False
        if self._channel.order.action == "exit" or self._removed:
            return True
        if not self._last_state["terminating"]:  # as published, since the signal may have come just now
            return False
        self._leave_by = self._leave_by or time.monotonic() + LAST_REPORT_SECONDS
        if self._keeping and not self._keeping.is_settled:
            return False
        return self._channel.recorded or self._channel.removed_at is not None or time.monotonic() >= self._leave_by

    def _leave(self) -> int:
        """Clean up and return the exit code. It is 0 only after success, so the pod's phase agrees with the report."""
        if self._attempt:
            self._attempt.close()
        self._memory.empty()
        if self._keeping:
            self._keeping.hand_over()
        if self._ray and self._terminating:
            self._ray.leave()
        served = not self._launch.ranks and self._set_up and self._channel.order.action == "exit"
        if self._state == "completed" or served:
            return 0
        code = (self._current and self._current.failed_code) or -signal.SIGTERM
        return code if code > 0 else 128 - code


def _is_own(failure: dict[str, Any]) -> bool:
    """Return whether a failure may be the program's own doing, and is no kill from outside or a peer's failure."""
    return bool(failure["kind"] != "Communication" and failure.get("signal") != "SIGKILL")


def main(arguments: list[str]) -> int:
    processes.adopt_orphans()
    launch = Launch.parse(arguments)
    history = HistorySink(exchange) if (exchange := os.environ.get("TRAINYARD_EXCHANGE")) else None
    if history:
        relay.pod_sinks().append(history)
    try:
        return Agent(launch, history).run()
    finally:
        relay.flush(FLUSH_SECONDS)
        if history:
            history.end()
