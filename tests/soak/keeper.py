"""A job's script that saves as careless programs do: slowly, in place, and into two files on each node.

Each byte of a whole file is the number of the round that wrote it.

usage: keeper.py ROUNDS
"""

import os
import sys
import time
from pathlib import Path

from trainyard_agent import report

PARTS, PART_BYTES, ROUND_SECONDS = 8, 4096, 6

rounds, attempt, rank = int(sys.argv[1]), os.environ["TRAINYARD_ATTEMPT"], os.environ["RANK"]
Path("out").mkdir(exist_ok=True)
paths = [Path(f"out/{rank}-{name}.bin") for name in ("model", "optimizer")]
restored = b"".join(path.read_bytes() for path in paths if path.exists())
done = restored[0] if restored else 0
assert restored == bytes([done]) * (2 * PARTS * PART_BYTES) or not any(map(Path.exists, paths)), "half a file came back"

report(step=done, total_steps=rounds)
for number in range(done + 1, rounds + 1):
    time.sleep(-time.time() % ROUND_SECONDS)  # by the clock, so that both nodes are quiet at once
    with paths[0].open("wb", buffering=0) as first, paths[1].open("wb", buffering=0) as second:
        for _ in range(PARTS):
            for file in (first, second):
                file.write(bytes([number]) * PART_BYTES)
            time.sleep(0.2)
    print(f"witness: attempt {attempt} rank {rank} step {number}", flush=True)
    report(step=number, total_steps=rounds)
print(f"witness: attempt {attempt} rank {rank} finished", flush=True)
