"""trainyard drill, on this machine."""

import json

import pytest

from trainyard.views import drills

LOOP = """
import os, sys, time, torch
from trainyard_checkpoint import Checkpointer
torch.manual_seed(0) if "unseeded" not in sys.argv else None
model = torch.nn.Linear(8, 8)
optimizer = torch.optim.Adam(model.parameters())
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 4)
state = {"model": model, "optimizer": optimizer} | ({} if "forgetful" in sys.argv else {"scheduler": scheduler})
checkpoints = Checkpointer(state)
open("result.txt", "w").write("overwritten")
for step in range(checkpoints.restore() + 1, 1000):
    time.sleep(0.05)
    optimizer.zero_grad(), model(torch.randn(4, 8)).square().mean().backward(), optimizer.step(), scheduler.step()
    checkpoints.step(step)
"""
OWN_FILES = """
import os, torch
torch.manual_seed(0)
model, start = torch.nn.Linear(8, 8), 0
optimizer = torch.optim.SGD(model.parameters(), lr=0.1, momentum=0.9)
if os.path.exists("saved.pt"):
    start, weights = torch.load("saved.pt")
    model.load_state_dict(weights)
for step in range(start + 1, 11):
    optimizer.zero_grad(), model(torch.ones(8)).square().mean().backward(), optimizer.step()
    torch.save((step, model.state_dict()), "saved.pt") if step == 3 else None
"""
FLAGS = ["--local", "--checkpoint", "run", "--steps", "20", "--preload", "torch"]


@pytest.mark.integration
def test_a_job_that_resumes_exactly_is_told_so_with_the_cost_and_its_folder_is_untouched(trainyard, project):
    (project / "train.py").write_text(LOOP), (project / "result.txt").write_text("mine")
    done = trainyard("drill", "train.py", *FLAGS, "-o", "json")
    verdict = json.loads(done.out)
    assert (done.code, verdict["exact"], verdict["killed_at"], verdict["source"]) == (0, True, 10, "memory")
    assert verdict["compared"] == 20 - verdict["resumed_at"]
    assert {file.name: file.read_text() for file in project.iterdir()} == {"train.py": LOOP, "result.txt": "mine"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "words", "said"),
    [
        (LOOP, ["--checkpoint-every", "9", "--", "forgetful"], "It differs first at step 12, in optimizer of rank 0."),
        (LOOP, ["--", "unseeded"], "Two runs differ even with no fault, first at step 1, in model, optimizer"),
        (OWN_FILES, [], "It differs first at step 4, in weights, optimizer of rank 0."),
        (OWN_FILES, ["--artifacts", "saved.pt"], "went on from step 3 in the program's own files"),
    ],
    ids=["a part is not saved", "unseeded", "own files without the optimizer", "artifacts that are still new"],
)
def test_a_job_that_does_not_is_told_the_first_step_and_the_part(trainyard, project, program, words, said):
    (project / "train.py").write_text(program)
    done = trainyard("drill", "train.py", *FLAGS, *words)
    assert (done.code, said in done.out) == (1, True), done


@pytest.mark.integration
def test_a_program_that_takes_no_steps_cannot_be_drilled(trainyard):
    done = trainyard("drill", "train.py", "--local")
    assert (done.code, "fewer than two steps" in done.err) == (2, True)


def run(*notes):
    found = drills.Run()
    for event, attempt, step in notes:
        note = {"event": event, "attempt": attempt, "step": step, "rank": 0, "time": step, "parts": {"model": step}}
        assert found.take(f"[rank 0] trainyard-drill {json.dumps(note)}\n")
    assert not found.take("trainyard-drill {broken}")
    return found


def test_a_job_that_begins_again_has_not_resumed_though_all_its_steps_are_the_same():
    killed = run(("step", 1, 1), ("kill", 1, 1), ("resumed", 2, 0), ("step", 2, 1), ("step", 2, 2))
    verdict = drills.judge(run(("step", 1, 1), ("step", 1, 2)), killed, killed.first("kill"))
    assert (verdict.exact, verdict.difference) == (False, None)
    assert drills.sentences(verdict)[-1].startswith("The job does not resume: it found no saved state.")


def test_a_run_that_ends_at_another_step_is_not_exact_and_other_lines_are_no_notes():
    whole = run(("step", 1, 1), ("step", 1, 2), ("step", 1, 3))
    killed = run(("step", 1, 1), ("step", 1, 2), ("kill", 1, 2), ("resumed", 2, 1), ("step", 2, 2))
    verdict = drills.judge(whole, killed, killed.first("kill"))
    assert not verdict.exact
    assert drills.sentences(verdict)[-1] == "The killed run ended at step 2, and the unbroken one at step 3."
