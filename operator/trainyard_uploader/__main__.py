"""The uploader's entry point."""

import signal

if __name__ == "__main__":
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTERM, signal.SIGINT])  # PID 1 would lose one during the imports
    from trainyard_uploader.threads import main

    main()
