"""The warm parent gives up a noted import that would have gone otherwise in the rank."""

import os
import sys

import pytest

from trainyard_agent.in_rank import import_notes, noted_imports


@pytest.mark.parametrize(
    ("source", "note", "unfit"),
    [
        ("import os; os.getenv('HOME')", {}, None),
        ("import os; os.environ.get('LOCAL_RANK')", {}, 1),
        ("import os; 'MASTER_PORT' in os.environ", {}, 1),
        ("import os; os.environ.copy(), list(os.environ.items())", {}, None),
        ("import os; os.getenv('MODE')", {"variables": {"MODE": 1}}, 1),
        ("import os; os.getenv('OTHER')", {"variables": {"MODE": 1}}, None),
        ("import heavier", {"variables": {"MODE": 1}}, 1),
        ("import heavier", {}, None),
        ("import random; random.random()", {"seeded": True}, 1),
        ("import random; random.random()", {}, None),
        ("raise RuntimeError", {}, 1),
    ],
)
def test_a_module_is_kept_only_if_it_reads_nothing_that_differs(tmp_path, monkeypatch, source, note, unfit):
    (tmp_path / "heavy").mkdir()
    for name, text in {"heavy/__init__.py": "", "heavy/part.py": source, "heavier.py": ""}.items():
        (tmp_path / name).write_text(text)
    monkeypatch.syspath_prepend(str(tmp_path))
    monkeypatch.setattr(import_notes, "HEAVY", frozenset(["heavy", "heavier"]))
    monkeypatch.setenv(noted_imports.NVML_CHECK, "1")
    monkeypatch.setenv("RANK", "0")
    plain = {"variables": {}, "disturbed": False, "seeded": False}
    try:
        notes = [{**plain, "module": "heavy"}, {**plain, "module": "heavy.part", **note}]
        assert (noted_imports.import_all(notes, lambda: None), type(os.environ).__name__) == (unfit, "_Environ")
    finally:
        for name in ("heavy", "heavy.part", "heavier"):
            sys.modules.pop(name, None)
