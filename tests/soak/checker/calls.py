"""Rules about the calls on warm clusters."""

from tests.soak.checker.history import when

AFTERMATH_SECONDS = 30


def calls_are_answered(history):
    """Check that a call returns each rank's answer to that very call, or else names a fault that there was."""
    for call in history.of["call"]:
        job = history.jobs[call["job"]]
        if "values" in call:
            right = call["values"] == [[call["token"], rank] for rank in range(job.spec["nodes"])]
        else:
            faults = (fault for fault in history.faults_of(job) if fault["began"] < call["at"])
            disturbed = any(call["began"] < history.after(fault["at"], AFTERMATH_SECONDS) for fault in faults)
            right = disturbed and call["error"] in ("RankLost", "Unreachable", "NotConnected", "Busy", "TrainyardError")
        yield right, f"{job.name}: the call of {when(call['began'])} gave {call.get('values') or call.get('message')}"
