"""Which images were being predicted when a process was killed, as it is when memory runs out."""

import shutil
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from msmodels.output_marker import size_and_time
from msmodels.reading.listing import Entry


@dataclass(frozen=True)
class Attempts:
    """Work on some images leaves a note below ``out`` until it ends. A killed process cannot remove it."""

    out: Path

    @contextmanager
    def trying(self, entries: Iterable[Entry]) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        note = self._folder / uuid.uuid4().hex
        try:
            note.write_text("\n".join(map(_key, entries)))
            yield
        finally:
            note.unlink(missing_ok=True)

    def kills(self, entries: Iterable[Entry]) -> list[int]:
        """How often a process has died with each of the entries in hand."""
        counts: Counter[str] = Counter()
        for note in self._folder.glob("[!.]*"):
            with suppress(OSError):  # It belongs to a batch that has just ended.
                counts.update(note.read_text(errors="replace").splitlines())
        return [counts[_key(entry)] if counts else 0 for entry in entries]

    def forget(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def _folder(self) -> Path:
        return self.out / ".msmodels-attempts"


def _key(entry: Entry) -> str:
    """A file that has been replaced gets a fresh start."""
    try:
        return ascii((str(entry.path), entry.index, size_and_time(entry.path)))
    except OSError:
        return ascii(str(entry.path))
