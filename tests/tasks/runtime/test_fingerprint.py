import sys
from importlib import import_module, invalidate_caches
from types import SimpleNamespace

import pytest

from msmodels.model_file import records
from msmodels.tasks.runtime.fingerprint import fingerprint, own_source_digest, records_digest

DESCRIPTOR = """
from dataclasses import dataclass
from . import near
import lab_filters

@dataclass
class Grain:
    def describe(self):
        from lab_lazy.deep import value
"""
FILES = {
    "lab/__init__.py": "",
    "lab/grain.py": DESCRIPTOR,
    "lab/near.py": "",
    "lab_filters.py": "import lab_kernels",
    "lab_kernels.py": "",
    "lab_lazy/deep.py": "",
    "lab_unrelated.py": "",
}


@pytest.fixture
def load_after_editing(tmp_path, monkeypatch):
    """Loads a user's class afresh, as a new process would."""
    for name, source in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(source)
    monkeypatch.syspath_prepend(tmp_path)

    def forget():
        for name in [name for name in sys.modules if name.split(".")[0].split("_")[0] == "lab"]:
            del sys.modules[name]

    def load(edited=None):
        if edited:
            (tmp_path / edited).write_text(FILES[edited] + "\nGAIN = 2")
        forget()
        invalidate_caches()
        return import_module("lab.grain").Grain

    yield load
    forget()


@pytest.mark.parametrize("edited", FILES)
def test_a_key_covers_the_helpers_that_a_users_class_imports(load_after_editing, edited):
    before = fingerprint(load_after_editing()())
    assert (fingerprint(load_after_editing(edited)()) == before) == (edited == "lab_unrelated.py")


def test_a_key_covers_a_users_class_that_a_stored_model_may_hold(load_after_editing, monkeypatch):
    digests = []
    for edited in (None, None, "lab_kernels.py"):
        monkeypatch.setitem(records._KINDS, "lab.grain", load_after_editing(edited))
        digests.append(records_digest())
    assert digests[0] == digests[1] != digests[2]


@pytest.mark.parametrize("folder", ["msmodels", "tasks", "data_contracts"])
def test_all_our_source_counts_in_a_checkout_without_symbolic_links(tmp_path, monkeypatch, folder):
    for name in ("msmodels", "tasks", "flows", "data_contracts"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "step.py").write_text("a = 1")
        if name != "msmodels":
            (tmp_path / "msmodels" / name).write_text(f"../{name}")
        module = name if name == "msmodels" else f"msmodels.{name}"
        monkeypatch.setitem(sys.modules, module, SimpleNamespace(__path__=[tmp_path / name]))
    before = own_source_digest.__wrapped__()
    (tmp_path / folder / "step.py").write_text("a = 2")
    assert own_source_digest.__wrapped__() != before
