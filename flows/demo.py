"""Both pipelines, on pictures that are already installed."""

from msmodels.flows import classifier, segmenter
from msmodels.flows.classifier_settings import ClassifierSettings
from msmodels.flows.runtime.pipeline import pipeline
from msmodels.flows.segmenter_settings import SegmenterSettings
from msmodels.flows.settings import DemoSettings
from msmodels.tasks.demo_pictures import SCENES, TILES, write_pictures
from msmodels.tasks.runtime.task_log import current_task_log, new_task_log

_CLASSIFIER_SHARE = 0.2


@pipeline("demo")
def demo(settings: DemoSettings) -> str:
    """Classify six materials, and segment a mare among foals at other sizes than in training."""
    out, progress = settings.out, current_task_log().progress
    write_pictures(settings.output)
    tiles = ClassifierSettings(data=out / TILES / "train", test=out / TILES / "test", out=out / "classifier")
    scenes = SegmenterSettings(
        images=out / SCENES / "train/images",
        masks=out / SCENES / "train/masks",
        test=(out / SCENES / "test/images", out / SCENES / "test/masks"),
        out=out / "segmenter",
    )
    with progress.part(_CLASSIFIER_SHARE), new_task_log(progress):
        materials = classifier.train(tiles, classifier.classifier_from(tiles))
    with new_task_log(progress):
        horses = segmenter.train(scenes, segmenter.segmenter_from(scenes))
    return f"Classifier: six materials.\n{materials}\n\nSegmenter: a mare among foals.\n{horses}"
