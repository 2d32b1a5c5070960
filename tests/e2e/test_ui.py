"""The page in a browser, on the real cluster."""

import io
import json
import tarfile
from pathlib import Path

import pytest
import yaml
from playwright.sync_api import expect

from tests.e2e.cluster import kubectl
from tests.e2e.job import Job, script
from tests.ui.browser import chromium, opened, served, visit

TRAIN = """
import itertools, os, time
from trainyard_agent import report
os.makedirs("out", exist_ok=True)
open("out/a <b>.html", "w").write("<script>alert(1)</script>")
for step in itertools.count(1):
    report(step=step, total_steps=10_000, loss=1 / step)
    print("at step", step)
    if step == 30 and os.environ["TRAINYARD_ATTEMPT"] == "1":
        raise MemoryError("once")
    time.sleep(0.05)
"""


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).first.click()
    return Path(download.value.path()).read_bytes()


def test_a_job_is_watched_read_suspended_and_deleted_and_its_store_remembers_it(cluster, namespace, apply):
    store = f"s3://runs/{namespace}"
    with (
        served("-n", namespace, "--store", store, **cluster.s3_variables) as (address, _),
        chromium() as browser,
        opened(browser, address) as page,
    ):
        expect(page.get_by_text(f"No jobs in {namespace} yet")).to_be_visible()
        kept = {"store": store, "s3": {"secretName": "s3"}, "artifacts": {"paths": ["out"], "quietSeconds": 1}}
        job = apply(**script(TRAIN), **kept)
        page.get_by_role("link", name="job", exact=True).click()
        expect(page.locator(".attempts .fault")).to_contain_text("MemoryError: once")
        expect(page.locator(".legend .fault")).to_be_visible()
        expect(page.locator(".plot .js-line")).to_have_count(1)
        expect(page.locator(".rank")).to_contain_text("cores")

        page.get_by_role("link", name="Log of attempt 1").click()
        expect(page.locator(".lines")).to_contain_text("MemoryError: once")
        page.get_by_label("Attempt").select_option("2")
        expect(page.locator(".lines")).to_contain_text(f"at step {job.status['progress']['step'] + 60}")
        page.get_by_role("link", name="Files").click()
        assert downloaded(page, "Download out/a <b>.html") == b"<script>alert(1)</script>"

        page.get_by_role("button", name="Suspend").click()
        job.until(phase="Suspended")
        page.get_by_role("button", name="Delete").click()
        page.keyboard.press("Escape")
        expect(page.get_by_role("button", name="Resume")).to_be_visible()
        page.get_by_role("button", name="Delete").click()
        page.get_by_role("dialog").get_by_role("button", name="Delete").click()
        expect(page.locator("tbody")).to_contain_text("only in the store")
        assert cluster.get(job.path) is None


@pytest.mark.slow
def test_a_job_is_scaled_resumed_and_rerun_and_its_checkpoint_is_downloaded(cluster, namespace, apply, mnist):
    job = apply(**mnist(epochs=10_000))
    with served(**cluster.s3_variables) as (address, _), chromium() as browser, opened(browser, address) as page:
        job.until(lambda status: status.get("progress", {}).get("step"))
        visit(page, f"/jobs/{namespace}/job/files")
        page.get_by_role("button", name="Suspend").click()
        with tarfile.open(fileobj=io.BytesIO(downloaded(page, "Download step"))) as archive:
            saved = job.until(phase="Suspended")["checkpoint"]["uri"]
            files = {name.partition("/")[2]: archive.extractfile(name).read() for name in archive.getnames()}
        assert len(files) > 1
        assert files == {name: cluster.read(f"{saved}/{name}") for name in files}

        page.get_by_role("button", name="Scale").click()
        page.get_by_role("spinbutton").fill("100000")
        page.keyboard.press("Enter")
        expect(page.get_by_role("dialog")).to_contain_text("spec.nodes")
        page.get_by_role("spinbutton").fill("2")
        page.keyboard.press("Enter")
        page.get_by_role("button", name="Resume").click()
        assert job.until(phase="Running")["nodes"]["training"] == 2
        page.get_by_role("button", name="Suspend").click()
        job.until(phase="Suspended")
        page.get_by_role("button", name="Rerun").click()
        page.get_by_role("dialog").get_by_role("button", name="Rerun").click()
        page.wait_for_url(f"**/jobs/{namespace}/job-*")
        rerun = Job(cluster, namespace, page.url.rpartition("/")[2])
        assert rerun.until(lambda status: status.get("resumedFrom"))["resumedFrom"]["job"] == "job"


@pytest.mark.slow
def test_a_user_of_one_namespace_sees_it_and_is_told_what_is_forbidden(cluster, namespace, apply, tmp_path):
    apply(**script("pass"), suspend=True)
    kubectl(
        "create",
        "rolebinding",
        "viewer",
        "-n",
        namespace,
        "--clusterrole=view",
        f"--serviceaccount={namespace}:default",
    )
    config = yaml.safe_load(kubectl("config", "view", "--raw", "--flatten", "--minify"))
    config["users"][0]["user"] = {"token": kubectl("create", "token", "default", "-n", namespace).strip()}
    config["contexts"][0]["context"]["namespace"] = namespace
    (tmp_path / "config").write_text(json.dumps(config))
    with (
        served("--kubeconfig", tmp_path / "config") as (address, _),
        chromium() as browser,
        opened(browser, address) as page,
    ):
        page.get_by_role("link", name="job", exact=True).click()
        page.get_by_role("button", name="Resume").click()
        expect(page.get_by_role("dialog")).to_contain_text("no permission")
        visit(page, "/?ns=kube-system")
        expect(page.get_by_role("alert")).to_contain_text("Choose another namespace")
