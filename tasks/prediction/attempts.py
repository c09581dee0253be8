"""Which images were being predicted when a process was killed, as it is when memory runs out."""

import hashlib
import shutil
import uuid
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from msmodels.output_marker import size_and_time
from msmodels.reading.finding.listing import Entry


@dataclass(frozen=True)
class Attempts:
    """A file below ``out`` lists the images of each running batch. Only a killed process leaves it there."""

    out: Path

    @contextmanager
    def trying(self, entries: Iterable[Entry]) -> Iterator[None]:
        self._folder.mkdir(parents=True, exist_ok=True)
        note = self._folder / uuid.uuid4().hex
        try:
            note.write_text("\n".join(map(self._key, entries)))
            yield
        finally:
            note.unlink(missing_ok=True)

    def kills(self, entries: Iterable[Entry]) -> list[int]:
        """How often a process has died while it worked on each of the entries."""
        counts: Counter[str] = Counter()
        for note in self._folder.glob("[!.]*"):
            with suppress(OSError):  # It belongs to a batch that has just ended.
                counts.update(note.read_text(errors="replace").splitlines())
        return [counts[self._key(entry)] if counts else 0 for entry in entries]

    def checkpoints(self, entry: Entry) -> Path:
        """The folder for what is kept of a large image until the run ends."""
        return self._folder / f".{hashlib.sha256(ascii((entry.title, entry.part)).encode()).hexdigest()[:16]}"

    def clear(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)

    @property
    def _folder(self) -> Path:
        return self.out / ".msmodels-attempts"

    def _key(self, entry: Entry) -> str:
        """It changes when the file is replaced or a killed run got further, so that it is tried again."""
        kept = self.checkpoints(entry).rglob("[!.]*") if entry.is_large else ()
        progress = hashlib.sha256(ascii(sorted(kept)).encode()).hexdigest()[:16]
        try:
            return ascii((entry.title, size_and_time(entry.path), progress))
        except OSError:
            return ascii(entry.title)
