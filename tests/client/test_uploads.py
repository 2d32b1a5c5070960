"""Code archives on a real S3 server go with their jobs, and never while a job may need them."""

from datetime import timedelta

import pytest
from botocore.httpsession import URLLib3Session

from tests.client.api_server import JOBS, ApiServer
from trainyard.client import Spec
from trainyard.client.code import uploads


@pytest.fixture
def submit(api, code, bucket):
    def submit(name, client=None, **spec):
        job = (client or api.client()).submit(
            Spec(script="a.py", **spec), name=name, folder=code, code_store=f"s3://{bucket}/code"
        )
        return job.spec.code.uri

    return submit


@pytest.fixture
def stored(minio, bucket):
    return lambda: {f"s3://{bucket}/{o['Key']}" for o in minio.s3.list_objects_v2(Bucket=bucket).get("Contents", [])}


@pytest.fixture
def all_old(monkeypatch):
    """Every archive counts as old, so that only the other rules keep it."""
    monkeypatch.setattr(uploads, "SWEEP_AGE", timedelta(0))


def key(uri):
    return uri.split("/", 3)[3]


def apply(api, namespace, name, uri):
    """Create a job as kubectl would, without the client."""
    body = {"metadata": {"name": name, "namespace": namespace}, "spec": {"script": "a.py", "code": {"uri": uri}}}
    api.act("POST", f"{JOBS}/namespaces/{namespace}/trainingjobs", {}, body)


def forget(api, name):
    """Delete a job as kubectl or a TTL would, without the client."""
    del api.objects[f"{JOBS}/namespaces/lab/trainingjobs/{name}"]


def test_each_job_has_its_own_archive_and_the_code_goes_up_once(api, submit, stored, minio, bucket, monkeypatch):
    sent, send = [], URLLib3Session.send
    monkeypatch.setattr(URLLib3Session, "send", lambda self, request: sent.append(request) or send(self, request))
    first, second = submit("first"), submit("second")
    assert sum(int(request.headers.get("Content-Length", 0)) > 0 for request in sent) == 1
    assert not [name for request in sent for name in request.headers if "checksum" in name.lower()]
    content = minio.s3.get_object(Bucket=bucket, Key=key(first))["Body"].read()
    api.client().delete("first")
    assert stored() == {second}
    assert minio.s3.get_object(Bucket=bucket, Key=key(second))["Body"].read() == content


def test_a_sweep_takes_only_this_namespace_s_archives_that_no_job_names(
    api, submit, stored, minio, bucket, tmp_path, all_old
):
    with ApiServer(tmp_path) as other_cluster:
        kept = {submit("far", other_cluster.client()), submit("near", api.client("other"))}
    kept |= {submit("suspended", suspend=True), copied := submit("copied")}
    gone = submit("gone")
    apply(api, "other", "copy", copied)
    for uri in (f"{gone.rpartition('/')[0]}/mine.tar.gz", f"s3://{bucket}/code/{'a' * 64}.tar.gz"):
        minio.s3.put_object(Bucket=bucket, Key=key(uri), Body=b"")
        kept.add(uri)
    for name in ("copied", "gone"):
        forget(api, name)
    assert kept | {submit("new")} == stored()


@pytest.mark.slow
def test_a_sweep_spares_a_submission_that_has_no_job_yet(api, submit, stored):
    young = submit("young")
    forget(api, "young")
    assert {young, submit("new")} == stored()


def test_deleting_spares_what_another_job_names_and_what_is_not_its_own(api, submit, stored, minio, bucket, tmp_path):
    uri, users = submit("job"), f"s3://{bucket}/code/{'a' * 64}.tar.gz"
    minio.s3.put_object(Bucket=bucket, Key=key(users), Body=b"")
    apply(api, "lab", "users", users)
    api.client().delete("users")
    with ApiServer(tmp_path) as other_cluster:
        apply(other_cluster, "lab", "job", uri)
        other_cluster.client().delete("job")
    apply(api, "other", "copy", uri)
    api.client().delete("job")
    assert stored() == {uri, users}


@pytest.mark.slow
def test_a_copy_that_is_submitted_to_another_cluster_keeps_the_archive(api, submit, stored, tmp_path, all_old):
    uri = submit("job")
    with ApiServer(tmp_path) as other_cluster:
        other_cluster.client().submit({"apiVersion": "trainyard.dev/v1alpha1"} | api.client().manifest("job"))
    api.client().delete("job")
    submit("sweeps")
    assert uri in stored()


@pytest.mark.slow
def test_a_copy_that_cannot_mark_the_archive_is_warned_of(api, submit, minio, monkeypatch):
    uri, said = submit("job"), []
    for name, value in minio.temporary_keys("s3:GetObject").items():
        monkeypatch.setenv(name, value)
    api.client("other").submit(Spec(script="a.py", code={"uri": uri}), say=said.append)
    assert f"cannot create {uri}.keep" in said[0]


@pytest.mark.slow
def test_rights_in_one_namespace_are_enough(api, submit, stored):
    api.forbidden = {("GET", f"{JOBS}/trainingjobs")}
    submit("job")
    api.client().delete("job")
    assert stored() == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    "unreadable",
    [
        ["/api/v1/namespaces/lab/configmaps/kube-root-ca.crt"],
        [f"{JOBS}/trainingjobs", f"{JOBS}/namespaces/lab/trainingjobs"],
    ],
)
def test_nothing_is_deleted_where_the_cluster_cannot_be_asked(api, submit, stored, all_old, unreadable):
    api.forbidden = {("GET", path) for path in unreadable}
    uri = submit("job")
    api.client().delete("job")
    submit("sweeps")
    assert uri in stored()


@pytest.mark.slow
@pytest.mark.parametrize("rights", [["s3:PutObject"], ["s3:PutObject", "s3:GetObject", "s3:ListBucket"]])
def test_missing_rights_on_s3_are_no_failure(api, submit, stored, minio, monkeypatch, all_old, rights):
    for name, value in minio.temporary_keys(*rights).items():
        monkeypatch.setenv(name, value)
    uri = submit("job")
    api.client().delete("job")
    assert {uri, submit("sweeps")} == stored()
    assert api.made() == ["sweeps"]
