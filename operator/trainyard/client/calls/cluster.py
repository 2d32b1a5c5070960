"""The Cluster class, through which a program or a notebook calls functions and objects on a warm cluster."""

import contextlib
import functools
import sys
import threading
import uuid
import weakref
from collections.abc import Callable
from typing import Any, Self, TypeVar

from trainyard.api.model import Json
from trainyard.api.status import Status
from trainyard.client.calls import values, verdict
from trainyard.client.calls.following import Following
from trainyard.client.calls.objects import RemoteObject
from trainyard.client.calls.session import Session
from trainyard.client.calls.values import Payload
from trainyard.client.errors import Busy, ObjectLost, RankLost, TrainyardError, Unreachable
from trainyard.client.pods.line import CHUNK, each
from trainyard.client.ranks import ranks_per_node

T = TypeVar("T")


class Cluster:
    """A warm cluster, as Client.cluster returns it. It runs one call at a time, and ends on leaving `with`."""

    def __init__(self, session: Session) -> None:
        self.name, self._session = session.access.name, session
        self._one_at_a_time = threading.Lock()
        self._released: list[str] = []
        """The keys of objects to which nothing here refers any more. The next call frees them."""

    def run(self, function: Callable[..., T], /, *arguments: Any, retries: int = 0, **named: Any) -> T:
        """Call a function on every rank, or on Ray once as the driver, and return rank 0's value.

        A call that loses a rank is run again up to `retries` times, and then raises RankLost.
        """
        value: T = self._call(function, arguments, named, retries)[0]
        return value

    def run_all(self, function: Callable[..., T], /, *arguments: Any, retries: int = 0, **named: Any) -> list[T]:
        """Call a function as `run` does, and return each rank's value."""
        return self._call(function, arguments, named, retries, everyRank=True)

    def create(self, maker: Callable[..., Any], /, *arguments: Any, retries: int = 0, **named: Any) -> Any:
        """Call a class or a function on every rank, keep the result there, and return an object that stands for it."""
        key = uuid.uuid4().hex
        try:
            self._call(maker, arguments, named, retries, keep=key)
        except BaseException:
            self._released.append(key)  # it may exist on some ranks
            raise
        check = functools.partial(self._check_alive, _name_of(maker), self._attempt)
        remote = RemoteObject(key, _name_of(maker), check, self._call_method)
        weakref.finalize(remote, self._released.append, key)
        return remote

    def result(self) -> Any:
        """Wait for the cluster's last call, which another client may have made, and return its value or raise."""
        with self._one_at_a_time:
            request = self._last_request()
            if request["kind"] != "function":
                raise TrainyardError(f"the last work of {self.name} was {request['name']}, which has no result")
            try:
                found = self._finish(Following(self._session.drivers, request, started=True), request)
            finally:
                self._session.surveys = {}  # the pods may lack this client's code and requirements
            return found if request["everyRank"] else next(iter(found), None)

    def cancel(self) -> None:
        """Cancel the call or the script that another client has left running, if any."""
        with self._one_at_a_time:
            self._session.connect()
            busy = {line: survey["last"]["id"] for line, survey in self._session.surveys.items() if survey["busy"]}
            self._session.surveys = {}
            each(list(busy), lambda line: line.ask("news", {"id": busy[line], "cancel": True}))

    def restart(self) -> None:
        """Replace the ranks' processes, which frees all objects and their GPU memory. Files and packages stay."""
        with self._one_at_a_time:
            self._session.prepare()
            self._session.restart("The client has asked for new ranks.")
            self._session.prepare()

    def status(self) -> Status:
        return self._session.access.job().status

    def close(self) -> None:
        """End the cluster, and wait until its artifacts are stored. A call that still runs is cancelled."""
        try:
            self._session.close()
        finally:
            self.detach()

    def detach(self) -> None:
        """Disconnect, and leave the cluster running until it has been idle for its time."""
        self._session.disconnect()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, Unreachable | Busy):  # a call is running, which must not be lost
            self.detach()
        else:
            self.close()

    def _call(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], named: Json, retries: int, **options: object
    ) -> list[Any]:
        if not callable(function):
            raise TypeError(f"pass the function itself and then its arguments, not a {type(function).__name__}")
        run, tries = uuid.uuid4().hex[:16], 1
        with self._one_at_a_time, contextlib.closing(Payload(function, arguments, named)) as payload:
            while True:
                variables = {"TRAINYARD_CALL": run, "TRAINYARD_CALL_TRY": str(tries)}
                try:
                    return self._try(_name_of(function), payload, {"keep": None, "variables": variables} | options)
                except RankLost as lost:
                    if tries > retries or payload.checks:  # the objects that it needs have died too
                        raise
                    self._session.say(f"{str(lost).rstrip('.')}. Running it again (retry {tries} of {retries})")
                    tries += 1

    def _call_method(self, method: Callable[..., Any], arguments: tuple[Any, ...], named: Json) -> Any:
        return self._call(method, arguments, named, retries=0)[0]

    def _try(self, name: str, payload: Payload, options: Json) -> list[Any]:
        session = self._session
        while True:
            session.prepare()
            self._check_python()
            released, code = self._released[:], session.code
            fields = {"release": released, "code": code.sources_version, "paths": code.paths(sys.path)}
            request = session.request("function", name, limit=values.MAX_BYTES, **fields, **options)
            self._attempt: int = request["attempt"]
            for check in payload.checks:
                check()
            if (large := payload.size > CHUNK) and not self._upload(request, payload):
                continue
            following = Following(session.drivers, request, None if large else payload)
            try:
                return self._finish(following, request)
            except _NeverStarted:
                continue
            finally:
                del self._released[: len(released) * following.ended]

    def _upload(self, request: Json, payload: Payload) -> bool:
        try:
            each(
                self._session.drivers,
                lambda line: line.ask("upload", {"id": request["id"]}, payload.size, payload.parts()),
            )
        except Unreachable:
            self._session.surveys = {}
        return bool(self._session.surveys)

    def _finish(self, following: Following, request: Json) -> list[Any]:
        session, attempt, status = self._session, request["attempt"], self._session.job.status
        try:
            following.run(self._print, lambda: session.is_over(attempt))
        finally:
            if following.ended:
                session.note_call(request["id"])
            else:
                session.disconnect()
        if following.ended and verdict.leaves_group_unusable(following):
            session.restart("The ranks left a call at different places, so their process group is out of step.")
        if following.interrupted:
            raise KeyboardInterrupt
        if following.never_started:
            raise _NeverStarted
        if following.rivalled and not session.is_over(attempt):
            raise Busy(f"another client's call on {self.name} has taken the place of {request['name']}. Try again")
        return verdict.values_of(following, session, request["name"], attempt, status.failures + status.disruptions)

    def _last_request(self) -> Json:
        self._session.connect()
        known = (self._session.surveys[line]["last"] for line in self._session.drivers)
        if not (last := next(filter(None, known), None)):
            raise TrainyardError(f"{self.name} has had no call, or its pods have been replaced since")
        return dict(last)

    def _check_python(self) -> None:
        theirs = self._session.drivers[0].python.rpartition(".")[0]
        if theirs != (ours := f"{sys.version_info.major}.{sys.version_info.minor}"):
            raise TrainyardError(
                f"this is Python {ours} and {self.name} has {theirs}, which cannot run each other's functions: "
                f"call from Python {theirs}, set image to one with {ours}, or use trainyard submit --on"
            )

    def _check_alive(self, name: str, born_in: int) -> None:
        if born_in != self._attempt:
            ending = self._session.ending_of(born_in)
            why = f" {ending.message.rstrip('.')}." if ending and ending.message else ""
            raise ObjectLost(f"this {name} has died with its ranks.{why} Create it again")

    def _print(self, node: int | None, rank: int | None, stream: int, data: bytes) -> None:
        job = self._session.job
        several = rank is not None and job.spec.nodes * (ranks_per_node(job) or 1) > 1
        prefix = f"[rank {rank}] ".encode() * several
        sink = sys.stdout if stream == 1 else sys.stderr
        sink.write((prefix + prefix.join(data.splitlines(keepends=True))).decode(errors="replace"))
        sink.flush()


class _NeverStarted(Exception):
    """No pod has begun the call, since the cluster had changed."""


def _name_of(function: object) -> str:
    return str(getattr(function, "__qualname__", type(function).__name__)).rpartition("<locals>.")[2]
