"""The stage that finds one window of brightness for a set of training images."""

from dataclasses import replace

import pandas as pd

from msmodels.data_contracts.images import NORMALIZATION
from msmodels.imaging.normalization import Normalization
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.runtime.stacked_arrays import in_any_order
from msmodels.tasks.runtime.task import task


@task("normalize")
def normalize(images: ImageSet) -> ImageSet:
    """Fit the normalisation. Later stages apply it as they read, so the images are not stored twice."""
    found = Normalization.fit(in_any_order(images.table["pixels"]))
    NORMALIZATION.check(
        pd.DataFrame({"channel": range(found.channels), "low": found.low, "high": found.high})
    )
    return replace(images, normalization=found)
