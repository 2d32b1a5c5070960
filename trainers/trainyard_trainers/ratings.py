"""The public import path of `ratings.split`, which tells the ratings that movielens holds out."""

import sys

from trainyard_trainers.movielens.ratings import split

__all__ = ["split"]

sys.modules[f"{__name__}.split"] = split  # as `os` provides `os.path`
