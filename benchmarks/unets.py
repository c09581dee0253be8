"""Two U-Nets in torch, as peers of the segmenter: a small one and a fine-tuned one. They take flat images."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, ClassVar

import numpy as np

_WIDTHS = (16, 32, 64, 96)
_CROPS = 8
_RATE = 0.005


@dataclass
class SmallUNet:
    """Crops are mirrored, turned unless ``upright``, and given a random gain and offset."""

    upright: bool = False
    steps: int = 600

    side: ClassVar[int] = 96
    cell: ClassVar[int] = 8

    def fit(self, images: Sequence[np.ndarray], masks: Sequence[np.ndarray]) -> "SmallUNet":
        import torch

        torch.manual_seed(0)
        random, labels = np.random.default_rng(0), np.concatenate([mask[mask >= 0] for mask in masks])
        values = np.concatenate([image[::4, ::4].reshape(-1, image.shape[-1]) for image in images])
        self.mean, self.deviation = np.float32(values.mean(axis=0)), np.float32(values.std(axis=0))
        sizes = np.bincount(labels)
        self.layers = self._layers(values.shape[1], len(sizes)).to(memory_format=torch.channels_last)
        foreground = [np.argwhere((mask >= 0) & (mask != sizes.argmax())) for mask in masks]
        optimizer = torch.optim.AdamW(self.layers.parameters(), _RATE)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, total_steps=self.steps)
        for _ in range(self.steps):
            chosen = random.integers(len(images), size=_CROPS)
            crops = [self._crop(images[i], masks[i], foreground[i], random) for i in chosen]
            inputs, truth = map(np.stack, zip(*crops, strict=True))
            optimizer.zero_grad()
            _loss(self._scores(inputs), torch.from_numpy(truth).long()).backward()
            optimizer.step()
            schedule.step()
        self.layers.eval().requires_grad_(False)
        return self

    def predict(self, images: Sequence[np.ndarray]) -> list[np.ndarray]:
        masks = []
        for image in images:
            height, width, _ = image.shape
            inputs = np.pad(
                self._standardised(image), [(0, -height % self.cell), (0, -width % self.cell), (0, 0)], "edge"
            )
            masks.append(self._scores(inputs[None])[0, :, :height, :width].numpy().argmax(axis=0))
        return masks

    def _standardised(self, image: np.ndarray) -> np.ndarray:
        return (np.float32(image) - self.mean) / self.deviation

    def _crop(
        self, image: np.ndarray, mask: np.ndarray, foreground: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A third of the crops are centred on the foreground."""
        last = np.subtract(mask.shape, self.side).clip(0)
        top, left = random.integers(last + 1)
        if len(foreground) and random.random() < 1 / 3:
            top, left = np.clip(random.choice(foreground) - self.side // 2, 0, last)
        turns, way = 0 if self.upright else random.integers(4), random.choice([-1, 1])
        pixels, labels = (
            np.rot90(a[top:, left:][: self.side, : self.side][:, ::way], turns) for a in (image, mask)
        )
        pixels = self._standardised(pixels) * random.uniform(0.8, 1.2) + random.uniform(-0.2, 0.2)
        margins = [(0, self.side - length) for length in labels.shape]
        return np.pad(pixels, [*margins, (0, 0)]), np.pad(labels, margins, constant_values=-1)

    def _scores(self, inputs: np.ndarray) -> Any:
        """In bfloat16 where the processor has it."""
        import torch

        with torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported()):
            return self._forward(torch.from_numpy(np.float32(inputs)).permute(0, 3, 1, 2)).float()

    def _layers(self, channels: int, n_classes: int) -> Any:
        from torch import nn

        def block(inputs: int, outputs: int) -> Any:
            return nn.Sequential(_convolution(inputs, outputs), _convolution(outputs, outputs))

        down = nn.ModuleList(block(*pair) for pair in pairwise((channels, *_WIDTHS)))
        up = nn.ModuleList(block(fine + coarse, fine) for fine, coarse in pairwise(_WIDTHS))
        return nn.ModuleList([down, up, nn.Conv2d(_WIDTHS[0], n_classes, 1)])

    def _forward(self, maps: Any) -> Any:
        from torch.nn import functional

        (down, up, last), levels = self.layers, []
        for block in down:
            levels.append(maps := block(functional.max_pool2d(maps, 2) if levels else maps))
        return last(_decoded(up, levels))


class FineTunedUNet(SmallUNet):
    """A light decoder on the first three stages of a pretrained ResNet-18, all of which are trained."""

    side, cell = 128, 16

    def _layers(self, channels: int, n_classes: int) -> Any:
        from safetensors.torch import load_file
        from torch import nn
        from transformers import ResNetConfig, ResNetModel

        from msmodels.pretrained.encoder import ENCODER_FILES, WEIGHTS

        stored = load_file(ENCODER_FILES.find(ENCODER_FILES.example)[0] / WEIGHTS)
        encoder = ResNetModel(ResNetConfig(depths=[2] * 3, hidden_sizes=[64, 128, 256], layer_type="basic"))
        encoder.load_state_dict({key: stored[timm_name(key)] for key in encoder.state_dict()})
        up = nn.ModuleList(
            _convolution(*pair)
            for pair in ((channels + 24, 16), (64 + 32, 24), (64 + 64, 32), (128 + 256, 64))
        )
        return nn.ModuleList([encoder, up, nn.Conv2d(16, n_classes, 1)])

    def _forward(self, maps: Any) -> Any:
        encoder, up, last = self.layers
        levels = [maps, encoder.embedder.embedder(maps.expand(-1, 3, -1, -1))]
        maps = encoder.embedder.pooler(levels[-1])
        for stage in encoder.encoder.stages:
            maps = stage(maps)
            levels.append(maps)
        return last(_decoded(up, levels))


def timm_name(key: str) -> str:
    """What timm calls an array of Transformers' ResNet."""
    if found := re.fullmatch(
        r"encoder.stages.(\d).layers.(\d).(?:layer.(\d)|shortcut).(conv|norm)\w*.(.*)", key
    ):
        stage, block, layer, kind, rest = found.groups()
        name = (
            f"downsample.{int(kind == 'norm')}"
            if layer is None
            else f"{kind.replace('norm', 'bn')}{int(layer) + 1}"
        )
        return f"layer{int(stage) + 1}.{block}.{name}.{rest}"
    return key.replace("embedder.embedder.convolution", "conv1").replace(
        "embedder.embedder.normalization", "bn1"
    )


def _convolution(inputs: int, outputs: int) -> Any:
    from torch import nn

    filters = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
    return nn.Sequential(filters, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def _decoded(blocks: Any, levels: list[Any]) -> Any:
    import torch

    maps = levels[-1]
    for block, level in zip(blocks[::-1], levels[-2::-1], strict=True):
        maps = block(torch.cat([torch.nn.functional.interpolate(maps, scale_factor=2), level], dim=1))
    return maps


def _loss(scores: Any, truth: Any) -> Any:
    """Cross-entropy plus Dice loss, over the labelled pixels."""
    from torch.nn import functional

    labelled = (truth >= 0)[:, None]
    found = scores.softmax(dim=1) * labelled
    wanted = functional.one_hot(truth.clamp(min=0), scores.shape[1]).permute(0, 3, 1, 2) * labelled
    dice = (2 * (found * wanted).sum((0, 2, 3)) + 1) / ((found + wanted).sum((0, 2, 3)) + 1)
    return functional.cross_entropy(scores, truth, ignore_index=-1) + 1 - dice.mean()
