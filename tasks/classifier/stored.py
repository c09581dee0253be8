"""How a classifier's features and dissimilarities lie in the store."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from msmodels.descriptors.descriptor import Descriptor
from msmodels.dissimilarity.features import Features
from msmodels.model_file.records import record
from msmodels.tasks.runtime.store import Ref, put_file

_PAIR = ["query", "reference"]


@record("stored-features")
@dataclass(frozen=True)
class StoredFeatures:
    """An array with a record for each image, and a field for each descriptor."""

    file: Ref
    descriptors: tuple[Descriptor, ...]

    def load(self) -> Features:
        return unpacked(self.file.array(), self.descriptors)


@record("stored-stack")
@dataclass(frozen=True)
class StoredStack:
    """Square matrices as a Parquet table, with a row for each pair of images and a column for each matrix."""

    file: Ref
    size: int

    @classmethod
    def of(cls, stack: np.ndarray, names: np.ndarray, titles: list[str]) -> "StoredStack":
        pairs = np.indices(stack.shape[:2], np.int32).reshape(2, -1)
        columns = [pa.DictionaryArray.from_arrays(positions, names.tolist()) for positions in pairs]
        columns += [stack[..., index].ravel() for index in range(len(titles))]
        return cls(_put_parquet(pa.table(columns, [*_PAIR, *titles]), _PAIR), len(stack))

    def load(self) -> np.ndarray:
        file = pq.ParquetFile(self.file.path)
        names = file.schema_arrow.names[len(_PAIR) :]
        matrices = np.empty((len(names), self.size, self.size), np.float32)
        for matrix, name in zip(matrices, names, strict=True):
            matrix[:] = file.read([name]).column(0).to_numpy().reshape(matrix.shape)
        return np.moveaxis(matrices, 0, -1)


@record("stored-rows")
@dataclass(frozen=True)
class StoredRows:
    """A matrix as a Parquet table, in which a row holds an image's dissimilarities to the prototypes."""

    file: Ref

    @classmethod
    def of(cls, matrix: np.ndarray, names: np.ndarray) -> "StoredRows":
        vectors = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
        return cls(_put_parquet(pa.table({"image": names, "dissimilarities": vectors}), []))

    def load(self) -> np.ndarray:
        vectors = pq.read_table(self.file.path)["dissimilarities"].combine_chunks()
        return vectors.flatten().to_numpy(zero_copy_only=False, writable=True).reshape(len(vectors), -1)


def packed(features: Features) -> np.ndarray:
    """A record for each image, with a field for each descriptor."""
    records = np.empty(
        len(features), [("", vectors.dtype, vectors.shape[1:]) for vectors in features.vectors]
    )
    for field, vectors in zip(unpacked(records, features.descriptors).vectors, features.vectors, strict=True):
        field[:] = vectors
    return records


def unpacked(records: np.ndarray, descriptors: tuple[Descriptor, ...]) -> Features:
    return Features(descriptors, tuple(records[name] for name in records.dtype.names or ()))


def _put_parquet(table: pa.Table, repetitive: list[str]) -> Ref:
    return put_file(
        ".parquet", lambda path: pq.write_table(table, path, use_dictionary=repetitive, compression="none")
    )
