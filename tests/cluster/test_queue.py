"""The work queue, on the operator's own event loop."""

import asyncio

import pytest
import uvloop

from trainyard.cluster.queue import WorkQueue


@pytest.mark.parametrize("delays", [(-1, 60), (0.0001, 60), (60, 0), (60, 0.01, 30)])
def test_the_earliest_timer_wins_also_one_that_is_due_already(delays):
    async def scenario():
        queue = WorkQueue()
        with queue.opened():
            for seconds in delays:
                queue.add_after("job", seconds)
            assert await asyncio.wait_for(queue.take(), 20) == "job"

    uvloop.run(scenario())


def test_a_standby_keeps_no_keys_and_a_term_inherits_none():
    queue = WorkQueue()
    queue.add("before")
    with queue.opened():
        queue.add("during")
        assert len(queue) == 1
    assert len(queue) == 0
