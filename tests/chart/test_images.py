"""The files that describe the images by hand agree with each other."""

import re
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]


def released():
    """Return the platforms that the release workflow builds, by the Dockerfile's target."""
    workflow = yaml.safe_load((ROOT / ".github/workflows/release.yml").read_text())
    builds = workflow["jobs"]["images"]["strategy"]["matrix"]["include"]
    return {build["target"]: set(build["platforms"].split(",")) for build in builds}


def test_every_image_that_holds_the_package_is_released():
    dockerfile = (ROOT / "Dockerfile").read_text()
    assert set(re.findall(r"(?m) AS (\S+)\nCOPY --from=package ", dockerfile)) == released().keys()


def test_the_image_that_every_pod_starts_with_is_released_for_arm64_too():
    assert released()["operator"] == {"linux/amd64", "linux/arm64"}


@pytest.mark.parametrize(("package", "cpu_lock"), [("torch", "torch-cpu"), ("fbgemm-gpu", "fbgemm-cpu")])
def test_the_cpu_and_both_cuda_builds_have_one_version(package, cpu_lock):
    locks = [(ROOT / f"requirements/{name}.txt").read_text() for name in (cpu_lock, "torch-cuda", "torch-cuda12")]
    assert len({re.search(rf"(?m)^{package}(?:-cpu)?==([\d.]+)", lock)[1] for lock in locks}) == 1
