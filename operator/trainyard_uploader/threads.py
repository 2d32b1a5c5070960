"""Runs the uploader's threads until SIGTERM, which the kubelet sends after the training container has ended."""

import argparse
import os
import signal
import threading
import traceback
from collections.abc import Callable
from pathlib import Path

from trainyard_store.job_folder import JobFolder
from trainyard_uploader.history import History
from trainyard_uploader.link import Link

LAST_UPLOAD_SECONDS = 20
"""How long the uploader may hold up the pod's end, and so its GPUs."""


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--exchange", type=Path, required=True, help="the folder that is shared with the agent")
    parser.add_argument("--folder", required=True, help="the job's own folder in its store")
    parser.add_argument("--quiet-seconds", type=float, required=True)
    parser.add_argument("--from", dest="origin", help="the job whose artifacts this one starts from")
    return parser.parse_args()


def start(work: Callable[[], None]) -> threading.Thread:
    """Start a thread whose crash ends the process, so that the kubelet starts another."""

    def run() -> None:
        try:
            work()
        except Exception:
            traceback.print_exc()
            os._exit(1)

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    return thread


def main() -> None:
    options = parse()
    link = Link(options.exchange)

    def keep_history() -> None:
        History(link, options.exchange, options.folder).run()

    def keep_artifacts() -> None:
        while not link.task.keeps_files:
            if link.ended:
                return
            link.wait(link.task)
        from trainyard_uploader.artifacts.loop import Artifacts  # most jobs have none, and pydantic is slow to import

        Artifacts(link, JobFolder.at(options.folder), options.exchange, options.quiet_seconds, options.origin).run()

    start(link.listen)
    workers = [start(keep_history), start(keep_artifacts)]
    signal.sigwait([signal.SIGTERM, signal.SIGINT])
    link.end()
    start(lambda: _join(workers)).join(LAST_UPLOAD_SECONDS)
    os._exit(0)


def _join(workers: list[threading.Thread]) -> None:
    for worker in workers:
        worker.join()
