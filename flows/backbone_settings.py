"""The setting that names a pretrained network."""

from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo


def _located(source: str | None, info: ValidationInfo) -> str | None:
    """A folder becomes absolute, because workers run elsewhere. A hub name stays as it is."""
    if not source:
        return None
    folder = (info.context or {}).get("folder", Path()) / Path(source).expanduser()
    return str(folder.resolve()) if folder.is_dir() else source


BackboneName = Annotated[
    str | None,
    AfterValidator(_located),
    Field(description="A pretrained network to add: a folder, or a hub name such as facebook/dinov2-small."),
]


def check_backbone(source: str | None) -> None:
    if source:
        # NumPy comes with this import, and a command without a backbone need not wait for it.
        from msmodels.pretrained.backbone import check_source

        check_source(source)
