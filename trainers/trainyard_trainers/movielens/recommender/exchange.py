"""Sharing gradients in one collective a step. Every worker knows the whole batch's ids, so no ids are sent."""

from collections.abc import Sequence

import torch
import torch.distributed as dist

from trainyard_trainers.loop.group import Group


def own_part(rows: int, group: Group) -> slice:
    """Return this worker's part of a batch.

    Parts are equal but for the last ones, which may be short or empty, so all padding comes after all rows.
    """
    each = -(-rows // group.size)
    return slice(group.rank * each, (group.rank + 1) * each)


def exchange(gradients: Sequence[torch.Tensor], rows: int, group: Group) -> list[torch.Tensor]:
    """Return the whole batch's gradients.

    The first, which has an entry for each row, is joined over the workers. The others are summed.
    """
    if group.size == 1:
        return list(gradients)
    vectors, *dense = gradients
    padding = vectors.new_zeros(-(-rows // group.size) - len(vectors), *vectors.shape[1:])
    sent = torch.cat([tensor.flatten() for tensor in (*dense, vectors, padding)])
    received = sent.new_empty(group.size, len(sent))
    dist.all_gather(list(received), sent)
    sizes = [gradient.numel() for gradient in dense]
    sums = torch.split(received[:, : sum(sizes)].sum(0), sizes)
    joined = received[:, sum(sizes) :].reshape(-1, *vectors.shape[1:])[:rows]
    return [joined, *(total.view_as(gradient) for total, gradient in zip(sums, dense, strict=True))]
