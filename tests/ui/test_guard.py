"""Who gets an answer from trainyard ui."""

from urllib.parse import urlsplit

import pytest
import urllib3

from tests.ui import stores
from tests.ui.browser import served
from trainyard.ui.guard import Tokens


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    stores.write_job(store := tmp_path_factory.mktemp("store"), "job")
    with served("--store", store, KUBECONFIG=str(store / "none")) as (printed, _):
        yield urlsplit(printed)


def ask(address, path, method="GET", **headers):
    return urllib3.request(method, f"http://{address.netloc}{path}", headers=headers, redirect=False, retries=False)


def test_the_token_becomes_a_cookie_and_leaves_the_address(address):
    answer = ask(address, f"//example.invalid/a?q=1&{address.query}")
    assert (address.hostname, answer.status) == ("127.0.0.1", 303)
    assert answer.headers["Location"] == f"http://{address.netloc}//example.invalid/a?q=1"
    assert "HttpOnly" in answer.headers["Set-Cookie"]


@pytest.mark.parametrize(
    ("method", "path", "headers", "status"),
    [
        ("GET", "/api/jobs", {}, 200),
        ("GET", "/api/jobs", {"Host": "localhost:1"}, 200),  # as through a tunnel
        ("GET", "/api/jobs", {"Cookie": ""}, 401),
        ("GET", "/?token=%C3%A9", {"Cookie": ""}, 401),
        ("GET", "/static/main.js", {"Cookie": ""}, 401),
        ("GET", "/api/jobs", {"Host": "127.0.0.1.example.invalid"}, 403),
        ("GET", "/api/jobs", {"Origin": "http://127.0.0.1:1"}, 403),
        ("POST", "/api/jobs/team/job/delete", {}, 403),
        ("POST", "/api/jobs/team/job/delete", {"Origin": "null"}, 403),
        ("GET", "/api/jobs/team/job/delete", {}, 404),
        ("GET", "/api/jobs/team/job/log?rank=x", {}, 409),
        ("GET", "/api/jobs/team/job/download?kind=artifact&path=../../history/job/end.json", {}, 404),
    ],
)
def test_only_the_users_own_page_is_answered(address, method, path, headers, status):
    cookie = ask(address, f"/?{address.query}").headers["Set-Cookie"].partition(";")[0]
    answer = ask(address, path, method, **{"Cookie": cookie} | headers)
    assert answer.status == status
    assert "default-src 'none'; script-src 'self';" in answer.headers["Content-Security-Policy"]


def test_the_token_on_the_browsers_command_line_works_once():
    tokens = Tokens()
    assert [tokens.redeem(token) for token in (tokens.once, tokens.once, tokens.lasting, tokens.lasting, "")] == [
        True,
        False,
        True,
        True,
        False,
    ]
