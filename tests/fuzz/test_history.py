"""Damaged history, on its way from a rank through the spool to the store, and from there to the page."""

import gzip
import json
import os
import shutil
import tempfile
from pathlib import Path
from unittest.mock import Mock

from hypothesis import example, given
from hypothesis import strategies as st
from starlette.requests import Request
from starlette.responses import JSONResponse

from tests.fuzz.harness import capped, damaged_bytes, damaged_document, outcome
from tests.fuzz.test_store import SAMPLE
from trainyard.client import TrainyardError
from trainyard.client.errors import NoCluster
from trainyard.ui import app
from trainyard.ui.sources import Sources
from trainyard_agent.in_rank.step_files import StepReader
from trainyard_agent.store.spool import Spool
from trainyard_store import segments
from trainyard_store.job_folder import JobFolder
from trainyard_uploader.history import History
from trainyard_uploader.link import Task

[JOB] = SAMPLE.glob("default/*")
RECORD = json.loads((JOB / "history/job/end.json").read_bytes())
STEP = {"time": 1798521054.5, "rank": 0, "step": 3, "metrics": {"loss": "0.5", "stage": "warm-up"}}
USAGE = {"time": 1798521055.5, "usage": {}, "ranks": [{"rank": 0, "cores": 1.5, "residentBytes": 9, "gpuPercent": 7}]}
LOG = b"1798521054.216372 0 out F loss 0.5\n1798521054.3 - err P 50%\r\n"


def line(document):
    return json.dumps(document).encode() + b"\n"


def damaged_line(document):
    return damaged_document(document).map(line) | damaged_bytes(line(document))


METRICS = st.lists(damaged_line(STEP) | damaged_line(USAGE) | st.just(line(STEP)), max_size=3).map(b"".join)


def ask_the_page(files, questions):
    """Ask the page of a machine without a cluster about the sample job, which has these files in addition."""
    client = Mock()
    client.index.side_effect = client.within().get.side_effect = NoCluster("there is no cluster")
    parameters = {"namespace": "default", "name": "sample"}
    with tempfile.TemporaryDirectory() as store:
        job = shutil.copytree(JOB, Path(store, "default", JOB.name))
        for name, content in files.items():
            (job / "history" / name).write_bytes(content)
        sources = Sources(client, store)
        for verb in questions:
            route = {"jobs": app.jobs, "compare": app.compare}.get(verb, app.question)
            scope = {"type": "http", "query_string": b"job=default/sample", "path_params": parameters | {"verb": verb}}
            outcome(lambda: JSONResponse(route(sources, Request(scope))), TrainyardError)  # noqa: B023


@given(METRICS, damaged_bytes(LOG))
def test_the_page_shows_damaged_streams(metrics, log):
    streams = {"metrics": metrics, "log": log}
    files = {f"attempts/2/{kind}/1.pod.0-{len(data)}.gz": gzip.compress(data) for kind, data in streams.items()}
    ask_the_page(files, ["curves", "ranks", "log"])


def with_part(name):
    return damaged_document(RECORD["job"][name]).map(lambda part: RECORD | {"job": RECORD["job"] | {name: part}})


@given(damaged_line(RECORD) | st.one_of(map(with_part, ("metadata", "spec", "status"))).map(line))
@example(line(RECORD).replace(b'"endTime": "', b'"endTime": "about '))
def test_the_page_shows_a_damaged_record_or_leaves_it_out(record):
    ask_the_page({"job/end.json": record}, ["jobs", "compare", "overview", "spec", "curves", "files"])


def upload(exchange, store):
    """Run the uploader's last turn, and return the problem that it reports."""
    link = Mock(ended=True, task=Task())
    with capped():
        History(link, exchange, str(store)).run()
    return link.tell.call_args.kwargs["historyProblem"]


@given(st.lists(METRICS, min_size=1, max_size=2))
def test_the_whole_lines_of_a_ranks_damaged_file_reach_the_store(writes):
    with tempfile.TemporaryDirectory() as folder:
        steps, spool = StepReader(folder), Spool(folder, "metrics", 0, "pod")
        for data in writes:
            with Path(folder, "7.1.steps").open("ab") as file:
                file.write(data)
            assert spool.append(1, steps.new_lines())
            assert not upload(Path(folder), Path(folder, "job"))
        os.close(spool._descriptor)
        stream, written = JobFolder.at(f"{folder}/job").stream(1, "metrics"), b"".join(writes)
        stored = b"".join(segments.forwards(stream, segments.by_pod(stream).get((0, "pod"), [])))
    assert stored == written[: written.rfind(b"\n") + 1]


NUMBERS = st.sampled_from(["0", "1", "01", "9" * 19, "9" * 70])
NAMES = st.builds("{}.{}.log.{}.pod.spool".format, NUMBERS, NUMBERS, NUMBERS)


@given(st.dictionaries(NAMES, st.none() | damaged_bytes(LOG), max_size=3))
def test_stray_files_and_folders_in_the_spool_are_uploaded_or_reported(strays):
    with tempfile.TemporaryDirectory() as folder:
        for name, content in strays.items():
            Path(folder, name).mkdir() if content is None else Path(folder, name).write_bytes(content)
        assert len(upload(Path(folder), Path(folder, "job")) or "") < 2000
