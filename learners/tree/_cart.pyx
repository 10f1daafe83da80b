"""CART trees, and the loops that bag and boost them with no Python call for a member."""

import numpy as np

from gymloom.core.memory import require_memory

cimport cython
cimport numpy as cnp
from blockwise cimport all_finite, allow_interrupt, draw_index
from compiler cimport cloned_void, prefetch
from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, exp, frexp, ldexp, log
from libc.stdint cimport int32_t, uint8_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset
from pooling cimport POOLED_BITS, Pool, pool_rows, worth_pooling
from split_search cimport (
    ENTROPY,
    FEW_BITS,
    GINI,
    SQUARED_ERROR,
    Best,
    Node,
    Sample,
    filter_sorted,
    position_of,
    radix_sort,
    rank_of,
    scan,
    sort_few,
    summarise,
)
from splitmix cimport next_below, scramble

cnp.import_array()

include "fitted.pxi"
include "ranking.pxi"
include "growing.pxi"


@cython.final
cdef class Resampler:
    """Draws a member's rows from those with a weight above 0, as a function of the member's seed.

    With replacement, a row's weight is its chance of being drawn. Without, rows are alike and keep their weights.
    """

    cdef const double[::1] weights, cumulative
    cdef const Py_ssize_t[::1] eligible
    cdef Py_ssize_t n_draws
    cdef bint replace, even

    def __init__(self, weights, n_draws, replace):
        self.weights, self.eligible = weights, np.flatnonzero(weights)
        self.n_draws, self.replace = n_draws, replace
        chances = weights[self.eligible.base]
        self.cumulative, self.even = chances.cumsum(), (chances == chances[0]).all()

    cpdef cnp.ndarray draw(self, uint64_t seed):
        """Each row's weight in a member: how often it is drawn, or without replacement its own weight or 0."""
        cdef cnp.ndarray result = np.zeros(self.weights.shape[0])
        cdef double* drawn = <double*>cnp.PyArray_DATA(result)
        cdef uint64_t rng = scramble(seed)
        cdef Py_ssize_t i, _draw, n = self.eligible.shape[0], needed = self.n_draws
        with nogil:
            if self.replace:
                for _draw in range(self.n_draws):
                    i = next_below(&rng, n) if self.even else draw_index(n, &self.cumulative[0], &rng)
                    drawn[self.eligible[i]] += 1
            else:
                for i in range(n):
                    if next_below(&rng, n - i) < needed:
                        drawn[self.eligible[i]] = self.weights[self.eligible[i]]
                        needed -= 1
        return result


def bag(Grower grower not None, Resampler resampler not None, list seeds not None):
    """A tree for each seed, each on its own draw of the rows."""
    return [grower.grow(resampler.draw(seed), seed) for seed in seeds if not grower.data.abandoned]


cdef void _reweigh(double[::1] weights, const unsigned char[::1] wrong, double alpha) noexcept nogil:
    """Multiply by exp(-alpha y f(x)) and renormalise. Dividing through by exp(alpha) avoids overflow."""
    cdef double[2] factors = [exp(-2 * alpha), 1]
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(weights.shape[0]):
        total += weights[i] * factors[wrong[i]]
    factors[0], factors[1] = factors[0] / total, 1 / total
    for i in range(weights.shape[0]):
        if weights[i] > 0:  # no row may underflow out of the training set
            weights[i] = max(weights[i] * factors[wrong[i]], 1e-80)


def boost(source, start_weights, Py_ssize_t n_classes, list seeds not None, double learning_rate):
    """AdaBoost (SAMME). Return the members, their weights alpha and their weighted errors.

    `source` is a Grower, or a function of (weights, seed) that returns a fitted member and a boolean
    array of its mistakes.
    """
    cdef double[::1] weights = start_weights / start_weights.sum()
    cdef unsigned char[::1] wrong = np.zeros(len(start_weights), np.uint8)
    cdef Grower grower = source if isinstance(source, Grower) else None
    cdef double error, alpha
    cdef bint at_chance
    cdef Py_ssize_t i
    members, alphas, errors = [], [], []
    for seed in seeds:
        if grower is not None:
            member = grower.grow(weights, seed)
            grower.mark_mistakes(member, wrong)
        else:
            member, wrong.base[:] = source(weights.base.copy(), seed)
        error = 0
        for i in range(weights.shape[0]):
            error += weights[i] * wrong[i]
        at_chance = error > 0 and error >= 1 - 1.0 / n_classes - 1e-12
        if at_chance and members:
            break
        if error == 0:
            alpha = 1 + sum(alphas)  # stands in for infinity: it outvotes all the others
        else:
            alpha = 0 if at_chance else learning_rate * (log((1 - error) / error) + log(n_classes - 1)) / 2
        members.append(member)
        alphas.append(alpha)
        errors.append(error)
        if at_chance or error == 0:
            break
        _reweigh(weights, wrong, alpha)
    return members, np.array(alphas), np.array(errors)
