"""The stage that places every training image in the combined dissimilarity space, a block at a time."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from msmodels.data_contracts.dissimilarities import COMBINED
from msmodels.dissimilarity.representation import BLOCK_ROWS
from msmodels.tasks.classifier.describe import Described
from msmodels.tasks.runtime.store import Ref, put_file
from msmodels.tasks.runtime.task import task

# A multiple of the library's own block, so that a flow rounds exactly as an estimator does.
TASK_ROWS = 16 * BLOCK_ROWS


def blocks_of(count: int) -> list[range]:
    return [range(start, min(start + TASK_ROWS, count)) for start in range(0, count, TASK_ROWS)]


@task("combine")
def combine(block: range, described: Described, prototypes: Ref) -> Ref:
    """Combine the dissimilarities of some images to the prototypes. A Parquet row holds an image's vector."""
    rows = np.array(block)
    representation, names = prototypes.shared_value(), described.column("name")[rows]
    matrix = representation.dissimilarities(described.features(rows))
    COMBINED.check(
        pd.DataFrame({"image": names, "lowest": matrix.min(axis=1), "highest": matrix.max(axis=1)})
    )
    vectors = pa.FixedSizeListArray.from_arrays(matrix.ravel(), matrix.shape[1])
    table = pa.table({"image": names, "dissimilarities": vectors})
    return put_file(
        ".parquet", lambda path: pq.write_table(table, path, use_dictionary=False, compression="none")
    )


def joined(blocks: Sequence[Ref], shape: tuple[int, int]) -> np.ndarray:
    """The whole matrix (images, prototypes)."""
    matrix = np.empty(shape, np.float32)
    for start, block in zip(range(0, len(matrix), TASK_ROWS), blocks, strict=True):
        values = pq.read_table(block.path)["dissimilarities"].combine_chunks().flatten()
        matrix[start : start + TASK_ROWS] = values.to_numpy().reshape(-1, shape[1])
    return matrix
