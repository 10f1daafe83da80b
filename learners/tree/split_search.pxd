# The best split of one node on one feature: sort the node's rows by rank, then scan them once.
# A key holds a row's rank among the feature's distinct values, above its position in the node.
# Loads from scattered places have loops of their own: a store whose address waits for one holds up the rest.

from libc.math cimport log2
from libc.stdint cimport int32_t, uint32_t, uint64_t
from libc.string cimport memset

cdef enum:
    GINI
    ENTROPY
    SQUARED_ERROR

cdef enum:
    FEW_BITS = 6  # a node of up to 2^6 rows is sorted by counting comparisons
    MAX_DIGIT_BITS = 11
    AHEAD = 256  # rows whose classes a scan fetches at once


cdef struct Sample:
    double weight
    double target  # a number, or a class's code


cdef struct Node:
    const Sample* samples
    Py_ssize_t size, min_leaf, n_classes
    Py_ssize_t first_cut, last_cut  # the fewest and the most keys that may go left
    double weight, mean, min_leaf_weight
    double impurity  # times the weight, as are gains
    double* totals  # each class's weight
    double* left  # room for a number a class
    double unsplit  # the sum over classes that a scan starts from


cdef struct Best:
    double gain
    Py_ssize_t cut  # how many keys go left


cdef inline uint32_t rank_of(uint64_t key) noexcept nogil:
    return <uint32_t>(key >> 32)


cdef inline uint32_t position_of(uint64_t key) noexcept nogil:
    return <uint32_t>key


cdef inline uint64_t make_key(uint64_t rank, uint64_t position) noexcept nogil:
    return rank << 32 | position


cdef inline void sort_few(const uint32_t* ranks, const uint32_t* rows, int n, uint64_t* keys) noexcept nogil:
    """A key's place is the number of smaller keys: quadratic, but vectorised and free of branches."""
    cdef int32_t[1 << FEW_BITS] short_keys
    cdef int32_t[8] smaller
    cdef Py_ssize_t i, lane, group, n_groups = (n + 7) // 8
    for lane in range(8):
        short_keys[8 * (n_groups - 1) + lane] = 0
    for i in range(n):
        short_keys[i] = <int32_t>((ranks[rows[i]] << FEW_BITS | <uint32_t>i) ^ 0x80000000U)
    for group in range(n_groups):
        count_smaller(short_keys, n, &short_keys[8 * group], smaller)
        for lane in range(min(8, n - 8 * group)):
            i = 8 * group + lane
            keys[smaller[lane]] = make_key((<uint32_t>short_keys[i] ^ 0x80000000U) >> FEW_BITS, i)


cdef extern from *:
    """
    /* Eight counts at once. Left to itself, gcc vectorises the wrong loop of the two. */
    static inline void count_smaller(const int32_t* keys, int n, const int32_t* eight, int32_t* counts) {
    #if defined(__GNUC__)
        typedef int32_t lanes __attribute__((vector_size(16)));
        lanes low, high, low_count = {0}, high_count = {0};
        memcpy(&low, eight, 16);
        memcpy(&high, eight + 4, 16);
        for (int i = 0; i < n; i++) {
            low_count -= keys[i] < low;
            high_count -= keys[i] < high;
        }
        memcpy(counts, &low_count, 16);
        memcpy(counts + 4, &high_count, 16);
    #else
        for (int lane = 0; lane < 8; lane++) {
            counts[lane] = 0;
            for (int i = 0; i < n; i++) counts[lane] += keys[i] < eight[lane];
        }
    #endif
    }
    """
    void count_smaller(const int32_t* keys, int n, const int32_t* eight, int32_t* counts) noexcept nogil


cdef inline uint64_t* radix_sort(
    const uint32_t* ranks, const uint32_t* rows, Py_ssize_t n, int rank_bits, uint64_t* keys, uint64_t* spare
) noexcept nogil:
    """Return whichever of the two buffers ends up sorted. A feature with few values takes one pass."""
    cdef uint32_t[2][1 << MAX_DIGIT_BITS] tables
    cdef uint32_t* starts = tables[0]
    cdef uint32_t* next_counts = tables[1]
    cdef int widest = 8 if n < 1024 else MAX_DIGIT_BITS
    cdef int n_passes = (rank_bits + widest - 1) // widest
    cdef int bits = (rank_bits + n_passes - 1) // n_passes
    cdef uint32_t total, mask = (1U << bits) - 1
    cdef uint64_t key, digits
    cdef Py_ssize_t i, turn
    memset(starts, 0, sizeof(uint32_t) << bits)
    for i in range(n):
        keys[i] = make_key(ranks[rows[i]], i)
    for i in range(n):
        starts[rank_of(keys[i]) & mask] += 1
    for turn in range(n_passes):
        total = 0
        for i in range(mask + 1):
            starts[i], total = total, total + starts[i]
        if turn + 1 < n_passes:
            memset(next_counts, 0, sizeof(uint32_t) << bits)
        for i in range(n):
            key = keys[i]
            digits = key >> (32 + turn * bits)
            spare[starts[digits & mask]] = key
            starts[digits & mask] += 1
            if turn + 1 < n_passes:
                next_counts[digits >> bits & mask] += 1
        keys, spare, starts, next_counts = spare, keys, next_counts, starts
    return keys


cdef inline void filter_sorted(
    const uint32_t* ranks, const uint32_t* order, const int32_t* positions, Py_ssize_t n, Py_ssize_t n_all,
    uint64_t* keys,
) noexcept nogil:
    """For a node with much of the data: pick its rows, whose positions are not -1, from the full order."""
    cdef Py_ssize_t i, kept = 0
    cdef uint64_t key
    for i in range(n_all):
        keys[i] = make_key(ranks[order[i]], <uint32_t>positions[order[i]])
    for i in range(n_all if n < n_all else 0):
        key = keys[i]
        keys[kept] = key
        kept += <int32_t>position_of(key) >= 0


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log2(x) if x > 0 else 0


cdef inline bint summarise(Node* node, int criterion) noexcept nogil:
    """Fill in the node's totals and impurity. Return whether its targets differ at all."""
    cdef const Sample* samples = node.samples
    cdef double weight = 0, total = 0
    cdef bint mixed = False
    cdef Py_ssize_t i, k
    for i in range(node.size):
        weight += samples[i].weight
        mixed |= samples[i].target != samples[0].target
    if not mixed:
        return False
    node.weight, node.first_cut, node.last_cut = weight, node.min_leaf, node.size - node.min_leaf
    if criterion == SQUARED_ERROR:
        for i in range(node.size):
            total += samples[i].weight * samples[i].target
        node.mean, total = total / weight, 0
        for i in range(node.size):
            total += samples[i].weight * (samples[i].target - node.mean) * (samples[i].target - node.mean)
        node.impurity = total
        return True
    memset(node.totals, 0, node.n_classes * sizeof(double))
    for i in range(node.size):
        node.totals[<Py_ssize_t>samples[i].target] += samples[i].weight
    for k in range(node.n_classes):
        total += node.totals[k] * node.totals[k] if criterion == GINI else x_log_x(node.totals[k])
    node.unsplit = total
    node.impurity = weight - total / weight if criterion == GINI else x_log_x(weight) - total
    return True


cdef inline bint scan(const Node* node, const uint64_t* keys, int criterion, Best* best) noexcept nogil:
    """Move rows to the left one by one. Return whether some cut beat `best`, which then holds it.

    With l and r the class weights on each side, and L and R their sums, the children's impurity is
    L - sum(l^2) / L + R - sum(r^2) / R for Gini and L log L - sum(l log l) + the same on the right for
    entropy. For squared error the gain is s^2 / L + s^2 / R, with s the left's sum of w (y - mean).
    """
    cdef const Sample* samples = node.samples
    cdef double* left = node.left
    cdef const double* totals = node.totals
    cdef double weight = node.weight, mean = node.mean, on_left = 0, on_right = node.unsplit
    cdef double w, before, rest, L = 0, R, gain
    cdef double parent = node.unsplit / weight if criterion == GINI else 0
    # Equal gains must tie whatever the order of summation, so a winner needs a margin.
    cdef double margin = 1e-12 * node.impurity, bar = best.gain + margin + parent
    cdef Py_ssize_t i, k, first = node.first_cut - 1, end = node.last_cut, cut = 0
    cdef int32_t[AHEAD] codes
    if criterion != SQUARED_ERROR:
        memset(left, 0, node.n_classes * sizeof(double))
    for i in range(end):
        if criterion != SQUARED_ERROR and i % AHEAD == 0:
            for k in range(min(<Py_ssize_t>AHEAD, end - i)):
                codes[k] = <int32_t>samples[position_of(keys[i + k])].target
        w = samples[position_of(keys[i])].weight
        L += w
        if criterion == SQUARED_ERROR:
            on_left += w * (samples[position_of(keys[i])].target - mean)
        else:
            k = codes[i % AHEAD]
            before, rest = left[k], totals[k] - left[k]
            left[k] = before + w
            if criterion == GINI:
                on_left += w * (2 * before + w)
                on_right -= w * (2 * rest - w)
            else:
                on_left += x_log_x(before + w) - x_log_x(before)
                on_right -= x_log_x(rest) - x_log_x(rest - w)
        if rank_of(keys[i]) == rank_of(keys[i + 1]) or i < first:
            continue
        # R and on_right come from subtraction: the bounds keep their rounding errors from winning.
        R = max(1e-14 * weight, weight - L)
        if criterion == GINI:
            if on_left * R + on_right * L <= bar * L * R:
                continue
            gain = on_left / L + min(on_right / R, R)
        elif criterion == ENTROPY:
            gain = node.impurity - (x_log_x(L) - on_left) - (x_log_x(R) - on_right)
        else:
            if on_left * on_left * weight <= bar * L * R:
                continue
            gain = on_left * on_left / L + on_left * on_left / R
        if gain > bar and min(L, R) >= node.min_leaf_weight:
            best.gain, bar, cut = gain - parent, gain + margin, i + 1
    if cut:
        best.cut = cut
    return cut > 0
