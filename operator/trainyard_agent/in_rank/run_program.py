"""Runs a script or module as Python itself would, after installing the agent's patches."""

from __future__ import annotations

import builtins
import importlib.machinery
import os
import runpy
import sys
import types

from trainyard_agent import reporting
from trainyard_agent.in_rank import import_notes, patches, ray_train, rendezvous


def run(kind: str, target: str, arguments: list[str]) -> None:
    reporting.register_rank()
    patches.install()
    rendezvous.install()
    ray_train.install()
    import_notes.install()
    try:
        _run_as_main(kind, target, arguments)
    except SystemExit as leaving:
        if isinstance(leaving.code, str):  # or an earlier traceback in the output would be taken for the cause
            reporting.report_failure(reporting.JobError("ExitCode", leaving.code, retry=True))
        raise


def _run_as_main(kind: str, target: str, arguments: list[str]) -> None:
    main = types.ModuleType("__main__")
    main.__dict__["__builtins__"] = builtins
    _launchers.append(sys.modules["__main__"])  # its frames are still running
    sys.modules["__main__"] = main
    sys.argv = [target, *arguments]
    run_module = runpy._run_module_as_main  # type: ignore[attr-defined]  # what `python -m` calls
    if kind == "module":
        run_module(target)
    elif os.path.isfile(target):
        path = os.path.abspath(target)
        main.__dict__.update(
            __file__=path, __cached__=None, __loader__=importlib.machinery.SourceFileLoader("__main__", path)
        )
        with open(path, "rb") as file:
            code = compile(file.read(), path, "exec", dont_inherit=True)
        exec(code, main.__dict__)
    elif os.path.isdir(target):
        run_module("__main__", alter_argv=False)
    else:
        there = ", ".join(sorted(os.listdir())[:20]) or "nothing"
        message = f"there is no script {target}. The working directory {os.getcwd()} holds: {there}"
        reporting.report_failure(reporting.JobError("ScriptNotFound", message))
        print(message, file=sys.stderr)
        sys.exit(1)


_launchers: list[types.ModuleType] = []


def set_search_path(kind: str, target: str) -> None:
    """Put a script's folder first on sys.path, in place of the working directory that `python -m` put there."""
    if kind == "script" and not getattr(sys.flags, "safe_path", False):
        sys.path[0] = os.path.abspath(target) if os.path.isdir(target) else os.path.dirname(os.path.realpath(target))


if __name__ == "__main__":
    set_search_path(sys.argv[1], sys.argv[2])
    run(sys.argv[1], sys.argv[2], sys.argv[3:])
