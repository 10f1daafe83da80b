# A feature with few values needs no sorting. Rows that share a value and a class are pooled into one
# heavier sample, and the usual scan runs over those few.

from compiler cimport flat_void
from libc.stdint cimport uint8_t, uint32_t, uint64_t
from libc.string cimport memset
from split_search cimport SQUARED_ERROR, Node, Sample, make_key

cdef enum:
    POOLED_BITS = 8  # for features of up to 2^8 values
    MAX_CELLS = 4096
    BANKS = 8


cdef struct Pool:
    Node node
    double[MAX_CELLS] cells  # for each rank: each class's weight, or the weight and the sum of w (y - mean)
    Sample[MAX_CELLS] samples
    Py_ssize_t[1 << POOLED_BITS] sizes


cdef inline Py_ssize_t cells_a_rank(const Node* node, int criterion) noexcept nogil:
    return 2 if criterion == SQUARED_ERROR else node.n_classes


cdef inline bint worth_pooling(const Node* node, int criterion, int rank_bits) noexcept nogil:
    cdef Py_ssize_t n_cells = cells_a_rank(node, criterion) << rank_bits
    return rank_bits <= POOLED_BITS and n_cells <= min(node.size, <Py_ssize_t>MAX_CELLS)


cdef inline void _tally_few(
    const Node* node, bint by_class, const uint8_t* ranks, const uint32_t* rows, const Sample* samples,
    Py_ssize_t n, Py_ssize_t stride, double* cells,
) noexcept nogil:
    """All the addresses come first, so that a store need not wait for the next load."""
    cdef Py_ssize_t[BANKS] cell
    cdef Py_ssize_t i
    for i in range(n):
        if by_class:
            cell[i] = node.n_classes * ranks[rows[i]] + <Py_ssize_t>samples[i].target
        else:
            cell[i] = 2 * ranks[rows[i]]
    for i in range(n):
        cells[i * stride + cell[i]] += samples[i].weight
        if not by_class:
            cells[i * stride + cell[i] + 1] += samples[i].weight * (samples[i].target - node.mean)


cdef inline void _tally(
    const Node* node, bint by_class, const uint8_t* ranks, const uint32_t* rows, Py_ssize_t n_cells,
    double* cells,
) noexcept nogil:
    """Many rows in few cells would wait for each other's sums, so they take turns among copies of the cells."""
    cdef Py_ssize_t stride = n_cells if BANKS * n_cells <= min(node.size // 8, <Py_ssize_t>MAX_CELLS) else 0
    cdef Py_ssize_t _group, bank, i = 0
    memset(cells, 0, (n_cells + (BANKS - 1) * stride) * sizeof(double))
    for _group in range(node.size // BANKS):
        _tally_few(node, by_class, ranks, rows + i, node.samples + i, BANKS, stride, cells)
        i += BANKS
    _tally_few(node, by_class, ranks, rows + i, node.samples + i, node.size - i, stride, cells)
    for bank in range(1, BANKS):
        for i in range(stride):
            cells[i] += cells[bank * stride + i]


cdef inline flat_void pool_rows(
    const Node* node, int criterion, const uint8_t* ranks, const uint32_t* rows, int rank_bits, Pool* pool,
    uint64_t* keys,
) noexcept nogil:
    """Make `pool.node` stand in for `node`, and write its sorted keys."""
    cdef Py_ssize_t i, k, rank, n = 0, on_left = 0, width = cells_a_rank(node, criterion)
    cdef bint counting = node.min_leaf > 1
    cdef const double* cell
    # A constant gives each its own loop.
    if criterion == SQUARED_ERROR:
        _tally(node, False, ranks, rows, width << rank_bits, pool.cells)
    else:
        _tally(node, True, ranks, rows, width << rank_bits, pool.cells)
    if counting:
        memset(pool.sizes, 0, sizeof(Py_ssize_t) << rank_bits)
        for i in range(node.size):
            pool.sizes[ranks[rows[i]]] += 1
    pool.node = node[0]
    pool.node.first_cut, pool.node.last_cut = MAX_CELLS, 0
    for rank in range(1 << rank_bits):
        cell = &pool.cells[rank * width]
        for k in range(node.n_classes):
            pool.samples[n].weight, keys[n] = cell[k], make_key(rank, n)
            pool.samples[n].target = cell[1] / cell[0] if criterion == SQUARED_ERROR else k
            n += cell[k] > 0
        if counting:
            on_left += pool.sizes[rank]
            if min(on_left, node.size - on_left) >= node.min_leaf:
                pool.node.first_cut, pool.node.last_cut = min(pool.node.first_cut, n), n
    if not counting:
        pool.node.first_cut, pool.node.last_cut = 1, n - 1
    pool.node.samples, pool.node.size, pool.node.mean = pool.samples, n, 0
