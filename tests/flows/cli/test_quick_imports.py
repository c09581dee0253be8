import sys
from importlib import import_module

from msmodels.flows.cli.quick_imports import deferring


def test_a_deferred_module_is_imported_only_when_it_is_used(tmp_path, monkeypatch):
    (tmp_path / "slow_module.py").write_text("answer = 42")
    monkeypatch.syspath_prepend(tmp_path)
    with deferring("slow_module"):
        early = import_module("slow_module")
    assert "slow_module" not in sys.modules
    assert early.answer == 42
    assert sys.modules.pop("slow_module").__file__ == str(tmp_path / "slow_module.py")
