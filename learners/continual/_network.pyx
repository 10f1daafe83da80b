"""A ReLU network in single precision, trained by Adam on the cross-entropy, with EWC's pull.

Parameters are one vector: each layer's (inputs, outputs) weights, then its biases. Each class belongs to
a head, and a row's softmax runs over the head of its label alone.
"""

import threading

import numpy as np

cimport cython
from blockwise cimport BLOCK, allow_interrupt, softmax, store_rows
from compiler cimport cloned_void
from libc.math cimport INFINITY, fabsf, pow, sqrt, sqrtf
from libc.stdint cimport uint64_t
from libc.stdlib cimport free, malloc
from libc.string cimport memcpy, memset
from scipy.linalg.cython_blas cimport sgemm
from splitmix cimport next_below

cpdef enum:
    MOST_LAYERS = 64

cdef float ZERO = 0, ONE = 1


cdef inline cloned_void rectify(float* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        values[i] = values[i] if values[i] > <float>0 else <float>0


cdef inline cloned_void silence_inactive(float* errors, const float* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef float error
    for i in range(n):
        error = errors[i]
        errors[i] = error if values[i] > <float>0 else <float>0


cdef inline bint all_finite(const float* values, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    cdef int finite = 1
    for i in range(n):
        finite &= fabsf(values[i]) < <float>INFINITY
    return finite


cdef inline cloned_void add_rows(const float* rows, int n, int width, float* total) noexcept nogil:
    cdef Py_ssize_t i, j
    for i in range(n):
        for j in range(width):
            total[j] += rows[i * width + j]


cdef inline cloned_void adam_step(
    float* state, const float* gradient, Py_ssize_t n, double rate, double step, float strength
) noexcept nogil:
    """Adam, then EWC's penalty as an implicit step, which no strength can make overshoot the anchor."""
    cdef float* weights = state
    cdef float* mean = state + n
    cdef float* square = state + 2 * n
    cdef const float* fisher = state + 3 * n
    cdef const float* anchor = state + 4 * n
    cdef float scale = <float>(rate * sqrt(1 - pow(0.999, step)))
    cdef float epsilon = <float>(1e-8 * sqrt(1 - pow(0.999, step)))
    cdef float unbias = <float>(1 / (1 - pow(0.9, step)))
    cdef float g, own_rate
    cdef Py_ssize_t i
    # The tiny terms keep an idle weight's moments clear of subnormal numbers, which are slow.
    for i in range(n):
        g = gradient[i]
        mean[i] = <float>0.9 * mean[i] + <float>0.1 * g + <float>1e-25
        square[i] = <float>0.999 * square[i] + <float>0.001 * (g * g) + <float>1e-25
    if strength == 0:
        for i in range(n):
            weights[i] -= scale / (sqrtf(square[i]) + epsilon) * (unbias * mean[i])
        return
    for i in range(n):
        own_rate = scale / (sqrtf(square[i]) + epsilon)
        g = weights[i] - own_rate * (unbias * mean[i]) - anchor[i]
        weights[i] = anchor[i] + g / (<float>1 + own_rate * (strength * fisher[i]))


cdef struct Scratch:
    double* scores  # a block's, an output at a time
    float* gradient
    float* values[MOST_LAYERS + 1]  # a block's inputs, then each layer's outputs


@cython.final
cdef class Network:
    """`state` has five rows: the weights, Adam's two moments, EWC's Fisher diagonal and its anchor.

    Whoever changes the state holds `lock`.
    """

    cdef readonly tuple sizes
    cdef readonly object state, heads, lock
    cdef float[:, ::1] _state
    cdef const Py_ssize_t[::1] _heads
    cdef int[MOST_LAYERS + 1] width
    cdef Py_ssize_t[MOST_LAYERS + 1] start
    cdef Py_ssize_t depth, n_weights, n_values
    cdef int n_classes
    cdef uint64_t rng, updates

    def __cinit__(self, tuple sizes, heads, uint64_t rng, uint64_t updates=0, state=None):
        if not 1 < len(sizes) <= MOST_LAYERS + 1 or min(sizes) < 1 or len(heads) != sizes[len(sizes) - 1]:
            raise ValueError(f"a network needs 1 to {MOST_LAYERS} layers, and a head for each output")
        self.sizes, self.depth, self.rng, self.updates = sizes, len(sizes) - 1, rng, updates
        for layer, size in enumerate(sizes):
            self.width[layer], self.start[layer] = size, self.n_weights
            if layer < self.depth:
                self.n_weights += (size + 1) * sizes[layer + 1]
        self.n_values, self.n_classes = sum(sizes), len(heads)
        self._heads = self.heads = np.array(heads, dtype=np.intp)
        self._state = self.state = np.zeros((5, self.n_weights), dtype=np.float32)
        self.lock = threading.Lock()
        if state is not None:
            self.state[:] = state

    def __reduce__(self):
        return Network, (self.sizes, self.heads, self.rng, self.updates, self.state)

    cdef int check(self, const float[:, ::1] X, const Py_ssize_t[::1] codes) except -1:
        cdef Py_ssize_t i
        if X.shape[1] != self.width[0] or (codes is not None and codes.shape[0] != X.shape[0]):
            raise ValueError(f"the network takes rows of {self.width[0]} features, and a label a row")
        for i in range(0 if codes is None else codes.shape[0]):
            if not 0 <= codes[i] < self.n_classes:
                raise ValueError(f"the network has {self.n_classes} classes")
        return 0

    cdef int allocate(self, Scratch* scratch) except -1:
        """Each call has its own, so that threads may predict at once. Freeing `scores` frees it all."""
        cdef Py_ssize_t layer, n_scores = <Py_ssize_t>BLOCK * self.n_classes
        scratch.scores = <double*>malloc(8 * n_scores + 4 * (BLOCK * self.n_values + self.n_weights) + 64)
        if scratch.scores == NULL:
            raise MemoryError("no room for the network's activations")
        scratch.values[0] = <float*>((<size_t>(scratch.scores + n_scores) + 63) // 64 * 64)
        for layer in range(self.depth):
            scratch.values[layer + 1] = scratch.values[layer] + <Py_ssize_t>BLOCK * self.width[layer]
        scratch.gradient = scratch.values[self.depth] + n_scores
        return 0

    cdef int forward(self, Scratch* scratch, const float* rows, int n) except -1 nogil:
        cdef Py_ssize_t layer, i
        cdef int inputs, outputs
        cdef float* weights
        cdef float* out
        for layer in range(self.depth):
            inputs, outputs = self.width[layer], self.width[layer + 1]
            weights, out = &self._state[0, self.start[layer]], scratch.values[layer + 1]
            for i in range(n):
                memcpy(out + i * outputs, weights + <Py_ssize_t>inputs * outputs, 4 * outputs)
            sgemm("N", "N", &outputs, &n, &inputs, &ONE, weights, &outputs, <float*>rows, &inputs, &ONE,
                  out, &outputs)
            if layer + 1 < self.depth:
                rectify(out, <Py_ssize_t>n * outputs)
            rows = out
        # NaN loses no comparison, so it would count as a right answer.
        if not all_finite(rows, <Py_ssize_t>n * self.n_classes):
            raise ValueError(
                "the network's outputs have NaN or infinity; rescale X or lower learning_rate_init, and fit again"
            )
        return 0

    cdef void normalise(
        self, Scratch* scratch, const Py_ssize_t* codes, Py_ssize_t n, double* log_total
    ) noexcept nogil:
        """Turn the last layer's outputs into `scores`: probabilities, within each row's head if labelled."""
        cdef const float* out = scratch.values[self.depth]
        cdef Py_ssize_t i, k
        for i in range(n):
            for k in range(self.n_classes):
                if codes == NULL or self._heads[k] == self._heads[codes[i]]:
                    scratch.scores[k * n + i] = out[i * self.n_classes + k]
                else:
                    scratch.scores[k * n + i] = -INFINITY
        softmax(scratch.scores, n, self.n_classes, log_total)

    cdef void backward(
        self, Scratch* scratch, const Py_ssize_t* codes, int n, double share, float* spare, bint first
    ) noexcept nogil:
        """Add a block's gradient, or start it if `first`. Each layer's errors replace its outputs."""
        cdef float* errors = scratch.values[self.depth]
        cdef float* gradient
        cdef float* biases
        cdef Py_ssize_t layer, i, k
        cdef int inputs, outputs
        cdef double error
        for i in range(n):
            scratch.scores[codes[i] * n + i] -= 1
            for k in range(self.n_classes):
                # Adding 1 and taking it away rounds to 0 an error whose square would be subnormal.
                error = (scratch.scores[k * n + i] + 1) - 1
                errors[i * self.n_classes + k] = <float>(share * error)
        for layer in reversed(range(self.depth)):
            inputs, outputs = self.width[layer], self.width[layer + 1]
            errors, gradient = scratch.values[layer + 1], scratch.gradient + self.start[layer]
            biases = gradient + <Py_ssize_t>inputs * outputs
            sgemm("N", "T", &outputs, &inputs, &n, &ONE, errors, &outputs, scratch.values[layer], &inputs,
                  &ZERO if first else &ONE, gradient, &outputs)
            if first:
                memset(biases, 0, 4 * outputs)
            add_rows(errors, n, outputs, biases)
            if layer:
                sgemm("T", "N", &inputs, &n, &outputs, &ONE, &self._state[0, self.start[layer]], &outputs,
                      errors, &outputs, &ZERO, spare, &inputs)
                silence_inactive(spare, scratch.values[layer], <Py_ssize_t>n * inputs)
                memcpy(scratch.values[layer], spare, 4 * <Py_ssize_t>n * inputs)

    def train(
        self, const float[:, ::1] X not None, const Py_ssize_t[::1] codes not None, Py_ssize_t batch_size,
        double rate, float strength,
    ):
        """One pass over the rows in random order, with an update for each `batch_size` of them."""
        cdef Py_ssize_t total = X.shape[0], d = self.width[0], begin = 0, end, done, i, j
        cdef Py_ssize_t[BLOCK] labels
        cdef double[BLOCK] log_total
        cdef double work = 0
        cdef Scratch scratch
        cdef int n
        self.check(X, codes)
        self.allocate(&scratch)
        cdef Py_ssize_t* order = <Py_ssize_t*>malloc(sizeof(Py_ssize_t) * total + 4 * BLOCK * self.n_values)
        try:
            if order == NULL:
                raise MemoryError("no room for the order of the rows")
            with nogil:
                for i in range(total):
                    order[i], j = i, next_below(&self.rng, i + 1)
                    order[i], order[j] = order[j], order[i]
                while begin < total:
                    end, done = begin + max(1, min(batch_size, total - begin)), begin
                    while done < end:
                        n = <int>min(<Py_ssize_t>BLOCK, end - done)
                        for i in range(n):
                            memcpy(scratch.values[0] + i * d, &X[order[done + i], 0], 4 * d)
                            labels[i] = codes[order[done + i]]
                        self.forward(&scratch, scratch.values[0], n)
                        self.normalise(&scratch, labels, n, log_total)
                        self.backward(
                            &scratch, labels, n, 1.0 / (end - begin), <float*>(order + total), done == begin
                        )
                        done += n
                        allow_interrupt(&work, <double>n * self.n_weights)
                    self.updates += 1
                    adam_step(
                        &self._state[0, 0], scratch.gradient, self.n_weights, rate, self.updates, strength
                    )
                    begin = end
        finally:
            free(order)
            free(scratch.scores)

    def probabilities(self, const float[:, ::1] X not None):
        """Each row's probabilities, over all the classes."""
        cdef double[BLOCK] log_total
        cdef double work = 0
        cdef Py_ssize_t block, begin, n
        cdef Scratch scratch
        self.check(X, None)
        cdef double[:, ::1] out = np.empty((X.shape[0], self.n_classes))
        self.allocate(&scratch)
        try:
            with nogil:
                for block in range((X.shape[0] + BLOCK - 1) // BLOCK):
                    begin = block * BLOCK
                    n = min(<Py_ssize_t>BLOCK, X.shape[0] - begin)
                    self.forward(&scratch, &X[begin, 0], <int>n)
                    self.normalise(&scratch, NULL, n, log_total)
                    store_rows(scratch.scores, n, self.n_classes, &out[begin, 0])
                    allow_interrupt(&work, <double>n * self.n_weights)
        finally:
            free(scratch.scores)
        return out.base

    cdef inline bint is_right(self, const float* out, Py_ssize_t code) noexcept nogil:
        """Whether `code` is the first highest output of its head."""
        cdef Py_ssize_t k, rivals = 0
        for k in range(self.n_classes):
            rivals += (
                ((out[k] > out[code]) | ((out[k] == out[code]) & (k < code)))
                & (self._heads[k] == self._heads[code])
            )
        return rivals == 0

    def assess(self, const float[:, ::1] X not None, const Py_ssize_t[::1] codes not None, bint with_loss):
        """The accuracy, and the mean cross-entropy (0 unless `with_loss`)."""
        cdef double[BLOCK] log_total
        cdef double work = 0, loss = 0
        cdef Py_ssize_t block, begin, n, i, hits = 0
        cdef Scratch scratch
        cdef const float* out
        self.check(X, codes)
        self.allocate(&scratch)
        try:
            with nogil:
                for block in range((X.shape[0] + BLOCK - 1) // BLOCK):
                    begin = block * BLOCK
                    n = min(<Py_ssize_t>BLOCK, X.shape[0] - begin)
                    self.forward(&scratch, &X[begin, 0], <int>n)
                    if with_loss:
                        self.normalise(&scratch, &codes[begin], n, log_total)
                    for i in range(n):
                        out = scratch.values[self.depth] + i * self.n_classes
                        hits += self.is_right(out, codes[begin + i])
                        if with_loss:
                            loss += max(0.0, log_total[i] - out[codes[begin + i]])
                    allow_interrupt(&work, <double>n * self.n_weights)
        finally:
            free(scratch.scores)
        return <double>hits / X.shape[0], loss / X.shape[0]
