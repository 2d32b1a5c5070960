import functools
import os
import shutil
import subprocess

import pytest
import yaml

from tests.chart.objects import CHART, ROOT


@pytest.fixture(scope="session")
def tool():
    tools = subprocess.run([ROOT / "hack" / "cluster", "tools"], capture_output=True, text=True).stdout.strip()

    def find(name):
        if not (path := shutil.which(name, path=tools) or shutil.which(name)):
            (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{name} is not installed: run make up")
        return path

    return find


@pytest.fixture(scope="session")
def helm_template(tool):
    def run(
        *values, release="trainyard", namespace="operators", chart=CHART, hooks=False, file="", kubernetes="1.30.0"
    ):
        """Run `helm template`. `file` is the text of a file of values."""
        command = [tool("helm"), "template", release, chart, f"--namespace={namespace}", f"--kube-version={kubernetes}"]
        command += [*([] if hooks else ["--no-hooks"]), *(f"--set={value}" for value in values)]
        return subprocess.run([*command, "--values=-"], input=file, capture_output=True, text=True)

    return run


@pytest.fixture(scope="session")
def render(helm_template):
    """Return a function that renders the chart, and returns its objects by kind."""

    @functools.cache
    def objects(*values, **names):
        result = helm_template(*values, **names)
        assert result.returncode == 0, result.stderr
        by_kind = {}
        for body in filter(None, yaml.safe_load_all(result.stdout)):
            by_kind.setdefault(body["kind"], []).append(body)
        return by_kind

    return objects
