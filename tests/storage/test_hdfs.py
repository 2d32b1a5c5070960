"""Users, configuration, forks and faults, against a real NameNode and DataNode."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import hdfs_native
import pytest

from tests.network import silent_port
from tests.storage.failures import fails
from tests.storage.hdfs_server import USER
from tests.storage.minio_server import free_port
from trainyard_checkpoint.storage import hdfs_client, hdfs_upload, locate, retries

CONTENT = random.Random(0).randbytes(5_000_000)


@pytest.fixture
def file(hdfs):
    file = locate(hdfs) / "file"
    file.write(CONTENT)
    return file


@pytest.fixture
def configure(tmp_path, monkeypatch):
    def write(settings):
        entries = (f"<property><name>{name}</name><value>{value}</value></property>" for name, value in settings)
        (tmp_path / "core-site.xml").write_text(f"<configuration>{''.join(entries)}</configuration>")
        monkeypatch.setenv("HADOOP_CONF_DIR", str(tmp_path))

    return write


def test_the_user_owns_what_is_written_and_another_is_refused(file, hdfs, monkeypatch):
    superuser = hdfs_native.Client(f"hdfs://{file.authority}")
    assert superuser.get_file_info(file.path).owner == USER
    superuser.set_permission(file.path, 0o600)
    monkeypatch.setenv("HADOOP_USER_NAME", "stranger")
    for call in (file.read, file.size, file.delete, locate(hdfs).check_writable):
        with fails("StorageAccessDenied", hdfs, "hdfs.user", "is stranger", hiding=["org.apache"]):
            call()


def test_the_default_file_system_and_a_nameservice_come_from_the_configuration(file, configure):
    configure(
        [
            ("fs.defaultFS", "hdfs://localhost"),
            ("dfs.ha.namenodes.localhost", "down,up"),
            ("dfs.namenode.rpc-address.localhost.down", f"127.0.0.1:{free_port()}"),
            ("dfs.namenode.rpc-address.localhost.up", file.authority),
        ]
    )
    assert [locate(f"hdfs://{name}{file.path}").read(0, 9) for name in ("", "localhost")] == [CONTENT[:9]] * 2


@pytest.mark.parametrize("text", ["<configuration/>", "<configuration"])
def test_a_configuration_that_names_no_namenode_is_explained(configure, tmp_path, text):
    configure([])
    (tmp_path / "core-site.xml").write_text(text)
    with fails("InvalidParameters", "hdfs:///data", "hdfs.configMap"):
        locate("hdfs:///data").names()


def test_files_and_folders_in_each_others_place_are_explained(file, hdfs):
    (locate(hdfs) / "folder/inner").write(b"")
    for wrong in (file / "inner", file / "deep/inner", locate(hdfs) / "folder", locate(hdfs) / "a:b"):
        with fails("InvalidParameters", wrong):
            wrong.write(b"")
    with fails("InvalidParameters", "directory"):
        locate(hdfs).read()
    with fails("DataNotFound"):
        (file / "inner").read()
    assert (file / "inner").names() == []


def test_a_namenode_that_is_down_is_worth_another_attempt():
    uri = f"hdfs://127.0.0.1:{free_port()}/file"
    with fails("StorageUnreachable", uri, "NameNode", "refused", retry=True):
        locate(uri).read()


def test_a_namenode_that_never_answers_is_given_up(monkeypatch):
    monkeypatch.setattr(hdfs_client, "TIMEOUT_SECONDS", 0.1)
    with silent_port(connects=True) as port, fails("StorageUnreachable", "no answer", retry=True):
        locate(f"hdfs://127.0.0.1:{port}/file").size()


def test_an_image_without_the_client_is_told_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "hdfs_native", None)
    with fails("StorageClientMissing", "hdfs-native"):
        locate(f"hdfs://127.0.0.1:{free_port()}/file").read()


def test_threads_read_at_once(file):
    starts = range(0, len(CONTENT), 400_000)
    with ThreadPoolExecutor(6) as pool:
        found = list(pool.map(lambda start: file.read(start, 1_500_000), starts))
    assert found == [CONTENT[start : start + 1_500_000] for start in starts]


FORKING = """
import os, sys
from trainyard_checkpoint.storage import locate
file = locate(sys.argv[1])
size = len(file.read())
if os.fork() == 0:
    file.write(file.read() + b"child")
    sys.exit()
print(os.wait()[1], len(file.read()) - size)
"""


def test_parent_and_child_both_work_after_a_fork(file):
    assert subprocess.check_output([sys.executable, "-c", FORKING, file.uri], text=True, timeout=30) == "0 5\n"


@pytest.mark.parametrize("kept", [16, 3], ids=["started again", "appended to"])
def test_a_write_that_breaks_off_is_completed(hdfs, monkeypatch, kept):
    write, calls = hdfs_native.FileWriter.write, []

    def breaking(writer, data):
        calls.append(len(data))
        if len(calls) == 4:
            writer.hsync()
            write(writer, data[:1000])
            raise OSError("connection reset")
        return write(writer, data)

    monkeypatch.setattr(hdfs_native.FileWriter, "write", breaking)
    monkeypatch.setattr(hdfs_upload, "KEPT_PARTS", kept)
    monkeypatch.setattr(retries, "PAUSES", (0.2,) * 150)  # the DataNode learns of a recovery with its heartbeat
    file = locate(hdfs) / "file"
    file.write(CONTENT)
    assert file.read() == CONTENT
    assert (sum(calls) < len(CONTENT) + (2 << 20)) == (kept == 3)


def test_a_read_that_breaks_off_carries_on(file, monkeypatch):
    stream, starts = hdfs_native.FileReader.read_range_stream, []

    def breaking(reader, start, length):
        starts.append(start)
        yield from stream(reader, start, min(length, 2_500_000))
        if length > 2_500_000:
            raise OSError("connection reset")

    monkeypatch.setattr(hdfs_native.FileReader, "read_range_stream", breaking)
    assert file.read() == CONTENT
    assert 0 < starts[1] <= 2_500_000


def test_a_rename_whose_answer_is_lost_has_still_happened(file, monkeypatch):
    rename = hdfs_native.Client.rename

    def lossy(*arguments):
        rename(*arguments)
        raise OSError("connection reset")

    monkeypatch.setattr(hdfs_native.Client, "rename", lossy)
    file.write(b"new")
    assert file.read() == b"new"


def test_an_interrupted_write_leaves_no_draft(hdfs):
    folder = locate(hdfs)
    with pytest.raises(KeyboardInterrupt), (folder / "file").create() as stream:  # noqa: PT012
        stream.write(CONTENT)
        raise KeyboardInterrupt
    assert list(hdfs_client.client(folder.authority).list_status(folder.path)) == []
