"""What all settings share, and the demo's. Importing them is quick, so that mistakes are caught at once."""

import os
import re
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import (
    AfterValidator,
    Field,
    GetJsonSchemaHandler,
    PlainSerializer,
    ValidationInfo,
    model_validator,
)

from msmodels.errors import InputError
from msmodels.flows.runtime.field_names import with_field_names
from msmodels.flows.runtime.forms import arrange, without_blanks
from msmodels.home import home
from msmodels.reading.finding.formats import printable
from msmodels.settings import Options
from msmodels.tasks.outputs.output_folder import RUN_FILES, OutputFolder


def _absolute(path: Path, info: ValidationInfo) -> Path:
    """Workers run in a folder of their own. Paths in a settings file start from that file's folder."""
    folder = (info.context or {}).get("folder", Path())
    if not os.path.lexists(folder / path.expanduser()):
        path = _as_meant(path)
    return Path(os.path.abspath(folder / path.expanduser()))  # noqa: PTH100


def _as_meant(path: Path) -> Path:
    """Without the spaces and the quotes that come along when a path is pasted."""
    return Path(re.sub(r"""^["'“‘](.+)["'”’]$""", r"\1", str(path).strip()))  # noqa: RUF001


def _unescaped(path: Path) -> Path:
    r"""JSON and forms hold only text, so a byte of a name that is not UTF-8 is written like ``\xe9``."""
    text = re.sub(r"\\x([89a-f][0-9a-f])", lambda byte: chr(0xDC00 + int(byte[1], 16)), str(path))
    return path if text == str(path) or os.name == "nt" or path.exists() else Path(text)


AbsolutePath = Annotated[
    Path,
    AfterValidator(_absolute),
    AfterValidator(_unescaped),
    PlainSerializer(printable, when_used="json"),
]
Settle = Annotated[
    float, Field(ge=0, description="A file that changed within this many seconds waits for the next run.")
]


class CommandSettings(Options):
    """Defines a command's flags, its ``--config`` file, its form and its reference page."""

    command: ClassVar[str]
    positional: ClassVar[tuple[str, ...]] = ()

    def check(self) -> None:
        """Raise an `InputError` for whatever can be found wrong without decoding an image."""

    def idle(self) -> str | None:
        """Why there is nothing to do, if that can be told from the names, sizes and times of files."""
        return None


class FlowSettings(CommandSettings):
    """The settings of a command that writes a folder of results."""

    outputs: ClassVar[tuple[str, ...]] = RUN_FILES

    out: AbsolutePath
    """The folder for the results."""

    dask: str | None = None
    """Spread the work over Dask: 'local', or the address of a scheduler."""

    _without_blanks = model_validator(mode="before")(without_blanks)

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        schema = handler.resolve_ref_schema(handler(core_schema))
        reword = partial(with_field_names, model=cls, with_groups=False)
        arrange(schema, (*cls.positional, "out"), ("dask",), handler.resolve_ref_schema, reword)
        return schema

    @property
    def subject(self) -> Path | None:
        """The data or the model that the command works on."""
        return next((path for name in self.positional if isinstance(path := getattr(self, name), Path)), None)

    @property
    def title(self) -> str:
        """The run's name in the Prefect UI, such as ``parts → monday``."""
        return " → ".join(path.name for path in (self.subject, self.out) if path)

    @property
    def output(self) -> OutputFolder:
        return OutputFolder(self.out, self.command)

    def check(self) -> None:
        if self.dask and not find_spec("prefect_dask"):
            raise InputError("--dask needs an extra. In the checkout, run: uv sync --extra dask")
        if printable(home()) != str(home()):
            raise InputError(
                f"The cache's path, {printable(home())}, is not UTF-8. Set MSMODELS_HOME to another."
            )
        self.output.check(self.outputs)

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class DemoSettings(FlowSettings):
    command: ClassVar = "demo"
    outputs: ClassVar = ()

    out: AbsolutePath = Field(Path("msmodels-demo"), validate_default=True)
    """The folder for the pictures and both runs."""


def check_backbone(source: str | None) -> None:
    if source:
        # NumPy comes with this import, and a command without a backbone need not wait for it.
        from msmodels.pretrained.backbone import BACKBONE_FILES

        BACKBONE_FILES.check(source)
