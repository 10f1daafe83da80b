"""Transforms that keep each row's shape."""

import math

import numpy as np
from scipy import sparse

SMALLEST_SIDE = 5


def permuted(order: np.ndarray, X: np.ndarray) -> np.ndarray:
    return X.reshape(len(X), -1).take(order, axis=1).reshape(X.shape)


def multiplied(matrix: sparse.csr_array, X: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray((matrix @ X.reshape(len(X), -1).T).T).reshape(X.shape)


def image_layout(shape: tuple[int, ...]) -> np.ndarray | None:
    """Each feature's position in a flat row, as (channels, height, width); None unless rows look like images."""
    positions = np.arange(math.prod(shape))
    if len(shape) == 1:
        side = math.isqrt(shape[0])
        return positions.reshape(1, side, side) if side**2 == shape[0] and side >= SMALLEST_SIDE else None
    if len(shape) == 3 and shape[2] < shape[0]:
        return positions.reshape(shape).transpose(2, 0, 1)
    return positions.reshape(-1, *shape[-2:]) if len(shape) <= 3 else None


def rotation(shape: tuple[int, ...], degrees: float) -> sparse.csr_array:
    """The linear map that turns an image anticlockwise (bilinear, with 0 outside), or a point of the plane."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    if shape == (2,):
        return sparse.csr_array(np.array([[cos, -sin], [sin, cos]], dtype=np.float32))
    if (layout := image_layout(shape)) is None:
        raise ValueError(f"a rotated stream needs images, flat square images or 2 features; rows are {shape}")
    size = np.array(layout.shape[1:])[:, None]
    pixels, centre = np.indices(layout.shape[1:]).reshape(2, -1), (size - 1) / 2
    source = np.array([[cos, sin], [-sin, cos]]) @ (pixels - centre) + centre
    corners = np.floor(source).astype(int) + np.array([[0, 0], [0, 1], [1, 0], [1, 1]])[:, :, None]
    corner, pixel = np.nonzero(((corners >= 0) & (corners < size)).all(axis=1))
    weights = (1 - abs(corners - source)).prod(axis=1)[corner, pixel].astype(np.float32)
    targets, sources = layout[:, *pixels[:, pixel]], layout[:, *corners[corner, :, pixel].T]
    entries = np.tile(weights, len(layout)), (targets.ravel(), sources.ravel())
    return sparse.csr_array(entries, shape=(layout.size, layout.size))
