"""The built-in descriptors by name."""

from collections.abc import Sequence

from msmodels.descriptors.colour import Brightness, Colour, ColourCovariance, ColourSpread, Contrast
from msmodels.descriptors.contour_strings import ContourStrings
from msmodels.descriptors.descriptor import Descriptor
from msmodels.descriptors.filter_histograms import LaplacianHistograms, LeungMalik
from msmodels.descriptors.gradient_layout import GradientLayout
from msmodels.descriptors.jets import Coherence, DerivativeCorrelations, LocalShapes
from msmodels.descriptors.local_patterns import LocalPatterns
from msmodels.descriptors.outline import Outline
from msmodels.descriptors.smoothed_pixels import SmoothedPixels
from msmodels.errors import InputError

_DEFAULTS: dict[str, tuple[Descriptor, ...]] = {
    "texture": (
        LocalShapes(),
        LocalPatterns(directed=False),
        DerivativeCorrelations(directed=False),
        Coherence(),
        DerivativeCorrelations(),
    ),
    "layout": (GradientLayout(), GradientLayout(upright=False)),
    "outline": (Outline(),),
    "colour": (ColourCovariance(), ColourSpread(), Contrast(), Colour(), Brightness()),
}
CATALOGUE: dict[str, tuple[Descriptor, ...]] = {
    "default": sum(_DEFAULTS.values(), ()),
    **_DEFAULTS,
    "pixels": (SmoothedPixels(),),
    "leung-malik": (LeungMalik(),),
    "laplacian": (LaplacianHistograms(),),
    "contour-strings": (ContourStrings(),),
}

Choice = str | Descriptor | Sequence[str | Descriptor]


def chosen_descriptors(choice: Choice) -> tuple[Descriptor, ...]:
    """The descriptors that names and instances stand for, each once."""
    found: list[Descriptor] = []
    for item in choice if isinstance(choice, Sequence) and not isinstance(choice, str) else [choice]:
        if not isinstance(item, Descriptor) and item not in list(CATALOGUE):
            raise InputError(
                f"The descriptor is {item!r}. Expected a Descriptor, or one of {', '.join(CATALOGUE)}."
            )
        found += [one for one in (CATALOGUE[item] if isinstance(item, str) else [item]) if one not in found]
    if not found:
        raise InputError("There are no descriptors. Expected at least one.")
    return tuple(found)
