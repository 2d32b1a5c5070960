"""trainyard ui as a process, and a headless Chromium that can reach nothing but loopback."""

import contextlib
import os
import shutil
import subprocess
import sys

import pytest

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
HOSTILE = "<img src=x onerror=alert(1)><b>bold</b>%{x}"


@contextlib.contextmanager
def served(*flags, **variables):
    """Yield the address that the command prints, and its process."""
    words = [sys.executable, "-m", "trainyard.cli", "ui", "--no-browser", "--port=0", *map(str, flags)]
    environment = os.environ | {"AWS_EC2_METADATA_DISABLED": "true"} | variables
    with subprocess.Popen(words, stdout=subprocess.PIPE, text=True, env=environment) as process:
        try:
            yield process.stdout.readline().strip(), process
        finally:
            process.terminate()


@contextlib.contextmanager
def chromium():
    from playwright.sync_api import expect, sync_playwright

    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("chromium is not installed")
    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
        yield browser


@contextlib.contextmanager
def opened(browser, address, **options):
    """Yield a page at the address. At the end, it must have had no error, no alert and no breach of its policy."""
    with browser.new_context(**{"viewport": {"width": 1360, "height": 900}} | options) as context:
        page, troubles = context.new_page(), []
        page.set_default_timeout(120_000)
        page.on("pageerror", troubles.append)
        page.on("dialog", lambda dialog: troubles.append(dialog.message) or dialog.dismiss())
        page.on("console", lambda said: is_trouble(said) and troubles.append(said.text))
        page.goto(address)
        yield page
        assert not troubles, troubles


def is_trouble(said):
    """A request may fail, and the policy keeps out the style sheet that the chart library has for its maps."""
    of_maps = said.location["url"].endswith("/plotly.min.js") and said.text.startswith("Applying inline style")
    return said.type == "error" and not of_maps and "Failed to load" not in said.text


def visit(page, path):
    page.goto(page.evaluate("location.origin") + path)


def fits(page):
    """Return whether the page needs no scrolling sideways."""
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
