"""The agent's entry point, run by path so that nothing in the image's own Python set-up can change it."""

import os
import signal
import sys

if sys.version_info < (3, 9):  # noqa: UP036
    sys.exit("The Trainyard agent needs Python 3.9 or newer, but this image's python3 is " + sys.version.split()[0])

if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM])  # PID 1 would lose one that came before its handler
    sys.path.insert(0, os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    from trainyard_agent.supervisor.agent import main

    sys.exit(main(sys.argv[1:]))
