"""The answer for one posted file: its row of ``predictions.csv``, with its other tables and files."""

import base64
import errno
import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

from msmodels.errors import InputError, naming, some
from msmodels.flows.api.uploads import Upload
from msmodels.imaging.limits import limiting_pixels
from msmodels.reading.finding.formats import image_format, why_unreadable
from msmodels.reading.finding.listing import Entry
from msmodels.reading.finding.parts import with_parts
from msmodels.reading.region import with_regions
from msmodels.reading.settings import ImageReading
from msmodels.tasks.prediction.inputs import named_inputs
from msmodels.tasks.prediction.model import ImageModel, PredictOptions
from msmodels.tasks.prediction.predict import OK, is_out_of_memory, why_not_predicted
from msmodels.threads import sharing_cores

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Answerer:
    """Applies a model to uploads, by the same steps as ``predict``."""

    reading: ImageReading
    options: PredictOptions
    max_pixels: int

    def answer(self, upload: Upload, model: ImageModel) -> tuple[HTTPStatus, dict[str, Any]]:
        """An image that fails in any way gets a row whose status says why."""
        row = {"path": f"{upload.name}#{upload.part}" if upload.part else upload.name}
        try:
            with sharing_cores():
                return HTTPStatus.OK, row | self._predict(upload, model)
        except InputError as error:
            reason = " ".join(error.problems).replace(f"{upload.path.parent}{os.sep}", "")
            return HTTPStatus.UNPROCESSABLE_ENTITY, row | {"status": reason}
        except Exception as error:
            _log.exception("%a could not be predicted.", upload.name)
            may_pass = is_out_of_memory(error) or getattr(error, "errno", None) == errno.ENOSPC
            code = HTTPStatus.SERVICE_UNAVAILABLE if may_pass else HTTPStatus.INTERNAL_SERVER_ERROR
            return code, row | {"status": f"{upload.path.name}: {why_not_predicted(error)}"}

    def _predict(self, upload: Upload, model: ImageModel) -> dict[str, Any]:
        with limiting_pixels(self.max_pixels):
            entry = self._entry(upload, model)
            picture = model.read_conformed(entry, self.reading, self.options)
        with naming(entry.title):
            (prediction,) = model.predict([picture], self.options)
            paths = prediction.write(upload.results, named_inputs([entry], 0)[0].name)
        attached: dict[str, Mapping[str, Any]] = {
            "tables": {
                file: model.finish_table(file, table).to_dict("records")
                for file, table in prediction.tables.items()
            },
            "files": _encoded_files(upload.results) if paths else {},
        }
        return {**paths, **prediction.row, "status": OK} | {key: own for key, own in attached.items() if own}

    def _entry(self, upload: Upload, model: ImageModel) -> Entry:
        file = Entry(upload.path, upload.path.name)
        if not upload.path.suffix and image_format(upload.path) is None:
            raise InputError(
                f"{file.name}: {why_unreadable(upload.path)} For a NIfTI file, give its name with ?name=."
            )
        entries = with_parts([file], self.reading, model.input_spec(self.options).pages)
        parts = {entry.suffix[1:]: entry for entry in entries}
        if len(entries) == 1 and not upload.part:
            entry = entries[0]
        elif upload.part in parts:
            entry = parts[upload.part]
        elif len(entries) == 1:
            raise InputError(f"{file.name} holds one image, and no part {upload.part}.")
        else:
            raise InputError(
                f"{file.name} holds {len(entries):,} images, and a request is for one. "
                f"Choose it with ?part=, among {some(list(parts))}."
            )
        region = self.options.region
        return with_regions([entry], region, self.reading)[0] if region else entry


def _encoded_files(folder: Path) -> dict[str, str]:
    return {
        path.relative_to(folder).as_posix(): base64.b64encode(path.read_bytes()).decode()
        for path in sorted(folder.rglob("*"))
        if path.is_file()
    }
