"""Rules about what was stored, judged by every version of every object."""

import itertools
import math

from tests.soak.checker.history import when


def claims_only_advance(history):
    for job in history.jobs.values():
        for old, new in itertools.pairwise(job.stored.get("heads", [])):
            added = [name for name in new["checkpoints"] if name not in old["checkpoints"]]
            if new["number"] == old["number"]:
                right = new["owner"] == old["owner"] and all(f"-claim-{new['number']}-" in name for name in added)
            else:
                later = new["number"] == old["number"] + 1 and new["owner"]["attempt"] > old["owner"]["attempt"]
                right = later and new["checkpoints"] == old["checkpoints"]
            yield right, f"{job.name}: at {when(new['at'])}, the head went from {old} to {new}"


def listed_means_whole(history):
    """Check that a checkpoint is whole while the head lists it, and that the status names only listed ones."""
    for job in history.jobs.values():
        heads, listed = job.stored.get("heads", []), set()
        for head, successor in itertools.zip_longest(heads, heads[1:]):
            until = successor["at"] if successor else math.inf
            for name in head["checkpoints"]:
                folder = job.stored["folders"].get(name)
                there = folder and folder["writtenAt"] <= head["at"] and (folder["deletedAt"] or math.inf) >= until
                yield bool(there and folder["whole"]), f"{job.name}: {name} was listed at {when(head['at'])}: {folder}"
                listed.add(name)
        shown = {
            status[key]["uri"] for status in job.statuses for key in ("checkpoint", "resumedFrom") if key in status
        }
        for uri in shown - {"", "memory"}:  # as after resuming from a snapshot
            yield uri.rpartition("/")[2] in listed, f"{job.name}: the status named {uri}, which was never committed"


def samples_are_taken_once(history):
    for job in history.jobs.values():
        for name, folder in job.stored.get("folders", {}).items():
            if folder["whole"] and job.spec.get("script") == "witness.py":
                count = folder["step"] * folder["ranks"]
                right = folder.get("taken") == {"upTo": count, "once": count}
                yield right, f"{job.name}: {name} has taken {folder.get('taken')}, and not the first {count} samples"


def steps_have_the_same_samples(history):
    """Check in each checkpoint of dealer.py that every step so far took the rows that it took in an undisturbed run."""
    for job in history.jobs.values():
        for name, folder in job.stored.get("folders", {}).items():
            if folder["whole"] and job.spec.get("script") == "dealer.py":
                planned = bytes.fromhex(_newest(history.jobs[job.reference])["dealt"]["steps"])
                expected = bytes(step if step <= folder["step"] else 0 for step in planned)
                right = all(planned) and folder["dealt"] == {"steps": expected.hex(), "most": 1}
                yield right, f"{job.name}: {name}, of {folder['ranks']} ranks, has lost, repeated or moved a sample"


def weights_are_the_same(history):
    """Compare the last checkpoint, with the optimizer's state, and the model's file with an undisturbed run's."""
    for job in history.jobs.values():
        if job.last.get("phase") == "Succeeded" and job.reference not in (job.name, None):
            reference = history.jobs[job.reference]
            yield reference.last["attempt"] == 1, f"{reference.name} was disturbed itself"
            yield _result(job) == _result(reference), f"{job.name} ends with other weights than {reference.name}"


def _newest(job):
    return job.stored["folders"][job.stored["heads"][-1]["checkpoints"][0]] if job.stored["heads"] else {}


def _result(job):
    kept = job.stored["sets"][str(job.last["artifacts"]["number"])]["files"] if "artifacts" in job.last else {}
    weights = {path: file for path, file in kept.items() if path.endswith((".safetensors", "-model.bin"))}
    return _newest(job).get("digest"), job.stored["model"], weights
