"""Warnings about GPUs, under a stand-in for NVIDIA's driver, and about the image."""

import shutil
import subprocess

import pytest

from trainyard_agent.supervisor.pod_setup import pod_checks

DRIVER = """
#include <stdlib.h>
#include <string.h>
int cuDriverGetVersion(int *version) { *version = 12020; return 0; }
int cuInit(unsigned flags) { return atoi(getenv("CU_INIT")); }
int cuGetErrorName(int code, const char **name) { *name = "CUDA_ERROR_NO_DEVICE"; return 0; }
int nvmlInit_v2(void) { return 0; }
int nvmlSystemGetDriverVersion(char *version, unsigned size) { strcpy(version, "535.104.05"); return 0; }
"""


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("driver")
    compile_ = ["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", folder / "libcuda.so.1"]
    subprocess.run(compile_, input=DRIVER.encode(), check=True)
    shutil.copy(folder / "libcuda.so.1", folder / "libnvidia-ml.so.1")
    return folder


@pytest.mark.parametrize(
    ("cuda", "code", "said"),
    [
        (
            "'13.0'",
            0,
            "CUDA 13.0, which the node's driver 535.104.05 (CUDA 12.2) is too old for. Set image to a CUDA 12",
        ),
        ("None", 0, "torch 2.13.0 is not built for CUDA"),
        ("'12.6'", 100, "driver 535.104.05 (CUDA 12.2) answers CUDA_ERROR_NO_DEVICE (100)"),
        ("'12.6'", 0, None),
    ],
)
def test_a_pod_that_cannot_use_its_gpus_says_why(pod, driver, cuda, code, said):
    (torch := pod.folder / "site" / "torch").mkdir(parents=True)
    (torch / "__init__.py").write_text("raise SystemExit('the check must not import torch')")
    (torch / "version.py").write_text(f"__version__ = '2.13.0'\ncuda: Optional[str] = {cuda}\n")
    variables = {"LD_LIBRARY_PATH": str(driver), "PYTHONPATH": str(torch.parent), "CU_INIT": str(code)}
    pod.start(more=variables | {"TRAINYARD_CHECK_GPUS": "held"})
    pod.reports(state="idle")
    pod.awaits_its_helpers()
    pod.run(1)
    warnings = pod.reports(attempt=1)["warnings"]
    assert said in warnings["GpuUnusable"] if said else warnings == {}


@pytest.mark.parametrize(
    ("overridden", "reasons"),
    [("", []), ("user", ["ImageUserOverridden"]), ("user,entrypoint", ["ImageUserOverridden", "EntrypointSkipped"])],
)
def test_signs_that_the_image_needs_its_user_or_its_entrypoint(tmp_path, monkeypatch, overridden, reasons):
    (tmp_path / "nvidia_entrypoint.sh").touch()
    monkeypatch.setattr(pod_checks, "ENTRYPOINTS", [f"{tmp_path}/*entrypoint*"])
    monkeypatch.setattr("os.access", lambda *_: False)
    environment = {"TRAINYARD_OVERRIDDEN": overridden, "PATH": "/bin:/root/.local/bin", "DATA": "/rooted"}
    warnings = dict(pod_checks.image_warnings(environment))
    assert list(warnings) == reasons
    assert not reasons or warnings["ImageUserOverridden"].startswith("PATH leads into /root")
