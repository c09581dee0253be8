"""The base class of every descriptor, built in or a user's own."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, ClassVar, TypeVar

import numpy as np

from msmodels.distances.vectors import squared_euclidean
from msmodels.errors import InputError
from msmodels.imaging.normalization import LUMA

Result = TypeVar("Result")


class Descriptor:
    """One vector for each scale of an image, and the distance between two such vectors.

    Each (descriptor, scale) pair gives one dissimilarity matrix. A subclass is a frozen dataclass whose
    fields are its settings, with ``@msmodels.record("a name")`` so that models can store it. It has
    ``scales`` and overrides `describe` (or `describe_batch`), which depends on one image and the fields only.

    Attributes
    ----------
    scales : tuple of float
        The size in pixels, σ, of what each vector describes. Rules b and c weigh by it.
    shiftable : bool
        Whether an image enlarged √2 times gives at each scale what the original gives at the one before.
    pooled : bool
        Whether it pools statistics over the image. Training then also describes cropped and resized copies.
    pretrained : bool
        Whether it comes from a backbone. Those descriptors are weighed apart, and then given a joint share.
    """

    scales: tuple[float, ...]
    shiftable: ClassVar[bool] = False
    pooled: ClassVar[bool] = False
    pretrained: ClassVar[bool] = False

    @property
    def directed(self) -> bool | None:
        """Whether a quarter turn or a mirror changes its vectors, or None if that is not known."""
        return None

    @property
    def name(self) -> str:
        """What tables and reports call it."""
        return type(self).__name__

    @property
    def prior(self) -> np.ndarray:
        """Each scale's weight before any image is seen. For a typical descriptor they sum to 1."""
        return np.full(len(self.scales), 1 / len(self.scales))

    def describe(self, image: np.ndarray) -> np.ndarray:
        """Describe one image.

        Parameters
        ----------
        image : float32 array of shape (rows, columns, channels)
            Its values are from about 0 to 1.

        Returns
        -------
        array of shape (scales, length)
            The vectors are kept as float32, or as float16 if they come so.
        """
        if type(self).describe_batch is Descriptor.describe_batch:
            raise NotImplementedError(f"{self.name} must define describe(image) or describe_batch(images).")
        return self.describe_batch([image])[0]

    def describe_batch(self, images: Sequence[np.ndarray]) -> np.ndarray:
        """Describe several images. Override it where many at once are cheaper than one by one.

        Parameters
        ----------
        images : list of arrays
            Each as for `describe`.

        Returns
        -------
        array of shape (images, scales, length)
            Their vectors.
        """
        vectors = [self.describe(image) for image in images]
        self.check_lengths(map(np.shape, vectors))
        return np.stack(vectors)

    def check_lengths(self, shapes: Iterable[tuple[int, ...]]) -> None:
        if len(set(shapes)) > 1:
            raise InputError(f"{self.name} gives vectors whose length depends on the image.")

    def check_range(self, field: str, low: float, high: float) -> None:
        """Validate a field in ``__post_init__``. Fields set array sizes, and a model file may be damaged."""
        values = np.atleast_1d(getattr(self, field))
        if not values.size or not ((low <= values) & (values <= high)).all():
            raise InputError(f"The {field} of {self.name} must be from {low:g} to {high:g}, not {values}.")

    def distance(self, queries: np.ndarray, references: np.ndarray) -> np.ndarray:
        """Compare vectors of one scale. By default, by the squared Euclidean distance.

        Parameters
        ----------
        queries : float32 array of shape (q, length)
            The vectors of some images.
        references : float32 array of shape (r, length)
            Those of the images that they are compared with.

        Returns
        -------
        array of shape (q, r)
            Values of at least 0. They need not be a metric.
        """
        return squared_euclidean(queries, references)


class Batch(list[np.ndarray]):
    """Images that several descriptors process in turn, with a cache of their `shared` results."""

    def __init__(self, images: Iterable[np.ndarray]) -> None:
        super().__init__(images)
        self.results: dict[Hashable, Any] = {}


def shared(images: Sequence[np.ndarray], function: Callable[..., Result], *settings: Hashable) -> Result:
    """``function(images, *settings)``, computed only once for each `Batch`."""
    results = images.results if isinstance(images, Batch) else {}
    if (function, settings) not in results:
        results[function, settings] = function(images, *settings)
    return results[function, settings]


def grey(image: np.ndarray) -> np.ndarray:
    """The brightness of an image, (rows, columns): luma for colour, and otherwise the channels' mean."""
    channels = image.shape[-1]
    if channels == 1:
        return np.ascontiguousarray(image[..., 0])
    weights = np.array(LUMA if channels == 3 else [1 / channels] * channels, np.float32)
    return (image.reshape(-1, channels) @ weights).reshape(image.shape[:2])
