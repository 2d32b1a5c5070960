"""The page's addresses: its files, and the questions and commands of its scripts."""

import importlib.util
from collections.abc import Callable
from pathlib import Path

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from trainyard.api.model import Json
from trainyard.client import NotFound, Refused, TrainyardError, Unreachable
from trainyard.client.logs.pod_log import DENIED
from trainyard.client.submitting.successor import check_stopped, successor
from trainyard.ui.job_routes import OneJob, whole
from trainyard.ui.sources import Sources
from trainyard.views import comparison, job_list

STATIC = Path(__file__).with_name("static")
QUESTIONS = ("overview", "spec", "curves", "ranks", "log", "files", "download")
MAX_COMPARED = 8


def problem(error: TrainyardError) -> Json:
    forbidden = isinstance(error, Refused) and error.code in DENIED
    kind = "unreachable" if isinstance(error, Unreachable) else "missing" if isinstance(error, NotFound) else "other"
    return {"kind": "forbidden" if forbidden else kind, "message": str(error)}


def jobs(sources: Sources, request: Request) -> Json:
    """Return the list. If the cluster fails and a store has jobs, they are shown with the cluster's problem."""
    query, stored, trouble = request.query_params, sources.stored(), None
    try:
        live = sources.live(query.get("ns", ""))
    except TrainyardError as error:
        live, trouble = [], problem(error)
    namespace = query.get("ns") or ("" if sources.sees_all else sources.client.namespace)
    archived = {job.uid for job in stored} - {job.uid for job in live}
    found = live + [job for job in stored if job.uid in archived and (job.status.finished or not trouble)]
    chosen = [job for job in found if namespace in ("", job.namespace)]
    options = query.get("q", ""), query.get("phase", ""), query.get("sort", "-created"), whole(request, "rows") or 100
    return job_list.page(chosen, archived, *options) | {
        "namespace": namespace,
        "namespaces": sorted({job.namespace for job in found}),
        "seesAll": sources.sees_all,
        "any": bool(chosen),
        "problem": trouble,
        "storeProblem": sources.store_problem,
    }


def compare(sources: Sources, request: Request) -> Json:
    """Each job is given as NAMESPACE/NAME, and one that only the store has with /UID after that."""
    if len(keys := request.query_params.getlist("job")) > MAX_COMPARED:
        raise TrainyardError(f"a chart has room for {MAX_COMPARED} jobs, and {len(keys)} are chosen")
    parts = [[*key.split("/", 2), "", ""] for key in keys]
    found = [sources.find(namespace, name, uid or None) for namespace, name, uid, *_ in parts]
    compared = [job for job, _ in found]
    rows = [job_list.row(*pair) for pair in found]
    return {"jobs": rows, "metrics": comparison.metrics(compared), "settings": comparison.settings(compared)}


def question(sources: Sources, request: Request) -> Json | Response:
    if (asked := request.path_params["verb"]) not in QUESTIONS:
        raise NotFound(f"there is no {asked}")
    answer: Json | Response = getattr(OneJob(sources, request), asked)()
    return answer


def command(sources: Sources, request: Request) -> Json:
    """Carry out a verb. `uid` names the job that the user has seen, since a later one may have taken its name."""
    namespace, name, verb = (request.path_params[part] for part in ("namespace", "name", "verb"))
    client = sources.client.within(namespace)
    job, archived = sources.find(namespace, name, request.query_params.get("uid"))
    if verb == "rerun":
        if not archived:
            check_stopped(job)
        manifest, synced = successor(job, None)
        return {"name": client.submit(manifest, sync_secrets=synced, copy_code=True).name}
    if archived:
        raise NotFound(f"{name} is no longer on the cluster")
    if verb == "scale":
        client.scale(name, whole(request, "nodes") or 0)
    elif verb in ("suspend", "resume", "delete"):
        getattr(client, verb)(name)
        sources.forget_store()
    else:
        raise NotFound(f"there is no {verb}")
    return {"name": name}


def make(sources: Sources) -> Starlette:
    def as_json(function: Callable[[Sources, Request], Json | Response]) -> Callable[[Request], Response]:
        def endpoint(request: Request) -> Response:
            try:
                answer = function(sources, request)
            except TrainyardError as error:
                return JSONResponse(problem(error), 404 if isinstance(error, NotFound) else 409)
            return answer if isinstance(answer, Response) else JSONResponse(answer)

        return endpoint

    def file(path: Path) -> Callable[[Request], Response]:
        return lambda _: FileResponse(path)

    plotly = importlib.util.find_spec("plotly")
    assert plotly
    one_job = "/api/jobs/{namespace}/{name}/{verb}"
    views = ("/", "/compare", "/jobs/{namespace}/{name}", "/jobs/{namespace}/{name}/{tab}")
    return Starlette(
        routes=[
            Route("/api/jobs", as_json(jobs)),
            Route("/api/compare", as_json(compare)),
            Route(one_job, as_json(question)),
            Route(one_job, as_json(command), methods=["POST"]),
            Mount("/library", StaticFiles(directory=Path(plotly.origin or "").with_name("package_data"))),
            Mount("/static", StaticFiles(directory=STATIC)),
            *(Route(view, file(STATIC / "index.html")) for view in views),
        ]
    )
