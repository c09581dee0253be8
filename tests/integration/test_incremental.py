import json

import pytest

from tests.integration.machines import cached_stages, model_bytes
from tests.toy_data import write_stripes

pytestmark = pytest.mark.integration


def test_a_run_computes_only_what_has_changed(command, tmp_path, cache_home, monkeypatch):
    data, out = write_stripes(tmp_path / "data", range(50)), tmp_path / "run"
    train = ("train", "classifier", data, "--holdout", 0, "--out", out)

    def described():
        """Each computed image, with the index that lists it. One that is written again is a new file."""
        indexes = cache_home.glob("images/*/*")
        return {(path.stat().st_ino, digest) for path in indexes for digest in json.loads(path.read_bytes())}

    command(*train)
    first = described()

    command(*train, "--rule", "e")
    assert {"features", "matrices"} <= cached_stages(out)
    assert "fit" not in cached_stages(out)

    write_stripes(data, [50])
    (data / "wide/50.png").unlink()
    command(*train)
    assert first < described()
    assert len(described() - first) == len(first) / 100

    warm = model_bytes(out)
    monkeypatch.setenv("MSMODELS_HOME", str(tmp_path / "empty"))
    command(*train)
    assert model_bytes(out) == warm


@pytest.mark.parametrize("kind", ["classifier", "segmenter"])
def test_a_cache_in_which_files_are_gone_cut_short_or_altered_gives_the_same_model(
    kind, command, training, undisturbed, tmp_path, cache_home
):
    train = (*training[kind], "--out", tmp_path / "run")
    command(*train)
    for number, path in enumerate(sorted(path for path in cache_home.glob("*/**/*") if path.is_file())):
        content, middle = path.read_bytes(), path.stat().st_size // 2
        if number % 6 == 0:
            path.unlink()
        elif number % 6 == 1:
            path.write_bytes(content[:middle])
        elif number % 6 == 2:
            path.write_bytes(content[:middle] + bytes([content[middle] ^ 1]) + content[middle + 1 :])
    command(*train)
    assert model_bytes(tmp_path / "run") == model_bytes(undisturbed[kind])
