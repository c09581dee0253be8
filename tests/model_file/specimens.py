"""A tiny model of each kind, and the inputs that it is asked about.

Run as a module, this stores those that the current format version does not have yet.
"""

from pathlib import Path

import numpy as np

from msmodels import (
    DissimilarityClassifier,
    InstanceSegmenter,
    MSSLSegmenter,
    ScaleCombiner,
    StumpBoostClassifier,
)
from msmodels.model_file.archive import FORMAT_VERSION

RELEASED = Path(__file__).with_name("released")


def stripes(rng, count, side=24):
    periods = np.resize([3, 9], count)
    waves = np.sin(2 * np.pi * (np.arange(side) / periods[:, None] + rng.random((count, 1))))
    images = rng.normal(128 + 40 * waves[:, None, :, None], 25, (count, side, side, 3))
    return images.clip(0, 255).astype(np.uint8), np.resize(["narrow", "wide"], count)


def balls(rng, count, shape):
    centres = rng.uniform(0.3, 0.7, (count, len(shape))) * shape
    places = np.moveaxis(np.indices(shape), 0, -1)
    masks = np.array([np.linalg.norm(places - centre, axis=-1) < 6 for centre in centres]).astype(int)
    return rng.normal(90 + 60 * masks, 25).clip(0, 255).astype(np.uint8), masks


def fitted():
    """Each model by name, with its inputs."""
    rng = np.random.default_rng(0)
    images, labels = stripes(rng, 8)
    yield "classifier", DissimilarityClassifier().fit(images[:6], labels[:6]), images[6:]
    for descriptor, learner in (("leung-malik", "svm"), ("laplacian", "svm"), ("pixels", "lda")):
        paper = DissimilarityClassifier.paper(descriptor, learner=learner)
        yield f"classifier-{descriptor}", paper.fit(images[:4, :12, :12], labels[:4]), images[6:, :12, :12]
    flat, masks = balls(rng, 5, (24, 24))
    yield "segmenter", MSSLSegmenter(n_stages=2, n_estimators=8).fit(flat[:4], masks[:4]), flat[4:]
    segmenter = MSSLSegmenter(n_estimators=8, network_steps=2).fit(flat[:4], masks[:4])
    yield "segmenter-network", segmenter, flat[4:]
    yield "segmenter-paper", MSSLSegmenter.paper(n_estimators=20).fit(flat[:4], masks[:4]), flat[4:]
    volumes, masks = balls(rng, 3, (6, 16, 16))
    segmenter = MSSLSegmenter(n_stages=2, n_estimators=8).fit(volumes[:2], masks[:2], spacing=(2, 1, 1))
    yield "segmenter-volume", segmenter, volumes[2:]
    table = rng.normal(size=(40, 3))
    yield "stumps", StumpBoostClassifier(n_estimators=5).fit(table, table.sum(axis=1) > 0), table[:5]
    stack = np.abs(table[:12, None] - table[:12])
    yield "combiner", ScaleCombiner(rule="e", scales=(1, 2, 4)).fit(stack, table[:12, 0] > 0), stack[:2]
    images, labels = stripes(rng, 6, side=32)
    classifier = DissimilarityClassifier("colour", positive="wide", miss_rate=0.5).fit(images[:4], labels[:4])
    yield "classifier-copies", classifier, images[4:]
    flat, masks = balls(rng, 5, (32, 32))
    yield "instances", InstanceSegmenter(n_estimators=40, network_steps=20).fit(flat[:4], masks[:4]), flat[4:]
    strokes = np.where(rng.random(masks.shape) < 0.1, masks, -1)
    yield "segmenter-strokes", MSSLSegmenter(n_estimators=8).fit(flat[:4], strokes[:4]), flat[4:]


def answers(model, inputs):
    if isinstance(model, InstanceSegmenter):
        return np.concatenate(
            [model.predict_proba(inputs), np.expand_dims(model.predict(inputs), -1)], axis=-1
        )
    return np.array((getattr(model, "predict_proba", None) or model.transform)(inputs))


if __name__ == "__main__":
    folder = RELEASED / f"format-{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, model, inputs in fitted():
        if (folder / f"{name}.msm").exists():
            continue
        model.save(folder / f"{name}.msm")
        np.savez_compressed(folder / f"{name}.npz", inputs=inputs, answers=answers(model, inputs))
