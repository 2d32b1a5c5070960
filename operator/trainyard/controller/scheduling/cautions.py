"""Warns about a spec that will run, but probably not as its author means."""

import json
from collections.abc import Iterator

from trainyard.api.reasons import Reason
from trainyard.api.status import Status
from trainyard.controller.observation import Observation
from trainyard.controller.plan import Event
from trainyard.controller.runtime import Runtime
from trainyard.runtimes import scheduling, sizing

CAPACITY_TYPE = "karpenter.sh/capacity-type"


def at_start(status: Status, observation: Observation, runtime: Runtime) -> tuple[Event, ...]:
    found = runtime.cautions(status, observation) or _of_pods(observation)
    return tuple(Event(reason, message, warning=True) for reason, message in found)


def _of_pods(observation: Observation) -> Iterator[tuple[Reason, str]]:
    spec, settings = observation.job.spec, observation.settings
    if defaults := sizing.defaults_meant_for_cpus(spec, settings):
        amounts = " and ".join(f"{amount} of {name}" for name, amount in defaults.items())
        message = f"Each GPU's rank requests only the default {amounts}, which can starve its data loading."
        yield Reason.SMALL_REQUESTS, f"{message} Set resources.requests, or have the admin set jobs.gpuRankRequests."
    placement = json.dumps([spec.node_selector, spec.pod_template, settings.pod_template])
    if CAPACITY_TYPE in placement and '"spot"' in placement and not scheduling.is_interruptible(spec, settings):
        message = "Karpenter does not evict these pods, so they get no SIGTERM before a spot node is reclaimed."
        yield Reason.NO_SPOT_NOTICE, f"{message} Set scheduling.interruptible to let the job save first."
