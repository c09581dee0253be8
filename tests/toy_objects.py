"""Small pictures of objects that touch. Each depends on its number alone."""

import numpy as np
from PIL import Image

QUICK = {"network_steps": 0, "n_estimators": 16, "samples_per_image": 1500, "orientation": "any", "shift": 0}


def touching(number, shape=(48, 48), radius=6):
    """Two pairs of balls with darker edges, of which the second pair is dimmer, and their numbered mask."""
    rng, places = np.random.default_rng(number), np.moveaxis(np.indices(shape), 0, -1)
    centres = []
    for share in (0.27, 0.73):
        middle, angle = (
            np.array([*np.divide(shape[:-2], 2), share * shape[-2], shape[-1] / 2]),
            rng.normal(0, 0.3),
        )
        step = 0.9 * radius * np.array([0, np.sin(angle), np.cos(angle)])[-len(shape) :]
        middle[-1] += rng.uniform(-8, 8)
        centres += [middle - step, middle + step]
    distances = np.linalg.norm(places[..., None, :] - centres, axis=-1) / radius
    nearest = distances.min(axis=-1)
    mask = np.where(nearest < 1, distances.argmin(axis=-1) + 1, 0)
    image = np.where(mask > 0, np.where(mask > 2, 170, 240) - 70 * nearest**2, 30)
    return rng.normal(image, 5).clip(0, 255).astype(np.uint8), mask


def many_touching(numbers, **how):
    return tuple(map(list, zip(*(touching(number, **how) for number in numbers), strict=True)))


def write_touching(folder, numbers):
    """Returns the folders of images and of masks."""
    folders = folder / "images", folder / "masks"
    for number in numbers:
        for own, values in zip(folders, touching(number), strict=True):
            own.mkdir(parents=True, exist_ok=True)
            Image.fromarray(values.astype(np.uint8)).save(own / f"{number}.png")
    return folders
