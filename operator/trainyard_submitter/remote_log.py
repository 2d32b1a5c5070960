"""Passes the remote job's log on, each line once, although Ray always sends it from the start."""

import asyncio
import contextlib
import time
from collections.abc import Callable
from typing import BinaryIO

from trainyard_agent import reporting
from trainyard_submitter import remote_status
from trainyard_submitter.causes import Failure
from trainyard_submitter.jobs_api import JobsApi

POLL_SECONDS = 1
POLL_CHARACTERS_PER_SECOND = 2**20
TAIL_AGAIN_SECONDS = 30


class Relay:
    def __init__(self, output: BinaryIO) -> None:
        self._output = output
        self.status = remote_status.NewestValues()
        self._unfinished = ""
        # A place in the log is the number of characters other than line ends, then the line ends since the last of
        # those. Ray reads "\r\n" as one line end, but as two if its tail catches up between them.
        self._relayed = self._read = (0, 0)

    def rewind(self) -> None:
        self._read = (0, 0)

    def feed(self, text: str) -> None:
        *lines, self._unfinished = (self._unfinished + self._unseen(text)).split("\n")
        self._pass_on([line + "\n" for line in lines])

    def finish(self) -> None:
        self._pass_on([self._unfinished + "\n"] if self._unfinished else [])
        self._unfinished = ""

    def _unseen(self, text: str) -> str:
        unseen = []
        characters, ends = self._read
        for number, line in enumerate(text.split("\n")):
            if number:
                ends += 1
                if (characters, ends) > self._relayed:
                    unseen.append("\n")
            if line:
                unseen.append(line[max(0, self._relayed[0] - characters) :])
                characters, ends = characters + len(line), 0
        self._read = (characters, ends)
        self._relayed = max(self._relayed, self._read)
        return "".join(unseen)

    def _pass_on(self, lines: list[str]) -> None:
        parts = [remote_status.take_out(line) for line in lines]
        self._output.write("".join(text for text, _ in parts).encode(errors="replace"))
        self._output.flush()
        if changes := self.status.changes(status for _, statuses in parts for status in statuses):
            reporting.merge_remote(changes)


async def catch_up(api: JobsApi, submission_id: str, relay: Relay) -> int:
    """Fetch the whole log, relay what is new, and return the log's size."""
    text = await api.log(submission_id)
    relay.rewind()
    relay.feed(text)
    return len(text)


async def follow(api: JobsApi, submission_id: str, relay: Relay, on_failure: Callable[[Failure], None]) -> None:
    """Relay the log until cancelled. Only a failed poll is reported, as proxies often refuse or close websockets."""
    tail_at, size = 0.0, 0
    while True:
        try:
            size = await catch_up(api, submission_id, relay)
        except Failure as failure:
            on_failure(failure)
        else:
            if time.monotonic() >= tail_at:
                tail_at = time.monotonic() + TAIL_AGAIN_SECONDS
                relay.rewind()
                with contextlib.suppress(Failure):
                    async for text in api.tail(submission_id):
                        relay.feed(text)
        await asyncio.sleep(POLL_SECONDS + size / POLL_CHARACTERS_PER_SECOND)
