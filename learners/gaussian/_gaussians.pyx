"""Weighted moments of the data, and Bayes' rule over a set of Gaussians.

A Gaussian's whitener U turns x - mean into standard normal noise: (x - mean) U, with U upper triangular
and U U^T the inverse covariance. For a diagonal covariance, only U's diagonal is kept.
"""

import numpy as np

from gymloom.core.memory import require_memory

from blockwise cimport BLOCK, all_finite, allow_interrupt, softmax, store_rows
from compiler cimport cloned_void
from libc.math cimport INFINITY, log, pi, sqrt
from scipy.linalg.cython_blas cimport dsyrk, dtrmm
from scipy.linalg.cython_lapack cimport dpotrf, dtrtri


cdef cloned_void _centre(
    Py_ssize_t d, double scale, const double* row, const double* mean, double* out
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        out[j] = scale * (row[j] - mean[j])


cdef cloned_void _add_squares(
    Py_ssize_t d, double weight, const double* row, const double* mean, double* out
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(d):
        out[j] += weight * (row[j] - mean[j]) * (row[j] - mean[j])


cdef cloned_void _transpose(const double* rows, Py_ssize_t n, Py_ssize_t d, double* columns) noexcept nogil:
    cdef Py_ssize_t i, j
    for j in range(d):
        for i in range(n):
            columns[j * n + i] = rows[i * d + j]


cdef cloned_void _log_joint(
    const double* columns, int n, int d, const double* mean, const double* whitener, double offset,
    double* spare, double* out,
) noexcept nogil:
    """offset - |(x - mean) U|^2 / 2 for a block stored by column. Without `spare` room, U is diagonal."""
    cdef double[BLOCK] distance
    cdef double one = 1, z, centre, scale
    cdef Py_ssize_t i, j
    for i in range(n):
        distance[i] = 0
    if spare:
        for j in range(d):
            centre = mean[j]
            for i in range(n):
                spare[j * n + i] = columns[j * n + i] - centre
        dtrmm("R", "L", "T", "N", &n, &d, &one, <double*>whitener, &d, spare, &n)
    for j in range(d):
        if spare:
            for i in range(n):
                distance[i] += spare[j * n + i] * spare[j * n + i]
        else:
            centre, scale = mean[j], whitener[j]
            for i in range(n):
                z = (columns[j * n + i] - centre) * scale
                distance[i] += z * z
    for i in range(n):
        out[i] = offset - min(distance[i], 1e300) / 2  # an infinity would make the softmax NaN


def posterior(const double[:, ::1] X not None, priors, means, whiteners):
    """Return p(k | x) for each row and Gaussian, and log p(x)."""
    cdef const double[::1] prior = np.ascontiguousarray(priors, np.float64)
    cdef const double[:, ::1] mean = np.ascontiguousarray(means, np.float64)
    cdef int n, d = X.shape[1], n_gaussians = prior.shape[0]
    whiteners = np.ascontiguousarray(whiteners, np.float64)
    cdef bint finite, full = whiteners.ndim == 3
    shape = [n_gaussians, d]
    if not n_gaussians or list(mean.base.shape) != shape or list(whiteners.shape) != shape + [d] * full:
        raise ValueError(f"the shares, means and covariances do not fit each other and X's {d} features")
    cdef const double[:, ::1] whitener = whiteners.reshape(n_gaussians, -1)
    require_memory(8.0 * X.shape[0] * n_gaussians, "a probability for each row and Gaussian")
    cdef double[:, ::1] shares = np.empty((X.shape[0], n_gaussians))
    cdef double[:, ::1] blocks = np.empty((2, d * min(<Py_ssize_t>BLOCK, X.shape[0])))
    cdef double[::1] log_density = np.empty(X.shape[0]), scores = np.empty(n_gaussians * (BLOCK + 1))
    cdef double* offsets = &scores[n_gaussians * BLOCK]
    cdef double work_done = 0
    cdef Py_ssize_t j, k, first = 0
    with nogil:
        for k in range(n_gaussians):
            offsets[k] = log(prior[k]) - d * log(2 * pi) / 2
            for j in range(d):
                offsets[k] += log(whitener[k, j * (d + 1) if full else j])
            finite = all_finite(d, &mean[k, 0]) and all_finite(whitener.shape[1], &whitener[k, 0])
            if not (finite and offsets[k] < INFINITY):
                raise ValueError("the shares, means or covariances hold NaN, infinity or a negative size")
        while first < X.shape[0]:
            n = min(<Py_ssize_t>BLOCK, X.shape[0] - first)
            _transpose(&X[first, 0], n, d, &blocks[0, 0])
            for k in range(n_gaussians):
                _log_joint(
                    &blocks[0, 0], n, d, &mean[k, 0], &whitener[k, 0], offsets[k],
                    &blocks[1, 0] if full else NULL, &scores[k * n],
                )
            softmax(&scores[0], n, n_gaussians, &log_density[first])
            store_rows(&scores[0], n, n_gaussians, &shares[first, 0])
            allow_interrupt(&work_done, <double>n * n_gaussians * whitener.shape[1])
            first += n
    return shares.base, log_density.base


def covariances(
    const double[:, ::1] X not None, const double[:, ::1] shares not None, const double[::1] totals not None,
    const double[:, ::1] means not None, bint full,
):
    """For each k, sum_i shares[i, k] (x_i - mean_k)(x_i - mean_k)^T / totals[k], or just its diagonal."""
    cdef int n, d = X.shape[1]
    result = np.zeros([means.shape[0], d] + [d] * full)
    cdef double[:, ::1] out = result.reshape(means.shape[0], -1)
    cdef double[:, ::1] block = np.empty((min(<Py_ssize_t>BLOCK, X.shape[0]), d))
    cdef double share, scale, one = 1, work_done = 0
    cdef Py_ssize_t i, j, k, first = 0
    with nogil:
        while first < X.shape[0]:
            for k in range(means.shape[0]):
                n, scale = 0, 1 / totals[k]
                for i in range(first, min(first + BLOCK, X.shape[0])):
                    share = shares[i, k] * scale
                    if share < 1e-24:  # once clusters separate, most rows are too far to count
                        continue
                    if full:
                        _centre(d, sqrt(share), &X[i, 0], &means[k, 0], &block[n, 0])
                        n += 1
                    else:
                        _add_squares(d, share, &X[i, 0], &means[k, 0], &out[k, 0])
                if n:
                    dsyrk("L", "N", &d, &n, &one, &block[0, 0], &d, &one, &out[k, 0], &d)
            allow_interrupt(&work_done, <double>BLOCK * out.shape[0] * out.shape[1])
            first += BLOCK
        for k in range(means.shape[0] if full else 0):
            for i in range(d):
                for j in range(i):
                    out[k, i * d + j] = out[k, j * d + i]
    return result


def class_moments(
    const double[:, ::1] X not None, const Py_ssize_t[::1] codes not None, const double[::1] weights not None,
    Py_ssize_t n_classes,
):
    """Each class's total weight, and its columns' means and variances (0 for a class with no weight)."""
    cdef Py_ssize_t i, j, d = X.shape[1]
    cdef double[::1] totals = np.bincount(codes.base, weights.base, n_classes)
    cdef double[:, ::1] means = np.zeros((n_classes, d)), variances = np.zeros((n_classes, d))
    cdef double share
    with nogil:
        for i in range(X.shape[0]):
            if weights[i] > 0:
                share = weights[i] / totals[codes[i]]
                for j in range(d):
                    means[codes[i], j] += share * X[i, j]
        for i in range(X.shape[0]):
            if weights[i] > 0:
                share = weights[i] / totals[codes[i]]
                _add_squares(d, share, &X[i, 0], &means[codes[i], 0], &variances[codes[i], 0])
    return totals.base, means.base, variances.base


def whiten(matrices):
    """The whitener of each covariance matrix, or None if one is not positive definite."""
    cdef double[:, :, ::1] out = matrices.copy()
    cdef int failed = 0, d = out.shape[1]
    cdef Py_ssize_t k, i, j
    with nogil:
        for k in range(out.shape[0]):
            # LAPACK reads by column, so its lower triangle is our upper one.
            dpotrf("L", &d, &out[k, 0, 0], &d, &failed)
            if failed:
                break
            dtrtri("L", "N", &d, &out[k, 0, 0], &d, &failed)
            for i in range(d):
                for j in range(i):
                    out[k, i, j] = 0
    return None if failed else out.base
