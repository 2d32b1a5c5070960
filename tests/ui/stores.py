"""Made-up jobs in a store, in the formats that the uploader writes."""

import json

from trainyard_store import job_records, segments
from trainyard_store.job_folder import JobFolder

CREATED = 1_900_000_000
SEGMENT_BYTES = 4 << 20


def write_job(store, name, spec=None, **status):
    """Write a job that has succeeded, and return its folder."""
    folder = JobFolder.at(f"{store}/team/{name}.20300317-174640.{name[:8]}")
    metadata = {"name": name, "namespace": "team", "uid": f"uid-{name}", "generation": 1}
    ended = {"phase": "Succeeded", "reason": "Completed", "attempt": 1, "completionTime": "2030-03-17T18:46:40Z"}
    body = {"metadata": metadata | {"creationTimestamp": "2030-03-17T17:46:40Z"}, "status": ended | status}
    job_records.write(folder, body | {"spec": {"script": "train.py"} | (spec or {})})
    return folder


def write_stream(folder, kind, lines, attempt=1, member=0):
    start, pending = 0, bytearray()
    for line in lines:
        pending += line
        if len(pending) >= SEGMENT_BYTES:
            start = _write(folder.stream(attempt, kind), member, start, pending)
    _write(folder.stream(attempt, kind), member, start, pending)


def _write(location, member, start, pending):
    end = start + len(pending)
    if pending:
        segments.write(location, segments.Segment(member, f"pod-{member}", start, end), bytes(pending))
    pending.clear()
    return end


def report(step, rank=0, **metrics):
    record = {"time": CREATED + 0.5, "rank": rank, "step": step, "metrics": {k: str(v) for k, v in metrics.items()}}
    return (
        json.dumps({key: value for key, value in record.items() if key != "rank" or rank is not None}).encode() + b"\n"
    )


def log_line(number, text, rank=0):
    return b"%.6f %d out F %s\n" % (CREATED + number / 1000, rank, text.encode())
