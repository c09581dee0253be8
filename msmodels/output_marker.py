"""The record, in an output folder, of the files that we wrote there."""

import json
from pathlib import Path

OUTPUT_MARKER = ".msmodels-output"
"""This file lists what we wrote in its folder, none of which is ever taken for input."""


def output_owners(folder: Path) -> dict[str, str]:
    """The files that we wrote below ``folder``, by their relative names, each with the command that did."""
    try:
        return dict(json.loads((folder / OUTPUT_MARKER).read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}
