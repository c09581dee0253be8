"""How far a whole run has got, from the tasks that its flow expects and the usual cost of each."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from msmodels.progress import begin_step

# Rough costs of one call or one `map`, relative to the other tasks of the same flow. Any other task costs 1.
_COSTS = {
    "ingest": 4,
    "features": 4,
    "matrices": 2,
    "weights": 2,
    "fit": 2,
    "report": 6,
    "promote": 4,
    "network": 40,
    "pixel features": 3,
    "backbone": 15,
    "context": 2,
    "classifiers": 5,
    "segment": 2,
    "separation": 4,
    "shift test": 10,
    "learning curves": 20,
}


@dataclass
class RunProgress:
    """``fraction`` never falls. Only expected tasks move it, and they move it no further than ``limit``."""

    fraction: float = 0.0
    limit: float = 1.0
    activity: str = "starting"
    _waiting: Counter[str] = field(default_factory=Counter)
    _running: tuple[float, float] = (0.0, 0.0)
    """The fractions at which the running task began and will end."""

    def expect(self, tasks: Iterable[str]) -> None:
        """Share out what is left among these tasks, in any order, each named as often as it is called.

        A flow calls this again when it knows better.
        """
        self._waiting = Counter(tasks)

    @contextmanager
    def part(self, share: float) -> Iterator[None]:
        """Give the block this share of what is left."""
        outer = self.limit
        self.limit = self.fraction + share * (outer - self.fraction)
        yield
        self.fraction, self.limit, self._waiting = self.limit, outer, Counter()

    def update(self, task: str, done: int, total: int) -> None:
        """Tell it that a task begins, with none ``done``, or that so many of its ``total`` parts are done."""
        if not done:
            begin_step(task)
            self._running = self.fraction, self.fraction + self._take_share(task)
        start, end = self._running
        self.fraction = start + (end - start) * (done / total if total else 1)
        self.activity = task + f", {done:,} of {total:,} done" * (total > 1)

    def _take_share(self, task: str) -> float:
        if not self._waiting[task]:
            return 0.0
        waiting = sum(_COSTS.get(name, 1) * count for name, count in self._waiting.items())
        self._waiting[task] -= 1
        return (self.limit - self.fraction) * _COSTS.get(task, 1) / waiting
