"""Which backend a URI chooses. Nothing here does I/O."""

from pathlib import Path

import pytest

from tests.storage.failures import fails
from trainyard_checkpoint.storage import locate


@pytest.mark.parametrize(
    ("given_uri", "uri"),
    [
        ("s3://runs", "s3://runs"),
        (" S3://runs/a/ ", "s3://runs/a"),
        ("s3a://runs/a#1?b", "s3://runs/a#1?b"),
        ("https://s3.eu-west-1.amazonaws.com/runs/a%20b", "s3://runs/a b"),
        ("https://s3-us-gov-west-1.amazonaws.com/runs/a", "s3://runs/a"),
        ("https://s3.amazonaws.com/runs", "s3://runs"),
        ("https://my.runs.s3.eu-west-1.amazonaws.com/a/", "s3://my.runs/a"),
        ("https://s3.s3.amazonaws.com/a", "s3://s3/a"),
        ("https://runs.s3.dualstack.cn-north-1.amazonaws.com.cn/a", "s3://runs/a"),
        ("https://runs.s3.amazonaws.com/a?X-Amz-Signature=hush", "https://runs.s3.amazonaws.com/a"),
        ("https://s3.amazonaws.com.example/a", "https://s3.amazonaws.com.example/a"),
        ("https://host.example/é a%20b", "https://host.example/%C3%A9%20a%20b"),
        ("https://例.example:8443/a", "https://xn--fsq.example:8443/a"),
        (f"s3://{'b' * 255}", f"s3://{'b' * 255}"),
        ("hdfs://host:65535/a", "hdfs://host:65535/a"),
        ("HDFS://name.node:8020//a/./b%20#/", "hdfs://name.node:8020/a/b%20#"),
        ("hdfs://service", "hdfs://service/"),
        ("hdfs:///a", "hdfs:///a"),
        ("file:///data/a%20b", "/data/a b"),
        ("/data/a%20b/", "/data/a%20b"),
        ("data", str(Path.cwd() / "data")),
    ],
)
def test_spellings(given_uri, uri):
    assert locate(given_uri).uri == uri


@pytest.mark.parametrize(
    "uri",
    [
        *["", "a\0b", "s3://", "s3:/runs/a", "gs://runs", "https://", "https://[", "https://host:port/"],
        *["hdfs:/a", "hdfs://host:port/a", "hdfs://host:65536/a", "hdfs://me:hush@host/a"],
        f"s3://{'b' * 256}",
        *["s3://id:hush@runs/a", "s3://id:hush/more@runs/a", "https://me:hush@host.example/"],
    ],
)
def test_refusals_show_no_password(uri):
    with fails("InvalidParameters", hiding=["hush"]):
        locate(uri)
