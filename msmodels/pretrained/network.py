"""A network run on one picture at a time, as deep as is needed and no deeper."""

import json
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub.errors import StrictDataclassError
from safetensors import SafetensorError
from safetensors.torch import load_file

from msmodels.errors import InputError
from msmodels.pretrained.backbone import CONFIG, PREPROCESSING, Backbone
from msmodels.pretrained.colours import as_rgb
from msmodels.pretrained.hub import WEIGHTS
from msmodels.pretrained.torch_threads import one_thread

# Only classes that Transformers itself holds are built, so no code comes with the weights.
ARCHITECTURES: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "convnext": ("ConvNextModel", {"attn_implementation": "eager"}, {}),
    "dinov2": ("Dinov2Model", {"attn_implementation": "sdpa"}, {}),
    "dinov2_with_registers": ("Dinov2WithRegistersModel", {"attn_implementation": "sdpa"}, {}),
    "resnet": ("ResNetModel", {"attn_implementation": "eager"}, {}),
    "vit": (
        "ViTModel",
        {"attn_implementation": "sdpa", "add_pooling_layer": False},
        {"interpolate_pos_encoding": True},
    ),
}
"""For each ``model_type``: its class, the options for building it, and those for running it."""

_CONVOLUTIONAL_PATCH = 16
_UNCHANGED = {"image_mean": 0, "image_std": 1}
_DAMAGE = (
    AttributeError,
    LookupError,
    RuntimeError,
    SafetensorError,
    StrictDataclassError,
    TypeError,
    ValueError,
)


class _DeepEnough(Exception):
    """Ends a forward pass."""


class Network:
    """``depth`` blocks, which see a picture as squares of ``patch`` pixels. Threads may share one."""

    def __init__(self, folder: Path, backbone: Backbone) -> None:
        try:
            config, preprocessing = folder / CONFIG, folder / PREPROCESSING
            self._model, self._options = _built(json.loads(config.read_bytes()), load_file(folder / WEIGHTS))
            statistics = json.loads(preprocessing.read_bytes()) if backbone.normalize else _UNCHANGED
            # They are scaled to pictures from 0 to 1.
            self._mean, self._deviation = (np.float32(statistics[key]) / backbone.white for key in _UNCHANGED)
        except _DAMAGE as error:
            raise InputError(f"The backbone in {folder} cannot be used: {error}") from error
        blocks = next(each for each in self._model.modules() if isinstance(each, torch.nn.ModuleList))
        self._convolutional = self._model.config.model_type in ("convnext", "resnet")
        self.patch: int = _CONVOLUTIONAL_PATCH if self._convolutional else self._model.config.patch_size
        self.depth = len(blocks)
        self._pass = threading.local()
        for block in blocks:
            block.register_forward_hook(self._collect)

    def blocks_at(self, shares: Sequence[float]) -> tuple[int, ...]:
        """The numbers, from 1, of the blocks at these shares of the depth, each once."""
        return tuple(sorted({max(1, round(share * self.depth)) for share in shares}))

    def __call__(self, picture: np.ndarray, blocks: Sequence[int]) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each of ``blocks``, its summary (length) and its tokens (rows, columns, length), standardised.

        ``picture`` is (rows · patch, columns · patch, channels) from 0 to 1. It runs alone and on one thread,
        so that rounding depends on neither its batch nor the number of cores.
        """
        grid = (picture.shape[0] // self.patch, picture.shape[1] // self.patch)
        pixels = torch.from_numpy((as_rgb(picture) - self._mean) / self._deviation).permute(2, 0, 1)[None]
        outputs: list[torch.Tensor] = []
        self._pass.outputs, self._pass.depth = outputs, max(blocks)
        with one_thread():
            with suppress(_DeepEnough):
                self._model(pixels, **self._options)
            del self._pass.outputs
            return [self._tokens(outputs[block - 1][0], grid) for block in blocks]

    def _collect(self, block: Any, inputs: Any, output: torch.Tensor) -> None:
        self._pass.outputs.append(output)
        if len(self._pass.outputs) == self._pass.depth:
            raise _DeepEnough

    def _tokens(self, output: torch.Tensor, grid: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
        """A transformer's summary is its class token, and a convolutional network's is its mean."""
        if self._convolutional:
            tokens = torch.nn.functional.adaptive_avg_pool2d(output, grid).permute(1, 2, 0)
            summary = output.mean(dim=(1, 2))
        else:
            summary, tokens = output[0], output[-grid[0] * grid[1] :].reshape(*grid, -1)
        return _standardised(summary), _standardised(tokens)


def _standardised(tokens: torch.Tensor) -> np.ndarray:
    return torch.nn.functional.layer_norm(tokens, tokens.shape[-1:]).numpy()


def _built(config: dict[str, Any], weights: dict[str, torch.Tensor]) -> tuple[Any, dict[str, Any]]:
    """The model and the options for running it. Given no path, it reads only what the digest covers."""
    if config.get("model_type") not in ARCHITECTURES:
        raise ValueError(f"its type is {config.get('model_type')!r}, not one of {', '.join(ARCHITECTURES)}.")
    if config.get("quantization_config") or config.get("num_channels", 3) != 3:
        raise ValueError("it must take three channels, and must not be quantised.")
    name, building, running = ARCHITECTURES[config["model_type"]]
    kind = getattr(transformers, name)
    # Other keys, such as the choice of an attention kernel, can name code on a hub.
    known = kind.config_class().to_dict().keys() - {"architectures", "dtype", "transformers_version"}
    settings = kind.config_class(**{key: config[key] for key in known & config.keys() if key[0] != "_"})
    with _quietly():
        model, report = kind.from_pretrained(
            None,
            config=settings,
            state_dict=weights,
            dtype=torch.float32,
            output_loading_info=True,
            **building,
        )
    if missing := sorted(key for key in report["missing_keys"] if "num_batches_tracked" not in key):
        raise ValueError(f"it lacks {len(missing)} of its weights, such as {missing[0]}.")
    return model.eval(), running


@contextmanager
def _quietly() -> Iterator[None]:
    """Without a progress bar, or a table of the weights of the classifier that we leave off."""
    logging = transformers.utils.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
