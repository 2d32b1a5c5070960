"""Runs a script, a module, a command or a trainer on a warm cluster's pods, in processes of its own."""

import uuid

from trainyard.api.reasons import KNOWN, Category, Reason
from trainyard.api.spec import Spec
from trainyard.api.status import AttemptRecord
from trainyard.client.calls.following import Following, OnOutput
from trainyard.client.calls.session import Session
from trainyard.client.errors import TrainyardError
from trainyard.runtimes import program, stores


def run(session: Session, spec: Spec, variables: dict[str, str], on_output: OnOutput) -> AttemptRecord | None:
    """Run the spec's program. Return None if it succeeds, and otherwise the record of the attempt that it ended.

    It runs again if the cluster takes a pod, and not if it fails by itself. Ctrl-C lets it save and stop.
    """
    words, run_id, tries = program.words_of(spec), uuid.uuid4().hex[:16], 1
    name = spec.script or spec.module or (spec.command[0] if spec.command else words[1].rpartition(".")[2])
    while True:
        session.prepare(new_ranks=True)
        own = variables | {"TRAINYARD_CALL": run_id, "TRAINYARD_CALL_TRY": str(tries)}
        request = session.request("program", name, words=words, variables=own)
        following = Following(session.drivers, request)
        following.run(on_output, lambda attempt=request["attempt"]: session.is_over(attempt))  # type: ignore[misc]
        if following.interrupted:
            raise KeyboardInterrupt
        if following.ended and not stores.keeps_files(session.job.spec):
            return None
        session.disconnect()
        if following.never_started:
            continue
        if not (ending := session.ending_of(request["attempt"])):
            raise TrainyardError(f"{name} has ended, and the status of {session.access.name} no longer says how")
        if following.ended and ending.reason in (Reason.REFRESHING, Reason.CLOSED):
            return None
        if not ((known := KNOWN.get(ending.reason or "")) and known.category == Category.DISRUPTION):
            return ending
        session.say(f"{ending.reason}: {ending.message}. Running {name} again")
        tries += 1
