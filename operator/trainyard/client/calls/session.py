"""Keeps a warm cluster's pods connected, and ready for work with the folder's latest code and requirements."""

import contextlib
import math
import time
import uuid
from collections.abc import Sequence

from trainyard.api import roles
from trainyard.api.model import Json
from trainyard.api.reasons import Reason
from trainyard.api.status import AttemptRecord, Phase
from trainyard.api.templating import merged_list
from trainyard.client.calls.code import Code, digest_of
from trainyard.client.calls.following import PATIENCE_SECONDS, Following
from trainyard.client.errors import Busy, NotFound, TrainyardError, Unreachable
from trainyard.client.pods.access import Access
from trainyard.client.pods.line import Line, each
from trainyard.client.submitting.submission import Say, remarks
from trainyard.runtimes.program import first_requirements

FIRST_PAUSE, LONGEST_PAUSE = 0.02, 1.0
TRUSTED_SECONDS = 1
"""After a longer pause a pod may have gone, and a call that was sent to it would count as lost."""
CLOSING_SECONDS = 15
"""How long a cluster that is not running gets to come back and close itself, before it is deleted."""
PASSING = (Reason.READY, Reason.TRAINING, Reason.REFRESHING, Reason.STOPPING, Reason.CREATING)
"""Reasons that are not worth a remark while the client waits."""


class Session:
    def __init__(self, access: Access, code: Code, pip: Sequence[str] | None, say: Say) -> None:
        self.access, self.code, self.say = access, code, say
        self.job = access.job()
        self._own_pip = pip
        self._lines: dict[str, Line] = {}
        self.surveys: dict[Line, Json] = {}
        """What each pod last said of itself. It is empty while the pods must be asked again."""
        self._heard_at = -math.inf
        self._remarked: set[str] = set()

    @property
    def _pip(self) -> list[str]:
        """The requirements: the client's if it gives any, over those of the cluster's template."""
        if self._own_pip is None:
            return self.job.spec.pip or []
        pinned = self.job.status.template
        return merged_list("pip", pinned.spec.get("pip", []) if pinned else [], list(self._own_pip))

    @property
    def drivers(self) -> list[Line]:
        """The lines to the pods that run calls. On Ray, that is one."""
        return [line for line, survey in self.surveys.items() if survey["drives"]]

    def request(self, kind: str, name: str, **fields: object) -> Json:
        """Return a request to start work, which the pods refuse if anything has changed since the survey."""
        first = self.surveys[self.drivers[0]]
        beliefs = {"attempt": first["attempt"], "version": self.code.version}
        beliefs["after"] = list({self.surveys[line]["after"] for line in self.drivers})
        return {"id": uuid.uuid4().hex, "kind": kind, "name": name, "everyRank": False, **beliefs, **fields}

    def prepare(self, new_ranks: bool = False) -> None:
        """Wait until the pods can take work. With `new_ranks`, the ranks must not have run anything yet."""
        self.code.look()
        current = self.surveys and all(survey["version"] == self.code.version for survey in self.surveys.values())
        recent = time.monotonic() < self._heard_at + TRUSTED_SECONDS and not self.job.spec.uses_ray
        if current and recent and not new_ranks:
            return
        self._heard_at = -math.inf
        while True:
            self.connect()
            self._refuse_if_busy()
            try:
                installed = self._provide(self.surveys)
            except Unreachable:
                continue
            if not ((installed or new_ranks) and any(survey["answering"] for survey in self.surveys.values())):
                return
            self.restart("The requirements have changed." if installed else "A script is to run.")

    def note_call(self, call_id: str) -> None:
        """Note that a call has ended on every pod, so that one that follows at once needs no survey."""
        self._heard_at = time.monotonic()
        for line in self.drivers:
            self.surveys[line] |= {"after": call_id, "answering": True}

    def connect(self) -> None:
        """Wait until every pod answers, and can take work or is at work."""
        started, reached_at, surveys = time.monotonic(), time.monotonic(), None
        self.surveys = {}
        while not surveys:
            try:
                surveys, reached_at = self._survey(), time.monotonic()
            except Unreachable:
                if time.monotonic() > reached_at + PATIENCE_SECONDS:
                    raise
            if not surveys:
                _pause(started)
        self.surveys = surveys

    def restart(self, why: str) -> None:
        """Have new ranks take the place of the present ones. The next `prepare` waits for them."""
        drivers, self.surveys = {line: self.surveys[line]["attempt"] for line in self.drivers}, {}
        with contextlib.suppress(Unreachable):
            each(list(drivers), lambda line: line.ask("restart", {"attempt": drivers[line], "why": why}))

    def is_over(self, attempt: int) -> bool:
        """Return whether an attempt has ended. On Ray, also give the code to the workers that have come since."""
        self.job = self.access.job()
        if self.job.spec.uses_ray and self.job.status.attempt == attempt:
            for line in set(self._renew_lines()) - self.surveys.keys():
                with contextlib.suppress(TrainyardError):  # which must not cost the call that is running
                    newcomer = {line: line.ask("survey")}
                    self.code.look()
                    self._provide(newcomer)
                    self.surveys |= newcomer
        return self.job.status.attempt != attempt or self.job.status.finished or self.job.spec.suspend

    def ending_of(self, attempt: int) -> AttemptRecord | None:
        """Wait for an attempt to end, and return its record, unless the status has forgotten it."""
        started = time.monotonic()
        while True:
            self.job = self.access.job()
            record = next((found for found in self.job.status.attempts or () if found.number == attempt), None)
            if not record or record.end_time:
                return record
            _pause(started)

    def close(self) -> None:
        """End the cluster, and wait until its last files are stored."""
        started = seen_running = time.monotonic()
        with contextlib.suppress(NotFound):
            while not (status := self.access.job().status).finished:
                seen_running = time.monotonic() if status.phase == Phase.RUNNING else seen_running
                if (
                    status.phase in (Phase.PENDING, Phase.SUSPENDED)
                    or time.monotonic() > seen_running + CLOSING_SECONDS
                ):
                    self.access.end()
                    break
                with contextlib.suppress(Unreachable):
                    each(self._renew_lines(), lambda line: line.ask("close"))
                _pause(started)
            if status.reason == Reason.ARTIFACTS_NOT_STORED:
                raise TrainyardError(f"{self.access.name}: {status.message}")

    def disconnect(self) -> None:
        for line in self._lines.values():
            line.close()
        self._lines, self.surveys = {}, {}

    def _survey(self) -> dict[Line, Json] | None:
        """Return what each pod says of itself, or None if some pod is missing or between two attempts."""
        self.job = job = self.access.job()
        if job.status.finished_or_suspended:
            advice = "Resume it first" if job.spec.suspend else "Make it again"
            raise TrainyardError(f"{job.name} is not running. {job.status.message.rstrip('.')}. {advice}")
        if job.status.reason not in PASSING and job.status.phase == Phase.PENDING:
            self._say_once(f"{job.status.reason}: {job.status.message}")
        if job.status.phase != Phase.RUNNING:
            return None
        if len(lines := self._renew_lines()) < roles.group_size(job.status.ray_cluster, job.spec):
            return None
        surveys = dict(zip(lines, each(lines, lambda line: line.ask("survey")), strict=True))
        if any(survey["occupied"] for survey in surveys.values()):
            return surveys
        drivers = {line: survey for line, survey in surveys.items() if survey["drives"]}
        if len({survey["after"] for survey in drivers.values()}) > 1 and any(s["ranScript"] for s in drivers.values()):
            for line in drivers:  # a client has died before it reached every pod
                line.ask("restart", {"attempt": job.status.attempt, "why": "A script was started on some pods only."})
        ready = all(survey["attempt"] == job.status.attempt and not survey["busy"] for survey in drivers.values())
        return surveys if ready else None

    def _renew_lines(self) -> list[Line]:
        old = self._lines
        self._lines = {pod.name: old.pop(pod.name, Line(self.access, pod)) for pod in self.access.pods()}
        for line in old.values():
            line.close()
        return list(self._lines.values())

    def _refuse_if_busy(self) -> None:
        if last := next((survey["last"] for survey in self.surveys.values() if survey["occupied"]), None):
            raise Busy(
                f"{self.access.name} is still running {last['name']}. Wait for it with result(), or end it with "
                "cancel(). From the command line, add --replace"
            )

    def _provide(self, surveys: dict[Line, Json]) -> bool:
        """Send the files that have changed, and install the requirements if they have. Return whether they had."""
        code = self.code
        if (theirs := next(iter(surveys.values()))["folder"]) and code.folder and theirs != str(code.folder):
            raise TrainyardError(f"{self.access.name} runs in {theirs}, not in {code.folder}: choose another name")
        wanted, first = code.requirements_version(self._pip), digest_of([first_requirements(self.job.spec), []])
        lacking = [line for line, survey in surveys.items() if (survey["requirements"] or first) != wanted]
        if stale := [line for line, survey in surveys.items() if survey["version"] != code.version]:
            sent = max(each(stale, lambda line: code.send(line, not surveys[line]["version"], line not in lacking)))
            for remark in remarks(code.contents) if sent else ():
                self._say_once(remark)
            if sent:
                self.say(f"Sent {sent:,} file{'s' * (sent != 1)}")
        for survey in surveys.values():
            survey["version"] = code.version
        if lacking:
            self._install(lacking, surveys, wanted)
        return bool(lacking)

    def _install(self, lines: list[Line], surveys: dict[Line, Json], version: str) -> None:
        self.say(f"Installing {', '.join(self._pip)}" if self._pip else "Keeping the packages that are installed")
        attempt = self.job.status.attempt
        request = {"id": uuid.uuid4().hex, "kind": "install", "name": "pip", "attempt": attempt, "everyRank": False}
        following = Following(
            lines, request | {"version": self.code.version, "lines": self._pip, "requirements": version}
        )
        following.run(lambda *_: None, lambda: any(line.pod not in self.access.pods() for line in lines))
        if following.interrupted:
            raise KeyboardInterrupt
        if failed := next((found for found in following.outcomes.values() if found.state == "raised"), None):
            raise TrainyardError(f"pip failed on {self.access.name}: {failed.details['traceback']}")
        if not following.ended:
            raise Unreachable("a pod was lost while pip ran")
        for line in lines:
            surveys[line] |= {"after": request["id"], "requirements": version}

    def _say_once(self, remark: str) -> None:
        if remark not in self._remarked:
            self._remarked.add(remark)
            self.say(remark)


def _pause(started: float) -> None:
    """Wait before the next look. The longer the wait has lasted, the longer the pause."""
    time.sleep(min(LONGEST_PAUSE, FIRST_PAUSE + (time.monotonic() - started) / 20))
