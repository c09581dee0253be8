"""The bodies of requests and answers, as the OpenAPI document describes them."""

from typing import Any

from pydantic import BaseModel, ConfigDict


class Status(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    status: str
    """`ok`, or a sentence that says what is wrong."""


class ModelStatus(Status):
    model: str
    """The start of the model file's SHA-256."""
    version: int | None
    """The model's number, if `retrain` made it."""


class Answer(ModelStatus):
    """The image's row of predictions.csv. A classifier adds `p(CLASS)`, and objects add `n(CLASS)`."""

    model_config = ConfigDict(extra="allow")

    path: str
    """The name that the request gave."""
    label: str | None = None
    """A classifier's class for the image."""
    novel: bool | None = None
    """Whether the image is unlike all of a classifier's training images."""
    novelty: float | None = None
    """How unlike them it is. Above 1 is novel."""
    mask: str | None = None
    """Which of the `files` is the mask."""
    tables: dict[str, list[dict[str, Any]]] = {}
    """The image's rows in other tables, such as objects.csv."""
    files: dict[str, str] = {}
    """The files that `predict` would write for the image, by name, in base64."""


IMAGE_BODY = {
    "requestBody": {
        "required": True,
        "description": "The image file, in any format that `predict` reads.",
        "content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}},
    }
}

REFUSALS: dict[int | str, dict[str, Any]] = {
    code: {"model": Status, "description": description}
    for code, description in {
        400: "The body is empty, or the name is not a file's.",
        401: "The token is missing or wrong.",
        408: "The upload stalled.",
        413: "The file is too large.",
        415: "The body is a form or JSON.",
        422: "The image cannot be read, has too many pixels, or does not suit the model.",
        503: "The queue is full, or the machine is out of memory or disk space.",
    }.items()
}
