"""Reaching into a job's pods: through pods/exec on a cluster, and through processes for a local job."""
