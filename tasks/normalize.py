"""The task that finds one window of brightness for a set of training images."""

import pandas as pd

from msmodels.data_contracts.images import NORMALIZATION
from msmodels.imaging import steps
from msmodels.imaging.image_set import ImageSet
from msmodels.tasks.runtime.task import task


@task("normalize")
def normalize(images: ImageSet) -> ImageSet:
    """Fit the normalisation."""
    images = steps.normalize(images)
    found = images.normalization
    assert found is not None
    NORMALIZATION.check(
        pd.DataFrame({"channel": range(found.channels), "low": found.low, "high": found.high})
    )
    return images
