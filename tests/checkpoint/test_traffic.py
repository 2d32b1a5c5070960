"""What ranks send each other for a save: only rank 0 receives more when there are more ranks."""

import json
import socket
import struct
from pathlib import Path

import torch

from tests.checkpoint.runs import stored, succeeded
from trainyard_checkpoint import Checkpointer, Settings, load
from trainyard_checkpoint.format.manifest import Manifest
from trainyard_trainers.loop.group import join

TENSORS = 500
TCP_INFO = struct.Struct("128xQ")  # Linux's tcp_info, up to tcpi_bytes_received


def bytes_received():
    """Return the kernel's count for all of this process's TCP connections, whichever collective used them."""
    total = 0
    for descriptor in Path("/proc/self/fd").iterdir():
        if descriptor.is_socket():
            with socket.fromfd(int(descriptor.name), socket.AF_INET, socket.SOCK_STREAM) as connection:
                if connection.getsockopt(socket.SOL_SOCKET, socket.SO_PROTOCOL) == socket.IPPROTO_TCP:
                    total += TCP_INFO.unpack(connection.getsockopt(socket.SOL_TCP, socket.TCP_INFO, TCP_INFO.size))[0]
    return total


def save_twice(folder):
    """Save replicated tensors and tensors that differ between ranks, and print the bytes received in each save."""
    rank = join().rank
    model = torch.nn.ParameterList(torch.zeros(4) for _ in range(TENSORS))
    own = {index: torch.full([4], rank) for index in range(TENSORS)}
    checkpoints = Checkpointer({"model": model, "own": own}, settings=Settings(folder))
    checkpoints.restore()
    received = []
    for step in (1, 2):
        before = bytes_received()
        checkpoints.save(step)
        received.append(bytes_received() - before)
    checkpoints.close()
    print("received", received, flush=True)


def test_what_a_rank_receives_for_a_save_does_not_grow_with_the_ranks(spawn, tmp_path):
    def most_received(size):
        ranks = succeeded(spawn(size, save_twice, tmp_path / str(size)))
        counts = [json.loads(rank.log.partition("received ")[2].splitlines()[0]) for rank in ranks[1:]]
        return [max(of_one_save) for of_one_save in zip(*counts, strict=True)]

    of_two, of_four = most_received(2), most_received(4)
    print(f"bytes received in the first and second save: {of_two} of 2 ranks, {of_four} of 4")
    for two, four in zip(of_two, of_four, strict=True):
        assert two > TENSORS, "the count must see the answer that names the rank's own tensors"
        assert four - two < 10_000, "gloo's own headers grow a little, but one more rank's description is far more"


def grow_on_one_rank(folder):
    rank, model = join().rank, torch.nn.ParameterDict({"first": torch.zeros(2)})
    checkpoints = Checkpointer({"model": model}, settings=Settings(folder))
    checkpoints.restore()
    for step in (1, 2, 3):
        if (rank, step) == (1, 3):
            model["second"] = torch.ones(2)
        checkpoints.save(step)
    checkpoints.close()


def test_the_writing_is_shared_out_again_when_one_ranks_tensors_change(spawn, tmp_path):
    succeeded(spawn(2, grow_on_one_rank, tmp_path))
    writers = {
        step: {piece.path: piece.rank for piece in Manifest.read(folder).pieces}
        for step, folder in stored(tmp_path).items()
    }
    first = {"model/first": 0, "/random/0": 0, "/random/1": 1}
    assert writers == {1: first, 2: first, 3: first | {"model/second": 1}}
    assert load(tmp_path)["model"]["second"].tolist() == [1, 1]
