"""A signal at an exact step."""

import os
import signal
import threading

from trainyard_checkpoint.saving import votes


def signal_at(workload, number, rank, step):
    """It reaches one rank once the saves before that step are committed. Call this inside the rank."""
    votes.PERIOD_SECONDS = 0  # as with slow steps
    take = workload.step

    def interrupted(self, batch):
        if (int(os.environ.get("RANK", "0")), batch.after.step) == (rank, step):
            for thread in threading.enumerate():
                if thread.name == "checkpoint":
                    thread.join()
            signal.raise_signal(number)
        return take(self, batch)

    workload.step = interrupted
