"""Running the command in this process, which spares each test the imports."""

import os
import sys
from dataclasses import dataclass

import pytest

from trainyard.cli import main


@dataclass
class Done:
    code: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()

    @property
    def complaint(self):
        """The one error line of a command that gave up."""
        assert (self.code, self.data) == (2, b""), self
        (line,) = self.err.splitlines()
        assert line.startswith("error: ")
        return line


def runner(monkeypatch, capfdbinary):
    def run(*words):
        monkeypatch.setattr(sys, "argv", ["trainyard", *map(str, words)])
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capfdbinary.readouterr()
        return Done(ended.value.code or 0, out, err.decode(errors="replace"))

    return run


def move_in(monkeypatch, tmp_path):
    """A project as the working directory, and a home that holds no credentials."""
    for name in ("home", "project"):
        (tmp_path / name).mkdir()
    for name in [name for name in os.environ if name.startswith(("AWS_", "HF_", "HUGGING", "XDG_"))]:
        monkeypatch.delenv(name)
    monkeypatch.delenv("TRAINYARD_CODE_STORE", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.chdir(tmp_path / "project")
    (tmp_path / "project/train.py").write_text("import sys\nprint(sys.argv[1:])\n")
    return tmp_path / "project"
