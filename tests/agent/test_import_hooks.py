"""Patches that wait for a module's import."""

import importlib
import sys

from trainyard_agent.in_rank import import_hooks


def test_every_change_to_one_module_is_made_in_order(tmp_path, monkeypatch):
    (tmp_path / "patched_twice.py").write_text("seen = []")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "meta_path", list(sys.meta_path))
    import_hooks.on_import("patched_twice", lambda module: module.seen.append("first"))
    import_hooks.on_import("patched_twice", lambda module: module.seen.append("second"))
    assert importlib.import_module("patched_twice").seen == ["first", "second"]
