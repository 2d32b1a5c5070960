"""Made-up ratings that can be learned, and files of them."""

import pickle

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from trainyard_checkpoint.storage import locate
from trainyard_trainers.movielens.ratings.rows import COLUMNS, Ratings
from trainyard_trainers.movielens.ratings.sources import find_sources


def made_up(rows, seed=0, first_user=0):
    """The ids are sparse and large, as real ones are."""
    generator = np.random.default_rng(seed)
    users, movies = generator.integers(40, size=rows) + first_user, generator.integers(60, size=rows)
    values = np.round(2 * (3 + np.sin(users) + np.cos(movies) + generator.normal(0, 0.2, rows))) / 2
    return Ratings(users * 1009 + 2**40, movies * 37 + 1, values.astype(np.float32))


def as_rows(ratings):
    return list(zip(*(column.tolist() for column in ratings), strict=True))


def write_csv(file, ratings):
    locate(file).write("".join(",".join(map(str, row)) + "\n" for row in [COLUMNS, *as_rows(ratings)]).encode())
    return file


def write_grouplens(file, ratings, separator):
    """Write the rows with no header and with a timestamp, as the older MovieLens sets have them."""
    lines = (f"{user} {movie} {rating:g} 978300760\n" for user, movie, rating in as_rows(ratings))
    locate(file).write("".join(lines).replace(" ", separator).encode())
    return file


def write_parquet(file, ratings, names=COLUMNS, **options):
    content = pa.BufferOutputStream()
    pq.write_table(pa.table(list(ratings), names=list(names)), content, **options)
    locate(file).write(content.getvalue().to_pybytes())
    return file


def read_source(source):
    """Each piece travels as it does to a task."""
    return Ratings.joined([pickle.loads(pickle.dumps(piece)).read() for piece in source.pieces()])


def read(location):
    return read_source(find_sources(locate(location)).training)
