"""Damaged sets, parts and ledgers, through the uploader and the agent's socket to the files of a pod."""

import contextlib
import functools
import hashlib
import json
import os
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import capped, damaged_bytes, damaged_document
from trainyard.protocol.reports import StoreReport
from trainyard_agent.store import server
from trainyard_agent.store.files import Files
from trainyard_store import file_sets
from trainyard_store.job_folder import JobFolder
from trainyard_uploader.artifacts.loop import Artifacts
from trainyard_uploader.link import Link, Task

PIECE = {"data": "1/0-0", "offset": 0, "length": 1, "sha256": hashlib.sha256(b"x").hexdigest()}
FOLDER = {"kind": "folder", "attempt": 1, "node": 0}
FILE = FOLDER | {"kind": "file", "pieces": [PIECE], "mode": 0o600, "modified": 5}
LINK = FOLDER | {"kind": "link", "target": "../../beside"}
ENTRIES = {"out": FOLDER, "out/a": FOLDER, "out/a/model": FILE, "out/b": FILE, "out/last": LINK}
SET = {"version": 1, "attempt": 1, "roots": ["out"], "entries": ENTRIES, "deleted": {"out/old": 0}}
VERSION = [["file", 1, 5, 7, 0o600, ""], FILE]
LEDGER = {"attempt": 1, "original": {}, "published": {"out/b": VERSION}, "offered_in": 1, "offered": {"out/b": VERSION}}

WORDS = st.sampled_from(["a", "b", "last", "users-link", "model", "..", ".", "", "\0", "\ud800", "\udcff", "n" * 3000])
PATHS = st.builds(
    lambda root, rest: "/".join([root, *rest]), st.sampled_from(["out"] * 3 + ["code"]), st.lists(WORDS, max_size=2)
)
ODD_ENTRIES = st.builds(
    lambda entry, target: entry | target,
    st.sampled_from([FOLDER, FILE, LINK]),
    st.fixed_dictionaries({}, optional={"target": st.just(LINK["target"]) | WORDS}),
)


def encoded(document):
    return json.dumps(document).encode()


def with_entries(entries):
    return encoded(SET | {"entries": ENTRIES | entries})


SETS = st.one_of(
    damaged_bytes(encoded(SET)),
    damaged_document(SET).map(encoded),
    st.dictionaries(PATHS, ODD_ENTRIES, min_size=1, max_size=2).map(with_entries),
)


class Pod:
    """The agent's socket, in front of the files of one made-up pod after another."""

    def __init__(self, exchange):
        self.exchange, self.link = exchange, Link(exchange)
        names = ("read", "open_for_writing", "remove", "make", "begin", "finish")
        calls = {name: functools.partial(self._on_files, name) for name in names}
        server.serve(
            str(exchange), calls | {"scan": self._scan, "say": lambda message: None, "tell": lambda state: None}
        )

    @contextlib.contextmanager
    def fresh(self, stored):
        """Yield the job's folder, which holds these files. Afterwards, check all that lies outside the kept paths."""
        with tempfile.TemporaryDirectory() as top:
            job, self._top = Path(top, "store/team/job.20300101-000000.a"), Path(top)
            files = {job / "artifacts" / name: content for name, content in (stored | {"data/1/0-0": b"x"}).items()}
            files |= {Path(top, name): b"mine" for name in ("beside/model", "work/code/model", "work/out/old")}
            for path, content in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)
            Path(top, "work/out/users-link").symlink_to(LINK["target"])
            with contextlib.chdir(f"{top}/work"):
                self._files = Files(["out"], [], [], first=True)
                before = self._outside()
                yield JobFolder.at(str(job))
                assert self._outside() == before

    def run(self, folder, origin=None, ledger=b"", **task):
        """Let a new uploader take one turn, and return the state that it reports."""
        (self.exchange / "ledger.json").write_bytes(ledger)
        link = self.link
        link.task, link.ended, link._state = Task(attempt=2, keeps_files=True, **task), False, {}
        link.wait = lambda *_: link.end()
        with capped():
            (artifacts := Artifacts(link, folder, self.exchange, 0, origin)).run()
        while artifacts._newer.busy:
            time.sleep(0.001)
        return link._state

    def _on_files(self, name, **arguments):
        return getattr(self._files, name)(**arguments)

    def _scan(self, roots):
        """A set may name further paths to keep. Only those in the kept folder are taken, to spare this machine."""
        self._files.keep(root for root in roots if root.startswith("out"))
        return self._files.scan() | {"writers": "none", "usedSince": None}

    def _outside(self):
        paths = [*self._top.glob("beside/**/*"), *self._top.glob("work/code/**/*")]
        return {path: path.is_file() and path.read_bytes() for path in paths}, sorted(os.listdir(self._top))


@pytest.fixture(scope="module")
def pod(tmp_path_factory):
    return Pod(tmp_path_factory.mktemp("exchange"))


@given(SETS, st.booleans())
@example(with_entries({"out/\ud800": FOLDER}), False)
@example(with_entries({"out/users-link/a": FOLDER}), False)
@example(with_entries({"out/users-link/model": FILE}), False)
@example(with_entries({"out/a": FOLDER | {"target": LINK["target"]}}), True)
def test_a_set_is_restored_inside_the_kept_paths_or_refused(pod, stored, own):
    with pod.fresh({"sets/1.json": stored}) as folder:
        state = pod.run(folder, stored=1) if own else pod.run(folder, origin=folder.location.uri)
    assert state.get("attempt") == 2 or len(state["fatal"]) > 0


@pytest.mark.parametrize("own", [True, False])
def test_the_undamaged_set_is_restored(pod, own):
    with pod.fresh({"sets/1.json": encoded(SET)}) as folder:
        pod.run(folder, stored=1) if own else pod.run(folder, origin=folder.location.uri)
        assert (Path("out/a/model").read_text(), os.readlink("out/last")) == ("x", LINK["target"])


@given(SETS)
@example(with_entries({"out/b": FILE | {"pieces": [PIECE | {"length": 2**63 - 1}]}}))
def test_a_part_is_merged_into_a_readable_set_or_reported(pod, part):
    with pod.fresh({"sets/1.json": encoded(SET), "parts/2/1.json": part}) as folder:
        state = pod.run(folder, ledger=encoded({"attempt": 2}), stored=1, agreed=2)
        if "written" in state:
            file_sets.read(folder.sets / "2.json")
            StoreReport.model_validate({"written": state["written"]})
        else:
            assert "parts/2/1.json" in state["artifactsProblem"]


@given(damaged_document(LEDGER).map(encoded) | damaged_bytes(encoded(LEDGER)))
def test_an_uploader_goes_on_from_any_ledger(pod, ledger):
    with pod.fresh({"sets/1.json": encoded(SET)}) as folder:
        assert pod.run(folder, ledger=ledger, stored=1)["attempt"] >= 2
