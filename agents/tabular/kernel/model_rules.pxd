# Rules that plan with the learned model. Sutton and Barto, sections 8.2 to 8.4.

from libc.math cimport fabs, sqrt
from libc.stdint cimport int64_t, uint32_t, uint64_t

from choice cimport best_future, best_value, larger, nudge, set_value
from dice cimport on_visit
from learned_model cimport recall, remember
from one_step cimport q_learning
from run cimport Form, Run, Seen, Step
from splitmix cimport next_word, scale_bits

cdef enum:
    REPLAYS_AT_ONCE = 16

cdef struct Replay:
    Py_ssize_t state
    Py_ssize_t action
    Py_ssize_t next_state
    double reward
    double step_size


cdef inline double future(const Run* run, Form form, Py_ssize_t next_state) noexcept nogil:
    """max Q(s', ·) for a state as the model codes it."""
    return best_future(run, form, next_state, next_state < 0)


cdef inline void dyna_q(Run* run, Form form, const Step* step) noexcept nogil:
    """Q-learning on the real step, and then on steps that the model makes up."""
    q_learning(run, form, step)
    remember(run, step)
    cdef Replay replays[REPLAYS_AT_ONCE]
    cdef int64_t left = run.settings.planning_steps, n, i
    cdef double target
    while left:
        n = min(left, REPLAYS_AT_ONCE)
        draw_replays(run, form, step.tick, replays, n)
        for i in range(n):
            target = replays[i].reward + run.settings.gamma * future(run, form, replays[i].next_state)
            nudge(run, form, replays[i].state, replays[i].action, replays[i].step_size, target)
        left -= n


cdef inline void draw_replays(Run* run, Form form, Py_ssize_t tick, Replay* replays, int64_t n) noexcept nogil:
    """Made-up steps from pairs that were tried. They don't depend on the values, so many are drawn at once."""
    cdef uint64_t rng = run.progress.rng, word
    cdef uint32_t drawn
    cdef Py_ssize_t state, action, pair, next_state
    cdef double reward, rate
    cdef const Seen* outcome
    while n:
        word = next_word(&rng)
        drawn = scale_bits(word >> 32, run.progress.n_known * form.width)
        state, action = run.known[drawn // <uint32_t>form.width], drawn % <uint32_t>form.width
        pair = state * form.width + action
        if run.pairs[pair].first_seen:
            outcome = recall(run, pair, <uint32_t>word / 4294967296.0)
            reward, next_state = outcome.reward, outcome.next_state
        elif run.settings.bonus:  # Dyna-Q+ supposes that an untried action stays put and pays nothing
            reward, next_state = 0, state
        else:
            continue
        if run.settings.bonus:
            reward += run.settings.bonus * sqrt(<double>(run.dice.first_step + tick - run.pairs[pair].last_tried))
        rate = on_visit(&run.settings.learning_rate, run.dice.learning_rate[tick], larger(run.visits[pair], 1))
        replays[0] = Replay(state, action, next_state, reward, rate)
        replays += 1
        n -= 1
    run.progress.rng = rng


cdef inline double expected_backup(const Run* run, Form form, Py_ssize_t pair) noexcept nogil:
    """Σ p(s', r | s, a) (r + γ max Q(s', ·))"""
    cdef const Seen* outcome = &run.seen[run.pairs[pair].first_seen]
    cdef double total = 0, worth
    while outcome != run.seen:
        worth = outcome.reward + run.settings.gamma * future(run, form, outcome.next_state)
        total += outcome.count / run.pairs[pair].count * worth
        outcome = &run.seen[outcome.next_of_pair]
    return total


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
