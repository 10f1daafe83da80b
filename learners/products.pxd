# A block of rows times a few vectors. BLAS first copies its operands into its own layout, which for a
# few outputs takes longer than the arithmetic, so those products are written out here.

from compiler cimport cloned_void, prefetch
from lanes cimport LANES, Lanes, load, spread, store, store_sums
from scipy.linalg.cython_blas cimport dgemm

cdef enum:
    FEW_OUTPUTS = 16
    AHEAD = 12

ctypedef const double* Row


cdef inline void _dot_four_rows(
    const Row* x, Py_ssize_t d, const double* u, const double* v, double* with_u, double* with_v
) noexcept nogil:
    """Four rows' dot products with u, and with v unless `with_v` is NULL."""
    cdef Lanes[4] a, b
    cdef Py_ssize_t group, j, r
    for r in range(4):
        a[r] = spread(0)
        b[r] = spread(0)
    for group in range(d // LANES):
        j = group * LANES
        for r in range(4):
            a[r] = a[r] + load(x[r] + j) * load(u + j)
            if with_v:
                b[r] = b[r] + load(x[r] + j) * load(v + j)
    store_sums(with_u, a[0], a[1], a[2], a[3])
    if with_v:
        store_sums(with_v, b[0], b[1], b[2], b[3])
    for j in range(d - d % LANES, d):
        for r in range(4):
            with_u[r] += x[r][j] * u[j]
            if with_v:
                with_v[r] += x[r][j] * v[j]


cdef inline cloned_void affine_few(
    const double* rows, const Py_ssize_t* picks, Py_ssize_t n, Py_ssize_t d, const double* weights,
    const double* bias, Py_ssize_t outputs, double* scores,
) noexcept nogil:
    """`affine` for up to FEW_OUTPUTS, on the rows that `picks` lists or, if it is NULL, the first n."""
    cdef Row[4] x
    cdef Row ahead
    cdef double[FEW_OUTPUTS][4] dots
    cdef Py_ssize_t group, i, k, r, pair
    for group in range((n + 3) // 4):
        for r in range(4):
            i = min(4 * group + r, n - 1)
            x[r] = rows + (picks[i] if picks else i) * d
            # Reading four rows in step hides their order from the processor. A prefetch cannot fault.
            ahead = rows + (picks[min(i + AHEAD, n - 1)] if picks else i + AHEAD) * d
            for k in range(min(d // 8 + 1, 8)):
                prefetch(ahead + 8 * k)
        for pair in range(outputs // 2):
            k = 2 * pair
            _dot_four_rows(x, d, weights + k * d, weights + (k + 1) * d, dots[k], dots[k + 1])
        if outputs % 2:
            _dot_four_rows(x, d, weights + (outputs - 1) * d, NULL, dots[outputs - 1], NULL)
        for k in range(outputs):
            if 4 * group + 4 <= n:
                for r in range(4 // LANES):
                    store(scores + k * n + 4 * group + r, load(&dots[k][r]) + spread(bias[k]))
            else:
                for r in range(n % 4):
                    scores[k * n + 4 * group + r] = dots[k][r] + bias[k]


cdef inline void affine(
    const double* rows, int n, int d, const double* weights, const double* bias, int outputs, double* scores
) noexcept nogil:
    """scores[k, i] = weights[k] . rows[i] + bias[k]"""
    cdef double one = 1
    cdef Py_ssize_t i, k
    if outputs <= FEW_OUTPUTS:
        affine_few(rows, NULL, n, d, weights, bias, outputs, scores)
        return
    for k in range(outputs):
        for i in range(n):
            scores[k * n + i] = bias[k]
    dgemm("T", "N", &n, &outputs, &d, &one, <double*>rows, &d, <double*>weights, &d, &one, scores, &n)


cdef inline void _add_rows(
    const double* rows, Py_ssize_t n, Py_ssize_t d, const double* factors, double* total
) noexcept nogil:
    """The caller's n is a constant, so the factors stay in registers."""
    cdef double[8] factor
    cdef Lanes partial
    cdef double rest
    cdef Py_ssize_t group, j, r
    for r in range(n):
        factor[r] = factors[r]
    for group in range(d // LANES):
        j = group * LANES
        partial = spread(factor[0]) * load(rows + j)
        for r in range(1, n):
            partial = partial + spread(factor[r]) * load(rows + r * d + j)
        store(total + j, load(total + j) + partial)
    for j in range(d - d % LANES, d):
        rest = 0
        for r in range(n):
            rest += factors[r] * rows[r * d + j]
        total[j] += rest


cdef inline cloned_void add_weighted_rows(
    const double* rows, int n, int d, const double* factors, int outputs, double* sums
) noexcept nogil:
    """sums[k] += sum_i factors[k, i] rows[i]"""
    cdef double one = 1
    cdef Py_ssize_t group, i, k
    if outputs > FEW_OUTPUTS:
        dgemm("N", "N", &d, &outputs, &n, &one, <double*>rows, &d, <double*>factors, &n, &one, sums, &d)
        return
    for group in range(n // 8):
        for k in range(outputs):
            _add_rows(rows + 8 * group * d, 8, d, factors + k * n + 8 * group, sums + k * d)
    for i in range(n - n % 8, n):
        for k in range(outputs):
            _add_rows(rows + i * d, 1, d, factors + k * n + i, sums + k * d)
