"""The public import path of the movielens trainer's model."""

from trainyard_trainers.movielens.recommender.network import Recommender

__all__ = ["Recommender"]
