"""The Prometheus metrics that each replica keeps of its own work."""

from prometheus_client import Counter, Gauge, Histogram, disable_created_metrics

disable_created_metrics()  # type: ignore[no-untyped-call]

LEADER = Gauge("trainyard_leader", "1 while this replica acts on jobs.")
RECONCILE_SECONDS = Histogram(
    "trainyard_reconcile_seconds",
    "One pass over one job, with its requests.",
    buckets=(0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60),
)
RECONCILE_ERRORS = Counter("trainyard_reconcile_errors", "Passes that failed, and not for a conflict.")
QUEUE_DEPTH = Gauge("trainyard_queue_depth", "Jobs that wait for a pass.")
API_REQUESTS = Counter("trainyard_api_requests", "Requests to the API server.", ["verb", "resource", "code"])
WATCH_AGE = Gauge("trainyard_watch_age_seconds", "Since the API server last accepted the watch.", ["resource"])
CHANNEL_REQUESTS = Counter("trainyard_channel_requests", "Requests of agents.", ["code"])
