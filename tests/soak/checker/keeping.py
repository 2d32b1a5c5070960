"""Rules about artifacts and history."""

import itertools
import re

KEEPERS_FILE_BYTES = 8 * 4096
HARSH = ("kill-agent", "kill-uploader", "power-off", "partition", "s3-outage", "upgrade")
SAID = re.compile(r"witness: attempt (\d+) rank \d+ .*")


def artifacts_are_whole(history):
    """Check every set that was ever written. Each node of keeper.py must have two whole files of one round."""
    for job in history.jobs.values():
        for number, found in job.stored.get("sets", {}).items():
            files = found["files"]
            whole = all(files.values())
            nodes = {path.partition("-")[0] for path in files if whole and job.spec["script"] == "keeper.py"}
            for node in nodes:
                first, second = (files.get(f"{node}-{name}.bin") for name in ("model", "optimizer"))
                whole &= first == second and (first["length"], len(first["bytes"])) == (KEEPERS_FILE_BYTES, 1)
            yield whole, f"{job.name}: set {number} has {files}"


def sets_only_advance(history):
    for job in history.jobs.values():
        numbers = list(dict.fromkeys(status["artifacts"]["number"] for status in job.statuses if "artifacts" in status))
        sets = [job.stored["sets"].get(str(number)) for number in numbers]
        if numbers:
            yield not job.stored["overwritten"], f"{job.name} overwrote {job.stored['overwritten']}"
            yield all(sets) and sets[-1]["present"], f"{job.name}: one of the sets {numbers} is missing"
        for old, new in itertools.pairwise(filter(None, sets)):
            rounds = [_rounds(found) if job.spec["script"] == "keeper.py" else {} for found in (old, new)]
            onwards = all(rounds[1].get(path, []) >= number for path, number in rounds[0].items())
            yield onwards and old["attempt"] <= new["attempt"], f"{job.name} went from {old} to {new}"


def no_line_is_missing_silently(history):
    """Check that `logs` shows each line that a pod's log ever had, or else says that this pod's lines are missing."""
    for job in history.jobs.values():
        shown = {found[0] for found in SAID.finditer(job.looked.get("text", ""))}
        for pod in job.pods.values() if job.looked else ():
            said = filter(None, (SAID.search(line["text"]) for line in pod.lines))
            for attempt, lines in itertools.groupby(said, lambda found: found[1]):
                missing = [found[0] for found in lines if found[0] not in shown]
                words = (f"of {pod.name} in attempt {attempt} may", f"of attempt {attempt} are", "job has no store")
                told = any(word in note for note in job.looked["notes"] for word in words)
                yield told or not missing, f"{job.name}: {len(missing)} lines of {pod.name}, such as {missing[:1]}"


def lines_are_lost_only_by_faults(history):
    """Check that a note on missing lines has a fault that could lose some, so that notes cannot excuse everything."""
    for job in history.jobs.values():
        harsh = any(fault["fault"] in HARSH for fault in history.faults_of(job) if fault["at"] > job.applied_at)
        if job.looked and not (harsh and job.name != job.reference):
            yield not job.looked["notes"], f"{job.name}: {job.looked['notes'][:1]}"


def looking_changes_nothing(history):
    for look in history.of["looked"]:
        yield look["before"] == look["after"], f"{look['job']}: the versions {look['before']} became {look['after']}"


def _rounds(found):
    return {path: file["bytes"] for path, file in found["files"].items() if file}
