"""A vector for each user and each movie, and the layers that turn a pair of them into a rating."""

import itertools
import os
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import nn

from trainyard_checkpoint.storage import Location, locate
from trainyard_trainers.loop.weights import invalid_weights, load_state, read_state
from trainyard_trainers.movielens.ratings.rows import Ids
from trainyard_trainers.movielens.ratings.statistics import UNKNOWN, places

INITIAL_SPREAD = 0.01
"""The first vectors are small, so that a rarely seen id stays near the zero vector of an unknown id."""
PREDICTION_ROWS = 8192


class Recommender(nn.Module):
    """A model that predicts ratings.

    Its table has a row for each of the sorted `user_ids`, then one for each of the sorted `movie_ids`.
    """

    user_ids: torch.Tensor
    movie_ids: torch.Tensor

    def __init__(self, users: Ids, movies: Ids, width: int, layers: Sequence[int], mean: float = 0) -> None:
        super().__init__()
        self.register_buffer("user_ids", torch.tensor(users))
        self.register_buffer("movie_ids", torch.tensor(movies))
        self.table = nn.Parameter(torch.empty(len(users) + len(movies), width).normal_(std=INITIAL_SPREAD))
        linear = [nn.Linear(*shape) for shape in itertools.pairwise([2 * width, *layers, 1])]
        nn.init.constant_(linear[-1].bias, mean)
        self.layers = nn.Sequential(*[part for layer in linear[:-1] for part in (layer, nn.ReLU())], linear[-1])

    @classmethod
    def load(cls, file: Location | str | os.PathLike[str]) -> "Recommender":
        """Load a model file from a path or a URI, without running any code from the file."""
        file = file if isinstance(file, Location) else locate(file)
        state = read_state(file)
        for name in ("user_ids", "movie_ids"):
            if (ids := state.get(name)) is None or ids.dtype != torch.int64 or ids.ndim != 1 or not len(ids):
                raise invalid_weights(file, f"it has no id map {name}")
            if not (ids[1:] > ids[:-1]).all():
                raise invalid_weights(file, f"its {name} are not in ascending order")
        matrices = {name: weight for name, weight in state.items() if weight.ndim == 2}
        if "table" not in matrices:
            raise invalid_weights(file, "it has no table")
        users, movies, (rows, width) = state["user_ids"], state["movie_ids"], matrices.pop("table").shape
        widths = [len(weight) for weight in matrices.values()]
        # Without these checks, a file of a few bytes could describe a model of any size.
        if rows != len(users) + len(movies):
            raise invalid_weights(file, f"table is {[rows, width]} in the file, for {len(users) + len(movies)} ids")
        if not all([width, *widths]) or [weight.shape[1] for weight in matrices.values()] != [2 * width, *widths[:-1]]:
            raise invalid_weights(file, "its layers do not fit its table or each other")
        model = cls(users.numpy(), movies.numpy(), width, widths[:-1])
        load_state(model, state, file)
        return model.eval()

    def predict(self, users: ArrayLike, movies: ArrayLike) -> NDArray[np.float32]:
        """Predict ratings for the data's own ids, which are broadcast against each other.

        An unknown id gets a zero vector.
        """
        users, movies = np.broadcast_arrays(_whole(users), _whole(movies))
        user_ids, movie_ids = self.user_ids.cpu().numpy(), self.movie_ids.cpu().numpy()
        rows = self.rows(places(users.ravel(), user_ids), places(movies.ravel(), movie_ids))
        with torch.no_grad():
            return self.forward(rows).cpu().numpy().reshape(users.shape)

    def rows(self, users: Ids, movies: Ids) -> torch.Tensor:
        """Turn places in the id maps into pairs of the table's rows. UNKNOWN stays as it is."""
        movies = np.where(movies == UNKNOWN, UNKNOWN, movies + len(self.user_ids))
        return torch.from_numpy(np.stack([users, movies], axis=1)).to(self.table.device)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        parts = torch.split(rows, PREDICTION_ROWS)
        return torch.cat([self.rate(self.table[part] * (part != UNKNOWN).unsqueeze(-1)) for part in parts])

    def rate(self, vectors: torch.Tensor) -> torch.Tensor:
        """Return a rating for each pair of a user's and a movie's vector."""
        ratings: torch.Tensor = self.layers(vectors.flatten(1))
        return ratings.squeeze(1).float()

    def take_over(self, earlier: "Recommender") -> None:
        """Copy the layers and the vectors of an earlier model.

        It must have the same widths, and no id that this one lacks.
        """
        self.layers.load_state_dict(earlier.layers.state_dict())
        users = torch.searchsorted(self.user_ids, earlier.user_ids)
        movies = torch.searchsorted(self.movie_ids, earlier.movie_ids) + len(self.user_ids)
        self.table.data[torch.cat([users, movies])] = earlier.table.data

    @property
    def widths(self) -> tuple[int, list[int]]:
        """The width of the table, and the widths of the hidden layers."""
        return self.table.shape[1], [layer.out_features for layer in self.layers if isinstance(layer, nn.Linear)][:-1]


def _whole(ids: ArrayLike) -> Ids:
    array = np.asarray(ids)
    return array.astype(np.int64, casting="same_kind" if array.size else "unsafe")
