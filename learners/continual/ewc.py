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
    at_once = min(len(X), BLOCK) * sum(sizes) + sizes[-1] * max(sizes[1:-1], default=0)
    require_memory(32 * at_once, f"the Fisher information of a network of sizes {sizes}")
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
    """For each layer, each row's expected squared error at each unit, with the label drawn from `p`.

    With label y the outputs' error is p - one_hot(y). Its expected square is p (1 - p), and a layer down it
    is the mean of the classes' weights less y's own, so no matrix of classes by classes is needed.
    """
    p = np.where(p < 1e-24, 0, p)  # or products would be subnormal numbers, which are slow
    at_outputs, widths = (p * (1 - p)).astype(np.float32), [layer.shape[1] for layer in weights[:-1]]
    if not widths:
        return [at_outputs]
    squares = [np.empty((len(p), width), np.float32) for width in widths]
    active = [(values > 0).astype(np.float32) for values in inputs[1:]]
    of_class = np.ascontiguousarray(weights[-1][:-1].T)
    mean, root = (p @ of_class).astype(np.float32), np.sqrt(p).astype(np.float32)
    step = max(1, CACHED_ERRORS // (p.shape[1] * max(widths)))
    for start in range(0, len(p), step):
        rows = slice(start, start + step)
        # errors[i, y] is a layer's error if row i had label y, scaled so that its square weighs p(y).
        errors = mean[rows, None, :] - of_class
        errors *= root[rows, :, None]
        for depth in reversed(range(len(widths))):
            errors *= active[depth][rows, None, :]
            np.einsum("iyj,iyj->ij", errors, errors, out=squares[depth][rows])
            if depth:
                below = errors.reshape(-1, widths[depth]) @ weights[depth][:-1].T
                errors = below.reshape(*errors.shape[:2], -1)
    return [*squares, at_outputs]


def add_penalty(network: Network, new: np.ndarray, decay: float | None) -> None:
    """Anchor the present weights with precision `new`.

    With no `decay` each task keeps its penalty: a sum of quadratics is one quadratic, centred on the
    precision-weighted mean of their anchors. Otherwise old precision fades, and the anchor is the newest.
    """
    weights, old, anchor = network.state[WEIGHTS], network.state[FISHER], network.state[ANCHOR]
    if not np.isfinite(new).all():
        raise ValueError("the Fisher information is not finite: the weights are NaN, or far too large")
    total = new + (1 if decay is None else decay) * old
    kept = np.divide(old, total, out=np.zeros_like(total), where=total > 0) if decay is None else 0
    fisher = np.where(total < 1e-25, 0, np.minimum(total, 1e30))
    network.state[[FISHER, ANCHOR]] = fisher, weights + kept * (anchor - weights)
