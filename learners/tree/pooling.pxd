# A feature with few values needs no sorting. Rows that share a value and a class are pooled into one
# heavier sample, and the usual scan runs over those few.

from libc.stdint cimport uint32_t, uint64_t
from libc.string cimport memset
from split_search cimport AHEAD, SQUARED_ERROR, Node, Sample, make_key

cdef enum:
    POOLED_BITS = 8  # for features of up to 2^8 values
    MAX_CELLS = 4096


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


cdef inline void _tally(
    const Node* node, int criterion, const uint32_t* ranks, const uint32_t* rows, double* cells
) noexcept nogil:
    cdef uint32_t[AHEAD] cell
    cdef uint32_t a, b, c, d, width = cells_a_rank(node, criterion)
    cdef const Sample* samples
    cdef Py_ssize_t i, n, _group, first = 0
    while first < node.size:
        n, samples = min(<Py_ssize_t>AHEAD, node.size - first), node.samples + first
        if criterion == SQUARED_ERROR:
            for i in range(n):
                cell[i] = 2 * ranks[rows[first + i]]
            for i in range(n):
                cells[cell[i] + 1] += samples[i].weight * (samples[i].target - node.mean)
        else:
            for i in range(n):
                cell[i] = width * ranks[rows[first + i]] + <int>samples[i].target
        # Four addresses at a time, so that each store need not wait for the next load.
        i = 0
        for _group in range(n // 4):
            a, b, c, d = cell[i], cell[i + 1], cell[i + 2], cell[i + 3]
            cells[a] += samples[i].weight
            cells[b] += samples[i + 1].weight
            cells[c] += samples[i + 2].weight
            cells[d] += samples[i + 3].weight
            i += 4
        for i in range(n - n % 4, n):
            cells[cell[i]] += samples[i].weight
        first += n


cdef inline void pool_rows(
    const Node* node, int criterion, const uint32_t* ranks, const uint32_t* rows, int rank_bits, Pool* pool,
    uint64_t* keys,
) noexcept nogil:
    """Make `pool.node` stand in for `node`, and write its sorted keys."""
    cdef Py_ssize_t i, k, rank, n = 0, on_left = 0, width = cells_a_rank(node, criterion)
    cdef bint counting = node.min_leaf > 1
    cdef const double* cell
    memset(pool.cells, 0, width * sizeof(double) << rank_bits)
    _tally(node, criterion, ranks, rows, pool.cells)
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
