import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from msmodels.threads import sharing_cores, thread_count, thread_map


@pytest.mark.skipif(thread_count() < 2, reason="one core has no pool to share")
def test_maps_that_share_the_cores_never_run_more_items_than_there_are_cores():
    cores, running, crowds = thread_count(), set(), []

    def work(_):
        running.add(threading.get_ident())
        crowds.append(len(running))
        time.sleep(0.01)
        running.remove(threading.get_ident())

    def task(_):
        with sharing_cores():
            thread_map(work, range(4 * cores))

    with ThreadPoolExecutor(3) as tasks:
        list(tasks.map(task, range(3)))
    assert len(crowds) == 12 * cores
    assert 1 < max(crowds) <= cores
