"""Train Cellpose 3 from scratch on one thread, and predict after each of some CPU times.

Cellpose pins NumPy, so this runs in an environment of its own, and imports nothing of msmodels:

    python _cellpose.py DATA/dsb OUT 200 400 600

For each time it writes ``OUT/SECONDS.npz``, with the test images' objects and the CPU seconds of both parts.
"""

import copy
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
from cellpose import io, models, train
from torch.optim import optimizer

_COOLING = 0.2  # Cellpose halves its rate ten times over about this last share of its epochs.
_RATE = 0.005


class _OutOfTimeError(Exception):
    pass


def _read(folder: Path) -> list[np.ndarray]:
    """Images with any colours along the first axis."""
    images = [io.imread(str(path)) for path in sorted(folder.iterdir())]
    return [image.transpose(2, 0, 1) if image.ndim == 3 else image for image in images]


def _trained(root: Path, out: Path, times: list[float]) -> tuple[Any, list[tuple[float, Any]], Any]:
    """The model, its weights after each time, and how it reads channels: as grey, or as all three colours."""
    images, masks = _read(root / "train/images"), _read(root / "train/masks")
    colour = images[0].ndim == 3
    model = models.CellposeModel(pretrained_model=False, mkldnn=False, nchan=3 if colour else 2)
    channels = None if colour else [0, 0]
    kept: list[tuple[float, Any]] = []
    start = time.process_time()

    def before_step(descent: Any, *_: Any) -> None:
        seconds = time.process_time() - start
        if seconds >= times[len(kept)]:
            kept.append((seconds, copy.deepcopy(model.net.state_dict())))
        if len(kept) == len(times):
            raise _OutOfTimeError
        if (cooled := 1 - (1 - seconds / times[-1]) / _COOLING) > 0:
            descent.param_groups[0]["lr"] = _RATE / 2 ** (10 * cooled)

    optimizer.register_optimizer_step_pre_hook(before_step)
    with suppress(_OutOfTimeError):
        train.train_seg(model.net, images, masks, learning_rate=_RATE, save_path=out, channels=channels)
    return model, kept, channels


def main(root: Path, out: Path, times: list[float]) -> None:
    torch.set_num_threads(1)
    torch.manual_seed(0)
    out.mkdir(parents=True, exist_ok=True)
    model, kept, channels = _trained(root, out, times)
    torch.save(kept, out / "weights.pt")
    images = _read(root / "test/images")
    for limit, (training, weights) in zip(times, kept, strict=True):
        model.net.load_state_dict(weights)
        options = {"channels": channels, "diameter": model.net.diam_labels.item()}
        model.eval(images[0], **options)
        start = time.process_time()
        found = [model.eval(image, **options)[0] for image in images]
        prediction = time.process_time() - start
        np.savez_compressed(out / f"{limit:g}.npz", *found, training=training, prediction=prediction)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), list(map(float, sys.argv[3:])))
