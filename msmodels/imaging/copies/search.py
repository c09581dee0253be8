"""Finding images that are mirrored, turned, slightly shifted or cropped, resized or re-saved copies.

Each picture is compared with the few whose signatures have the nearest keys, so the time grows about in
proportion to their number.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from msmodels.imaging.copies.alignment import are_copies, rough_alignment
from msmodels.imaging.copies.signatures import signatures
from msmodels.imaging.copies.thumbnails import View, Views
from msmodels.imaging.groups import joined_by
from msmodels.threads import serial_blas, thread_map

_PAIRS = 2**15
_FEWEST_CANDIDATES, _MOST_CANDIDATES = 3, 64
_CELL_SIZE, _CELLS_SEARCHED = 2048, 3
_QUERIES_AT_ONCE = 1024
_PROMISING, _MARGIN = 0.5, 0.15


def copy_groups(images: Sequence[Views]) -> np.ndarray:
    """A number for each image, which its copies share. The order of the images does not matter."""
    views, owners = _flattened(images)
    found = signatures(views)
    _, first, place_of = np.unique(found.view(f"V{found.itemsize}"), return_index=True, return_inverse=True)
    known, views = found[first], [views[row] for row in first]
    groups = np.arange(len(known))
    # An image with many copies has only those as candidates, so a group that has grown looks further.
    querying = groups
    while len(querying):
        matches = _matches([views[row] for row in querying], known[querying], known, groups[querying], groups)
        linked, matched = querying[matches >= 0], matches[matches >= 0]
        groups = joined_by(groups.max() + 1, groups[linked], groups[matched])[groups]
        querying = linked
    informative = found["phases"].any(axis=1)
    nodes = joined_by(
        len(images) + len(known), owners[informative], len(images) + groups[place_of][informative]
    )
    return nodes[: len(images)]


def have_copies(images: Sequence[Views], known: np.ndarray) -> np.ndarray:
    """Whether each image is a copy of one whose signature is ``known``."""
    views, owners = _flattened(images)
    matches = _matches(views, signatures(views), known, np.zeros(len(views)), np.ones(len(known)))
    return np.isin(np.arange(len(images)), owners[matches >= 0])


def _flattened(images: Sequence[Views]) -> tuple[list[View], np.ndarray]:
    owners = np.repeat(np.arange(len(images)), list(map(len, images)))
    return [view for views in images for view in views], owners


def _matches(
    views: Sequence[View], own: np.ndarray, known: np.ndarray, own_groups: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """For each thumbnail, the row in ``known`` of a copy from another group than its own, or -1."""
    count = np.clip(_PAIRS // len(known), _FEWEST_CANDIDATES, _MOST_CANDIDATES)
    with serial_blas():
        candidates = _nearest(own["key"], known["key"], own_groups, groups, min(count, len(known)))

    def match(rows: np.ndarray) -> np.ndarray:
        others = candidates[rows]
        pairs = own["phases"][rows.repeat(others.shape[1])], known["phases"][others.ravel()]
        coherences, poses = rough_alignment(*pairs)
        coherences[others.ravel() < 0] = 0
        others = others.repeat(poses.shape[1], axis=1)
        coherences, poses = coherences.reshape(others.shape), poses.reshape(others.shape)
        # Lookalikes and symmetric figures have several promising poses, of which the best may be wrong.
        promising = coherences >= np.maximum(_PROMISING, coherences.max(axis=1, keepdims=True) - _MARGIN)
        found = np.full(len(rows), -1)
        for best in np.argsort(-coherences, axis=1, kind="stable").T[: 1 + count // 8]:
            left = np.flatnonzero((found < 0) & promising[np.arange(len(rows)), best])
            chosen, pose = others[left, best[left]], poses[left, best[left]]
            confirmed = are_copies([views[row] for row in rows[left]], known[chosen], pose)
            found[left[confirmed]] = chosen[confirmed]
        return found

    return np.concatenate(thread_map(match, _parts(np.arange(len(own)))))


def _nearest(
    queries: np.ndarray, keys: np.ndarray, query_groups: np.ndarray, groups: np.ndarray, count: int
) -> np.ndarray:
    """For each query, the rows of about the ``count`` nearest keys outside its group, filled up with -1."""
    queries, keys = _unit(queries), _unit(keys)
    nearest, similarity = np.full((len(queries), count), -1), np.full((len(queries), count), -2, np.float32)
    for querying, members in _cells(queries, keys):
        for rows in _parts(querying):
            alike = queries[rows] @ keys[members].T
            alike[query_groups[rows, None] == groups[members]] = -np.inf
            every, found, scores = np.arange(len(rows)), [nearest[rows]], [similarity[rows]]
            for _ in range(count):
                best = alike.argmax(axis=1)
                found.append(members[best, None])
                scores.append(alike[every, best, None])
                alike[every, best] = -np.inf
            kept = every[:, None], np.argsort(-np.hstack(scores), axis=1, kind="stable")[:, :count]
            nearest[rows], similarity[rows] = np.hstack(found)[kept], np.hstack(scores)[kept]
    return nearest


def _cells(queries: np.ndarray, keys: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """An inverted-file index: for each random centre, the queries that search it and the keys nearest it."""
    centres = keys[np.random.default_rng(0).permutation(len(keys))[::_CELL_SIZE]]
    cell_of_key = (keys @ centres.T).argmax(axis=1)
    searched = np.argsort(-queries @ centres.T, axis=1)[:, :_CELLS_SEARCHED]
    for cell in np.unique(cell_of_key):
        yield np.flatnonzero((searched == cell).any(axis=1)), np.flatnonzero(cell_of_key == cell)


def _unit(keys: np.ndarray) -> np.ndarray:
    vectors = keys.astype(np.float32)
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1)


def _parts(rows: np.ndarray) -> list[np.ndarray]:
    return [rows[start : start + _QUERIES_AT_ONCE] for start in range(0, len(rows), _QUERIES_AT_ONCE)]
