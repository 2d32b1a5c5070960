"""Run in a job's container: signals one process, and prints its id and command.

usage: victim.py SIGNAL rank|helper DRAW
"""

import contextlib
import glob
import os
import re
import signal
import sys

NOT_THE_JOBS = r"^$|^runc |victim\.py|kill -CONT"

commands = {}
for path in glob.glob("/proc/[0-9]*/cmdline"):
    with contextlib.suppress(OSError), open(path) as file:
        commands[int(path.split("/")[2])] = file.read().replace("\0", " ").strip()
others = sorted(pid for pid, command in commands.items() if pid != 1 and not re.search(NOT_THE_JOBS, command))
helpers = [pid for pid in others if "warm_parent" in commands[pid]][:1]  # the others are its forks
helpers += [pid for pid in others if re.search(r"/ray/|start_node|^ray::.*Agent", commands[pid])]
pids = helpers if sys.argv[2] == "helper" else [pid for pid in others if pid not in helpers]
pid = pids[int(sys.argv[3]) % len(pids)]
os.kill(pid, signal.Signals[sys.argv[1]])
print(pid, commands[pid][:100])
