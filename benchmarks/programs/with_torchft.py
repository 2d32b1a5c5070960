"""One replica under torchft or, with no arguments, its lighthouse. All addresses are on loopback."""

import signal
import sys
from datetime import timedelta

import model as workload
import torch
import torchft
from torchft._torchft import LighthouseServer
from torchft.checkpointing.pg_transport import PGTransport

LIGHTHOUSE, TIMEOUT = "127.0.0.1:29510", timedelta(seconds=3)
STORE_PORTS = (29511, 29512)

if not sys.argv[1:]:
    server = LighthouseServer(
        LIGHTHOUSE, min_replicas=1, join_timeout_ms=1000, quorum_tick_ms=10, heartbeat_timeout_ms=500
    )
    # Under torchrun, a replica's store outlives its rank too.
    stores = [torch.distributed.TCPStore("127.0.0.1", port, is_master=True) for port in STORE_PORTS]
    signal.pause()

network = workload.network()
optimizer = workload.optimizer_of(network)
group = torchft.ProcessGroupGloo(TIMEOUT)
manager = torchft.Manager(
    group,
    load_state_dict=lambda state: (network.load_state_dict(state[0]), optimizer.load_state_dict(state[1])),
    state_dict=lambda: (network.state_dict(), optimizer.state_dict()),
    min_replica_size=1,
    timeout=TIMEOUT,
    connect_timeout=TIMEOUT,
    rank=0,
    world_size=1,
    store_addr="127.0.0.1",
    store_port=STORE_PORTS[int(sys.argv[1])],
    lighthouse_addr=f"http://{LIGHTHOUSE}",
    replica_id=f"replica_{sys.argv[1]}",
    hostname="127.0.0.1",
    checkpoint_transport=PGTransport(group, TIMEOUT, torch.device("cpu")),
    init_sync=False,
)


class Averaging(torchft.Optimizer):
    """Averages the gradients itself. On gloo, torchft's own DDP fails an assertion in the replica that survives."""

    def step(self):
        for work in [manager.allreduce(parameter.grad) for parameter in network.parameters()]:
            work.wait()
        super().step()


stepping = Averaging(manager, optimizer)
while True:
    before = manager.current_step()
    workload.train_step(network, stepping)
    if manager.current_step() > before:
        workload.note(manager.current_step(), share=manager.num_participants() / 2)
