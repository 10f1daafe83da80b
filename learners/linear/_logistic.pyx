"""The cross-entropy of a linear model, and the two ways to minimise it.

Parameters are one vector: the weights, an output at a time, then the intercepts. Two classes
have one output, whose rival's score is 0, so the softmax is the sigmoid.
"""

import numpy as np

from gymloom.core.memory import require_memory

cimport cython
from blockwise cimport (
    BLOCK,
    Lowest,
    add_scaled,
    all_finite,
    allow_interrupt,
    dot,
    softmax,
    store_rows,
    two_lowest,
)
from compiler cimport cloned_void
from libc.math cimport fabs
from libc.string cimport memcpy, memset
from products cimport FEW_OUTPUTS, add_weighted_rows, affine

cdef enum:
    HISTORY = 8  # the steps that L-BFGS remembers
    MAX_BACKTRACKS = 40


@cython.final
cdef class Rows:
    """A dense or CSR matrix, multiplied a block of rows at a time."""

    cdef const double[::1] values
    cdef const int[::1] columns
    cdef const Py_ssize_t[::1] starts
    cdef bint dense
    cdef Py_ssize_t n
    cdef int d
    cdef double row_work  # for one output, with its share of the softmax

    def __init__(self, X):
        self.n, self.d = X.shape
        self.dense = isinstance(X, np.ndarray)
        if self.dense:
            self.values = X.ravel()
        else:
            self.values = np.ascontiguousarray(X.data, np.float64)
            self.columns = np.ascontiguousarray(X.indices, np.intc)
            self.starts = np.ascontiguousarray(X.indptr, np.intp)
        self.row_work = 20 + self.values.shape[0] / <double>max(self.n, 1)

    cdef void class_scores(
        self, Py_ssize_t first, int n, const double* weights, const double* bias, int outputs, double* scores
    ) noexcept nogil:
        cdef Py_ssize_t i, k, entry
        cdef double total
        if outputs == 1:
            memset(scores, 0, n * sizeof(double))
            scores += n
        if self.dense:
            affine(&self.values[first * self.d], n, self.d, weights, bias, outputs, scores)
            return
        for k in range(outputs):
            for i in range(n):
                total = bias[k]
                for entry in range(self.starts[first + i], self.starts[first + i + 1]):
                    total += self.values[entry] * weights[k * self.d + self.columns[entry]]
                scores[k * n + i] = total

    cdef void accumulate(
        self, Py_ssize_t first, int n, double* factors, int outputs, double* sums
    ) noexcept nogil:
        """sums[k] += sum_i factors[k, i] rows[i]"""
        cdef Py_ssize_t i, k, entry
        if self.dense:
            add_weighted_rows(&self.values[first * self.d], n, self.d, factors, outputs, sums)
            return
        for k in range(outputs):
            for i in range(n):
                for entry in range(self.starts[first + i], self.starts[first + i + 1]):
                    sums[k * self.d + self.columns[entry]] += factors[k * n + i] * self.values[entry]


cdef cloned_void _add_moments(
    Py_ssize_t d, double share, const double* x, double* mean, double* square
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        mean[j] += share * x[j]
        square[j] += share * x[j] * x[j]


@cython.final
cdef class Objective:
    """The weighted mean cross-entropy, plus |w|^2 / (2 C total weight)."""

    cdef Rows rows
    cdef const Py_ssize_t[::1] codes
    cdef double[::1] memory
    cdef double* shares
    cdef double* scores
    cdef double* mean
    cdef double* variance
    cdef double* stiffness
    cdef double penalty, cross_entropy, work_done
    cdef int outputs, n_classes, n_weights, size
    cdef bint fit_intercept

    def __init__(self, X, codes, int n_classes, const double[::1] weights, double C, bint fit_intercept):
        self.rows, self.codes, self.n_classes, self.fit_intercept = Rows(X), codes, n_classes, fit_intercept
        cdef Py_ssize_t i, n = self.rows.n, d = self.rows.d
        cdef double total = 0
        self.outputs = 1 if n_classes == 2 else n_classes
        self.size = int(self.outputs) * int(d + 1)
        self.n_weights = self.size - self.outputs
        self.memory = np.zeros(n + n_classes * BLOCK + 3 * d + 1)
        self.shares = &self.memory[0]
        self.scores = self.shares + n
        self.mean = self.scores + n_classes * BLOCK
        self.variance, self.stiffness = self.mean + d, self.mean + 2 * d
        for i in range(n):
            self.shares[i] = 1 if weights is None else weights[i]
            total += self.shares[i]
        for i in range(n):
            self.shares[i] /= total
        self.penalty = 1 / (C * total)

    cdef double evaluate(self, const double* point, double* gradient) except -1 nogil:
        """Return the objective, and write its gradient: mean((p - y) x) + penalty w, and mean(p - y)."""
        cdef double[BLOCK] own_score, log_total
        cdef const double* shares
        cdef double* errors
        cdef double loss = 0
        cdef Py_ssize_t i, k, first = 0, block = BLOCK
        cdef int n
        if self.rows.dense and self.outputs <= FEW_OUTPUTS:
            # Wide rows go a few at a time, so that the gradient still finds them in the cache.
            block = min(block, 8 + 8 * (4096 // self.rows.d))
        memset(gradient, 0, self.size * sizeof(double))
        while first < self.rows.n:
            n, shares = min(block, self.rows.n - first), self.shares + first
            self.rows.class_scores(first, n, point, point + self.n_weights, self.outputs, self.scores)
            for i in range(n):
                own_score[i] = self.scores[self.codes[first + i] * n + i]
            softmax(self.scores, n, self.n_classes, log_total)
            for i in range(n):
                loss += shares[i] * (log_total[i] - own_score[i])
                self.scores[self.codes[first + i] * n + i] -= 1
            errors = self.scores + (self.n_classes - self.outputs) * n
            for k in range(self.outputs):
                if self.fit_intercept:
                    gradient[self.n_weights + k] += dot(n, errors + k * n, shares)
                for i in range(n):
                    errors[k * n + i] *= shares[i]
            self.rows.accumulate(first, n, errors, self.outputs, gradient)
            allow_interrupt(&self.work_done, n * self.rows.row_work * self.outputs)
            first += n
        allow_interrupt(&self.work_done, 4 * HISTORY * <double>self.size)
        self.cross_entropy = loss
        add_scaled(self.n_weights, self.penalty, point, gradient)
        return loss + self.penalty / 2 * dot(self.n_weights, point, point)

    cdef void measure_columns(self) noexcept nogil:
        """Find each column's mean and variance; with no intercept to absorb the mean, its mean square."""
        cdef Py_ssize_t i, j, entry, d = self.rows.d
        cdef const double* values = &self.rows.values[0] if self.rows.values.shape[0] else NULL
        cdef double share
        cdef double* mean = self.mean
        cdef double* variance = self.variance
        for i in range(self.rows.n):
            share = self.shares[i]
            if self.rows.dense:
                _add_moments(d, share, values + i * d, mean, variance)
            else:
                for entry in range(self.rows.starts[i], self.rows.starts[i + 1]):
                    mean[self.rows.columns[entry]] += share * values[entry]
                    variance[self.rows.columns[entry]] += share * values[entry] * values[entry]
        for j in range(d):
            if not self.fit_intercept:
                mean[j] = 0
            # The floor keeps a constant column's rounding errors from being magnified.
            variance[j] = max(variance[j] - mean[j] * mean[j], 1e-14 * variance[j] + 1e-100)

    cdef void precondition(self, double* vector) noexcept nogil:
        """Multiply by the inverse Hessian that uncorrelated columns would give.

        This is what standardising the columns would do for the solver, without changing the problem.
        """
        cdef double curvature = max(min(self.cross_entropy, 0.5), 1e-12) / self.n_classes  # about p (1 - p)
        cdef Py_ssize_t j, k, d = self.rows.d
        cdef double* weights
        cdef double bias
        for j in range(d):
            self.stiffness[j] = 1 / (curvature * self.variance[j] + self.penalty)
        for k in range(self.outputs):
            weights, bias = vector + k * d, vector[self.n_weights + k]
            for j in range(d):
                weights[j] = (weights[j] - bias * self.mean[j]) * self.stiffness[j]
            vector[self.n_weights + k] = bias / curvature - dot(d, self.mean, weights)


cdef inline bint _is_flat(int size, const double* gradient, double tol) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(size):
        if not fabs(gradient[j]) <= tol:
            return False
    return True


cdef struct Memory:
    # Rings of the latest steps and of the changes in the gradient that they caused.
    double* steps
    double* changes
    double[HISTORY] curvatures
    Py_ssize_t count


cdef void _newton_direction(Objective objective, Memory* past, double* vector, double* spare) noexcept nogil:
    """Multiply `vector` by the estimated inverse Hessian: the two-loop recursion of L-BFGS."""
    cdef double[HISTORY] alpha
    cdef Py_ssize_t age, slot, j, size = objective.size, kept = min(past.count, <Py_ssize_t>HISTORY)
    cdef double beta, scale
    for age in range(kept):
        slot = (past.count - 1 - age) % HISTORY
        alpha[slot] = dot(size, past.steps + slot * size, vector) / past.curvatures[slot]
        add_scaled(size, -alpha[slot], past.changes + slot * size, vector)
    objective.precondition(vector)
    if kept:
        slot = (past.count - 1) % HISTORY
        memcpy(spare, past.changes + slot * size, size * sizeof(double))
        objective.precondition(spare)
        scale = past.curvatures[slot] / dot(size, spare, past.changes + slot * size)
        for j in range(size):
            vector[j] *= scale
    for age in range(kept - 1, -1, -1):
        slot = (past.count - 1 - age) % HISTORY
        beta = dot(size, past.changes + slot * size, vector) / past.curvatures[slot]
        add_scaled(size, alpha[slot] - beta, past.steps + slot * size, vector)


def quasi_newton(Objective objective not None, double[::1] point not None, Py_ssize_t max_iter, double tol):
    """Minimise by L-BFGS, in place. Return the objective before each step and after the last."""
    cdef Py_ssize_t j, slot, _attempt, size = objective.size, n_steps = 0
    cdef double[:, ::1] memory = np.empty((4 + 2 * HISTORY, size))
    cdef double[::1] losses = np.empty(max_iter + 1)
    cdef double* gradient = &memory[0, 0]
    cdef double* trial_gradient = &memory[1, 0]
    cdef double* direction = &memory[2, 0]
    cdef double* trial = &memory[3, 0]
    cdef double loss, trial_loss = 0, slope, length
    cdef Memory past
    past.steps, past.changes, past.count = &memory[4, 0], &memory[4 + HISTORY, 0], 0
    with nogil:
        objective.measure_columns()
        losses[0] = loss = objective.evaluate(&point[0], gradient)
        while n_steps < max_iter and not _is_flat(size, gradient, tol):
            memcpy(direction, gradient, size * sizeof(double))
            _newton_direction(objective, &past, direction, trial)
            slope = dot(size, gradient, direction)
            length = min(1.0, 2 * loss / slope)  # any farther, and the parabola would predict a loss below 0
            for _attempt in range(MAX_BACKTRACKS):
                for j in range(size):
                    trial[j] = point[j] - length * direction[j]
                trial_loss = objective.evaluate(trial, trial_gradient)
                if trial_loss <= loss - 1e-4 * length * slope:
                    break
                # Go back to the lowest point of the parabola through what is known.
                length *= max(0.1, length * slope / (2 * (trial_loss - loss + length * slope)))
            if not trial_loss < loss:
                break  # rounding hides any further gain
            slot = past.count % HISTORY
            for j in range(size):
                past.steps[slot * size + j] = trial[j] - point[j]
                past.changes[slot * size + j] = trial_gradient[j] - gradient[j]
            past.curvatures[slot] = dot(size, past.steps + slot * size, past.changes + slot * size)
            past.count = past.count + 1 if past.curvatures[slot] > 1e-12 * length * slope else 0
            memcpy(&point[0], trial, size * sizeof(double))
            gradient, trial_gradient = trial_gradient, gradient
            n_steps += 1
            losses[n_steps] = loss = trial_loss
    return losses.base[: n_steps + 1].copy()


def gradient_descent(
    Objective objective not None, double[::1] point not None, Py_ssize_t max_iter, double tol, double rate
):
    """Step against the gradient, in place. Return the objective before each epoch and after the last."""
    cdef double[::1] gradient = np.empty(objective.size), losses = np.empty(max_iter + 1)
    cdef Py_ssize_t epoch = 0
    with nogil:
        losses[0] = objective.evaluate(&point[0], &gradient[0])
        while epoch < max_iter and not _is_flat(objective.size, &gradient[0], tol):
            add_scaled(objective.size, -rate, &gradient[0], &point[0])
            epoch += 1
            losses[epoch] = objective.evaluate(&point[0], &gradient[0])
    return losses.base[: epoch + 1].copy()


def predict(X, const double[:, ::1] weights not None, const double[::1] bias not None, bint soft):
    """The softmax of X weights^T + bias, with a column a class; or, unless `soft`, its largest column."""
    cdef Rows rows = Rows(X)
    cdef int n, outputs = weights.shape[0], n_classes = max(outputs, 2)
    if weights.shape[1] != rows.d or bias.shape[0] != outputs or outputs == 0:
        raise ValueError(f"coef_ and intercept_ do not fit each other and X's {rows.d} features")
    if not (all_finite(outputs * <Py_ssize_t>rows.d, &weights[0, 0]) and all_finite(outputs, &bias[0])):
        raise ValueError("coef_ or intercept_ holds NaN or infinity")
    if soft:
        require_memory(8.0 * rows.n * n_classes, "a probability for each row and class")
    cdef double[:, ::1] shares = np.empty((rows.n, n_classes)) if soft else None
    cdef Py_ssize_t[::1] codes = None if soft else np.empty(rows.n, np.intp)
    cdef double[::1] scores = np.zeros(n_classes * BLOCK)
    cdef double[BLOCK] log_total
    cdef double work_done = 0
    cdef Lowest lowest
    cdef Py_ssize_t i, first = 0
    with nogil:
        while first < rows.n:
            n = min(<Py_ssize_t>BLOCK, rows.n - first)
            rows.class_scores(first, n, &weights[0, 0], &bias[0], outputs, &scores[0])
            if soft:
                softmax(&scores[0], n, n_classes, log_total)
                store_rows(&scores[0], n, n_classes, &shares[first, 0])
            else:
                for i in range(n * n_classes):
                    scores[i] = -scores[i]
                two_lowest(&scores[0], n, n_classes, &lowest)
                for i in range(n):
                    codes[first + i] = <Py_ssize_t>lowest.output[i]
            allow_interrupt(&work_done, n * rows.row_work * outputs)
            first += n
    return shares.base if soft else codes.base
