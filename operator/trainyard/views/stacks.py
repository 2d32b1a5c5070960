"""Ranks' stacks for a reader: those that are the same are shown once."""

import re
from collections.abc import Iterable

from trainyard.client.debugging import Stack

THREAD = re.compile(r"(?m)^(?:Current thread|Thread) 0x\w+.*$")
OURS = re.compile(r'(?m)^  File "(<frozen runpy>|.*/trainyard_agent/in_rank/(run_program|warm_parent)\.py)".*\n?')


def grouped(stacks: Iterable[Stack]) -> list[tuple[str, str]]:
    """Return a heading and a text for each group of ranks, the smallest group first, since the odd rank matters."""
    groups: dict[tuple[str, str], list[int]] = {}
    for stack in stacks:
        *others, main = [OURS.sub("", thread).strip("\n") for thread in THREAD.split(stack.text)]
        text = "\n".join([main, *(f"Another thread:\n{thread}" for thread in sorted(filter(None, others)))])
        groups.setdefault((stack.place, text), []).append(stack.rank)
    return [
        (f"Rank{'s' * (len(ranks) > 1)} {', '.join(map(str, ranks))}: {place}", text)
        for (place, text), ranks in sorted(groups.items(), key=lambda group: len(group[1]))
    ]
