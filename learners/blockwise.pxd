# What the learners' kernels share. They work on BLOCK rows at a time, so that a block stays in cache.
# A block's scores are stored an output at a time, scores[k * n + i], so loops over its rows vectorise.

from compiler cimport cloned_void
from cpython.exc cimport PyErr_CheckSignals
from lanes cimport LANES, Lanes, if_less, load, spread, store, store_sums
from libc.limits cimport INT_MAX
from libc.math cimport INFINITY
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport dasum, daxpy, ddot
from splitmix cimport next_uniform

cdef enum:
    BLOCK = 128


cdef inline int allow_interrupt(double* work_done, double work) except -1 nogil:
    """Let Ctrl-C through every few milliseconds' worth of arithmetic."""
    work_done[0] += work
    if work_done[0] > 3e7:
        work_done[0] = 0
        with gil:
            PyErr_CheckSignals()
    return 0


cdef inline double dot(int n, const double* x, const double* y) noexcept nogil:
    cdef int step = 1
    return ddot(&n, <double*>x, &step, <double*>y, &step)


cdef inline bint all_finite(Py_ssize_t n, const double* x) noexcept nogil:
    """The kernels' comparisons would swallow a NaN, so weights that a user may have replaced are checked."""
    cdef int step = 1, size = min(n, <Py_ssize_t>INT_MAX)
    return dasum(&size, <double*>x, &step) < INFINITY


cdef inline void add_scaled(int n, double scale, const double* x, double* y) noexcept nogil:
    cdef int step = 1
    daxpy(&n, &scale, <double*>x, &step, y, &step)


cdef inline double squared_distance(Py_ssize_t n, const double* x, const double* y) noexcept nogil:
    cdef Lanes total = spread(0), gap
    cdef double[4] sums
    cdef Py_ssize_t group, j
    for group in range(n // LANES):
        gap = load(x + group * LANES) - load(y + group * LANES)
        total = total + gap * gap
    store_sums(sums, total, total, total, total)
    for j in range(n - n % LANES, n):
        sums[0] += (x[j] - y[j]) * (x[j] - y[j])
    return sums[0]


cdef inline Py_ssize_t draw_index(Py_ssize_t n, const double* cumulative, uint64_t* rng) noexcept nogil:
    """One of range(n), in proportion to the weights whose running sums are given."""
    cdef double target = next_uniform(rng) * cumulative[n - 1]
    cdef Py_ssize_t half, low = 0
    while n > 1:
        half = n // 2
        low += half * (cumulative[low + half - 1] <= target)
        n -= half
    return low


cdef struct Lowest:
    double[BLOCK] first, second
    double[BLOCK] output  # a double, so that it shares vectors with the scores


cdef inline cloned_void two_lowest(
    const double* scores, Py_ssize_t n, Py_ssize_t outputs, Lowest* out
) noexcept nogil:
    """Each row's two lowest scores, and the first output with the lowest. It reads whole vectors."""
    cdef Lanes first, second, output, score, loser
    cdef Py_ssize_t group, i, k
    for group in range((n + LANES - 1) // LANES):
        i = group * LANES
        first = load(scores + i)
        second = spread(INFINITY)
        output = spread(0)
        for k in range(1, outputs):
            score = load(scores + k * n + i)
            loser = if_less(score, first, first, score)
            second = if_less(loser, second, loser, second)
            output = if_less(score, first, spread(<double>k), output)
            first = if_less(score, first, score, first)
        store(&out.first[i], first)
        store(&out.second[i], second)
        store(&out.output[i], output)


cdef inline uint64_t bits_of(double x) noexcept nogil:
    cdef uint64_t bits
    memcpy(&bits, &x, 8)
    return bits


cdef inline double from_bits(uint64_t bits) noexcept nogil:
    cdef double x
    memcpy(&x, &bits, 8)
    return x


cdef inline double vector_exp(double x) noexcept nogil:
    """exp(x) for x in [-700, 0], as 2^k exp(r) with a Taylor series. Unlike libm's, it vectorises."""
    cdef double rounder = 6755399441055744.0  # adding 1.5 * 2^52 leaves the nearest integer in the low bits
    cdef double shifted = x * 1.4426950408889634 + rounder
    cdef double k = shifted - rounder
    cdef double r = (x - k * 0.6931471803691238) - k * 1.9082149292705877e-10
    cdef double r2 = r * r
    cdef double r4 = r2 * r2
    cdef double low = (1 + r) + r2 * (1.0 / 2 + r * (1.0 / 6))
    cdef double middle = (1.0 / 24 + r * (1.0 / 120)) + r2 * (1.0 / 720 + r * (1.0 / 5040))
    cdef double high = (1.0 / 40320 + r * (1.0 / 362880)) + r2 * (1.0 / 3628800 + r * (1.0 / 39916800))
    cdef double series = low + r4 * (middle + r4 * (high + r4 * (1.0 / 479001600)))
    return series * from_bits((bits_of(shifted) + 1023) << 52)


cdef inline double vector_log(double x) noexcept nogil:
    """log(x) for x >= 1, as k log 2 + 2 atanh((m - 1) / (m + 1)) with m within a factor sqrt 2 of 1."""
    cdef uint64_t k = (bits_of(x) - 0x3FE6A09E667F3BCDULL) >> 52
    cdef double m = from_bits(bits_of(x) - (k << 52))
    cdef double s = (m - 1) / (m + 1)
    cdef double t = s * s
    cdef double t2 = t * t
    cdef double low = (1 + t * (1.0 / 3)) + t2 * (1.0 / 5 + t * (1.0 / 7))
    cdef double high = (1.0 / 9 + t * (1.0 / 11)) + t2 * (1.0 / 13 + t * (1.0 / 15) + t2 * (1.0 / 17))
    cdef double exponent = from_bits(k | 0x4330000000000000ULL) - 4503599627370496.0
    return exponent * 0.6931471805599453 + 2 * s * (low + t2 * t2 * high)


cdef inline cloned_void softmax(
    double* scores, Py_ssize_t n, Py_ssize_t outputs, double* log_total
) noexcept nogil:
    """Turn a block's scores into probabilities; log_total[i] gets log sum_k exp(scores[k, i])."""
    cdef double[BLOCK] top, total
    cdef Py_ssize_t i, k
    for i in range(n):
        top[i], total[i] = scores[i], 0
    for k in range(1, outputs):
        for i in range(n):
            top[i] = max(top[i], scores[k * n + i])
    # The floor keeps products of probabilities clear of subnormal numbers, which are slow.
    for k in range(outputs):
        for i in range(n):
            scores[k * n + i] = max(-300.0, scores[k * n + i] - top[i])
    for i in range(outputs * n):
        scores[i] = vector_exp(scores[i])
    for k in range(outputs):
        for i in range(n):
            total[i] += scores[k * n + i]
    for i in range(n):
        log_total[i] = top[i] + vector_log(total[i])
        total[i] = 1 / total[i]
    for k in range(outputs):
        for i in range(n):
            scores[k * n + i] *= total[i]


cdef inline void store_rows(
    const double* scores, Py_ssize_t n, Py_ssize_t outputs, double* out
) noexcept nogil:
    """Copy a block's scores into `out`, a row at a time."""
    cdef Py_ssize_t i, k
    for k in range(outputs):
        for i in range(n):
            out[i * outputs + k] = scores[k * n + i]
