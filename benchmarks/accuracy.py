"""What the trainers reach on real data, as measured by the tests that hold them to their targets."""

import os
import subprocess
import sys

from tests.e2e.cluster import ROOT

TESTS = [
    "tests/trainers/test_mnist.py::test_four_ranks_reach_98_percent_with_the_defaults",
    "tests/ctr/test_criteo.py",
    "tests/movielens/test_on_ray.py::test_no_worse_than_user_and_movie_biases",
    "tests/modernbert/test_real_model.py",
]


def run(_runs):
    if not os.environ.get("TRAINYARD_DATA"):
        print("  TRAINYARD_DATA is not set, so there is nothing to train on")
        return
    done = subprocess.run([sys.executable, "-m", "pytest", "-qs", *TESTS], cwd=ROOT, capture_output=True, text=True)
    for line in done.stdout.splitlines():
        if done.returncode or "figure: " in line or line.startswith("SKIPPED"):
            print(" ", line.rpartition("figure: ")[2], flush=True)
    done.check_returncode()
