import json
import os
import subprocess
import sys
import threading
import time
import uuid
from contextlib import suppress

import numpy as np
import pytest

from msmodels.errors import InputError
from msmodels.flows.cli import main
from msmodels.tasks.runtime import pruning as cache
from msmodels.tasks.runtime.image_cache import cached_by_image
from msmodels.tasks.runtime.store import put_array, put_value


def last_used(path, hours_ago):
    os.utime(path, (time.time() - 3600 * hours_ago,) * 2)
    return path


def stored(number, hours_ago):
    ref = put_array(np.full(1000, number, np.uint8))
    last_used(ref.path, hours_ago)
    return ref


def test_the_least_recently_used_files_go_first():
    refs = [stored(number, hours) for number, hours in enumerate([2, 5, 1, 4])]
    size = refs[0].path.stat().st_size
    deleted, kept = cache.prune(2 * size + 1)
    assert [ref.path.exists() for ref in refs] == [True, False, True, False]
    assert deleted == kept == cache.Usage(2, 2 * size)


def test_what_a_live_run_has_used_stays_until_it_ends(cache_home):
    used, unused = stored(1, 9), stored(2, 1)
    before = set(cache_home.glob("*/*/*"))
    for digest in "ab":
        cached_by_image("gain", [digest], lambda missing, digest=digest: [np.array(digest)])
    for path in set(cache_home.glob("*/*/*")) - before:
        last_used(path, 3)
    with cache.lease("run"):
        assert used.is_intact()
        cached_by_image("gain", ["a"], lambda missing: pytest.fail("it is cached"))
        for _ in range(2):  # Looking at a lease must not make it younger.
            time.sleep(0.02)
            cache.prune(0)
        assert (used.path.exists(), unused.path.exists()) == (True, False)
        assert [list(json.loads(path.read_bytes())) for path in cache_home.glob("images/*/*")] == [["a"]]
        assert cached_by_image("gain", ["a"], lambda missing: pytest.fail("it is cached")) == ["a"]
    time.sleep(0.02)  # A file that was used in the same tick of the clock is kept.
    assert cache.prune(0)[1] == cache.Usage(0, 0)


def test_a_killed_run_protects_nothing():
    code = (
        "from msmodels.tasks.runtime.pruning import lease\nwith lease('doomed'): print(flush=True); input()"
    )
    with subprocess.Popen([sys.executable, "-c", code], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        run.stdout.readline()
        ref = put_array(np.ones(3))
        time.sleep(0.02)
        cache.prune(0)
        assert ref.path.exists()
        assert cache.killed_runs() == []
        run.kill()
    cache.prune(0)
    assert not ref.path.exists()
    assert cache.killed_runs() == ["doomed"]


def test_an_interrupted_run_is_looked_up_later_in_case_it_is_killed_while_it_winds_down():
    for name, error in {"interrupted": KeyboardInterrupt, "failed": ValueError}.items():
        with pytest.raises(error), cache.lease(name):
            raise error
    assert not cache.live_leases()
    assert cache.killed_runs() == ["interrupted"]


def test_a_file_is_never_reported_intact_and_then_deleted(monkeypatch):
    """The run asks for the file just after the pruner has found it unused."""
    ref, answers = stored(1, 1), []
    run = threading.Thread(target=lambda: answers.append(ref.is_intact()))
    unlink = type(ref.path).unlink

    def late_unlink(path, **options):
        if path == ref.path:
            run.start()
            run.join(0.3)
        unlink(path, **options)

    monkeypatch.setattr(type(ref.path), "unlink", late_unlink)
    cache.prune(0)
    run.join()
    assert answers == [ref.path.exists()] == [False]


def test_scraps_go_even_from_a_small_cache_but_other_files_in_its_folder_never(cache_home):
    ref = stored(1, 5)
    scraps = [cache_home / "store/.partial-1.npy", cache_home / "results/.partial-2"]
    record, foreign = cache_home / "results" / (64 * "a"), cache_home / "notes.txt"
    for path in (*scraps, record, foreign):
        path.parent.mkdir(exist_ok=True)
        path.write_text("text")
        last_used(path, 1)
    assert cache.prune(10**9)[0].files == 2
    assert [path.exists() for path in (*scraps, record, ref.path)] == [False, False, True, True]
    cache.prune(0)
    assert [path.exists() for path in (record, ref.path, foreign)] == [False, False, True]


def test_the_commands_report_sizes(capsys):
    stored(1, 2), stored(2, 1)
    assert main(["cache", "info"]) == main(["cache", "prune", "--max-size", "2KB"]) == 0
    printed = capsys.readouterr().out
    assert "holds 2.3 KB in 2 files" in printed
    assert "Deleted 1.1 KB in 1 file. Kept 1.1 KB in 1 file." in printed
    assert main(["cache", "prune", "--max-size", "lots"]) == 1
    assert "--max-size cannot be 'lots'" in capsys.readouterr().err


def test_pruning_spares_the_users_own_files(cache_home):
    own = [
        cache_home / name for name in ("images/cell.png", "images/day/1", "results/a.csv", "store/ab/c.npy")
    ]
    for path in own:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
        last_used(path, 9)
    ours = stored(1, 9)
    cache.prune(0)
    assert all(path.exists() for path in own)
    assert not ours.path.exists()


@pytest.mark.parametrize("name", [".DS_Store", "Thumbs.db", "desktop.ini", "@eaDir"])
def test_what_a_file_manager_leaves_among_the_leases_is_no_run(cache_home, name):
    with cache.lease("run"):
        (cache_home / "msmodels-leases" / name).touch()
        (cache_home / "msmodels-leases/folder").mkdir()
        assert not cache.killed_runs()
        assert list(cache.live_leases()) == ["run"]


def run_job(job, *numbers, error=None):
    """Stores a file of about 1 KB for each number."""
    time.sleep(0.02)
    with suppress(InputError), cache.using_cache(str(uuid.uuid4()), job):
        refs = [put_array(np.full(1000, number, np.uint8)) for number in numbers]
        if error:
            raise error
    return refs


def present(refs):
    return [ref.path.exists() for ref in refs]


@pytest.fixture
def no_spare_room(monkeypatch):
    monkeypatch.setattr(cache, "MIN_SPARE_BYTES", 0)


def test_repeated_runs_keep_the_cache_in_proportion_to_one(no_spare_room):
    for start in range(0, 20, 4):
        latest = run_job("retrain", *range(start, start + 4))
    assert all(present(latest))
    assert cache.usage()["store"].files == 6


def test_neither_other_jobs_nor_a_failed_run_cost_a_job_its_files(no_spare_room):
    trained = run_job("train", 1, 2)
    unfinished = run_job("train", 3, error=InputError("no"))
    for number in range(10, 16):
        run_job("score", number)
    assert all(present(trained + unfinished))
    assert cache.usage()["store"].files == 6


def test_only_recent_jobs_keep_their_files(no_spare_room, monkeypatch):
    monkeypatch.setattr(cache, "RECENT_JOBS", 2)
    refs = [run_job(number, number)[0] for number in range(5)]
    assert present(refs) == [False, False, True, True, True]


@pytest.mark.parametrize(("size", "kept"), [("0", 1), ("3.5KB", 3), ("1GB", 5)])
def test_a_chosen_size_holds_but_for_the_latest_run(no_spare_room, monkeypatch, size, kept):
    monkeypatch.setenv("MSMODELS_CACHE_SIZE", size)
    refs = [run_job("retrain", number)[0] for number in range(5)]
    assert present(refs) == [False] * (5 - kept) + [True] * kept


def test_a_size_that_is_no_size_is_named(monkeypatch):
    monkeypatch.setenv("MSMODELS_CACHE_SIZE", "lots")
    with pytest.raises(InputError, match="MSMODELS_CACHE_SIZE cannot be 'lots'"):
        cache.chosen_size()


def fill_cache():
    with cache.lease("run"):
        put_value([1])
        cached_by_image("gain", [64 * "a", 64 * "b"], lambda missing: [np.ones(2), np.zeros(2)])


def readable_by_others(folder):
    """The files with content that another user can reach from ``folder``."""
    if not folder.stat().st_mode & 0o055:
        return set()
    if folder.is_file():
        return {folder} if folder.stat().st_size else set()
    return set().union(*map(readable_by_others, folder.iterdir()))


def open_to_all(folder):
    for path in (folder, *folder.rglob("*")):
        path.chmod(0o755 if path.is_dir() else 0o644)


def test_a_new_cache_is_private_and_an_open_one_becomes_so(tmp_path, monkeypatch):
    monkeypatch.setenv("MSMODELS_HOME", str(folder := tmp_path / "new/cache"))
    put_array(np.ones(2))
    assert not readable_by_others(folder)
    fill_cache()
    open_to_all(folder)
    fill_cache()
    assert folder.stat().st_mode & 0o777 == 0o700


def test_in_a_folder_shared_with_the_users_files_only_ours_become_private(cache_home):
    fill_cache()
    own = {cache_home / name for name in ("a.txt", "images/01/cell.png", "results/a.csv", "store/ff/c.npy")}
    for path in own:
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    open_to_all(cache_home)
    fill_cache()
    put_value([2])
    assert readable_by_others(cache_home) == own


def test_paths_leave_room_for_a_long_home_within_the_limit_of_windows(cache_home):
    fill_cache()
    assert max(len(str(path.relative_to(cache_home))) for path in cache_home.rglob("*")) < 100
