"""k-means: the k-means++ start, and Lloyd's steps with Hamerly's bound to skip rows that cannot move."""

import numpy as np

cimport cython
from blockwise cimport (
    BLOCK,
    Lowest,
    all_finite,
    allow_interrupt,
    bits_of,
    dot,
    draw_index,
    squared_distance,
    two_lowest,
)
from compiler cimport cloned_void
from libc.math cimport INFINITY, fabs, log, sqrt
from libc.stdint cimport uint64_t
from libc.string cimport memcpy, memset
from products cimport FEW_OUTPUTS, affine, affine_few


@cython.final
cdef class Ruler:
    """Measures from rows to centres with a matrix product.

    |x - c|^2 = |x - o|^2 - 2 (c - o).x + (c - o).(c + o) for any origin o. One inside the data keeps
    the terms small, so that they don't cancel. The first term is the same for every centre.
    """

    cdef const double[::1] origin
    cdef double[::1] slopes, offsets, scores, gathered
    cdef int k, d

    def __init__(self, origin, int k):
        self.origin, self.k, self.d = origin, k, len(origin)
        self.slopes, self.offsets, self.scores = np.empty(k * len(origin)), np.empty(k), np.zeros(k * BLOCK)
        self.gathered = np.empty(BLOCK * len(origin) if k > FEW_OUTPUTS else 0)

    cdef void aim(self, Py_ssize_t k, const double* centre) noexcept nogil:
        cdef double* slope = &self.slopes[k * self.d]
        cdef Py_ssize_t j
        for j in range(self.d):
            slope[j] = -2 * (centre[j] - self.origin[j])
        self.offsets[k] = dot(self.d, slope, slope) / 4 - dot(self.d, slope, &self.origin[0])

    cdef double* measure(self, const double* rows, int n) noexcept nogil:
        """Return scores[k, i] = |x_i - c_k|^2 - |x_i - o|^2."""
        affine(rows, n, self.d, &self.slopes[0], &self.offsets[0], self.k, &self.scores[0])
        return &self.scores[0]

    cdef double* measure_picked(self, const double* rows, const Py_ssize_t* picks, int n) noexcept nogil:
        """The same for the rows at the ascending positions `picks`."""
        cdef Py_ssize_t r
        if picks[n - 1] - picks[0] < n:
            return self.measure(rows + picks[0] * self.d, n)
        if self.k <= FEW_OUTPUTS:
            affine_few(rows, picks, n, self.d, &self.slopes[0], &self.offsets[0], self.k, &self.scores[0])
            return &self.scores[0]
        for r in range(n):
            memcpy(&self.gathered[r * self.d], rows + picks[r] * self.d, self.d * sizeof(double))
        return self.measure(&self.gathered[0], n)


cdef cloned_void _distances_to(
    const double* rows, Py_ssize_t n, Py_ssize_t d, const double* points, const Py_ssize_t* labels,
    double* out,
) noexcept nogil:
    """Each row's squared distance to the point with its label, or with no labels to the first."""
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = squared_distance(d, rows + i * d, points + (labels[i] * d if labels else 0))


cdef cloned_void _add_row(
    Py_ssize_t d, double weight, const double* row, const double* origin, double* total
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        total[j] += weight * (row[j] - origin[j])


@cython.final
cdef class Clustering:
    """One data set being clustered, from any number of starts."""

    cdef const double[:, ::1] X
    cdef const double[::1] weights
    cdef double[::1] origin, norms, slack, mass, loosening
    cdef double[:, ::1] centres, sums
    cdef Py_ssize_t[::1] labels
    cdef Ruler ruler
    cdef Py_ssize_t n, d, k
    cdef double gain, work_done
    cdef bint stale
    cdef readonly double variance  # the mean over the columns

    def __init__(self, X, weights, Py_ssize_t k):
        self.X, self.weights, self.k = X, weights, k
        self.n, self.d = X.shape
        total = weights.sum()
        self.origin, self.norms, self.slack = weights @ X / total, np.empty(self.n), np.empty(self.n)
        with nogil:
            _distances_to(&self.X[0, 0], self.n, self.d, &self.origin[0], NULL, &self.norms[0])
        self.variance = weights @ self.norms.base / (total * self.d)
        self.mass, self.loosening, self.sums = np.empty(k), np.empty(k), np.empty((k, self.d))
        self.ruler = Ruler(self.origin.base, k)

    def plus_plus(self, uint64_t rng):
        """Draw centres in proportion to squared distance, each the best of a few candidates."""
        cdef Py_ssize_t i, t, c, n, first, best, n_trials = 2 + <int>log(self.k)
        cdef Ruler ruler = Ruler(self.origin.base, n_trials)
        cdef double[:, ::1] trials = np.empty((n_trials, self.n))
        cdef double[::1] closest = np.empty(self.n), cumulative = np.cumsum(self.weights.base)
        cdef double[::1] inertias = np.empty(n_trials)
        cdef Py_ssize_t[::1] chosen = np.empty(self.k, np.intp), candidates = np.empty(n_trials, np.intp)
        cdef double* scores
        cdef double total
        with nogil:
            chosen[0] = draw_index(self.n, &cumulative[0], &rng)
            _distances_to(&self.X[0, 0], self.n, self.d, &self.X[chosen[0], 0], NULL, &closest[0])
            for c in range(1, self.k):
                total = 0
                for i in range(self.n):
                    total += self.weights[i] * closest[i]
                    cumulative[i] = total
                for t in range(n_trials):
                    candidates[t] = draw_index(self.n, &cumulative[0], &rng) if total > 0 else chosen[0]
                    inertias[t] = 0
                    ruler.aim(t, &self.X[candidates[t], 0])
                first = best = 0
                while first < self.n:
                    n = min(<Py_ssize_t>BLOCK, self.n - first)
                    scores = ruler.measure(&self.X[first, 0], n)
                    for t in range(n_trials):
                        _closer(n, scores + t * n, &self.norms[first], &closest[first], &trials[t, first])
                        inertias[t] += dot(n, &self.weights[first], &trials[t, first])
                    first += n
                for t in range(n_trials):
                    best = t if inertias[t] < inertias[best] else best
                chosen[c] = candidates[best]
                memcpy(&closest[0], &trials[best, 0], self.n * sizeof(double))
                allow_interrupt(&self.work_done, <double>self.n * self.d * n_trials)
        return self.X.base[chosen.base]

    def lloyd(self, centres, Py_ssize_t max_iter, double tol):
        """Move `centres` in place. Return the labels, and the inertia at the start and after each step."""
        cdef double[::1] curve = np.empty(max_iter + 1)
        cdef Py_ssize_t step, n_steps = 0, n_moved = 1
        cdef double shift = INFINITY, inertia
        self.centres, self.labels = centres, np.zeros(self.n, np.intp)
        with nogil:
            self.slack[:], self.loosening[:], self.stale = -1, 0, True
            self.assign()
            while n_steps < max_iter and n_moved and shift > tol:
                self.gain = 0
                shift = self.move_centres()
                n_moved = self.assign()
                curve[n_steps] = self.gain
                n_steps += 1
            _distances_to(&self.X[0, 0], self.n, self.d, &self.centres[0, 0], &self.labels[0], &self.slack[0])
            # Adding each step's gain to the exact final inertia costs no pass over the data.
            curve[n_steps] = inertia = dot(self.n, &self.weights[0], &self.slack[0])
            for step in range(n_steps - 1, -1, -1):
                inertia += curve[step]
                curve[step] = inertia
        return self.labels.base, curve.base[: n_steps + 1].copy()

    cdef double move_centres(self) noexcept nogil:
        """Move each centre to its rows' mean, and return the sum of the squared moves."""
        cdef Py_ssize_t i, j, c, fastest = 0
        cdef double mean, moved, total = 0, largest = 0, runner_up = 0
        if self.stale:
            memset(&self.sums[0, 0], 0, self.k * self.d * sizeof(double))
            self.mass[:], self.stale = 0, False
            for i in range(self.n):
                self.count_row(i, self.labels[i], self.weights[i])
        for c in range(self.k):
            moved = 0
            for j in range(self.d if self.mass[c] > 0 else 0):
                mean = self.origin[j] + self.sums[c, j] / self.mass[c]
                moved += (mean - self.centres[c, j]) * (mean - self.centres[c, j])
                self.centres[c, j] = mean
            self.gain += self.mass[c] * moved
            total += moved
            self.loosening[c] = moved = sqrt(moved)
            if moved > largest:
                fastest, largest, runner_up = c, moved, largest
            else:
                runner_up = max(runner_up, moved)
        # A row's own centre may have gone away by its move, and another come closer by the largest other.
        for c in range(self.k):
            self.loosening[c] += runner_up if c == fastest else largest
        return total

    cdef inline void count_row(self, Py_ssize_t i, Py_ssize_t c, double weight) noexcept nogil:
        self.mass[c] += weight
        _add_row(self.d, weight, &self.X[i, 0], &self.origin[0], &self.sums[c, 0])

    cdef Py_ssize_t assign(self) except -1 nogil:
        """Give each row its nearest centre, and return how many changed.

        A row's slack is a lower bound on how much farther its second centre is than its first.
        """
        cdef Py_ssize_t[BLOCK] doubtful
        cdef Py_ssize_t i, c, n = 0, n_moved = 0
        for c in range(self.k):
            self.ruler.aim(c, &self.centres[c, 0])
        for i in range(self.n):
            self.slack[i] -= self.loosening[self.labels[i]]
        for i in range(self.n):
            doubtful[n] = i
            n += bits_of(self.slack[i]) >> 63  # its sign
            if n == BLOCK or (n and i == self.n - 1):
                n_moved += self.reassign(doubtful, n)
                allow_interrupt(&self.work_done, <double>n * (self.d + 10) * self.k)
                n = 0
        return n_moved

    cdef Py_ssize_t reassign(self, const Py_ssize_t* rows, Py_ssize_t n) noexcept nogil:
        cdef Py_ssize_t r, i, old, new, n_moved = 0
        cdef double closer, rounding
        cdef double[BLOCK] norms, slack
        cdef double* scores = self.ruler.measure_picked(&self.X[0, 0], rows, n)
        cdef Lowest nearest
        two_lowest(scores, n, self.k, &nearest)
        for r in range(n):
            norms[r] = self.norms[rows[r]]
        _slack(n, &nearest, norms, slack)
        for r in range(n):
            i, new = rows[r], <Py_ssize_t>nearest.output[r]
            old = self.labels[i]
            self.slack[i] = slack[r]
            if new == old:
                continue
            # Without this margin, rounding could pass rows between two equal centres for ever.
            closer = scores[old * n + r] - nearest.first[r]
            rounding = 4e-15 * (self.norms[i] + fabs(self.ruler.offsets[old]) + fabs(self.ruler.offsets[new]))
            if closer <= rounding:
                self.slack[i] = 0
                continue
            self.labels[i] = new
            self.gain += self.weights[i] * closer
            n_moved += self.weights[i] > 0
            if not self.stale:
                self.count_row(i, old, -self.weights[i])
                self.count_row(i, new, self.weights[i])
                self.stale = self.mass[old] < 1e-4 * self.weights[i]  # what is left may be mostly rounding
        return n_moved


cdef cloned_void _slack(Py_ssize_t n, const Lowest* nearest, const double* norms, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = sqrt(fabs(nearest.second[i] + norms[i])) - sqrt(fabs(nearest.first[i] + norms[i]))


cdef cloned_void _closer(
    Py_ssize_t n, const double* scores, const double* norms, const double* closest, double* out
) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = min(closest[i], fabs(scores[i] + norms[i]))


def nearest_centres(const double[:, ::1] X not None, const double[:, ::1] centres not None):
    """The index of each row's nearest centre."""
    if centres.shape[1] != X.shape[1] or centres.shape[0] == 0:
        raise ValueError(f"cluster_centers_ does not have X's {X.shape[1]} features")
    if not all_finite(centres.shape[0] * centres.shape[1], &centres[0, 0]):
        raise ValueError("cluster_centers_ holds NaN or infinity")
    cdef Ruler ruler = Ruler(centres.base[0], centres.shape[0])
    cdef Py_ssize_t[::1] labels = np.empty(X.shape[0], np.intp)
    cdef Py_ssize_t c, i, n, first = 0
    cdef double work_done = 0
    cdef Lowest nearest
    with nogil:
        for c in range(ruler.k):
            ruler.aim(c, &centres[c, 0])
        while first < X.shape[0]:
            n = min(<Py_ssize_t>BLOCK, X.shape[0] - first)
            two_lowest(ruler.measure(&X[first, 0], n), n, ruler.k, &nearest)
            for i in range(n):
                labels[first + i] = <Py_ssize_t>nearest.output[i]
            allow_interrupt(&work_done, <double>n * ruler.d * ruler.k)
            first += n
    return labels.base
