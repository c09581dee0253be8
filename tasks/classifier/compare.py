"""The stage that measures one dissimilarity matrix for each descriptor and scale."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from msmodels.data_contracts.dissimilarities import CLASSES, MATRICES
from msmodels.dissimilarity.weighing import weighing_sample
from msmodels.model_file.records import record
from msmodels.tasks.classifier.describe import Described
from msmodels.tasks.runtime.store import Ref, put_file
from msmodels.tasks.runtime.task import task

_PAIR = ["query", "reference"]


@record("matrices")
@dataclass(frozen=True)
class Matrices:
    """Square matrices among the images at ``rows``: a table with a row a pair, and a column a matrix."""

    rows: np.ndarray
    table: Ref

    def stack(self) -> np.ndarray:
        """(images, images, matrices)."""
        file, size = pq.ParquetFile(self.table.path), len(self.rows)
        names = file.schema_arrow.names[len(_PAIR) :]
        matrices = np.empty((len(names), size, size), np.float32)
        for matrix, name in zip(matrices, names, strict=True):
            matrix[:] = file.read([name]).column(0).to_numpy().reshape(size, size)
        return np.moveaxis(matrices, 0, -1)


@task("matrices")
def compare(described: Described, seed: int = 0) -> Matrices:
    """Compare a bounded sample of the images with each other, at every scale of every descriptor."""
    CLASSES.check(described.images.table)
    rows = weighing_sample(described.labels, seed)
    features = described.features(rows)
    return stored_matrices(
        features.stack(features), rows, described.column("name")[rows], features.sources.titles
    )


def stored_matrices(stack: np.ndarray, rows: np.ndarray, names: np.ndarray, titles: list[str]) -> Matrices:
    """Check a square stack, and write it to Parquet."""
    MATRICES.check(matrix_summary(stack, names, titles))
    pairs = np.indices(stack.shape[:2], np.int32).reshape(2, -1)
    columns = [pa.DictionaryArray.from_arrays(positions, names.tolist()) for positions in pairs]
    table = pa.table(
        [*columns, *(stack[..., index].ravel() for index in range(len(titles)))], [*_PAIR, *titles]
    )
    return Matrices(
        rows,
        put_file(
            ".parquet", lambda path: pq.write_table(table, path, use_dictionary=_PAIR, compression="none")
        ),
    )


def matrix_summary(stack: np.ndarray, names: np.ndarray, titles: list[str]) -> pd.DataFrame:
    lowest, highest = stack.min(axis=1), stack.max(axis=1)
    own = (stack.diagonal().T - lowest) / np.maximum(highest, np.finfo(np.float32).tiny)
    index = pd.MultiIndex.from_product([names, titles], names=["image", "matrix"])
    return pd.DataFrame(
        {"lowest": lowest.ravel(), "highest": highest.ravel(), "own": own.ravel()}, index
    ).reset_index()
