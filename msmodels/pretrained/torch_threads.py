"""Running torch on one thread, so that rounding does not depend on the number of cores."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from msmodels.threads import SharedContext

_USERS_THREADS = torch.get_num_threads()


@contextmanager
def _restoring_threads() -> Iterator[None]:
    yield
    torch.set_num_threads(_USERS_THREADS)


_restoring = SharedContext(_restoring_threads)


@contextmanager
def one_thread() -> Iterator[None]:
    """Torch's setting is partly global, so it is restored only when no other thread is inside this block."""
    with _restoring, torch.inference_mode():
        torch.set_num_threads(1)
        yield
