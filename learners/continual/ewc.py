"""Elastic weight consolidation: the Fisher diagonal of a dense network, and the penalty that it builds."""

from itertools import pairwise

import numpy as np
from scipy.special import softmax

from gymloom.core.memory import require_memory
from gymloom.learners.continual._network import Network

WEIGHTS, FISHER, ANCHOR = 0, 3, 4  # rows of a network's state
BLOCK = 1024  # rows
CACHED_ERRORS = 2**17  # back-propagated errors that fit in the processor's cache


def layers(vector: np.ndarray, sizes: tuple[int, ...]) -> list[np.ndarray]:
    """Views of a parameter vector: a matrix a layer, with a row an input and the biases last."""
    views, start = [], 0
    for inputs, outputs in pairwise(sizes):
        views.append(vector[start : start + (inputs + 1) * outputs].reshape(inputs + 1, outputs))
        start += views[-1].size
    return views


def fisher_diagonal(network: Network, X: np.ndarray, codes: np.ndarray | None) -> np.ndarray:
    """The mean over rows of the squared gradient of log p(y | x), with y drawn from the model.

    A weight's gradient is its input times its unit's error, so the squares sum by a matrix product.
    `codes` only pick each row's head.
    """
    sizes, total = network.sizes, np.zeros(network.state.shape[1])
    require_memory(40 * sizes[-1] * max(sizes[1:]), f"the Fisher information of {sizes[-1]:,} classes")
    weights, sums = layers(network.state[WEIGHTS], sizes), layers(total, sizes)
    for start in range(0, len(X), BLOCK):
        rows = slice(start, start + BLOCK)
        inputs = [X[rows]]
        for layer in weights[:-1]:
            inputs.append(np.maximum(inputs[-1] @ layer[:-1] + layer[-1], 0))
        scores = inputs[-1] @ weights[-1][:-1] + weights[-1][-1]
        if codes is not None:
            scores[network.heads != network.heads[codes[rows], None]] = -np.inf
        squares = _squared_errors(weights, inputs, softmax(scores.astype(float), axis=1))
        for layer_sum, layer_inputs, layer_squares in zip(sums, inputs, squares, strict=True):
            layer_sum[:-1] += np.square(layer_inputs).T @ layer_squares
            layer_sum[-1] += layer_squares.sum(axis=0)
    return total / len(X)


def _squared_errors(weights: list[np.ndarray], inputs: list[np.ndarray], p: np.ndarray) -> list[np.ndarray]:
    """For each layer, each row's expected squared error at each unit, with the label drawn from `p`."""
    widths, one_hot = [layer.shape[1] for layer in weights], np.eye(p.shape[1])
    squares = [np.empty((len(p), width), np.float32) for width in widths]
    active = [(values > 0).astype(np.float32) for values in inputs[1:]]
    step = max(1, CACHED_ERRORS // (widths[-1] * max(widths)))
    for start in range(0, len(p), step):
        rows = slice(start, start + step)
        # errors[i, y] is the outputs' error if row i had label y, scaled so that its square weighs p(y).
        errors = np.sqrt(p[rows, :, None]) * (p[rows, None, :] - one_hot)
        errors = np.where(abs(errors) < 1e-12, 0, errors).astype(np.float32)
        for depth in reversed(range(len(weights))):
            np.einsum("iyj,iyj->ij", errors, errors, out=squares[depth][rows])
            if depth:
                below = errors.reshape(-1, widths[depth]) @ weights[depth][:-1].T
                errors = below.reshape(*errors.shape[:2], -1)
                errors *= active[depth - 1][rows, None, :]
    return squares


def add_penalty(network: Network, new: np.ndarray, decay: float | None) -> None:
    """Anchor the present weights with precision `new`.

    With no `decay` each task keeps its penalty: a sum of quadratics is one quadratic, centred on the
    precision-weighted mean of their anchors. Otherwise old precision fades, and the anchor is the newest.
    """
    weights, old, anchor = network.state[WEIGHTS], network.state[FISHER], network.state[ANCHOR]
    total = new + (1 if decay is None else decay) * old
    kept = np.divide(old, total, out=np.zeros_like(total), where=total > 0) if decay is None else 0
    anchor[:] = weights + kept * (anchor - weights)
    old[:] = np.where(total < 1e-25, 0, np.minimum(total, 1e30))
