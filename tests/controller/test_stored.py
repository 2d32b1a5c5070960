"""Jobs as earlier releases stored them."""

import json
from pathlib import Path

import pytest

from tests.controller.world import SETTINGS
from trainyard.api.job import Job
from trainyard.controller.consistency.spec_digest import is_unchanged
from trainyard.controller.members import member_names
from trainyard.controller.observation import Observation
from trainyard.controller.pods.state import PodState
from trainyard.controller.reconcile import reconcile

FOLDER = Path(__file__).parents[1] / "data" / "status"
STORED = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}


def pods_of(job):
    """A pod that runs for each member, if the attempt does."""
    names = member_names(job, job.status) if job.status.phase == "Running" else []
    return {name: PodState(name, f"uid-{name}", job.uid, node="node", accepted=True, started_at=0) for name in names}


@pytest.mark.parametrize("name", STORED)
def test_it_opens_whole_and_is_not_taken_for_an_edited_job(name):
    body = STORED[name]
    job = Job.parse(body)
    assert job.status.to_json() == body["status"]
    assert is_unchanged(job.spec, job.status.group.spec_digest)
    now = job.status.group.clock.at + 1
    status = reconcile(Observation(job, SETTINGS, now, pods_of(job), listening_since=now)).status
    assert (status.phase, status.attempt) == (job.status.phase, job.status.attempt)
