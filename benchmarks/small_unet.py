"""A small U-Net trained from scratch in torch, as a peer of the segmenter. It takes flat images."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

_WIDTHS = (16, 32, 64, 96)
_STEPS, _CROPS, _SIDE = 600, 8, 96
_RATE = 0.005


@dataclass
class SmallUNet:
    """Crops are mirrored, turned unless ``upright``, and given a random gain and offset."""

    upright: bool = False

    def fit(self, images: Sequence[np.ndarray], masks: Sequence[np.ndarray]) -> "SmallUNet":
        import torch

        torch.manual_seed(0)
        random, labels = np.random.default_rng(0), np.concatenate([mask[mask >= 0] for mask in masks])
        values = np.concatenate([image[::4, ::4].reshape(-1, image.shape[-1]) for image in images])
        self.mean, self.deviation = np.float32(values.mean(axis=0)), np.float32(values.std(axis=0))
        sizes = np.bincount(labels)
        self.layers = _layers(values.shape[1], len(sizes)).to(memory_format=torch.channels_last)
        foreground = [np.argwhere((mask >= 0) & (mask != sizes.argmax())) for mask in masks]
        optimizer = torch.optim.AdamW(self.layers.parameters(), _RATE)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, total_steps=_STEPS)
        for _ in range(_STEPS):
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
            inputs = np.pad(self._standardised(image), [(0, -height % 8), (0, -width % 8), (0, 0)], "edge")
            masks.append(self._scores(inputs[None])[0, :, :height, :width].numpy().argmax(axis=0))
        return masks

    def _standardised(self, image: np.ndarray) -> np.ndarray:
        return (np.float32(image) - self.mean) / self.deviation

    def _crop(
        self, image: np.ndarray, mask: np.ndarray, foreground: np.ndarray, random: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """A third of the crops are centred on the foreground."""
        last = np.subtract(mask.shape, _SIDE)
        top, left = random.integers(last + 1)
        if len(foreground) and random.random() < 1 / 3:
            top, left = np.clip(random.choice(foreground) - _SIDE // 2, 0, last)
        turns, way = 0 if self.upright else random.integers(4), random.choice([-1, 1])
        pixels, labels = (np.rot90(a[top:, left:][:_SIDE, :_SIDE][:, ::way], turns) for a in (image, mask))
        return self._standardised(pixels) * random.uniform(0.8, 1.2) + random.uniform(-0.2, 0.2), labels

    def _scores(self, inputs: np.ndarray) -> Any:
        """In bfloat16 where the processor has it."""
        import torch
        from torch.nn import functional

        down, up, last = self.layers
        maps, levels = torch.from_numpy(inputs).permute(0, 3, 1, 2), []
        with torch.autocast("cpu", enabled=torch.ops.mkldnn._is_mkldnn_bf16_supported()):
            for block in down:
                levels.append(maps := block(functional.max_pool2d(maps, 2) if levels else maps))
            for block, level in zip(up[::-1], levels[-2::-1], strict=True):
                maps = block(torch.cat([functional.interpolate(maps, scale_factor=2), level], dim=1))
            return last(maps).float()


def _layers(channels: int, n_classes: int) -> Any:
    from torch import nn

    def convolution(inputs: int, outputs: int) -> Any:
        filters = nn.Conv2d(inputs, outputs, 3, padding=1, bias=False)
        return nn.Sequential(filters, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

    def block(inputs: int, outputs: int) -> Any:
        return nn.Sequential(convolution(inputs, outputs), convolution(outputs, outputs))

    down = nn.ModuleList(block(*pair) for pair in pairwise((channels, *_WIDTHS)))
    up = nn.ModuleList(block(fine + coarse, fine) for fine, coarse in pairwise(_WIDTHS))
    return nn.ModuleList([down, up, nn.Conv2d(_WIDTHS[0], n_classes, 1)])


def _loss(scores: Any, truth: Any) -> Any:
    """Cross-entropy plus Dice loss, over the labelled pixels."""
    from torch.nn import functional

    labelled = (truth >= 0)[:, None]
    found = scores.softmax(dim=1) * labelled
    wanted = functional.one_hot(truth.clamp(min=0), scores.shape[1]).permute(0, 3, 1, 2) * labelled
    dice = (2 * (found * wanted).sum((0, 2, 3)) + 1) / ((found + wanted).sum((0, 2, 3)) + 1)
    return functional.cross_entropy(scores, truth, ignore_index=-1) + 1 - dice.mean()
