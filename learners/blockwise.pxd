# What the learners' kernels share. They work on BLOCK rows at a time, so that a block stays in cache.
# A block's scores are stored an output at a time, scores[k * n + i], so loops over its rows vectorise.

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from scipy.linalg.cython_blas cimport daxpy, ddot, dgemm, dgemv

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


cdef inline void add_scaled(int n, double scale, const double* x, double* y) noexcept nogil:
    cdef int step = 1
    daxpy(&n, &scale, <double*>x, &step, y, &step)


cdef inline double squared_distance(Py_ssize_t n, const double* x, const double* y) noexcept nogil:
    # Separate partial sums let the compiler vectorise without reordering any addition.
    cdef double[4] partial = [0, 0, 0, 0]
    cdef Py_ssize_t group, lane, j
    for group in range(n // 4):
        for lane in range(4):
            j = 4 * group + lane
            partial[lane] += (x[j] - y[j]) * (x[j] - y[j])
    for j in range(n - n % 4, n):
        partial[0] += (x[j] - y[j]) * (x[j] - y[j])
    return (partial[0] + partial[1]) + (partial[2] + partial[3])


cdef inline void affine(
    const double* rows, int n, int d, const double* weights, const double* bias, int outputs, double* scores
) noexcept nogil:
    """scores[k, i] = weights[k] . rows[i] + bias[k]"""
    cdef double one = 1
    cdef int step = 1
    cdef Py_ssize_t i, k
    for k in range(outputs):
        for i in range(n):
            scores[k * n + i] = bias[k]
    if outputs == 1:
        dgemv("T", &d, &n, &one, <double*>rows, &d, <double*>weights, &step, &one, scores, &step)
    else:
        dgemm("T", "N", &n, &outputs, &d, &one, <double*>rows, &d, <double*>weights, &d, &one, scores, &n)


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


cdef inline void softmax(double* scores, Py_ssize_t n, Py_ssize_t outputs, double* log_total) noexcept nogil:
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


cdef inline void store_rows(const double* scores, Py_ssize_t n, Py_ssize_t outputs, double* out) noexcept nogil:
    """Copy a block's scores into `out`, a row at a time."""
    cdef Py_ssize_t i, k
    for k in range(outputs):
        for i in range(n):
            out[i * outputs + k] = scores[k * n + i]
