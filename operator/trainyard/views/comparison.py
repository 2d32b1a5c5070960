"""Several jobs side by side: their last metrics, and what differs in their specs."""

import json
import re
from collections.abc import Iterator, Sequence

from trainyard.api.model import Json
from trainyard.client import Job
from trainyard.views import differences
from trainyard.views.job_list import number

LESS_IS_BETTER = re.compile("loss|error|rmse|mse|mae|perplexity|ppl", re.IGNORECASE)
MORE_IS_BETTER = re.compile("acc|auc|f1|precision|recall|bleu|reward", re.IGNORECASE)
SHOWN_APART = ("args", "env", "trainer", "suspend")
MAX_VALUE = 200


def metrics(jobs: Sequence[Job]) -> list[Json]:
    """Return a row for each metric. Where its name says which way is better, `best` lists the best jobs' places."""
    last = [job.status.metrics for job in jobs]
    rows = []
    for name in sorted({name for own in last for name in own}, key=lambda name: (name != "loss", name)):
        values = [own.get(name) for own in last]
        known = [found for found in map(number, values) if found is not None]
        choose = min if LESS_IS_BETTER.search(name) else max if MORE_IS_BETTER.search(name) else None
        best = choose(known) if choose and len(set(known)) > 1 else None
        places = [place for place, value in enumerate(values) if best is not None and number(value) == best]
        rows.append({"name": name, "values": values, "best": places})
    return rows


def settings(jobs: Sequence[Job]) -> list[Json]:
    """Return a row for each setting that not all jobs share: first the program's own, and then the spec's."""
    owns = [{name: value or "given" for name, value in differences.settings(job)} | dict(_fields(job)) for job in jobs]
    rows = (
        {"name": name, "values": [own.get(name) for own in owns]}
        for name in dict.fromkeys(n for own in owns for n in own)
    )
    return [
        row | {"values": [value and value[:MAX_VALUE] for value in row["values"]]}
        for row in rows
        if len(set(row["values"])) > 1
    ]


def _fields(job: Job) -> Iterator[tuple[str, str]]:
    fields = {name: value for name, value in job.spec.to_json().items() if name not in SHOWN_APART}
    for name, value in _leaves(fields | ({"trainer": job.spec.trainer.chosen[0]} if job.spec.trainer else {})):
        # What submit makes for a job has the job's name or a random end, and differs even if its content does not.
        made = name.startswith("code.") or name.endswith(".secretName")
        yield name, re.sub(rf"^{re.escape(job.name)}-|-\w+\.tar\.gz$", "", value) if made else value


def _leaves(fields: Json, path: str = "") -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if isinstance(value, dict):
            yield from _leaves(value, f"{path}{name}.")
        else:
            yield path + name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
