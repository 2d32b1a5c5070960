import gzip

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tests.clicks.files import put
from tests.fuzz.harness import damaged_bytes, outcome
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_trainers.clicks.writing.criteo_cells import convert_lines
from trainyard_trainers.clicks.writing.criteo_lines import NAMES, read_lines

ROW = ["1", *["12"] * 12, "", *["0a1b2c3d"] * 26]
TEXT = "".join("\t".join(cells) + "\n" for cells in (NAMES, ROW, ROW))
FORMS = [TEXT.encode(), TEXT.replace("\t", ",").encode("utf-16"), TEXT.partition("\n")[2].replace("\t", " ").encode()]
DAMAGED = st.sampled_from(FORMS).flatmap(damaged_bytes)
ODD_CELL = st.builds(
    lambda place, cell: "\t".join([*ROW[:place], cell, *ROW[place + 1 :]]).encode() + b"\n",
    st.integers(0, 39),
    st.text("019aFx.,+- \"'\xa0\u0663", max_size=20),
)


@given(content=DAMAGED | ODD_CELL | DAMAGED.map(gzip.compress) | damaged_bytes(gzip.compress(FORMS[0], mtime=0)))
def test_rows_fit_the_model(tmp_path_factory, content):
    file = put(tmp_path_factory.getbasetemp() / "criteo", content)
    table = outcome(lambda: convert_lines(list(read_lines(locate(file))), [7] * 26), JobError, file)
    if not isinstance(table, JobError):
        values = np.array([table[name].to_numpy() for name in NAMES])
        assert set(values[0]) in ({0}, {1}, {0, 1})
        assert np.isfinite(values).all()
        assert set(values[14:].ravel()) <= set(range(7))
