"""Gauss-Seidel value iteration, in a window that moves outwards from the rewards.

States are grouped in layers by their distance from the best rewards. A layer's values depend mostly on the
layers before it, so each is swept only from when the window reaches it until it settles, while it is in cache.
"""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int32_t

from compiler cimport prefetch

import numpy as np

cdef enum:
    WINDOW = 64  # the most sweeps that a layer gets in one pass
    QUIET_LAYERS = 2  # a layer has settled only if these next ones have too, or it is just waiting for them


cdef class Sweeper:
    """A copy of the model in the order of the sweep, with the discount folded into its weights."""

    cdef const int32_t[::1] order, layers
    cdef int32_t[::1] first, indptr, indices
    cdef double[::1] weights, rewards
    cdef readonly bint underflowed

    def __init__(self, choices, double gamma, order, layers):
        """`layers` holds where each layer begins in `order`, and then its length."""
        cdef const int32_t[::1] first = choices.first, indptr = choices.indptr, indices = choices.indices
        cdef const double[::1] data = choices.data, rewards = choices.rewards
        self.order, self.layers = order, layers
        self.first, self.indptr = np.zeros(len(first), np.int32), np.zeros(len(indptr), np.int32)
        self.indices, self.weights = np.empty(len(data) + 1, np.int32), np.empty(len(data) + 1)
        self.rewards = np.empty(len(rewards))
        cdef int32_t[::1] rank = np.empty(len(order), np.int32)
        cdef Py_ssize_t n_states = len(order), n_choices = 0, n = 0, position, state, choice, i, ahead
        cdef double staying, scale
        with nogil:
            for position in range(n_states):
                rank[self.order[position]] = position
            for position in range(n_states):
                state = self.order[position]
                if position + 16 < n_states and data.shape[0]:
                    ahead = first[self.order[position + 16]]
                    prefetch(&indptr[ahead])
                    prefetch(&rewards[ahead])
                    ahead = indptr[first[self.order[position + 8]]]
                    prefetch(&data[0] + ahead)
                    prefetch(&data[0] + ahead + 8)
                    prefetch(&indices[0] + ahead)
                for choice in range(first[state], first[state + 1]):
                    # Solve for the chance of staying put, rather than iterate it: V = (r + γ Σ' p V') / (1 − γ p)
                    staying = 0
                    for i in range(indptr[choice], indptr[choice + 1]):
                        staying += data[i] * (indices[i] == state)
                    if gamma * staying > 1 - 1e-9:
                        staying = 0
                    scale = 1 / (1 - gamma * staying)
                    for i in range(indptr[choice], indptr[choice + 1]):
                        self.indices[n] = rank[indices[i]]
                        self.weights[n] = gamma * data[i] * scale * ((indices[i] != state) | (staying == 0))
                        n += 1
                    self.rewards[n_choices] = rewards[choice] * scale
                    n_choices += 1
                    self.indptr[n_choices] = n
                self.first[position + 1] = n_choices

    cdef bint sweep_layer(self, double* values, Py_ssize_t layer, double absolute, double relative) noexcept nogil:
        """Returns whether no value moved by more than `absolute`, or by more than `relative` of itself."""
        cdef const int32_t* indptr = &self.indptr[0]
        cdef const int32_t* indices = &self.indices[0]
        cdef const double* weights = &self.weights[0]
        cdef const double* rewards = &self.rewards[0]
        cdef Py_ssize_t state, choice, i
        cdef double top, value, change
        cdef bint moved = False
        for state in range(self.layers[layer], self.layers[layer + 1]):
            top = -INFINITY
            for choice in range(self.first[state], self.first[state + 1]):
                value, i = rewards[choice], indptr[choice]
                if indptr[choice + 1] - i == 3:  # a slippery grid, unrolled
                    value += weights[i] * values[indices[i]]
                    value += weights[i + 1] * values[indices[i + 1]] + weights[i + 2] * values[indices[i + 2]]
                else:
                    for i in range(i, indptr[choice + 1]):
                        value += weights[i] * values[indices[i]]
                top = value if value > top else top
            if fabs(top) < 1e-280 and top != 0:
                top, self.underflowed = 0, True
            change = fabs(top - values[state])
            moved |= (change > absolute) | (change > relative * fabs(top) + 1e-270)
            values[state] = top
        return not moved

    def sweep(self, values, double absolute, double relative):
        """One pass of the window over all the layers. Returns the new values."""
        order = np.asarray(self.order)
        cdef double[::1] ordered = values[order]
        cdef Py_ssize_t n_layers = self.layers.shape[0] - 1, low = 0, high = 0, layer
        cdef Py_ssize_t first_moved
        while low < n_layers:
            high += 1
            with nogil:
                first_moved = high if high < n_layers else n_layers + QUIET_LAYERS
                for layer in range(low, min(high, n_layers)):
                    if not self.sweep_layer(&ordered[0], layer, absolute, relative):
                        first_moved = min(first_moved, layer)
                low = max(low, first_moved - QUIET_LAYERS, high - WINDOW)
            PyErr_CheckSignals()
        result = np.empty(len(order))
        result[order] = ordered
        return result
