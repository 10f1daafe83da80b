# The one tree builder.

cdef struct Task:
    # The rows from `start` to `end` are waiting to become a split or a leaf.
    Py_ssize_t start, end, depth, n_constant
    int32_t* link


@cython.final
cdef class Grower:
    """Grows trees one after another, in buffers of its own."""

    cdef RankedData data
    cdef list buffers
    cdef int criterion
    cdef Py_ssize_t max_depth, min_split, max_features, n_splits, n_leaves, depth
    cdef uint64_t rng
    cdef double min_share, work_done
    cdef Node node
    cdef Pool* pool
    cdef Sample* samples  # with `rows`, kept so that each node's are contiguous
    cdef uint32_t* rows
    cdef int32_t* positions
    cdef uint64_t* keys  # twice the rows
    cdef Py_ssize_t* features
    cdef Task* stack
    cdef Split* splits
    cdef double* gains
    cdef Py_ssize_t* leaf_ends

    def __init__(
        self, RankedData data not None, criterion, max_depth, min_split, min_leaf, min_share, max_features
    ):
        cdef Py_ssize_t n = data.n
        self.data, self.buffers = data, []
        self.criterion = {"gini": GINI, "entropy": ENTROPY, "squared_error": SQUARED_ERROR}[criterion]
        self.max_depth, self.max_features, self.min_share = max_depth, max_features, min_share
        self.min_split = max(min_split, 2 * min_leaf)
        self.node.min_leaf, self.node.n_classes = min_leaf, data.n_outputs
        self.node.totals = <double*>self.allocate(2 * data.n_outputs * sizeof(double))
        self.node.left = self.node.totals + data.n_outputs
        self.pool = <Pool*>self.allocate(sizeof(Pool))
        self.samples = <Sample*>self.allocate(n * sizeof(Sample))
        self.rows = <uint32_t*>self.allocate(n * sizeof(uint32_t))
        self.positions = <int32_t*>self.allocate(n * sizeof(int32_t))
        self.keys = <uint64_t*>self.allocate(2 * n * sizeof(uint64_t))
        self.features = <Py_ssize_t*>self.allocate(data.d * sizeof(Py_ssize_t))
        self.stack = <Task*>self.allocate((min(n, self.max_depth) + 2) * sizeof(Task))
        self.splits = <Split*>self.allocate(n * sizeof(Split))
        self.gains = <double*>self.allocate(n * sizeof(double))
        self.leaf_ends = <Py_ssize_t*>self.allocate(n * sizeof(Py_ssize_t))

    cdef void* allocate(self, Py_ssize_t n_bytes) except NULL:
        memory = np.empty(n_bytes, np.uint8)
        self.buffers.append(memory)
        return cnp.PyArray_DATA(memory)

    cpdef Tree grow(self, const double[::1] weights, uint64_t seed):
        """Grow a tree on the rows whose weight is above 0; there must be one."""
        PyErr_CheckSignals()  # a lone leaf never reaches the check in `split_node`
        self.rng = seed
        with nogil:
            self.build(self.load(weights))
        return self.harvest()

    cdef void mark_mistakes(self, Tree tree, unsigned char[::1] wrong) noexcept nogil:
        """Say which of its own rows the tree that was just grown gets wrong. They still lie leaf by leaf."""
        cdef Py_ssize_t leaf, i, start = 0
        for leaf in range(self.n_leaves):
            for i in range(start, self.leaf_ends[leaf]):
                wrong[self.rows[i]] = self.samples[i].target != tree.view.winners[leaf]
            start = self.leaf_ends[leaf]

    cdef Py_ssize_t load(self, const double[::1] weights) noexcept nogil:
        cdef Py_ssize_t i, n = 0
        cdef double largest = 0, total = 0, scale
        cdef int exponent
        for i in range(self.data.n):
            largest = max(largest, weights[i])
        # A power of two brings the weights near 1, so that their products stay in range, and rounds nothing.
        frexp(largest, &exponent)
        scale = ldexp(1, -exponent)
        for i in range(self.data.n):
            self.samples[n].weight, self.samples[n].target = weights[i] * scale, self.data.targets[i]
            self.rows[n] = i
            n += weights[i] * scale > 0
            total += weights[i] * scale
        self.node.min_leaf_weight = self.min_share * total
        for i in range(self.data.d):
            self.features[i] = i
        return n

    cdef int build(self, Py_ssize_t n) except -1 nogil:
        """Depth first and left first, so that the leaves come out in the order of their rows."""
        cdef int32_t root
        cdef Task task
        cdef Split* split
        cdef Py_ssize_t middle, depth, waiting = 1
        self.n_splits = self.n_leaves = self.depth = 0
        self.stack[0] = Task(0, n, 0, 0, &root)
        while waiting:
            waiting -= 1
            task = self.stack[waiting]
            middle = task.start + self.split_node(&task)
            if middle == task.start:
                task.link[0], self.leaf_ends[self.n_leaves] = ~self.n_leaves, task.end
                self.n_leaves += 1
                self.depth = max(self.depth, task.depth)
                continue
            task.link[0], split = self.n_splits, self.splits + self.n_splits
            self.n_splits += 1
            depth = task.depth + 1
            self.stack[waiting] = Task(middle, task.end, depth, task.n_constant, &split.children[1])
            self.stack[waiting + 1] = Task(task.start, middle, depth, task.n_constant, &split.children[0])
            waiting += 2
        return 0

    cdef Py_ssize_t split_node(self, Task* task) except -1 nogil:
        """Split on the best of `max_features` random features; return how many rows went left, 0 for a leaf.

        `features` starts with those that are constant in this node, which its descendants need not sort.
        """
        cdef Py_ssize_t n = task.end - task.start, d = self.data.d, drawn = 0, pick, feature, winner = 0
        cdef Py_ssize_t tried = task.n_constant, undrawn_constants = task.n_constant
        cdef uint32_t* rows = self.rows + task.start
        cdef uint32_t below = 0, above = 0
        cdef uint64_t* keys
        cdef Best best = Best(-INFINITY, 0)
        cdef const Node* scanned
        cdef bint improved, pooled, mapped = False
        self.node.samples, self.node.size = self.samples + task.start, n
        if task.depth >= self.max_depth or n < self.min_split or self.data.abandoned:
            return 0
        if not summarise(&self.node, self.criterion):
            return 0
        while tried < d and (drawn < self.max_features or not best.cut):
            pick = tried - undrawn_constants + next_below(&self.rng, undrawn_constants + d - tried)
            drawn += 1
            if pick < tried:
                undrawn_constants -= 1
                continue
            feature = self.features[pick]
            self.features[pick], self.features[tried] = self.features[tried], feature
            tried += 1
            pooled = worth_pooling(&self.node, self.criterion, self.data.rank_bits[feature])
            keys = self.sorted_keys(feature, rows, pooled, &mapped)
            scanned = &self.pool.node if pooled else &self.node
            allow_interrupt(&self.work_done, 20 * n)
            if keys == NULL or rank_of(keys[0]) == rank_of(keys[scanned.size - 1]):
                self.features[tried - 1] = self.features[task.n_constant]
                self.features[task.n_constant] = feature
                task.n_constant += 1
                continue
            _scan(scanned, keys, self.criterion, &best, &improved)
            if improved:
                winner = feature
                below, above = (
                    self.row_like(keys[best.cut - 1], feature, rows, pooled),
                    self.row_like(keys[best.cut], feature, rows, pooled),
                )
                if best.gain >= (1 - 1e-12) * self.node.impurity:
                    break  # both children are pure
        if not best.cut:
            return 0
        self.splits[self.n_splits].feature, self.gains[self.n_splits] = winner, max(best.gain, 0.0)
        self.splits[self.n_splits].threshold = _between(
            self.data.X[below, winner], self.data.X[above, winner]
        )
        return self.partition(task.start, n, &self.data.ranks[winner, 0], self.data.ranks[winner, below])

    cdef uint64_t* sorted_keys(
        self, Py_ssize_t feature, uint32_t* rows, bint pooled, bint* mapped
    ) noexcept nogil:
        """Sort the node's rows in the cheapest of four ways. Return NULL for a constant column."""
        cdef const uint32_t* ranks = &self.data.ranks[feature, 0]
        cdef int bits = self.data.rank_bits[feature]
        cdef Py_ssize_t i, n = self.node.size
        if bits == 0:
            return NULL
        if pooled:
            pool_rows(&self.node, self.criterion, &self.data.low_ranks[feature, 0], rows, bits, self.pool, self.keys)
        elif 2 * n > self.data.n:
            if not mapped[0]:
                mapped[0] = True
                memset(self.positions, -1, self.data.n * sizeof(int32_t))
                for i in range(n):
                    self.positions[rows[i]] = i
            filter_sorted(ranks, &self.data.order[feature, 0], self.positions, n, self.data.n, self.keys)
        elif n <= 1 << FEW_BITS:
            _sort_few(ranks, rows, n, self.keys)
        else:
            return radix_sort(ranks, rows, n, bits, self.keys, self.keys + n)
        return self.keys

    cdef uint32_t row_like(
        self, uint64_t key, Py_ssize_t feature, uint32_t* rows, bint pooled
    ) noexcept nogil:
        """A row with the value that a key stands for."""
        return self.data.examples[feature, rank_of(key)] if pooled else rows[position_of(key)]

    cdef Py_ssize_t partition(
        self, Py_ssize_t start, Py_ssize_t n, const uint32_t* ranks, uint32_t last
    ) noexcept nogil:
        """Put the rows of rank up to `last` first, and count them. The keys' room is free by now."""
        cdef Sample* samples = self.samples + start
        cdef uint32_t* rows = self.rows + start
        cdef Sample* right_samples = <Sample*>self.keys
        cdef uint32_t* right_rows = <uint32_t*>self.positions
        cdef Py_ssize_t i, n_left = 0
        cdef Sample sample
        cdef uint32_t row
        for i in range(n):
            sample, row = samples[i], rows[i]
            right_samples[i - n_left], right_rows[i - n_left] = sample, row
            samples[n_left], rows[n_left] = sample, row
            n_left += ranks[row] <= last
        memcpy(samples + n_left, right_samples, (n - n_left) * sizeof(Sample))
        memcpy(rows + n_left, right_rows, (n - n_left) * sizeof(uint32_t))
        return n_left

    cdef Tree harvest(self):
        cdef Py_ssize_t leaf, i, k, start = 0, width = self.data.n_outputs
        if self.n_leaves * width > 2**20:  # asking is a Python call
            require_memory(8 * self.n_leaves * width, "a tree's class shares")
        cdef cnp.ndarray values = np.zeros((self.n_leaves, width))
        cdef cnp.ndarray splits = np.zeros(self.n_splits, SPLIT), gains = np.empty(self.n_splits)
        cdef double* value = <double*>cnp.PyArray_DATA(values)
        cdef Split* kept = <Split*>cnp.PyArray_DATA(splits)
        cdef double total
        with nogil:
            for leaf in range(self.n_leaves):
                total = 0
                for i in range(start, self.leaf_ends[leaf]):
                    total += self.samples[i].weight
                    if self.criterion == SQUARED_ERROR:
                        value[0] += self.samples[i].weight * self.samples[i].target
                    else:
                        value[<Py_ssize_t>self.samples[i].target] += self.samples[i].weight
                for k in range(width):
                    value[k] /= total
                start, value = self.leaf_ends[leaf], value + width
        # Field by field, so that no stray bytes in the padding reach a pickle.
        for i in range(self.n_splits):
            kept[i].threshold, kept[i].feature = self.splits[i].threshold, self.splits[i].feature
            kept[i].children = self.splits[i].children
        memcpy(cnp.PyArray_DATA(gains), self.gains, self.n_splits * sizeof(double))
        cdef Tree tree = Tree.__new__(Tree)
        tree.adopt(splits, values, gains, self.data.d, self.depth)
        return tree


cdef inline double _between(double low, double high) noexcept nogil:
    cdef double middle = (low + high) / 2
    return middle if middle < high else low  # neighbouring floats have nothing between them


cdef cloned_void _sort_few(const uint32_t* ranks, const uint32_t* rows, int n, uint64_t* keys) noexcept nogil:
    sort_few(ranks, rows, n, keys)


cdef cloned_void _scan(
    const Node* node, uint64_t* keys, int criterion, Best* best, bint* improved
) noexcept nogil:
    # A constant criterion gives each its own loop.
    if criterion == GINI:
        improved[0] = scan(node, keys, GINI, best)
    elif criterion == ENTROPY:
        improved[0] = scan(node, keys, ENTROPY, best)
    else:
        improved[0] = scan(node, keys, SQUARED_ERROR, best)
