"""The agent's threads outlive whatever a failover does to their connections."""

import threading

from trainyard_agent.supervisor.channel import STUCK_SECONDS, Channel, Connection


def test_a_connection_that_is_closed_can_be_interrupted_and_any_error_is_tried_again(monkeypatch):
    monkeypatch.setenv("TRAINYARD_CHANNEL", "http://127.0.0.1:1")
    Connection(1).interrupt()
    errors, recovered = [TypeError("unforeseen"), OSError("refused")], threading.Event()

    def step():
        if errors:
            raise errors.pop()
        recovered.set()
        threading.Event().wait()

    threading.Thread(target=Channel(lambda: None)._repeat, args=(step,), daemon=True).start()
    assert recovered.wait(30)


def test_the_heartbeat_stops_while_the_main_thread_is_stuck(monkeypatch):
    monkeypatch.setenv("TRAINYARD_CHANNEL", "http://127.0.0.1:1")
    monkeypatch.setattr("trainyard_agent.supervisor.channel.HEARTBEAT_SECONDS", 0)
    channel, sent = Channel(lambda: None), []
    channel._reports.call = lambda path, body: sent.append(body) or {"recorded": 0}
    channel._published_at -= STUCK_SECONDS + 1
    channel._report()
    assert sent == []
    channel.publish({"state": "idle"}, urgent=False)
    channel._report()
    assert sent == [{"state": "idle", "sequence": 1}]
