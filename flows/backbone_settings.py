"""The setting that names a pretrained network."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo


def _located(source: str | None, info: ValidationInfo) -> str | None:
    """A folder becomes absolute, because workers run elsewhere. A hub name stays as it is."""
    if source is None:
        return None
    # NumPy comes with this import, and a command without a backbone starts quicker without.
    from msmodels.pretrained.backbone import check_source

    folder = (info.context or {}).get("folder", Path()) / Path(source).expanduser()
    source = str(folder.resolve()) if source and folder.is_dir() else source
    check_source(source)
    return source


BackboneName = Annotated[
    str | None,
    AfterValidator(_located),
    Field(
        description="A pretrained network: a folder, or a hub name such as facebook/dinov2-small to download."
    ),
]
