# The data is sorted once, and every tree of an ensemble reuses its ranks.

MAX_ROWS = 2 ** (32 - FEW_BITS)
FEW_VALUES = 12
LONG_COLUMN = 8192


cdef _argsort(columns):
    """Each column's order. Sorting is slow among ties, so a long column of few values is searched for each."""
    if columns.shape[1] < LONG_COLUMN:
        return columns.argsort(axis=1)
    order = np.empty(columns.shape, np.intp)
    for column, places in zip(columns, order):
        if len(set(column[:32].tolist())) <= FEW_VALUES and len(values := np.unique(column)) <= FEW_VALUES:
            np.concatenate([np.flatnonzero(column == value) for value in values], out=places)
        else:
            places[:] = column.argsort()
    return order


@cython.final
cdef class RankedData:
    """A training set with each column's order and ranks. Threads may share one."""

    cdef const double[:, ::1] X
    cdef const double[::1] targets
    cdef uint32_t[:, ::1] order, ranks
    cdef uint8_t[:, ::1] low_ranks  # the same where they fit in a byte, so that more stay in the cache
    cdef uint32_t[:, ::1] examples  # a row for each of a column's lowest ranks
    cdef unsigned char[::1] rank_bits
    cdef Py_ssize_t n, d, n_outputs
    cdef public bint abandoned  # tells the threads that grow trees on it to stop

    def __init__(self, X, targets, Py_ssize_t n_outputs):
        self.X, self.targets, self.n_outputs = X, np.asarray(targets, np.float64), n_outputs
        self.n, self.d = X.shape
        if self.n > MAX_ROWS:
            raise ValueError(f"a tree takes up to {MAX_ROWS:,} rows, not {self.n:,}")
        require_memory(9 * X.size + 256 * self.n, "growing a tree")
        self.order, self.ranks = np.empty((2, self.d, self.n), np.uint32)
        self.low_ranks = np.empty((self.d, self.n), np.uint8)
        self.examples = np.empty((self.d, min(len(X), 1 << POOLED_BITS)), np.uint32)
        self.rank_bits = np.zeros(self.d, np.uint8)
        cdef Py_ssize_t first, at_once = max(8, 2**16 // len(X))
        for first in range(0, X.shape[1], at_once):
            columns = np.ascontiguousarray(X[:, first : first + at_once].T)
            self.rank_columns(first, columns, _argsort(columns))
            PyErr_CheckSignals()

    cdef void rank_columns(
        self, Py_ssize_t first, const double[:, ::1] columns, const Py_ssize_t[:, ::1] order
    ):
        cdef Py_ssize_t j, i, row
        cdef uint32_t rank
        cdef double previous
        with nogil:
            for j in range(columns.shape[0]):
                rank, previous = 0, columns[j, order[j, 0]]
                for i in range(self.n):
                    row = order[j, i]
                    rank += columns[j, row] != previous
                    previous = columns[j, row]
                    self.order[first + j, i], self.ranks[first + j, row] = row, rank
                    if rank < 1 << POOLED_BITS:
                        self.examples[first + j, rank], self.low_ranks[first + j, row] = row, rank
                while rank >> self.rank_bits[first + j]:
                    self.rank_bits[first + j] += 1
