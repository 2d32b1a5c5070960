"""Which of a job's groups of Ray workers prepare the ratings, and which train."""

import json
import os

from trainyard.api.names import WORKER_GROUP_LABEL
from trainyard.api.ray import MAIN_GROUP


def preparing_groups() -> list[str]:
    """Return the job's further groups that have no GPUs."""
    groups = json.loads(os.environ.get("TRAINYARD_RAY_GROUPS", "{}"))
    return [name for name, offer in groups.items() if name != MAIN_GROUP and not offer["GPU"]]


def for_preparation() -> dict[str, str] | None:
    """Return the label selector that keeps Ray Data's tasks in the preparing groups, if the job has any."""
    return {WORKER_GROUP_LABEL: f"in({','.join(names)})"} if (names := preparing_groups()) else None


def for_training() -> dict[str, str] | None:
    """Return the label selector that keeps Ray Train's workers out of those groups."""
    return {WORKER_GROUP_LABEL: f"!in({','.join(names)})"} if (names := preparing_groups()) else None
