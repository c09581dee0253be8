"""How a model's training images look. A run folder keeps this, so that scoring can notice drift."""

import numpy as np
import pandas as pd

from msmodels.evaluation.drift import TRAITS, appearance
from msmodels.tasks.image_set import ImageSet
from msmodels.threads import thread_imap

APPEARANCE = "appearance"
REFERENCES = 500


def appearance_table(images: ImageSet) -> pd.DataFrame:
    """One row for each of the first images. They are in order of digest, so that is a random sample."""
    traits = np.array(list(thread_imap(appearance, images.images[:REFERENCES])))
    return images.table[["name", "group"]].head(REFERENCES).assign(**dict(zip(TRAITS, traits.T, strict=True)))
