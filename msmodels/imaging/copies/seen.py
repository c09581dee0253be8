"""What a model keeps of its training images, so that it is never scored on them as if they were new."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from msmodels.imaging.copies.search import have_copies
from msmodels.imaging.copies.signatures import SIGNATURE, signatures
from msmodels.imaging.copies.thumbnails import Views
from msmodels.model_file.records import record


@record("seen-images")
@dataclass(frozen=True)
class SeenImages:
    """The first 64 bits of some images' digests, and their signatures as rows of bytes. Both are sorted."""

    digests: np.ndarray
    signatures: np.ndarray

    def __post_init__(self) -> None:
        if self.signatures.dtype != np.uint8 or self.signatures.shape[1:] != (SIGNATURE.itemsize,):
            raise ValueError(f"a signature is not {SIGNATURE.itemsize} bytes long")

    @classmethod
    def of(cls, digests: Sequence[str], images: Sequence[Views] = ()) -> "SeenImages":
        """``images`` may include those that tiles were cut from. Without any, only digests are compared."""
        found = signatures([view for views in images for view in views])
        rows = np.unique(found.view(f"V{SIGNATURE.itemsize}")).view(np.uint8).reshape(-1, SIGNATURE.itemsize)
        return cls(np.unique(_shortened(digests)), rows)

    def has_digests(self, digests: Sequence[str]) -> np.ndarray:
        return np.isin(_shortened(digests), self.digests)

    def has_copies(self, images: Sequence[Views]) -> np.ndarray:
        """Whether each image is one of these, or a near copy of one."""
        if not len(self.signatures) or not len(images):
            return np.zeros(len(images), bool)
        return have_copies(images, np.ascontiguousarray(self.signatures).view(SIGNATURE)[:, 0])


def _shortened(digests: Sequence[str]) -> np.ndarray:
    return np.array([int(digest[:16], 16) for digest in digests], np.uint64)
