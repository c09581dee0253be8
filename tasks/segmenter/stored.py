"""How a training image's feature planes lie in the store."""

from dataclasses import dataclass, replace

import numpy as np

from msmodels.imaging.normalization import Normalization
from msmodels.model_file.records import record
from msmodels.scale_space.boxes import whole
from msmodels.stacking.features import PixelFeatures
from msmodels.stacking.tiling.tiled_image import TiledImage
from msmodels.stacking.training.steps import Preparation
from msmodels.tasks.runtime.image_cache import cached_by_image
from msmodels.tasks.runtime.stacked_arrays import array_at
from msmodels.tasks.runtime.store import Ref, put_array


@record("stored-tiled-image")
@dataclass(frozen=True)
class StoredImage:
    """A `TiledImage` whose pixels lie at an ``address``. One of several tiles has no stored ``planes``."""

    address: str
    normalization: Normalization
    preparation: Preparation
    depth_spacing: float | None
    gain: float
    noise: float
    planes: tuple[Ref, ...]

    @classmethod
    def of(cls, image: TiledImage, preparation: Preparation, address: str, digest: str) -> "StoredImage":
        sources = image.features if len(image.tiles()) == 1 else ()
        planes = tuple(put_array(_planes(image, source, digest)) for source in sources)
        return cls(
            address, image.normalization, preparation, image.depth_spacing, image.gain, image.noise, planes
        )

    def load(self) -> TiledImage:
        described = tuple(ref.array() for ref in self.planes) or None
        return TiledImage(
            array_at(self.address),
            self.normalization,
            self.preparation.all_features,
            self.depth_spacing,
            described,
            gain=self.gain,
            noise=self.noise,
        )


def _planes(image: TiledImage, source: PixelFeatures, digest: str) -> np.ndarray:
    """Costly planes are computed only if the cache lacks them."""

    def compute(_: list[int]) -> tuple[np.ndarray, ...]:
        return replace(image, features=(source,)).planes(whole(image.shape))[0]

    if not source.costly:
        return compute([0])[0]
    # With the digest among the settings, no other image's index is searched.
    settings = digest, source, image.normalization, image.depth_spacing, image.gain, image.noise
    return cached_by_image(settings, [digest], compute)[0]
