"""Adds a hint to a failure that may come from skipping the image's own user or its ENTRYPOINT."""

import re

from trainyard.api.failure import Fault
from trainyard.api.reasons import Reason
from trainyard.api.spec import Spec
from trainyard.runtimes.image import overridden

MISSING = re.compile(
    r"No module named|No such file|not found|Permission denied|cannot open shared object|KeyError: '[A-Z_]+'"
    r"|in the cached files|LocalEntryNotFound|has no python3"
)
REASONS = (Reason.CANNOT_START, Reason.EXCEPTION, Reason.EXIT_CODE, Reason.MODULE_MISSING)
HINTS = {
    "user": "keeps it in its user's home, such as /root, set useImageUser",
    "entrypoint": "sets it up in its ENTRYPOINT, set useImageEntrypoint",
}


def added(fault: Fault, spec: Spec) -> Fault:
    hints = [HINTS[name] for name in overridden(spec)]
    if not (hints and fault.failure.reason in REASONS and MISSING.search(fault.summary)):
        return fault
    return fault.but(summary=f"{fault.summary.removesuffix('.')}. If the image {'; if it '.join(hints)}")
