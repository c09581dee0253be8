"""Running an `Encoder` in torch."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from torch.nn import functional

from msmodels.pretrained.torch_threads import one_thread

_BLOCKS = ((1, 1), (2, 1), (2, 1))  # The strides of each stage's two blocks.


@cache
def has_fast_bfloat16() -> bool:
    """Whether the processor multiplies bfloat16 itself. Elsewhere it is emulated, and slower than float32."""
    return bool(torch.cpu._is_avx512_bf16_supported())


class ResNet:
    """Threads may share one."""

    def __init__(self, weights: Sequence[np.ndarray], biases: Sequence[np.ndarray]) -> None:
        kinds = [torch.float32, torch.bfloat16] if has_fast_bfloat16() else [torch.float32]
        self._precisions = [
            [
                (
                    torch.tensor(filters, dtype=kind).to(memory_format=torch.channels_last),
                    torch.tensor(own, dtype=kind),
                )
                for filters, own in zip(weights, biases, strict=True)
            ]
            for kind in kinds
        ]

    def __call__(self, pictures: np.ndarray, reduced: bool) -> list[np.ndarray]:
        """Float32 maps after the stem and after each stage. All arrays have their channels last."""
        precision = self._precisions[-1 if reduced else 0]
        layers = iter(precision)

        def convolve(maps: torch.Tensor, stride: int = 1) -> torch.Tensor:
            weights, biases = next(layers)
            return functional.conv2d(maps, weights, biases, stride, weights.shape[-1] // 2)

        with one_thread():
            maps = torch.from_numpy(pictures.copy()).to(precision[0][0].dtype).permute(0, 3, 1, 2)
            levels = [convolve(maps, 2).relu_()]
            maps = functional.max_pool2d(levels[0], 3, 2, 1)
            for strides in _BLOCKS:
                for stride in strides:
                    change = convolve(convolve(maps, stride).relu_())
                    maps = change.add_(convolve(maps, stride) if stride > 1 else maps).relu_()
                levels.append(maps)
            return [level.permute(0, 2, 3, 1).float().contiguous().numpy() for level in levels]
