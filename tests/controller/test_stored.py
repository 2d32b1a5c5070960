"""Jobs as earlier releases stored them."""

import json
from pathlib import Path

import pytest

from tests.controller.world import SETTINGS
from trainyard.api.job import Job
from trainyard.api.member_lists import with_lists
from trainyard.controller.consistency.spec_digest import is_unchanged
from trainyard.controller.members import member_names
from trainyard.controller.observation import Observation
from trainyard.controller.pods.state import PodState
from trainyard.controller.reconcile import reconcile

FOLDER = Path(__file__).parents[1] / "data" / "status"
STORED = {path.stem: json.loads(path.read_text()) for path in sorted(FOLDER.glob("*.json"))}
LATER = {"elastic", "template"}
"""Fields of jobs that the first release cannot run."""


def pods_of(job):
    """A pod that runs for each member, if the attempt does."""
    names = member_names(job, job.status) if job.status.phase == "Running" else []
    return {name: PodState(name, f"uid-{name}", job.uid, node="node", accepted=True, started_at=0) for name in names}


@pytest.mark.parametrize("name", STORED)
def test_it_opens_whole_and_is_not_taken_for_an_edited_job(name):
    body = STORED[name]
    job = Job.parse(body)
    opened = job.status.to_json()
    if "members" not in body["status"]["group"]:
        assert len(opened["group"].pop("members")) == len(body["status"]["group"]["serials"])
    assert opened == body["status"]
    assert is_unchanged(job.own_spec, job.status.group.spec_digest)
    now = job.status.group.clock.at + 1
    status = reconcile(Observation(job, SETTINGS, now, pods_of(job), listening_since=now)).status
    assert (status.phase, status.attempt) == (job.status.phase, job.status.attempt)


@pytest.mark.parametrize("name", STORED)
def test_the_lists_of_the_first_release_survive_their_conversion_to_records(name):
    stored = STORED[name]["status"]["group"]
    written = with_lists(Job.parse(STORED[name]).status).to_json()["group"]
    assert (written["serials"], written.get("ray")) == (stored["serials"], stored.get("ray"))


@pytest.mark.parametrize("name", [name for name in STORED if not LATER & STORED[name]["spec"].keys()])
def test_records_that_the_first_releases_operator_drops_are_made_again(name):
    job = Job.parse(STORED[name])
    status = with_lists(job.status).to_json()
    del status["group"]["members"]
    assert Job.parse(STORED[name] | {"status": status}).status.group.members == job.status.group.members
