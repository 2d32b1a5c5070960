"""Installs the agent's patches in each Python under a job's command, where a launcher starts the ranks.

This folder is first on PYTHONPATH. The module then runs the image's own sitecustomize, and must load in any Python.
"""

import os
import sys


def _start():  # type: ignore[no-untyped-def]
    here = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != here]
    if sys.version_info >= (3, 9) and "TRAINYARD_NOTES" in os.environ:
        try:
            from trainyard_agent.in_rank import patches
        except ImportError:  # the command has changed PYTHONPATH
            pass
        else:
            patches.install(launched=True)
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        sys.modules["sitecustomize"] = ours
        if getattr(error, "name", "sitecustomize") != "sitecustomize":
            raise


_start()  # type: ignore[no-untyped-call]
