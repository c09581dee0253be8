import os
import shutil
import time
from functools import partial

import pytest

from msmodels.errors import InputError
from msmodels.reading.finding.listing import find_images
from msmodels.reading.labels import list_labelled
from msmodels.reading.pairing import list_masked
from msmodels.reading.settings import LabelReading, MaskReading
from msmodels.tasks.operations import arrivals as module
from msmodels.tasks.operations.arrivals import arrivals, labelled_arrivals
from tests.toy_data import write_discs, write_stripes


@pytest.fixture
def clock(monkeypatch):
    """Sets the time to a minute from now, and gives a function that makes a file look changed just then."""
    later = time.time() + 60
    monkeypatch.setattr(time, "time", lambda: later)
    return lambda path, ahead=0: os.utime(path, (later + ahead,) * 2)


def test_only_the_file_that_is_being_written_waits(tmp_path, clock):
    write_stripes(tmp_path, range(2))
    clock(tmp_path / "wide/1.png")
    clock(tmp_path / "wide/0.png", ahead=86400)  # From a camera whose date is wrong.
    found = arrivals(find_images(tmp_path), settle=30)
    assert [entry.name for entry in found.ready] == ["narrow/0.png", "narrow/1.png", "wide/0.png"]
    assert found.notice() == " 1 file is still arriving, and left for the next run."


def test_a_fresh_copy_that_keeps_an_old_date_waits_too(tmp_path):
    write_stripes(tmp_path, [0])
    os.utime(tmp_path / "wide/0.png", (0, 0))
    assert arrivals(find_images(tmp_path), settle=30).waiting == 2


def test_a_stamp_follows_the_mask_as_well(tmp_path):
    images, masks = write_discs(tmp_path, range(2))
    before = arrivals(list_masked(images, masks, MaskReading()), settle=0).ready
    shutil.copyfile(masks / "0.png", masks / "1.png")
    after = arrivals(list_masked(images, masks, MaskReading()), settle=0).ready
    assert [before[entry] == after[entry] for entry in before] == [True, False]


def test_an_image_waits_for_its_mask_but_not_for_ever(tmp_path, clock):
    images, masks = write_discs(tmp_path, range(3))
    (masks / "2.png").unlink()
    listing = partial(list_masked, images, masks, MaskReading())
    with pytest.raises(InputError, match="has no mask"):
        labelled_arrivals(listing, [images, masks], settle=30)
    clock(images / "2.png")
    assert labelled_arrivals(listing, [images, masks], settle=30).ready == {}


def test_all_images_wait_for_a_table_that_is_being_written(tmp_path, clock):
    table = write_stripes(tmp_path, [0]) / "labels.csv"
    table.write_text("path,label\nnarrow/0.png,narrow\nwide/0.png,wi")
    listing = partial(list_labelled, table, LabelReading())
    assert len(labelled_arrivals(listing, [table], settle=30).ready) == 2
    clock(table)
    assert labelled_arrivals(listing, [table], settle=30).ready == {}


def test_all_images_wait_for_a_class_that_is_arriving(tmp_path, clock):
    listing = partial(list_labelled, write_stripes(tmp_path, range(2)), LabelReading())
    clock(tmp_path / "wide/0.png")
    assert len(labelled_arrivals(listing, [tmp_path], settle=30).ready) == 3
    clock(tmp_path / "wide/1.png")
    assert labelled_arrivals(listing, [tmp_path], settle=30).ready == {}


def test_a_stamp_follows_content_alone_and_an_idle_run_reads_no_file(tmp_path, monkeypatch):
    def stamps():
        return list(arrivals(find_images(tmp_path), settle=0).ready.values())

    (path := tmp_path / "a.png").write_bytes(b"first")
    time.sleep(0.06)
    before, status = stamps(), path.stat()
    with monkeypatch.context() as patch:
        patch.delattr(module, "file_digest")
        assert stamps() == before

    path.write_bytes(b"other")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert stamps() != before

    path.unlink()
    path.write_bytes(b"first")
    path.chmod(0o400)
    assert stamps() == before
