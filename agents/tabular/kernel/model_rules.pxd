# Rules that plan with the learned model. Sutton and Barto, sections 8.2 to 8.4.

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t

from choice cimport best_future, best_value, nudge, set_value
from compiler cimport prefetch
from dice cimport on_visit
from learned_model cimport remember
from one_step cimport q_learning
from run cimport Form, Run, Seen, Step
from splitmix cimport next_word, scale_bits

cdef enum:
    DRAWS_AT_ONCE = 16


cdef inline double worth(const Run* run, Form form, const Seen* outcome) noexcept nogil:
    return outcome.reward + run.settings.gamma * best_future(run, form, outcome.next_state, outcome.next_state < 0)


cdef inline double expected_backup(const Run* run, Form form, Py_ssize_t pair) noexcept nogil:
    """Σ p(s', r | s, a) (r + γ max Q(s', ·))"""
    cdef const Seen* outcome = &run.seen[run.pairs[pair].first_seen]
    cdef double total = 0
    cdef Py_ssize_t _unrolled
    if form.fan == 3:  # a slippery grid, where a list's length is hard to predict; the empty entry adds 0
        for _unrolled in range(3):
            total += outcome.count * worth(run, form, outcome)
            outcome = &run.seen[outcome.next_of_pair]
    elif not outcome.next_of_pair:
        return worth(run, form, outcome)
    while outcome != run.seen:
        total += outcome.count * worth(run, form, outcome)
        outcome = &run.seen[outcome.next_of_pair]
    return total / run.pairs[pair].count


cdef struct Draw:
    Py_ssize_t state
    Py_ssize_t action


cdef inline void draw_pairs(Run* run, Form form, Draw* drawn, Py_ssize_t n) noexcept nogil:
    """Pairs that were tried, at random. Drawn ahead of their backups, they come from memory all at once."""
    cdef uint64_t rng = run.progress.rng, word
    cdef bint untried_too = run.settings.bonus != 0
    cdef Py_ssize_t i = 0, first_seen
    while i < n:
        word = next_word(&rng)
        drawn[i].state = run.known[scale_bits(word >> 32, run.progress.n_known)]
        drawn[i].action = scale_bits(<uint32_t>word, form.width)
        first_seen = run.pairs[drawn[i].state * form.width + drawn[i].action].first_seen
        prefetch(run.seen + first_seen)
        prefetch(run.q + drawn[i].state * form.width)
        i += (first_seen != 0) | untried_too
    run.progress.rng = rng


cdef inline void dyna_q(Run* run, Form form, const Step* step) noexcept nogil:
    """Q-learning on the real step, and then on the model."""
    q_learning(run, form, step)
    remember(run, step)
    cdef int64_t left = run.settings.planning_steps, now = run.dice.first_step + step.tick
    # An expected backup has no noise to average away, so a step size that falls with the visits doesn't.
    cdef double rate = on_visit(&run.settings.learning_rate, run.dice.learning_rate[step.tick], 1)
    cdef double bonus = run.settings.bonus, target
    cdef Draw[DRAWS_AT_ONCE] drawn
    cdef Py_ssize_t i, n, pair
    while left:
        n = min(left, <int64_t>DRAWS_AT_ONCE)
        draw_pairs(run, form, drawn, n)
        for i in range(n):
            pair = drawn[i].state * form.width + drawn[i].action
            if run.pairs[pair].first_seen:
                target = expected_backup(run, form, pair)
            else:  # Dyna-Q+ supposes that an untried action stays put and pays nothing
                target = run.settings.gamma * best_value(run, form, drawn[i].state)
            if bonus:
                target += bonus * sqrt(<double>(now - run.pairs[pair].last_tried))
            if form.fan != 1 or target != run.q[pair]:  # without chance, most backups change nothing
                nudge(run, form, drawn[i].state, drawn[i].action, rate, target)
        left -= n


cdef inline void prioritized_sweeping(Run* run, Form form, const Step* step) noexcept nogil:
    """Back up the pairs whose values are furthest out of date, and tell their predecessors."""
    remember(run, step)
    cdef double change = fabs(expected_backup(run, form, step.pair) - run.q[step.pair]), before
    raise_priority(run, step.pair, change - run.pairs[step.pair].priority)
    cdef Py_ssize_t pair, state
    cdef const Seen* way_in
    cdef int64_t _planned
    for _planned in range(run.settings.planning_steps):
        if not run.progress.n_queued:
            return
        pair = pop_most_urgent(run)
        state = <uint32_t>pair // <uint32_t>form.width
        before = best_value(run, form, state)
        set_value(run, form, state, pair - state * form.width, expected_backup(run, form, pair))
        change = run.settings.gamma * fabs(best_value(run, form, state) - before)
        # Priorities add up, so that many changes below the threshold aren't lost.
        way_in = &run.seen[run.first_into[state]]
        while change > 0 and way_in != run.seen:
            raise_priority(run, way_in.pair, change * way_in.count / run.pairs[way_in.pair].count)
            way_in = &run.seen[way_in.next_into_state]


# The queue is a binary heap in which each pair knows its place, so that it is never there twice.

cdef inline void place(Run* run, Py_ssize_t position, Py_ssize_t pair) noexcept nogil:
    run.queue[position] = pair
    run.pairs[pair].place_in_queue = position


cdef inline void raise_priority(Run* run, Py_ssize_t pair, double amount) noexcept nogil:
    if not amount > 0:
        return
    run.pairs[pair].priority += amount
    cdef double priority = run.pairs[pair].priority
    cdef Py_ssize_t position = run.pairs[pair].place_in_queue
    if not position:
        if priority <= run.settings.threshold:
            return
        run.progress.n_queued += 1
        position = run.progress.n_queued
    while position > 1 and run.pairs[run.queue[position >> 1]].priority < priority:
        place(run, position, run.queue[position >> 1])
        position >>= 1
    place(run, position, pair)


cdef inline Py_ssize_t pop_most_urgent(Run* run) noexcept nogil:
    cdef Py_ssize_t top = run.queue[1], last = run.queue[run.progress.n_queued], position = 1, child = 2
    cdef Py_ssize_t n = run.progress.n_queued - 1
    while child <= n:
        child += run.pairs[run.queue[child + 1]].priority > run.pairs[run.queue[child]].priority
        if run.pairs[run.queue[child]].priority <= run.pairs[last].priority:
            break
        place(run, position, run.queue[child])
        position, child = child, 2 * child
    place(run, position, last)
    run.progress.n_queued = n
    run.pairs[top].place_in_queue, run.pairs[top].priority = 0, 0
    return top
