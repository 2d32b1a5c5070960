"""What the uploader is told about the processes of the ordered attempt, which write the pod's artifacts."""

LEFTOVER = "leftover"
"""They have not started, and processes of an earlier attempt are still there."""
NONE = "none"
"""They have not started, so the files may be changed."""
ALIVE = "alive"
STOPPING = "stopping"
FINISHED = "finished"
"""All have exited 0 without being asked to stop."""
SAVED = "saved"
"""All were asked to stop, and have exited by themselves with 0 or 143."""
DEAD = "dead"
"""One has failed or was killed, so a file may be half written."""

RUNNING = (LEFTOVER, ALIVE, STOPPING)
HEALTHY = (ALIVE, FINISHED)
CLEAN = (FINISHED, SAVED)
