"""The descriptor and the learner of each experiment of Li, Duin and Loog."""

from msmodels.descriptors.contour_strings import ContourStrings
from msmodels.descriptors.descriptor import Descriptor
from msmodels.descriptors.filter_histograms import LaplacianHistograms, LeungMalik, geometric_scales
from msmodels.descriptors.smoothed_pixels import SmoothedPixels
from msmodels.dissimilarity.learners.linear import LinearSVM, PcaLda
from msmodels.dissimilarity.space import Learner


def published_method(name: str, side: float) -> tuple[Descriptor, Learner]:
    """``side`` is the images' usual side. The colon's scales pass 128 on 1,000 pixels, and shrink with it."""
    methods: dict[str, tuple[Descriptor, Learner]] = {
        "digits": (SmoothedPixels(), PcaLda()),
        "textures": (LeungMalik(), LinearSVM()),
        "shapes": (ContourStrings(), PcaLda()),
        "colon": (LaplacianHistograms(geometric_scales(0.7, max(0.18 * side, 1.4), 30)), LinearSVM()),
    }
    return methods[name]
