"""The page in a browser, on a made-up store. tests/e2e/test_ui.py has it on the cluster."""

import json
import socket

import pytest
from playwright.sync_api import expect

from tests.ui import stores
from tests.ui.browser import HOSTILE, chromium, fits, opened, served, visit

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    store = tmp_path_factory.mktemp("store")
    for number in range(230):
        progress = {"step": 99, "metrics": {"loss": str(1 + (number - 7) ** 2)}}
        folder = stores.write_job(store, f"sweep-{number}", {"args": [f"--lr={number}", "--same"]}, progress=progress)
        stores.write_stream(folder, "metrics", [stores.report(step, loss=number + 1 / step) for step in range(1, 100)])
    attempt = {"number": 1, "nodes": 2, "startTime": "2030-03-17T17:50:00Z", "endTime": "2030-03-17T18:00:00Z"}
    folder = stores.write_job(
        store,
        "odd",
        {"nodes": 2, "args": [HOSTILE]},
        phase="Failed",
        reason="Exception",
        message=HOSTILE,
        lastFailure={"reason": "Exception", "message": HOSTILE},
        progress={"step": 3, "metrics": {HOSTILE: HOSTILE}},
        attempts=[attempt | {"reason": "Exception", "message": HOSTILE, "firstStep": 1, "lastStep": 2}],
    )
    stores.write_stream(folder, "metrics", [stores.report(step, **{HOSTILE: step}) for step in (1, 2, 3)])
    for node in (0, 1):
        lines = [stores.log_line(n, f"line {n} {HOSTILE}", node) for n in range(node, 3000, 2)]
        stores.write_stream(folder, "log", lines, member=node)
    with served("--store", store, KUBECONFIG=str(store / "none")) as (printed, _):
        yield printed


def test_jobs_are_found_sorted_and_compared_by_keyboard_and_each_view_has_an_address(browser, address):
    with opened(browser, address) as page:
        rows = page.locator("tbody tr")
        expect(rows).to_have_count(100)
        for shown in (200, 231):
            bottom = page.evaluate("document.documentElement.scrollHeight - innerHeight")
            page.keyboard.press("End")
            expect(rows).to_have_count(shown)
            page.wait_for_function(f"() => scrollY >= {bottom}")  # Chromium may drop a key while it still scrolls
        page.keyboard.press("/")
        page.keyboard.type("SWEEP-")
        page.get_by_role("button", name="Loss").press("Enter")
        expect(page.get_by_role("button", name="All 230")).to_be_visible()
        page.reload()
        expect(rows.first).to_contain_text("sweep-7")
        for name in ("sweep-7", "sweep-9"):
            page.get_by_label(f"Compare {name}", exact=True).press("Space")
        page.get_by_role("link", name="Compare 2").press("Enter")
        page.reload()
        expect(page.locator(".plot .trace .js-line")).to_have_count(2)
        expect(page.locator("td.best")).to_have_text("1best")
        expect(page.locator("section", has_text="What differs").locator("tbody tr")).to_have_text(["lr79"])
        page.get_by_label("From step").fill("10")
        page.get_by_label("To step").fill("20")
        page.keyboard.press("Tab")
        page.wait_for_function("() => String(document.querySelector('.plot').data[0].x.slice(-1)) == '21'")
        page.go_back()
        expect(page.get_by_label("Search")).to_have_value("SWEEP-")


def test_the_log_is_filtered_searched_and_extended(browser, address):
    with opened(browser, address) as page:
        visit(page, "/jobs/team/odd/log")
        lines = page.locator(".lines > div")
        expect(lines.last).to_contain_text("line 2999 ")
        expect(lines.last).to_be_in_viewport()
        page.get_by_role("button", name="Show earlier lines").click()
        expect(lines).to_have_count(2000)
        expect(lines.nth(1500)).to_be_in_viewport()
        page.get_by_label("Rank").select_option("0")
        page.get_by_label("Search the log").fill("LINE 12 ")
        expect(lines).to_have_count(1)
        expect(page.locator("mark")).to_have_text("line 12")
        page.get_by_label("Search the log").fill("nowhere")
        expect(page.get_by_text("No line matches")).to_be_visible()


@pytest.mark.parametrize(("width", "scheme"), [(360, "dark"), (1920, "light")])
def test_what_a_job_wrote_stays_text_and_every_view_fits(browser, address, width, scheme):
    with opened(browser, address, viewport={"width": width, "height": 800}, color_scheme=scheme) as page:
        views = ["/?q=odd", "/jobs/team/odd/log", "/jobs/team/odd/spec", "/compare?job=team/odd&job=team/sweep-1"]
        for path in [*views, "/jobs/team/odd"]:
            visit(page, path)
            expect(page.locator("main")).to_contain_text(HOSTILE[:28])
            assert (page.locator("main img").count(), fits(page)) == (0, True), path
        page.locator(".plot[data-drawn]").scroll_into_view_if_needed()
        mark = page.locator(".plot .point").last.bounding_box()
        page.mouse.move(mark["x"] + mark["width"] / 2, mark["y"] + mark["height"])
        expect(page.locator(".hovertext")).to_contain_text("<b>bold</b>%{x}")


def test_each_state_says_what_to_do(browser, tmp_path):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        cluster = {"name": "a", "cluster": {"server": f"http://127.0.0.1:{closed.getsockname()[1]}"}}
        config = {
            "current-context": "a",
            "contexts": [{"name": "a", "context": {"cluster": "a"}}],
            "clusters": [cluster],
            "users": [],
        }
        (tmp_path / "config").write_text(json.dumps(config))
        with served(KUBECONFIG=str(tmp_path / "config")) as (printed, process), opened(browser, printed) as page:
            expect(page.get_by_role("alert")).to_contain_text("The cluster does not answer")
            process.terminate()
            expect(page.get_by_role("alert")).to_contain_text("Start it again")
    with (
        served("--store", tmp_path, KUBECONFIG=str(tmp_path / "none")) as (printed, _),
        opened(browser, printed) as page,
    ):
        expect(page.locator("main")).to_contain_text("trainyard submit train.py")
