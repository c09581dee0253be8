import io
import json
import pickle
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from msmodels import InputError, record
from msmodels.model_file.archive import read_archive, write_archive


@record("test.pair")
@dataclass(frozen=True)
class Pair:
    first: object
    second: object


leaves = st.none() | st.booleans() | st.integers() | st.floats() | st.text()
values = st.recursive(
    leaves | arrays.arrays(arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, min_side=0, max_side=3)),
    lambda inner: st.one_of(
        st.lists(inner, max_size=3),
        st.tuples(inner, inner),
        st.dictionaries(st.text() | st.integers(), inner, max_size=3),
        st.builds(Pair, inner, inner),
    ),
    max_leaves=8,
)
SAMPLE = Pair(np.arange(6.0).reshape(2, 3), {"names": np.array(["007", "NA"], object), "shape": (1, None)})


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("archives") / "model.msm"


def craft(path, content, version=1, **members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            "model.json", json.dumps({"format": "msmodels", "version": version, "content": content})
        )
        for name, member in members.items():
            archive.writestr(f"{name.lstrip('_')}.npy", member)
    return path


def npy(shape, descr="<f8", body=b""):
    stream = io.BytesIO()
    np.lib.format.write_array_header_1_0(stream, {"descr": descr, "fortran_order": False, "shape": shape})
    return stream.getvalue() + body


@given(values)
def test_any_value_comes_back_the_same_and_writes_the_same_bytes(path, value):
    write_archive(value, path)
    written, reread = path.read_bytes(), read_archive(path)
    assert repr(reread) == repr(value)
    write_archive(reread, path)
    assert path.read_bytes() == written


@settings(max_examples=300)
@given(st.floats(0, 1, exclude_max=True), st.integers(1, 255), st.booleans())
def test_a_damaged_file_is_refused_or_unharmed(path, place, bits, cut):
    write_archive(SAMPLE, path)
    content = bytearray(path.read_bytes())
    at = int(place * len(content))
    content[at] ^= bits
    path.write_bytes(content[:at] if cut else content)
    try:
        outcome = repr(read_archive(path))
    except InputError as error:
        outcome = str(error)
    assert outcome == repr(SAMPLE) or outcome.startswith(str(path))


@pytest.mark.parametrize(
    ("content", "members", "message"),
    [
        (None, {"version": 3}, "version 3.*Upgrade"),
        ({"record": "os.system", "fields": {"command": "true"}}, {}, "component named 'os.system'"),
        ({"record": "test.pair", "fields": {"third": 1}}, {}, "damaged"),
        ({"array": 0}, {"_0": npy((10**12,))}, "shape does not match"),
        ({"array": 0}, {"_0": npy((10**12,), "<U0")}, "shape does not match"),
        ({"array": 0}, {"_0": npy((4,), "|O", pickle.dumps(print).ljust(32))}, "damaged"),
        ({"array": "../other"}, {}, "damaged"),
        ([{"array": 0}] * 2, {"_0": npy((0,))}, "damaged"),
    ],
)
def test_a_file_that_we_did_not_write_is_refused(path, content, members, message):
    with pytest.raises(InputError, match=message):
        read_archive(craft(path, content, **members))


def test_a_file_that_inflates_past_the_limit_is_refused_unread(path):
    craft(path, {"array": 0}, _0=npy((2**20,), body=bytes(2**23)))
    with pytest.raises(InputError, match="unpacks to 8 MiB"):
        read_archive(path, max_bytes=2**20)


def test_what_cannot_be_saved_says_why_and_leaves_the_old_file(path):
    write_archive(1, path)
    with pytest.raises(InputError, match="holds no code"):
        write_archive(Pair(1, lambda: 2), path)
    assert read_archive(path) == 1
    assert list(path.parent.iterdir()) == [path]
