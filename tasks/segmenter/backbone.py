"""The stages that run a pretrained network over the training images, and give each image its guide."""

from dataclasses import replace

import numpy as np
import pandas as pd

from msmodels.data_contracts.segmentation import TOKENS
from msmodels.stacking.backbone.patches import Patches
from msmodels.stacking.backbone.probe import Probe
from msmodels.stacking.backbone.probing import fill, probe_and_guides
from msmodels.stacking.storage import allocate
from msmodels.stacking.training.examples import class_numbers
from msmodels.tasks.image_set import ImageSet
from msmodels.tasks.runtime.image_cache import cached_by_image
from msmodels.tasks.runtime.store import Ref, put_array
from msmodels.tasks.runtime.task import task
from msmodels.tasks.segmenter.describe_pixels import PixelBatch
from msmodels.tasks.segmenter.sample_pixels import Sampled
from msmodels.threads import thread_map


def guide(
    batches: list[PixelBatch], images: ImageSet, sampled: Sampled
) -> tuple[Probe | None, list[PixelBatch]]:
    """The probe, and the batches of ``images`` with their guides, if the recipe has a backbone."""
    backbone = sampled.plan.recipe.backbone
    if backbone is None:
        return None, batches
    patches = Patches.suiting(backbone, [mask.shape for mask in images.masks])
    tokens = [ref for refs in run_backbone.map(batches, patches) for ref in refs]
    probe, guides = fit_probe(tokens, images, sampled, patches)
    unclaimed = iter(guides)
    return probe, [replace(batch, guides=tuple(next(unclaimed) for _ in batch.planes)) for batch in batches]


@task("backbone")
def run_backbone(batch: PixelBatch, patches: Patches) -> list[Ref]:
    """Store each image's tokens, running the network only on those that have none in the cache."""
    table = batch.images.table

    def compute(row: int) -> np.ndarray:
        scene = batch.scene(row)
        return fill(allocate((*patches.grid(scene.shape), patches.length), np.float16), patches, scene, None)

    settings, digests = (patches, batch.images.normalization), table["digest"].tolist()
    tokens = cached_by_image(settings, digests, lambda rows: thread_map(compute, rows))
    broken = [sum(np.count_nonzero(~np.isfinite(plane)) for plane in own) for own in tokens]
    TOKENS.check(
        pd.DataFrame({"image": table["name"], "length": [own.shape[-1] for own in tokens], "broken": broken})
    )
    return list(map(put_array, tokens))


@task("probe")
def fit_probe(
    tokens: list[Ref], images: ImageSet, sampled: Sampled, patches: Patches
) -> tuple[Probe, list[Ref]]:
    """Fit the probe, and store each image's guide from a probe that has not seen its fold."""
    masks = [class_numbers(mask, sampled.classes) for mask in images.masks]
    probe, guides = probe_and_guides(patches, sampled.plan, [ref.array() for ref in tokens], masks, None)
    return probe, list(map(put_array, guides))
