"""Errors that have a reason and a remedy of their own."""

import pytest

from tests.agent.test_diagnosis import RESET, TORCHRUN, traceback
from trainyard_agent.supervisor.faults.diagnosis import diagnose
from trainyard_agent.supervisor.faults.known_errors import KNOWN_ERRORS
from trainyard_agent.supervisor.pod_setup.run_pip import error_message

ERRORS = {
    "RuntimeError: CUDA error: uncorrectable ECC error encountered": "HardwareFault",
    "torch.AcceleratorError: CUDA error: uncorrectable NVLink error detected during the execution": "HardwareFault",
    "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB. " + "GPU 0 has... " * 60: "GpuOutOfMemory",
    "RuntimeError: CUDA error: out of memory": "GpuOutOfMemory",
    "RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`": "GpuOutOfMemory",
    "RuntimeError: The NVIDIA driver on your system is too old (found version 12020).": "GpuDriverTooOld",
    "RuntimeError: CUDA error: no kernel image is available for execution on the device": "GpuUnsupported",
    "DistBackendError: NCCL error\nncclInvalidUsage\nLast error:\nDuplicate GPU detected": "GpuShared",
    "RuntimeError: CUDA error: invalid device ordinal": "GpuShared",
    "AssertionError: Torch not compiled with CUDA enabled": "GpuMissing",
    "RuntimeError: CUDA error: device-side assert triggered": "GpuError",
    "RuntimeError: unable to write to file </torch_81_5_0>: No space left on device (28)": "SharedMemoryFull",
    "RuntimeError: DataLoader worker (pid 9) is killed by signal: Bus error. It is possible that dataloader's workers "
    "are out of shared memory.": "SharedMemoryFull",
    "ModuleNotFoundError: No module named 'peft'": "ModuleMissing",
    "botocore.exceptions.NoCredentialsError: Unable to locate credentials": "StorageCredentialsMissing",
    "OSError: You are trying to access a gated repo.": "HubAccessDenied",
    "OSError: [Errno 30] Read-only file system: '/out'": "ReadOnlyPath",
    "OSError: [Errno 28] No space left on device": "DiskFull",
}
REMEDIES = {known.reason: known.remedy for known in KNOWN_ERRORS}
FRAMES = "frame #0: c10::Error::Error\n" * 40


@pytest.mark.parametrize("around", ["{}", RESET + "{}" + RESET + TORCHRUN], ids=["alone", "under torchrun"])
@pytest.mark.parametrize("error", ERRORS, ids=lambda error: error[:50])
def test_each_has_its_reason_and_its_whole_remedy(error, around):
    failure = diagnose(1, around.replace("{}", traceback(error)), False, None)
    assert (failure["kind"], failure["reason"], failure["fatal"]) == ("Error", ERRORS[error], False)
    assert failure["summary"].endswith(REMEDIES[ERRORS[error]])


def test_every_known_error_has_a_case():
    assert set(ERRORS.values()) == set(REMEDIES)


@pytest.mark.parametrize(
    ("cause", "reason", "quoted"),
    [
        ("CUDA error: an illegal memory access was encountered", "GpuError", "illegal memory access"),
        ("CUDA error: uncorrectable ECC error encountered", "HardwareFault", "uncorrectable ECC"),
        ("NCCL error: invalid usage\nLast error:\nDuplicate GPU detected", "GpuShared", "Duplicate GPU"),
        ("[Rank 1] Watchdog caught collective operation timeout: WorkNCCL", "CommunicationError", "timed out"),
        ("NCCL error: remote process exited\nncclRemoteError", "CommunicationError", "lost touch"),
    ],
)
def test_the_watchdogs_abort_is_read_for_its_cause(cause, reason, quoted):
    output = "terminate called after throwing an instance of 'c10::DistBackendError'\n"
    output += f"  what():  [PG ID 0 Rank 1] Process group watchdog thread terminated with exception: {cause}\n{FRAMES}"
    failure = diagnose(-6, "a batch was skipped: CUDA out of memory\n" + output, False, None)
    assert (failure["reason"], quoted in failure["summary"]) == (reason, True)


@pytest.mark.parametrize(
    ("code", "output", "reason"),
    [
        (1, traceback("RuntimeError: CUDA out of memory") + traceback("KeyError: 1"), "Exception"),
        (1, traceback("KeyError: 1").replace("f()", "if 'CUDA out of memory' in errors[1]:"), "Exception"),
        (-9, "uncorrectable ECC error\n", "Killed"),
        (255, "Unable to determine the device handle for GPU0: Unknown Error\n", "HardwareFault"),
    ],
)
def test_only_the_error_that_ended_the_process_counts(code, output, reason):
    assert diagnose(code, output, False, None)["reason"] == reason


@pytest.mark.parametrize(
    ("output", "first"),
    [
        ("Collecting x\nERROR: Exception:\n" + traceback("zlib.DataError: cut off", 60), "zlib.DataError: cut off"),
        (
            "  error: subprocess-exited-with-error\n  " + traceback("ImportError: no nvcc") + "status: not pip\n" * 30,
            "ImportError: no nvcc",
        ),
        ("Collecting x\nERROR: Could not find x\nERROR: No matching distribution\n", "ERROR: Could not find x"),
    ],
)
def test_pips_cause_comes_first(output, first):
    assert error_message(output).splitlines()[0] == first
