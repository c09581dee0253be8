"""The three channels that pretrained networks take."""

import numpy as np


def as_rgb(picture: np.ndarray) -> np.ndarray:
    """Three channels from 0 to 1. Grey is repeated, two gain their mean, and more are averaged in thirds."""
    channels = picture.shape[-1]
    if channels == 3:
        return picture.clip(0, 1)
    thirds = np.array_split(range(channels), 3) if channels > 3 else ([0], [-1], [0, -1])
    return np.stack([picture[..., third].mean(axis=-1) for third in thirds], axis=-1).clip(0, 1)
