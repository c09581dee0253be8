"""The content-addressed store, through which tasks hand each other files."""

from __future__ import annotations

import hashlib
import io
import math
import os
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO
from weakref import WeakValueDictionary

import numpy as np
from filelock import FileLock

from msmodels.atomic import PARTIAL_PREFIX, replacing, writing
from msmodels.home import home, private_folder
from msmodels.loading import register_estimators
from msmodels.model_file.archive import read_archive, write_archive
from msmodels.model_file.records import record
from msmodels.output_marker import file_digest

if TYPE_CHECKING:
    import pandas as pd

_SMALL_BYTES = 2**22
_NPY_PREAMBLE = 10

_loading = threading.Lock()
_in_use: WeakValueDictionary[Ref, Any] = WeakValueDictionary()


@contextmanager
def deleting() -> Iterator[None]:
    """In this block a file that is found unused may be deleted, because `mark_used` waits for its end."""
    with FileLock(private_folder(home()) / "deleting.lock"):
        marker = home() / "deleting"
        marker.touch()
        try:
            yield
        finally:
            marker.unlink()


def mark_used(path: Path) -> None:
    """Protect a cached file from pruning while this run lives. If it can still be read afterwards, it stays.

    Pruning either sees the new time or has looked already, and then a marker file exists while it deletes.
    """
    os.utime(path)
    if (home() / "deleting").exists():
        with deleting():
            pass


@contextmanager
def unless_present(is_present: Callable[[], bool]) -> Iterator[None]:
    """Windows cannot replace an open file. If another task has just written the same one, that serves."""
    try:
        yield
    except PermissionError:
        if not is_present():
            raise


@record("store.ref")
@dataclass(frozen=True)
class Ref:
    """A stored file. Its name is the SHA-256 of its bytes, followed by its usual ending."""

    name: str

    @property
    def path(self) -> Path:
        return home().joinpath(f"store/{self.name[:2]}/{self.name}")

    @property
    def digest(self) -> str:
        return self.name.partition(".")[0]

    def is_intact(self) -> bool:
        """Whether the file is there and unaltered. Asking protects it from pruning."""
        path = self.path
        try:
            mark_used(path)
            return file_digest(path) == self.digest
        except FileNotFoundError:
            return False

    def array(self) -> np.ndarray:
        """What `put_array` stored, read-only. Large arrays are mapped, so only the parts used are read."""
        with self.path.open("rb") as stream:
            shape, dtype = _read_header(stream)
            if math.prod(shape) * dtype.itemsize <= _SMALL_BYTES:
                return np.ndarray(shape, dtype, stream.read())
            return np.asarray(np.memmap(stream, dtype, "r", stream.tell(), shape))

    def row(self, number: int) -> np.ndarray:
        """``array()[number]``, reading no other."""
        with self.path.open("rb") as stream:
            (_, *shape), dtype = _read_header(stream)
            size = math.prod(shape) * dtype.itemsize
            stream.seek(number * size, os.SEEK_CUR)
            return np.ndarray(shape, dtype, stream.read(size))

    def table(self, columns: list[str] | None = None) -> pd.DataFrame:
        """What `put_table` stored."""
        import pandas as pd

        return pd.read_parquet(self.path, columns=columns)

    def value(self) -> Any:
        """What `put_value` stored."""
        register_estimators()
        return read_archive(self.path, max_bytes=math.inf)

    def load(self) -> Any:
        """The `array`, `table` or `value`, which makes a reference one of the library's `Lazy` results."""
        return {".npy": self.array, ".parquet": self.table}.get(self.path.suffix, self.value)()

    def shared_value(self) -> Any:
        """The `value` of a record that nobody alters, as one copy for all the tasks that use it at once."""
        with _loading:
            if (found := _in_use.get(self)) is None:
                found = _in_use[self] = self.value()
        return found


def _read_header(stream: BinaryIO) -> tuple[tuple[int, ...], np.dtype]:
    return _layout(stream.read(_NPY_PREAMBLE) + stream.readline())


@lru_cache(maxsize=1024)
def _layout(header: bytes) -> tuple[tuple[int, ...], np.dtype]:
    """NumPy takes longer to parse a header than to read a small image, and most images share theirs."""
    stream = io.BytesIO(header)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream, max_header_size=len(header))
    return shape, dtype


def put_file(suffix: str, write: Callable[[Path], object]) -> Ref:
    """Store the file that ``write`` makes at the path it is given."""
    # Until its digest is known, the file lies in any one of the store's private folders.
    folder = private_folder(home() / "store" / "00")
    partial = folder / f"{PARTIAL_PREFIX}{uuid.uuid4().hex}{suffix}"
    try:
        with writing(folder):
            write(partial)
        ref = Ref(file_digest(partial) + suffix)
        if not ref.is_intact():
            private_folder(ref.path.parent)
            with unless_present(ref.is_intact):
                partial.replace(ref.path)
        return ref
    finally:
        partial.unlink(missing_ok=True)


def put_array(array: np.ndarray) -> Ref:
    """The array is hashed where it lies, and so is not written at all if the store has it already."""
    array, header = np.asarray(array, order="C"), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, np.lib.format.header_data_from_array_1_0(array))
    values, state = array.reshape(-1).view(np.uint8).data, hashlib.sha256(header.getvalue())
    state.update(values)
    ref = Ref(f"{state.hexdigest()}.npy")
    if not ref.is_intact():
        private_folder(ref.path.parent)
        with unless_present(ref.is_intact), replacing(ref.path) as partial, partial.open("wb") as stream:
            stream.writelines([header.getvalue(), values])
    return ref


def put_table(table: pd.DataFrame) -> Ref:
    return put_file(".parquet", lambda path: table.to_parquet(path, index=False))


def put_value(value: Any) -> Ref:
    """Store records, arrays and JSON values, nested in any way."""
    return put_file(".npz", lambda path: write_archive(value, path))
