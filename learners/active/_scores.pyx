"""The loops behind the strategies' scores. Each takes a table and returns one number for each row."""

import numpy as np

from libc.math cimport log2

from compiler cimport cloned_void


def entropy(const double[:, ::1] proba):
    """Shannon's entropy in bits, with 0 log 0 = 0."""
    result = np.zeros(proba.shape[0])
    cdef double[::1] bits = result
    cdef Py_ssize_t row, k
    with nogil:
        for row in range(proba.shape[0]):
            for k in range(proba.shape[1]):
                if proba[row, k] > 0:
                    bits[row] -= proba[row, k] * log2(proba[row, k])
    return result


def doubt(const double[:, ::1] proba):
    """One less the margin between the two likeliest classes."""
    result = np.empty(proba.shape[0])
    cdef double[::1] doubts = result
    cdef Py_ssize_t row, k
    cdef double first, second
    with nogil:
        for row in range(proba.shape[0]):
            first = second = 0
            for k in range(proba.shape[1]):
                second = max(second, min(first, proba[row, k]))
                first = max(first, proba[row, k])
            doubts[row] = 1 - (first - second)
    return result


def confidence(const double[:, ::1] proba):
    """The probability of the likeliest class."""
    result = np.zeros(proba.shape[0])
    cdef double[::1] largest = result
    cdef Py_ssize_t row, k
    with nogil:
        for row in range(proba.shape[0]):
            for k in range(proba.shape[1]):
                largest[row] = max(largest[row], proba[row, k])
    return result


cdef cloned_void add_gains(
    const float* similarity, float covered, float weight, float* gains, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t candidate
    cdef float gain
    for candidate in range(n):
        gain = weight * (similarity[candidate] - covered)
        gains[candidate] += gain if gain > <float>0 else <float>0


def coverage_gains(const float[:, ::1] similarity, const double[::1] covered, const double[::1] weights):
    """For each column c, the sum over rows j of weights[j] * max(similarity[j, c] - covered[j], 0)."""
    if not similarity.shape[0] == covered.shape[0] == weights.shape[0]:
        raise ValueError("similarity, covered and weights must have the same number of rows")
    result = np.zeros(similarity.shape[1], dtype=np.float32)
    cdef float[::1] gains = result
    cdef Py_ssize_t j
    with nogil:
        for j in range(similarity.shape[0] if gains.shape[0] else 0):
            add_gains(&similarity[j, 0], <float>covered[j], <float>weights[j], &gains[0], gains.shape[0])
    return result
