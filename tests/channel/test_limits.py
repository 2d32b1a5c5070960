"""Each limit of the channel, at it and just past it."""

from dataclasses import dataclass

from trainyard.channel import limits
from trainyard.channel.limits import Limits


@dataclass(eq=False)
class Connection:
    peername: tuple = ("10.0.0.1", 1)
    connected: bool = True

    def force_close(self):
        self.connected = False


def test_a_pod_over_its_rate_is_refused_alone_and_for_a_moment():
    guard, connection = Limits(), Connection()
    assert [guard.admit(connection, "noisy", 0) for _ in range(limits.BURST + 1)] == [True] * limits.BURST + [False]
    assert guard.admit(Connection(), "quiet", 0)
    assert sum(guard.admit(connection, "noisy", 1) for _ in range(100)) == limits.REQUESTS_PER_SECOND


def test_a_connection_too_many_closes_the_pods_oldest():
    guard, connections = Limits(), [Connection() for _ in range(limits.CONNECTIONS_PER_POD + 1)]
    for connection in connections:
        guard.admit(connection, "pod", 0)
    assert [connection.connected for connection in connections] == [False] + [True] * limits.CONNECTIONS_PER_POD


def test_idle_connections_are_closed_and_anonymous_ones_sooner():
    guard, known, anonymous = Limits(), Connection(), Connection()
    guard.admit(known, "pod", 0)
    open_at = []
    for now in (
        0,
        limits.ANONYMOUS_SECONDS - 1,
        limits.ANONYMOUS_SECONDS,
        limits.IDLE_SECONDS - 1,
        limits.IDLE_SECONDS,
    ):
        guard.sweep([connection for connection in (known, anonymous) if connection.connected], now)
        open_at.append(known.connected + anonymous.connected)
    assert open_at == [2, 2, 1, 1, 0]


def test_anonymous_connections_are_counted_by_address():
    guard, known, elsewhere = Limits(), Connection(), Connection(("10.0.0.2", 1))
    crowd = [Connection() for _ in range(limits.ANONYMOUS_PER_ADDRESS + 1)]
    guard.admit(known, "pod", 0)
    guard.sweep([known, elsewhere, *crowd], 0)
    assert [connection for connection in (known, elsewhere, *crowd) if not connection.connected] == crowd[:1]
