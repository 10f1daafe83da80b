# A grown tree, and predicting with one or many.

cdef enum:
    ROWS_AT_ONCE = 128
    LEVELS_AT_ONCE = 4


cdef struct Split:
    double threshold
    int32_t feature
    int32_t[2] children  # a split's index, or ~leaf


SPLIT = np.dtype([("threshold", np.float64), ("feature", np.int32), ("children", np.int32, 2)], align=True)


cdef struct TreeView:
    const Split* splits  # NULL for a lone leaf
    const double* values
    const int32_t* winners
    Py_ssize_t depth


@cython.final
cdef class Tree:
    """An immutable tree. A row goes to a split's second child if its feature is above the threshold.

    `splits` has the root first; a negative child c is the leaf ~c. `values` has a row for each leaf:
    the class shares, or the mean. `gains` is each split's decrease in weighted impurity.
    """

    cdef TreeView view
    cdef cnp.ndarray _splits, _values, _gains, _winners
    cdef readonly Py_ssize_t n_features, n_outputs, n_leaves, depth

    def __init__(self):
        raise TypeError("a Tree comes from fitting a model")

    cdef void adopt(
        self, cnp.ndarray splits, cnp.ndarray values, cnp.ndarray gains, n_features, depth
    ) except *:
        self._splits, self._values, self._gains = splits, values, gains
        self._winners = values.argmax(axis=1).astype(np.int32)
        self.n_features, self.depth, self.view.depth = n_features, depth, depth
        self.n_leaves, self.n_outputs = values.shape[0], values.shape[1]
        self.view.splits = <Split*>cnp.PyArray_DATA(splits) if self.n_leaves > 1 else NULL
        self.view.values = <double*>cnp.PyArray_DATA(values)
        self.view.winners = <int32_t*>cnp.PyArray_DATA(self._winners)

    @property
    def splits(self):
        return self._splits.copy()

    @property
    def values(self):
        return self._values.copy()

    @property
    def gains(self):
        return self._gains.copy()

    def __reduce__(self):
        return _restore, (self.splits, self.values, self.gains, self.n_features, self.depth)


def _restore(splits, values, gains, n_features, depth):
    """Unpickle a tree, checking that every path through it ends at a leaf."""
    splits, gains = np.array(splits, SPLIT), np.array(gains, np.float64)
    values = np.array(values, np.float64, order="C")
    children, feature, n = splits["children"], splits["feature"], len(splits)
    descends = np.where(children < 0, ~children <= n, (children > np.arange(n)[:, None]) & (children < n))
    fits = splits.ndim == 1 and values.ndim == 2 and len(values) == n + 1 and gains.shape == (n,)
    fits = fits and depth in range(n + 1) and np.isfinite(values).all() and np.isfinite(splits["threshold"]).all()
    if not (fits and descends.all() and ((feature >= 0) & (feature < n_features)).all()):
        raise ValueError("the saved tree is damaged")
    cdef Tree tree = Tree.__new__(Tree)
    tree.adopt(splits, values, gains, n_features, depth)
    return tree


cdef void _find_leaves(
    const Split* splits, const double* rows, Py_ssize_t n, Py_ssize_t d, int32_t* leaves
) noexcept nogil:
    """Move all unfinished rows down a level at a time: no branch to mispredict, and the loads overlap.

    A level first asks for every row's value, then compares them. Finished rows are dropped in a loop of
    their own, every few levels, as a store whose address waits for a slow load holds up the loads behind it.
    """
    cdef int32_t[ROWS_AT_ONCE] travelling, at
    cdef Py_ssize_t[ROWS_AT_ONCE] offsets
    cdef Py_ssize_t i, _level, kept
    cdef const Split* split
    cdef int32_t node, row, arrived, child
    if splits == NULL or splits.children[0] < 0 and splits.children[1] < 0:
        for i in range(n):
            leaves[i] = ~splits.children[rows[i * d + splits.feature] > splits.threshold] if splits else 0
        return
    for i in range(n):
        travelling[i], at[i] = i, 0
    while n:
        for _level in range(LEVELS_AT_ONCE):
            for i in range(n):
                node = at[i]
                arrived = node >> 31  # all ones at a leaf
                split = splits + (node & ~arrived)
                offsets[i] = travelling[i] * d + split.feature
                prefetch(rows + offsets[i])
            for i in range(n):
                node = at[i]
                arrived = node >> 31
                split = splits + (node & ~arrived)
                child = split.children[rows[offsets[i]] > split.threshold]
                at[i] = (node & arrived) | (child & ~arrived)
        kept = 0
        for i in range(n):
            row, node = travelling[i], at[i]
            leaves[row], travelling[kept], at[kept] = ~node, row, node
            kept += node >= 0
        n = kept


def find_leaves(Tree tree not None, const double[:, ::1] X not None, bint as_classes):
    """The leaf that each row reaches, or that leaf's top class."""
    if tree.view.values == NULL or tree.n_features != X.shape[1]:
        raise ValueError(f"the tree was not fitted on {X.shape[1]} features")
    cdef Py_ssize_t[::1] out = np.empty(X.shape[0], np.intp)
    cdef int32_t[ROWS_AT_ONCE] leaves
    cdef Py_ssize_t i, n, first = 0
    cdef double work_done = 0
    with nogil:
        while first < X.shape[0]:
            n = min(<Py_ssize_t>ROWS_AT_ONCE, X.shape[0] - first)
            _find_leaves(tree.view.splits, &X[first, 0], n, X.shape[1], leaves)
            for i in range(n):
                out[first + i] = tree.view.winners[leaves[i]] if as_classes else leaves[i]
            allow_interrupt(&work_done, n * (50.0 + tree.depth))
            first += n
    return out.base


def sum_trees(list trees not None, const double[:, ::1] X not None, const double[::1] votes=None):
    """Sum the values of the leaves that each row reaches; with `votes`, each tree's vote for a class."""
    trees = trees.copy()  # keeps them alive while the GIL is released
    cdef Py_ssize_t t, i, k, n, first = 0, d = X.shape[1], n_trees = len(trees)
    if n_trees == 0 or (votes is not None and votes.shape[0] != n_trees):
        raise ValueError("an ensemble needs at least one tree, and one weight for each")
    if votes is not None and not all_finite(n_trees, &votes[0]):
        raise ValueError("estimator_weights_ holds NaN or infinity")
    cdef Py_ssize_t width = trees[0].n_outputs
    cdef unsigned char[::1] memory = np.empty(n_trees * sizeof(TreeView), np.uint8)
    cdef TreeView* views = <TreeView*>&memory[0]
    cdef Tree tree
    for t, tree in enumerate(trees):
        if tree is None or tree.view.values == NULL or tree.n_features != d or tree.n_outputs != width:
            raise ValueError(f"the trees were not all fitted on {d} features and the same classes")
        views[t] = tree.view
    require_memory(8.0 * X.shape[0] * width, "a share for each row and class")
    cdef double[:, ::1] sums = np.zeros((X.shape[0], width))
    cdef int32_t[ROWS_AT_ONCE] leaves
    cdef double* out
    cdef double work_done = 0
    with nogil:
        while first < X.shape[0]:
            n, out = min(<Py_ssize_t>ROWS_AT_ONCE, X.shape[0] - first), &sums[first, 0]
            for t in range(n_trees):
                _find_leaves(views[t].splits, &X[first, 0], n, d, leaves)
                if votes is not None:
                    for i in range(n):
                        out[i * width + views[t].winners[leaves[i]]] += votes[t]
                else:
                    for i in range(n):
                        for k in range(width):
                            out[i * width + k] += views[t].values[leaves[i] * width + k]
                allow_interrupt(&work_done, n * (50.0 + views[t].depth + width))
            first += n
    return sums.base
