"""Reading the logs of a job's pods, and noticing the lines that rotation has lost."""
