import argparse
import json
import sys
from pathlib import Path

from tests.soak import run
from tests.soak.checker import verdict

parser = argparse.ArgumentParser("python -m tests.soak")
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--minutes", type=float, default=10, help="the least time under faults")
parser.add_argument("--faults", type=int, default=200, help="the least number of faults")
parser.add_argument("--judge", type=Path, metavar="HISTORY", help="only judge the history of an earlier run")
options = parser.parse_args()
if options.minutes <= 0 or options.faults <= 0:
    parser.error("--minutes and --faults must be above 0")

history = options.judge or Path(f"soak-histories/seed-{options.seed}.jsonl")
if not options.judge:
    history.parent.mkdir(exist_ok=True)
    with history.open("w") as file:
        run.record(file, options.seed, options.minutes, options.faults)
with history.open() as file:
    passed, report = verdict(map(json.loads, file))
print(report, f"{'passed' if passed else 'FAILED'}; the history is in {history}", sep="\n")
sys.exit(not passed)
