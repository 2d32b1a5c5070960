import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from tests.fuzz.harness import damaged_bytes, outcome
from tests.movielens.files import as_rows, read
from trainyard_agent import JobError
from trainyard_trainers.movielens.ratings import lines

PLAIN = "userId,movieId,rating,timestamp\n1,10,4.0,99\n1,1234,3.5,99\n2,10,0.5,99\n"
QUOTED = 'Title\r\n"rating";"userId";"movieId"\r\n"4,5";"1";"1.234"\r\n"3";"2";"7"\r\n'
COLONS = "1::10::4::978300760\n1::1234::3.5::978302109\n2::10::1::978301968\n"
FORMS = [form.encode(encoding) for form in (PLAIN, QUOTED) for encoding in ("utf-8", "utf-16", "utf-32-be")]
FORMS += [COLONS.encode(), COLONS.replace("::", "\t").encode("utf-8-sig")]
ODD_CELLS = st.lists(st.text('01.,e-+ "\n', max_size=4), min_size=2, max_size=2).map(
    lambda cells: PLAIN.replace("3.5", cells[0]).replace("99", cells[1], 1).encode()
)


@given(content=st.sampled_from(FORMS).flatmap(damaged_bytes) | ODD_CELLS)
@example(content=PLAIN.replace("3.5", "9" * 60_000 + "x").encode())
@example(content=("userId,movieId,rating" + "," * 60_000 + "\n1,2,3" * 5000).encode())
def test_the_quick_reader_changes_no_result(tmp_path_factory, content):
    (file := tmp_path_factory.getbasetemp() / "ratings.csv").write_bytes(content)
    found = outcome(lambda: read(file), JobError, str(file))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lines, "parse_quickly", lambda *_: None)
        careful = outcome(lambda: read(file), JobError, str(file))
    if isinstance(found, JobError) or isinstance(careful, JobError):
        assert str(found) == str(careful)
    else:
        assert as_rows(found) == as_rows(careful)
        assert np.isfinite(found.values).all()
