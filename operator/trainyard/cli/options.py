"""The flags and arguments that the verbs share, written as for kubectl, and the exit codes."""

import contextlib
import re
from collections.abc import Callable, Iterator
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from trainyard.client import Client, KeptJob
    from trainyard.client.pods.access import Access

FAILED, TROUBLE, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
_LONG = "--(?:namespace|context|kubeconfig|output)"
EARLY_FLAG = re.compile(rf"(-[no]|{_LONG})|(-[no]|{_LONG}=).+")


class Format(StrEnum):
    JSON = "json"
    YAML = "yaml"


def connect(namespace: str | None, context: str | None, kubeconfig: str | None) -> "Client":
    from trainyard.client import Client

    return Client(namespace, context, kubeconfig)


def reach(name: str, local: bool, namespace: str | None, context: str | None, kubeconfig: str | None) -> "Access":
    """Return the way into the job's pods."""
    from trainyard.client.pods.local_access import LocalAccess

    return LocalAccess(name) if local else connect(namespace, context, kubeconfig).access(name)


def kept(name: str, store: str | None, namespace: str | None, context: str | None, kubeconfig: str | None) -> "KeptJob":
    """Return the job's history and artifacts: from the given store, or else from the one in its status."""
    from trainyard.client import KeptJob

    return KeptJob.find(store, name, namespace) if store else connect(namespace, context, kubeconfig).kept(name)


def each(names: list[str], act: Callable[[str], None]) -> Iterator[str]:
    """Act on each job, and yield those for which that worked. As with kubectl, one failure does not stop the rest."""
    from trainyard.client import TrainyardError, Unreachable

    problems = []
    for name in names:
        try:
            act(name)
        except TrainyardError as error:
            problems.append(str(error))
            if isinstance(error, Unreachable):
                break
        else:
            yield name
    if problems:
        raise TrainyardError("; ".join(dict.fromkeys(problems)))


def short_flags_apart(words: list[str]) -> list[str]:
    """Split -n=team into -n team, as kubectl reads it. The parser would keep the sign in the value."""
    end = words.index("--") if "--" in words else len(words)
    own = (word.split("=", 1) if re.match("-[efmnorv]=", word) else [word] for word in words[:end])
    return [part for parts in own for part in parts] + words[end:]


def behind_the_verb(words: list[str]) -> list[str]:
    """Move the cluster's flags and -o behind the verb, since kubectl also takes them before it."""
    verb = 0
    while verb < len(words) and (flag := EARLY_FLAG.fullmatch(words[verb])):
        verb += 2 if flag[1] else 1
    return [*words[verb : verb + 1], *words[:verb], *words[verb + 1 :]]


def _job_names(ctx: typer.Context, incomplete: str) -> list[str]:
    with contextlib.suppress(Exception):  # printing an error would garble the line that is being typed
        client = connect(*(ctx.params.get(name) for name in ("namespace", "context", "kubeconfig")))
        return [job.name for job in client.list() if job.name.startswith(incomplete)]
    return []


def _without_kind(name: str) -> str:
    """Return a job's name without the kind that kubectl prints before it, as in tj/mnist."""
    return re.sub(r"^(tj|trainingjobs?(\.trainyard\.dev)?)/", "", name)


JobName = Annotated[
    str, typer.Argument(metavar="JOB", autocompletion=_job_names, parser=_without_kind, help="The job's name.")
]
JobNames = Annotated[
    list[str],
    typer.Argument(metavar="JOB...", autocompletion=_job_names, parser=_without_kind, help="The jobs' names."),
]
Source = Annotated[
    str,
    typer.Argument(
        metavar="JOB|URI",
        autocompletion=_job_names,
        parser=_without_kind,
        help="A job's name, or a checkpoint.uri. A folder's name needs a slash: ./out.",
    ),
]
Local = Annotated[bool, typer.Option("--local", help="The job runs on this machine.")]
Namespace = Annotated[str | None, typer.Option("--namespace", "-n", metavar="NAME", help="Default: the context's.")]
Context = Annotated[str | None, typer.Option("--context", metavar="NAME", help="A context of the kubeconfig.")]
Kubeconfig = Annotated[
    str | None, typer.Option("--kubeconfig", metavar="FILE", help="Default: KUBECONFIG, else ~/.kube/config.")
]
Output = Annotated[Format | None, typer.Option("--output", "-o", help="Print this format.")]
Store = Annotated[str | None, typer.Option("--store", metavar="URI", help="Read this store, and ask no cluster.")]
