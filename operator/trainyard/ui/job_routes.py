"""The page's questions about one job. Each function runs in a thread, and its result is sent as JSON."""

import collections
import contextlib
import math
import time
from collections.abc import Iterator
from urllib.parse import quote

from starlette.requests import Request
from starlette.responses import StreamingResponse

from trainyard.api.model import Json
from trainyard.api.text import plain
from trainyard.client import LogLine, NotFound, TrainyardError, debugging
from trainyard.client.kept import files
from trainyard.client.manifests import yaml_text
from trainyard.client.records import RANK_PREFIX
from trainyard.client.usage import RankUsage
from trainyard.ui.sources import Sources
from trainyard.views import explanation, job_page, usage
from trainyard.views.thinning import thinned

MAX_LINES, MAX_LINE = 20_000, 4000
MAX_FILES = 2000
CHARTS = 12


def whole(request: Request, name: str) -> int | None:
    text = request.query_params.get(name, "")
    if text and not (text.isascii() and text.isdecimal() and len(text) < 18):
        raise TrainyardError(f"{name} must be a whole number, not {text[:40]}")
    return int(text) if text else None


class OneJob:
    def __init__(self, sources: Sources, request: Request) -> None:
        self._sources, self._request, self._query = sources, request, request.query_params
        namespace, name = request.path_params["namespace"], request.path_params["name"]
        self.job, self._archived = sources.find(namespace, name, self._query.get("uid"))
        self._client = sources.client.within(namespace)

    def overview(self) -> Json:
        if self._archived:
            explained = explanation.gather_kept(self._sources.kept(self.job, True))
        else:
            explained = explanation.gather_live(self._client, self.job, self._sources.last_explained)
            self._sources.last_explained = explained
        return job_page.overview(explained, self._archived, time.time())

    def spec(self) -> Json:
        return {"text": yaml_text.dump([{"spec": self.job.spec.model_dump(mode="json", exclude_unset=True)}])}

    def curves(self) -> Json:
        """Return the curves that are asked for, or else the first few, thinned to the given steps."""
        curves = self._sources.curves(self._sources.kept(self.job, self._archived).folder.location.uri)
        curves.refresh()
        known = curves.by_metric
        names = sorted(known, key=lambda name: (name != "loss", "loss" not in name.lower(), name))
        first, last = whole(self._request, "from") or -math.inf, whole(self._request, "to") or math.inf
        chosen = [name for name in self._query.getlist("metric") or names[:CHARTS] if name in known]
        drawn = {name: thinned(known[name], first, last) for name in chosen}
        saved = self._sources.checkpoint_steps(self.job, look=not (self._archived or self._query.get("bare")))
        return {
            "names": names,
            "curves": [
                {"name": name, "steps": c.steps.tolist(), "values": c.values.tolist()} for name, c in drawn.items()
            ],
            "marks": job_page.marks(self.job, curves.first_steps, saved),
        }

    def ranks(self) -> Json:
        pods = [] if self._archived else self._client.pods(self.job.name)
        try:
            found, problem = self._usage(), None
        except TrainyardError as error:
            found, problem = [], str(error)
        hosts, measured = {pod.name: pod.host for pod in pods}, {use.pod for use in found}
        rows = [use.model_dump(by_alias=True) | {"node": hosts.get(use.pod)} for use in usage.latest(found)]
        rows += [{"pod": pod.name, "node": pod.host, "state": pod.state} for pod in pods if pod.name not in measured]
        return {"ranks": rows, "problem": problem}

    def log(self) -> Json:
        """Return the last lines, or the last that hold the search's text."""
        count = min(whole(self._request, "lines") or 500, MAX_LINES)
        found = collections.deque(self._lines(count + 1, self._query.get("q", "")), maxlen=count + 1)
        return {"more": len(found) > count, "lines": [_shown(line) for line in list(found)[-count:]]}

    def files(self) -> Json:
        answer: Json = {"checkpoints": [], "artifacts": [], "output": self.job.status.output, "problems": []}
        with self._noting(answer["problems"]):
            answer["checkpoints"] = [
                s._asdict() for s in (files.checkpoints(self.job) if self.job.spec.checkpoint else [])
            ]
        with self._noting(answer["problems"]):
            kept = files.artifacts(self._sources.kept(self.job, self._archived).folder) if self.job.status.store else {}
            answer["artifacts"] = [{"path": path, "bytes": kept[path].size} for path in list(kept)[:MAX_FILES]]
            answer["omitted"] = max(0, len(kept) - MAX_FILES)
        return answer

    def download(self) -> StreamingResponse:
        """Send a file as an attachment, so that the browser never shows or runs it."""
        kind, headers = self._query.get("kind"), {}
        if kind == "artifact":
            name = self._query.get("path", "")
            size, content = files.artifact(self._sources.kept(self.job, self._archived).folder, name)
            headers["Content-Length"] = str(size)
        elif kind == "log":
            name, content = f"{self.job.name}.log", _in_chunks(self._lines(None, ""))
        else:
            uri = self._uri_of(kind)
            name, content = f"{uri.rstrip('/')}.tar", files.as_tar(uri)
        headers["Content-Disposition"] = (
            f"attachment; filename*=UTF-8''{quote(name.rpartition('/')[2], errors='replace')}"
        )
        return StreamingResponse(content, headers=headers, media_type="application/octet-stream")

    def _uri_of(self, kind: str | None) -> str:
        if kind == "output" and self.job.status.output:
            return self.job.status.output
        found = files.checkpoints(self.job) if kind == "checkpoint" else []
        if not (uri := next((s.uri for s in found if s.step == whole(self._request, "step")), None)):
            raise NotFound(f"{self.job.name} has no such file any more. Reload the page")
        return uri

    def _usage(self) -> list[RankUsage]:
        """Prefer the history, which costs the pods nothing and needs no right to exec."""
        try:
            return self._sources.kept(self.job, self._archived).last_usage()
        except TrainyardError:
            if self._archived or self.job.status.finished:
                raise
        return debugging.usage(self._client.access(self.job.name))

    def _lines(self, tail: int | None, search: str) -> Iterator[LogLine]:
        """Read from the history if the job is over or the search must see everything, and else from the pods."""
        rank, attempt = whole(self._request, "rank"), whole(self._request, "attempt")
        if self._archived or search or self.job.status.finished:
            with contextlib.suppress(*[TrainyardError] * (not self._archived)):
                kept = self._sources.kept(self.job, self._archived)
                return kept.logs(attempt=attempt, rank=rank, tail=tail, containing=search)
        lines = self._client.logs(self.job.name, rank=rank, attempt=attempt, tail=None if search else tail)
        return (line for line in lines if search.encode().lower() in line.data.lower())

    @contextlib.contextmanager
    def _noting(self, problems: list[str]) -> Iterator[None]:
        try:
            yield
        except TrainyardError as error:
            problems.append(str(error))


def _shown(line: LogLine) -> list[object]:
    """Return a line's time, source and text."""
    source = (
        f"rank {line.rank}"
        if line.rank is not None
        else line.pod
        if line.node_rank is None
        else f"node {line.node_rank}"
    )
    text = (line.data if line.rank is None else RANK_PREFIX.sub(b"", line.data, count=1))[:MAX_LINE]
    return [line.time, source, plain(text.decode(errors="replace")).rstrip() + " [cut]" * (len(text) == MAX_LINE)]


def _in_chunks(lines: Iterator[LogLine]) -> Iterator[bytes]:
    """Join the lines, since each piece of a response costs a switch of threads."""
    chunk = bytearray()
    for line in lines:
        chunk += line.data
        if len(chunk) > 1 << 18:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk)
