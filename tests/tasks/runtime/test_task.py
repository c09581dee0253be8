import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from prefect import flow
from prefect.settings import PREFECT_TASKS_REFRESH_CACHE, temporary_settings

from msmodels.data_contracts.contract import Contract, ContractError, schema
from msmodels.errors import InputError
from msmodels.tasks.runtime import fingerprint as fingerprints
from msmodels.tasks.runtime import task as stages
from msmodels.tasks.runtime.image_cache import cached_by_image
from msmodels.tasks.runtime.pruning import prune
from msmodels.tasks.runtime.store import put_array
from msmodels.tasks.runtime.task import task
from msmodels.tasks.runtime.task_log import new_task_log

CALLS = []
SUMS = Contract("sums", schema(name="string", sum="float64"), ("name",))


@task("double")
def double(ref, offset=0):
    CALLS.append("double")
    return put_array(2 * ref.array() + offset)


@task("triple")
def triple(ref, offset=0):
    return put_array(3 * ref.array() + offset)


@task("add up")
def add_up(ref):
    return float(SUMS.check(pd.DataFrame({"name": ["a.png"], "sum": [ref.array().sum()]}))["sum"][0])


@task("fail once")
def fail_once(kind):
    CALLS.append(kind)
    if len(CALLS) == 1:
        raise {"io": OSError, "data": InputError}[kind]("no")
    return kind


@pytest.fixture
def run(prefect_api):
    CALLS.clear()

    def run(work):
        with new_task_log() as task_log:
            return flow(lambda: work(), name="test", persist_result=False)(), task_log.tasks

    return run


def test_a_second_run_is_cached_until_content_settings_or_task_differ(run):
    ones = put_array(np.ones(3))
    assert not run(lambda: double(ones))[1]["double"].cached
    again, task_log = run(lambda: double(put_array(np.ones(3)), offset=0))
    assert task_log["double"].cached
    assert CALLS == ["double"]
    assert again.array().tolist() == [2, 2, 2]
    others, _ = run(lambda: [double(ones, 1), double(put_array(np.zeros(3))), triple(ones)])
    assert [ref.array()[0] for ref in others] == [3, 0, 3]


def test_map_keeps_order_and_computes_only_new_items(run):
    refs = [put_array(np.array([n])) for n in range(4)]
    run(lambda: double.map(refs[:3], offset=1))
    results, task_log = run(lambda: double.map(refs, offset=1))
    assert [ref.array()[0] for ref in results] == [1, 3, 5, 7]
    assert len(CALLS) == 4
    assert not task_log["double"].cached


def delete(path):
    path.unlink()


def truncate(path):
    path.write_bytes(path.read_bytes()[:-3])


def alter(path):
    content = bytearray(path.read_bytes())
    content[-12] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("damage", [delete, truncate, alter])
@pytest.mark.parametrize("pattern", ["results/*", "store/*/*.npz", "store/*/*.npy"])
def test_a_damaged_cache_file_is_recomputed(run, cache_home, damage, pattern):
    def work():
        return double(put_array(np.arange(5.0))).array().tolist()

    run(work)
    for path in cache_home.glob(pattern):
        damage(path)
    assert run(work)[0] == [0, 2, 4, 6, 8]
    assert len(CALLS) == 2


def test_a_broken_contract_names_the_task_the_expectation_and_the_row(run):
    with pytest.raises(ContractError, match=r"(?s)add up task.*sum is finite.*a\.png"):
        run(lambda: add_up(put_array(np.array([np.inf]))))


def test_a_cached_task_still_reports_its_contracts(run):
    cold, warm = (run(lambda: add_up(put_array(np.ones(2))))[1]["add up"] for _ in range(2))
    assert warm.cached
    assert [verdict.contract for verdict in warm.verdicts] == ["sums"]
    assert warm.verdicts == cold.verdicts


def test_input_and_output_faults_are_retried_and_bad_data_is_not(run, monkeypatch):
    monkeypatch.setattr(stages, "RETRY_DELAYS", [0.0])
    assert run(lambda: fail_once("io"))[0] == "io"
    CALLS.clear()
    with pytest.raises(InputError):
        run(lambda: fail_once("data"))
    assert CALLS == ["data"]


def test_prefects_order_to_refresh_the_cache_computes_again_and_leaves_a_sound_record(run, cache_home):
    ones = put_array(np.ones(3))
    run(lambda: double(ones))
    with temporary_settings({PREFECT_TASKS_REFRESH_CACHE: True}):
        assert run(lambda: double(ones))[0].array().tolist() == [2, 2, 2]
    assert run(lambda: double(ones))[1]["double"].cached
    assert CALLS == ["double"] * 2
    assert len(list(cache_home.glob("results/*"))) == 1


def test_pruning_spares_what_a_users_own_flow_has_made(run):
    def work():
        doubled = double(put_array(np.ones(3)))
        time.sleep(0.02)
        prune(0)
        return triple(doubled).array().tolist()

    assert run(work)[0] == [6, 6, 6]


def test_a_set_has_one_fingerprint_in_every_process():
    code = "from msmodels.tasks.runtime.fingerprint import fingerprint; print(fingerprint(set('abcdefg')))"
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "7"})
    assert printed.decode().strip() == fingerprints.fingerprint(set("gfedcba"))


@dataclass
class Gain:
    factor: int


@pytest.mark.parametrize("part", ["images", "store"])
@pytest.mark.parametrize("damage", [delete, truncate, alter])
def test_only_missing_images_are_computed(cache_home, damage, part):
    asked = []

    def results(digests, gain):
        def compute(missing):
            asked.append([digests[position] for position in missing])
            return [np.array([gain.factor * int(digests[position])]) for position in missing]

        return [int(result[0]) for result in cached_by_image(gain, digests, compute)]

    assert results(["1", "4", "1"], Gain(2)) == [2, 8, 2]
    before = set(cache_home.glob(f"{part}/*/*"))
    assert results(["4", "2"], Gain(2)) == [8, 4]
    damage(*set(cache_home.glob(f"{part}/*/*")) - before)
    assert results(["3", "2", "1"], Gain(2)) == [6, 4, 2]
    assert results(["1"], Gain(5)) == [5]
    assert asked == [["1", "4"], ["2"], ["3", "2"], ["1"]]


def test_a_record_is_json_that_names_a_stored_file(run, cache_home):
    run(lambda: double(put_array(np.ones(3))))
    (path,) = cache_home.glob("results/*")
    assert ".npz" in json.loads(path.read_text())["result"]


class Unsearchable(list):
    def __iter__(self):
        raise AssertionError("Prefect searches lists for futures, which takes seconds for a long one.")


@task("count", cached=False)
def count(items):
    return len(items)


def test_prefect_does_not_look_inside_arguments(run):
    assert run(lambda: count(Unsearchable([1, 2])))[0] == 2
