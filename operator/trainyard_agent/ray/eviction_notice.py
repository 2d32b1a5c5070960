"""The preStop hook of a Ray worker's pod: tells the training workers there to save, and waits until they have.

The workers hold a shared lock on a file while they train, and take any content in it as the notice. The kubelet ends
the wait with the pod's grace period.
"""

import fcntl
import sys

if __name__ == "__main__":
    with open(sys.argv[1], "ab", buffering=0) as notice:
        notice.write(b"leaving\n")
        fcntl.flock(notice, fcntl.LOCK_EX)
