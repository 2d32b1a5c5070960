"""What the agent measures of CPUs and GPUs. There is no GPU here, so those tests use stand-ins."""

import subprocess

import pytest

from trainyard_agent import messages
from trainyard_agent.in_rank.time_use import nccl_waiting
from trainyard_agent.supervisor import gpu_use

NVML = """
typedef unsigned long long Bytes;
int nvmlInit_v2(void) { return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned index, long *device) { *device = index + 1; return index > 3; }
int nvmlDeviceGetHandleByUUID(const char *name, long *device) { *device = 9; return 0; }
int nvmlDeviceGetUtilizationRates(long device, unsigned *rates) { rates[0] = 10 * device; return device == 9; }
int nvmlDeviceGetMemoryInfo(long device, Bytes *memory) { memory[0] = 80ULL << 30; memory[2] = device; return 0; }
"""


def test_a_ranks_gpu_is_the_one_that_cuda_gives_it(tmp_path, monkeypatch, request):
    subprocess.run(["cc", "-shared", "-fPIC", "-x", "c", "-", "-o", tmp_path / "nvml"], input=NVML.encode(), check=True)
    monkeypatch.setattr(gpu_use, "LIBRARY", str(tmp_path / "nvml"))
    request.addfinalizer(gpu_use._nvml.cache_clear)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    assert gpu_use.of_device(1) == {"gpuPercent": 20, "gpuMemoryBytes": 2, "gpuTotalBytes": 80 << 30}
    assert gpu_use.of_device(4) == {}
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3, MIG-a")
    found = [gpu_use.of_device(index) for index in range(3)]
    assert [(use.get("gpuPercent"), use.get("gpuMemoryBytes")) for use in found] == [(40, 4), (None, 9), (None, None)]


def test_nccls_kernels_are_spread_over_the_seconds_in_which_they_ran():
    def entry(start, milliseconds):
        return {"time_created_ns": int(start * 1e9), "duration_ms": milliseconds}

    trace = {"entries": [entry(9.5, 100), entry(10.25, 250), entry(10.75, 1500), {"time_created_ns": 13 * 10**9}]}
    assert nccl_waiting(trace, until=14) == pytest.approx({10: 0.5, 11: 1, 12: 0.25, 13: 0})
    assert nccl_waiting({}, until=14) == {}


def test_a_ranks_memory_includes_its_childs(pod):
    program = """
        import os, time
        if not os.fork():
            held = b"x" * (64 << 20)
            print("rank", os.getpid())
        time.sleep(600)
    """
    pod.start(program=program)
    pod.run(1)
    with messages.connect(str(pod.folder)) as agent, agent.makefile("rwb") as file:
        record = messages.ask(file, "usage")
    [rank] = record["ranks"]
    assert rank["rank"] == 0
    assert record["usage"]["residentBytes"] > rank["residentBytes"] > 64 << 20
