"""The exact area under the ROC curve, over rows that are spread over the ranks."""

import numpy as np
import torch
import torch.distributed as dist
from numpy.typing import NDArray

from trainyard_trainers.loop.group import Group

SAMPLES_PER_RANK = 256


def auc(scores: NDArray[np.float32], labels: NDArray[np.float32], group: Group) -> float | None:
    """Return the AUC over all ranks' rows, or None if they have only one class.

    A tie counts half, and a label y counts as y positives and 1 - y negatives.
    """
    scores, labels = _exchange(scores, labels, group)
    _, ties, counts = np.unique(scores, return_inverse=True, return_counts=True)
    positive = np.bincount(ties, labels)
    negative = counts - positive
    mine = float(positive @ (negative.cumsum() - negative / 2)), float(positive.sum()), float(negative.sum())
    area = positives = negatives = 0.0
    for own_area, own_positives, own_negatives in group.gather(mine):
        area += own_area + own_positives * negatives
        positives, negatives = positives + own_positives, negatives + own_negatives
    return area / (positives * negatives) if positives and negatives else None


def _exchange(
    scores: NDArray[np.float32], labels: NDArray[np.float32], group: Group
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Give each rank one range of the scores, the lowest to rank 0. Equal scores end up on the same rank."""
    order = scores.argsort()
    scores, labels = scores[order], labels[order]
    sample = np.sort(np.concatenate(group.gather(scores[:: 1 + len(scores) // SAMPLES_PER_RANK])))
    bounds = sample[len(sample) * np.arange(1, group.size) // group.size]
    sent = np.diff([0, *scores.searchsorted(bounds), len(scores)]).tolist()
    received = [counts[group.rank] for counts in group.gather(sent)]
    rows = torch.empty(sum(received), 2)
    dist.all_to_all_single(rows, torch.from_numpy(np.stack([scores, labels], axis=1)), received, sent)
    return rows[:, 0].numpy(), rows[:, 1].numpy()
