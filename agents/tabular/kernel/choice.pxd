# Reading and writing the table, and choosing an action from it.
#
# A cached form keeps each state's best value and tied actions beside the table, so that a choice is two
# loads and no branch. It changes no result: from the same dice, both forms choose the same action.

from libc.math cimport INFINITY, exp
from libc.stdint cimport uint8_t, uint32_t, uint64_t

from compiler cimport rarely
from dice cimport TICKETED_ACTIONS, explores, odds_of, on_visit, pick
from run cimport Form, Run

cdef enum:
    SETTLES_SOON = 2000  # states

cdef extern from *:
    """
    #ifdef GYMLOOM_AVX2
    #include <immintrin.h>
    /* The row is stored whole: a vector load stalls if it follows a narrower store. */
    __attribute__((target("avx2"))) static inline unsigned gymloom_rewrite_row(
        double *row, Py_ssize_t width, Py_ssize_t action, double value, double *best
    ) {
        static const long long lanes[6][8] __attribute__((aligned(64))) = {
            {[0] = -1}, {[1] = -1}, {[2] = -1}, {[3] = -1}, {[4] = -1}, {[5] = -1}};
        const double *lane = (const double *)lanes[action];
        __m256d head = _mm256_blendv_pd(_mm256_loadu_pd(row), _mm256_set1_pd(value), _mm256_load_pd(lane));
        __m256d top = _mm256_max_pd(head, _mm256_permute2f128_pd(head, head, 1));
        __m128d tail = _mm_setzero_pd();
        unsigned ties;
        _mm256_storeu_pd(row, head);
        if (width == 6) {
            tail = _mm_blendv_pd(_mm_loadu_pd(row + 4), _mm_set1_pd(value), _mm_load_pd(lane + 4));
            _mm_storeu_pd(row + 4, tail);
            top = _mm256_max_pd(top, _mm256_set_m128d(tail, tail));
        }
        top = _mm256_max_pd(top, _mm256_permute_pd(top, 5));
        *best = _mm256_cvtsd_f64(top);
        ties = _mm256_movemask_pd(_mm256_cmp_pd(head, top, _CMP_EQ_OQ));
        if (width == 6) ties |= _mm_movemask_pd(_mm_cmpeq_pd(tail, _mm256_castpd256_pd128(top))) << 4;
        return ties;
    }
    #else
    #define gymloom_rewrite_row(row, width, action, value, best) 0
    #endif
    """
    # Write one of a row's 4 or 6 values, put the row's maximum in `best`, and return who ties for it.
    unsigned rewrite_row "gymloom_rewrite_row"(
        double* row, Py_ssize_t width, Py_ssize_t action, double value, double* best
    ) noexcept nogil


cdef inline Py_ssize_t count_bits(uint64_t bits) noexcept nogil:
    bits -= (bits >> 1) & 0x5555555555555555ULL
    bits = (bits & 0x3333333333333333ULL) + ((bits >> 2) & 0x3333333333333333ULL)
    return (((bits + (bits >> 4)) & 0x0F0F0F0F0F0F0F0FULL) * 0x0101010101010101ULL) >> 56


cdef inline double larger(double a, double b) noexcept nogil:
    return a if a > b else b


cdef inline const uint8_t* legal_in(const Run* run, Form form, Py_ssize_t state) noexcept nogil:
    return NULL if form.cached or run.legal == NULL else run.legal + state * form.width


cdef inline bint offers(const uint8_t* legal, Py_ssize_t action) noexcept nogil:
    return legal == NULL or legal[action]


cdef inline double row_max(const double* row, const uint8_t* legal, Py_ssize_t width) noexcept nogil:
    cdef double a = -INFINITY, b = a, c = a, d = a  # four at a time, so that each needn't wait for the last
    cdef Py_ssize_t i = 0
    if legal != NULL:
        for i in range(width):
            a = larger(row[i] if legal[i] else -INFINITY, a)
        return a
    while i + 4 <= width:
        a, b, c, d = larger(row[i], a), larger(row[i + 1], b), larger(row[i + 2], c), larger(row[i + 3], d)
        i += 4
    for i in range(i, width):
        a = larger(row[i], a)
    return larger(larger(a, b), larger(c, d))


cdef inline double best_value(const Run* run, Form form, Py_ssize_t state) noexcept nogil:
    if form.cached:
        return run.greedy[state].value
    return row_max(run.q + state * form.width, legal_in(run, form, state), form.width)


cdef inline double best_future(const Run* run, Form form, Py_ssize_t state, bint terminated) noexcept nogil:
    """max Q(s', ·), or 0 after termination."""
    if form.cached:  # entry -1 holds a zero, because a branch here would often be mispredicted
        return run.greedy[state | -<Py_ssize_t>terminated].value
    return 0 if terminated else best_value(run, form, state)


cdef inline uint64_t find_ties(const double* row, Py_ssize_t width, double* best) noexcept nogil:
    cdef uint64_t ties = 0
    cdef double top = row_max(row, NULL, width)
    cdef Py_ssize_t action
    for action in range(width):
        ties |= <uint64_t>(row[action] == top) << action
    best[0] = top
    return ties


cdef inline void set_value(Run* run, Form form, Py_ssize_t state, Py_ssize_t action, double value) noexcept nogil:
    cdef double* row = run.q + state * form.width
    cdef uint64_t ties
    if form.avx2:
        ties = rewrite_row(row, form.width, action, value, &run.greedy[state].value)
    else:
        row[action] = value
        if not form.cached:
            return
        ties = run.greedy[state].ties & ~(1ULL << action)
        if form.width <= TICKETED_ACTIONS or (not ties and value < run.greedy[state].value):
            ties = find_ties(row, form.width, &run.greedy[state].value)
        elif value >= run.greedy[state].value:
            ties = (1ULL << action) | (ties if value == run.greedy[state].value else 0)
            run.greedy[state].value = value
    # A branch lets the processor choose the next action before this update is done. In a large table, which takes
    # long to settle, it would too often be mispredicted.
    if run.n_states > SETTLES_SOON or rarely(ties != run.greedy[state].ties):
        run.greedy[state].ties = ties


cdef inline void nudge(
    Run* run, Form form, Py_ssize_t state, Py_ssize_t action, double step_size, double target
) noexcept nogil:
    """Q(s, a) += α (target − Q(s, a))"""
    cdef double value = run.q[state * form.width + action]
    set_value(run, form, state, action, value + step_size * (target - value))


cdef inline Py_ssize_t pick_from(
    const double* row, const uint8_t* legal, Py_ssize_t width, double floor, uint32_t choice
) noexcept nogil:
    """One of the legal actions whose value isn't below `floor`, each as likely as the others."""
    cdef Py_ssize_t n = 0, found = 0, rank, action
    cdef bint counts
    for action in range(width):
        counts = offers(legal, action) & (not row[action] < floor)
        n += counts
        found += counts * action
    if n <= 1:
        return found
    rank, n, found = pick(choice, n), 0, 0
    for action in range(width - 1):
        n += offers(legal, action) & (not row[action] < floor)
        found += n <= rank
    return found


cdef inline Py_ssize_t pick_bit(uint64_t ties, uint32_t choice) noexcept nogil:
    cdef Py_ssize_t _skipped
    if ties & (ties - 1):
        for _skipped in range(pick(choice, count_bits(ties))):
            ties &= ties - 1
    return count_bits((ties - 1) & ~ties) if ties else 0


cdef inline Py_ssize_t greedy_action(
    const double* row, const uint8_t* legal, Py_ssize_t width, uint32_t choice
) noexcept nogil:
    return pick_from(row, legal, width, row_max(row, legal, width), choice)


cdef inline Py_ssize_t epsilon_greedy(
    const double* row, const uint8_t* legal, Py_ssize_t width, double epsilon, uint32_t choice
) noexcept nogil:
    if not explores(choice, odds_of(epsilon)):
        return greedy_action(row, legal, width, choice)
    return pick(choice, width) if legal == NULL else pick_from(row, legal, width, -INFINITY, choice)


cdef inline Py_ssize_t softmax(
    const double* row, const uint8_t* legal, Py_ssize_t width, double temperature, uint32_t choice
) noexcept nogil:
    """Each action in proportion to exp(Q / temperature)."""
    cdef double top = row_max(row, legal, width), left = 0
    cdef Py_ssize_t action, chosen = 0
    for action in range(width):
        if offers(legal, action):
            left += exp((row[action] - top) / temperature)
    left *= choice / 4294967296.0
    for action in range(width):
        if offers(legal, action) and not left < 0:
            left -= exp((row[action] - top) / temperature)
            chosen = action
    return chosen


cdef inline double exploration_in(const Run* run, Form form, Py_ssize_t state, Py_ssize_t tick) noexcept nogil:
    """ε or the temperature. A schedule by visits counts those to the state, this one included."""
    cdef double n = 1
    cdef Py_ssize_t action
    if form.cached or run.settings.exploration.scale == 0:
        return run.dice.exploration[tick]
    for action in range(form.width):
        n += run.visits[state * form.width + action]
    return on_visit(&run.settings.exploration, run.dice.exploration[tick], n)


cdef inline Py_ssize_t choose_by(
    const Run* run, const double* row, const uint8_t* legal, Py_ssize_t width, double exploration, uint32_t choice
) noexcept nogil:
    if run.settings.softmax:
        return softmax(row, legal, width, exploration, choice)
    return epsilon_greedy(row, legal, width, exploration, choice)


cdef inline Py_ssize_t choose(const Run* run, Form form, Py_ssize_t state, Py_ssize_t tick) noexcept nogil:
    if form.cached and form.width <= TICKETED_ACTIONS:
        return (run.tickets + run.dice.ticket[tick])[run.greedy[state].ties]
    if form.cached and not explores(run.dice.choice[tick], run.dice.odds[tick]):
        return pick_bit(run.greedy[state].ties, run.dice.choice[tick])
    return choose_by(
        run,
        run.q + state * form.width,
        legal_in(run, form, state),
        form.width,
        exploration_in(run, form, state, tick),
        run.dice.choice[tick],
    )


cdef inline double expected_value(const Run* run, Form form, Py_ssize_t state, Py_ssize_t tick) noexcept nogil:
    """Σ π(a | s) Q(s, a), for the policy that `choose` follows."""
    cdef const double* row = run.q + state * form.width
    cdef const uint8_t* legal = legal_in(run, form, state)
    cdef double top = best_value(run, form, state), exploration = exploration_in(run, form, state, tick)
    cdef bint soft = not form.cached and run.settings.softmax
    cdef double total = 0, weights = 0, weight
    cdef Py_ssize_t action
    for action in range(form.width):
        if offers(legal, action):
            weight = exp((row[action] - top) / exploration) if soft else 1
            total += weight * row[action]
            weights += weight
    return total / weights if soft else top + exploration * (total / weights - top)


cdef inline double step_size(const Run* run, Py_ssize_t pair, Py_ssize_t tick) noexcept nogil:
    """α for a pair that has been visited."""
    return on_visit(&run.settings.learning_rate, run.dice.learning_rate[tick], run.visits[pair])
