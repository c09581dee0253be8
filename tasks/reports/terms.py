"""What reports call the metrics and the methods of the stored tables."""

RULES = {
    "a": "equal weights",
    "b": "more weight for fine scales (1/σ)",
    "c": "far more weight for fine scales (1/σ²)",
    "d": "more weight for accurate scales (α)",
    "e": "far more weight for accurate scales (α⁴)",
    "f": "the largest dissimilarity at any scale",
}
RULES_EXPLAINED = (
    "Two images have a dissimilarity at each scale, and a rule combines these into one. Rules a to f are "
    "those of Li, Duin and Loog. σ is the size of a scale in pixels, and α is how far its cross-validated "
    "accuracy lies above chance."
)
METHODS = RULES | {
    "learned": "weights learned from the training images",
    "best-scale": "the best scale alone",
    "mean-scale": "one scale alone, on average",
    "selected-scale": "the scale that is best in training, alone",
    "concatenated": "all scales side by side",
    "adaboost": "the first classifier alone",
    "first-stage": "the first classifier alone",
    "crf": "the first classifier, smoothed by a conditional random field",
    "mssl": "all stages, without a shift",
    "mssl-auto": "all stages, with an automatic shift",
    "mssl-shift": "all stages, with a shift",
    "model": "the model as it predicts",
    "each-in-turn": "the mean of holding out each image or group in turn",
    "learning-curve": "the model with only n_train training images",
    "new": "the new version",
    "current": "the version that was in use",
}


def metric_title(metric: str) -> str:
    """Stored tables call intersection over union "overlap"."""
    return metric.replace("overlap", "IoU").replace("_", " ").replace("f1", "F1")
