"""A store whose files are damaged, through all that the client reads from it."""

import gzip
import json
import shutil
import tempfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from tests.fuzz.harness import damaged_bytes, damaged_document, outcome
from trainyard.client import KeptJob, TrainyardError
from trainyard.views import metric_tables
from trainyard.views.series import Series

SAMPLE = Path(__file__).parents[1] / "data" / "store" / "1"
FILES = sorted(file.relative_to(SAMPLE) for file in SAMPLE.rglob("*") if file.is_file())


def read_everything(store, target):
    job = KeptJob.find(str(store), "sample")
    rows = job.metrics()
    return (
        list(job.logs()),
        list(metric_tables.for_spreadsheets({"a": rows})),
        Series.of(rows),
        job.download(target, True),
    )


@given(st.sampled_from(FILES), st.data())
def test_a_damaged_file_is_read_or_named(name, data):
    valid = (SAMPLE / name).read_bytes()
    ways = damaged_bytes(valid)
    if name.suffix == ".json":
        ways |= damaged_document(json.loads(valid)).map(lambda document: json.dumps(document).encode())
    elif name.suffix == ".gz":
        lines = gzip.decompress(valid)
        ways |= damaged_bytes(lines).map(lambda text: gzip.compress(text.ljust(len(lines))[: len(lines)]))
    with tempfile.TemporaryDirectory() as folder:
        store = shutil.copytree(SAMPLE, Path(folder, "store"))
        (store / name).write_bytes(data.draw(ways))
        outcome(lambda: read_everything(store, Path(folder, "got")), TrainyardError)
        assert {path.name for path in Path(folder).iterdir()} <= {"store", "got"}
