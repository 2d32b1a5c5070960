import numpy as np
import pytest

from tests.movielens.files import as_rows, made_up, read, read_source, write_csv, write_grouplens, write_parquet
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_trainers.movielens.ratings import parquet
from trainyard_trainers.movielens.ratings.sources import find_sources

FIRST, SECOND, THIRD = (made_up(30, seed) for seed in range(3))


@pytest.fixture(params=["folder", "s3"])
def root(request, tmp_path):
    return f"s3://{request.getfixturevalue('bucket')}/data" if request.param == "s3" else str(tmp_path)


def test_prepared_folders(root, monkeypatch):
    monkeypatch.setattr(parquet, "PIECE_ROWS", 10)
    write_parquet(f"{root}/train/a.parquet", FIRST, row_group_size=7)
    write_parquet(f"{root}/train/b.parquet", SECOND, names=["USER_ID", "movieid", "Rating"])
    write_parquet(f"{root}/eval/a.parquet", THIRD)
    locate(f"{root}/train/_SUCCESS").write(b"")
    training, validation = find_sources(locate(root))
    assert as_rows(read_source(training)) == as_rows(FIRST) + as_rows(SECOND)
    assert as_rows(read_source(validation)) == as_rows(THIRD)


def test_a_movielens_download_and_eval_data(root):
    file = write_csv(f"{root}/ml/Ratings.csv", FIRST)
    locate(f"{root}/ml/movies.csv").write(b"movieId,title\n")
    assert as_rows(read(f"{root}/ml")) == as_rows(read(file)) == as_rows(FIRST)
    assert find_sources(locate(f"{root}/ml")).validation is None
    sources = find_sources(locate(file), locate(write_parquet(f"{root}/other", SECOND)))
    assert as_rows(read_source(sources.validation)) == as_rows(SECOND)


@pytest.mark.parametrize(
    ("name", "separator", "others"),
    [("ratings.dat", "::", ["movies.dat", "users.dat", "README"]), ("u.data", "\t", ["u.item", "u1.base", "u1.test"])],
)
def test_an_older_movielens_download(root, name, separator, others):
    file = write_grouplens(f"{root}/{name}", FIRST, separator)
    for other in others:
        write_grouplens(f"{root}/{other}", SECOND, separator)
    assert as_rows(read(root)) == as_rows(read(file)) == as_rows(FIRST)
    write_parquet(f"{root}/converted.parquet", THIRD)
    assert as_rows(read(root)) == as_rows(THIRD)


def test_a_web_server(web, tmp_path):
    web.files["/ml/ratings.csv"] = write_csv(tmp_path / "ratings.csv", FIRST).read_bytes()
    assert as_rows(read(f"{web.url}/ml")) == as_rows(read(f"{web.url}/ml/ratings.csv")) == as_rows(FIRST)
    web.files["/ml-100k/u.data"] = write_grouplens(tmp_path / "u.data", SECOND, "\t").read_bytes()
    assert as_rows(read(f"{web.url}/ml-100k/u.data")) == as_rows(SECOND)


def test_missing_data_says_what_is_there(root):
    locate(f"{root}/README").write(b"")
    for location, cause in [(root, "only README"), (f"{root}/nothing", "no such file")]:
        with pytest.raises(JobError, match=cause) as caught:
            read(location)
        assert caught.value.reason == "DataNotFound"


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"userId": [1], "rating": [4.0]}, "has no column movieId"),
        ({"userId": [1, 2], "movieId": [1, 2], "rating": [4.0, np.nan]}, "row 2: rating nan is not a number"),
        ({"userId": [1, None], "movieId": [1, 2], "rating": [4, 4]}, "row 2: userId None is not a number"),
        ({"userId": [1], "movieId": [1], "rating": ["good"]}, "column rating cannot be read as float"),
        ({"userId": [1.5], "movieId": [1], "rating": [4]}, "column userId cannot be read as int64"),
        ({"userId": [[1]], "movieId": [1], "rating": [4]}, "column userId holds list"),
    ],
)
def test_a_fault_in_parquet_names_file_and_cause(tmp_path, columns, cause):
    file = write_parquet(tmp_path / "a.parquet", columns.values(), columns, row_group_size=1)
    with pytest.raises(JobError, match=f"{file}.*{cause}"):
        read(tmp_path)
