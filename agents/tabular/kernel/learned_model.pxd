# What model-based agents remember: for each pair, how often each outcome followed and what it paid.

from libc.stdint cimport int32_t

from run cimport PairModel, Run, Seen, Step


cdef inline void know_state(Run* run, Py_ssize_t state) noexcept nogil:
    """List a state among those that the agent has acted in. Call it before the state's first outcome."""
    cdef Py_ssize_t pair
    for pair in range(state * run.n_actions, (state + 1) * run.n_actions):
        if run.pairs[pair].first_seen:
            return
    run.known[run.progress.n_known] = state
    run.progress.n_known += 1


cdef inline Seen* find_outcome(Run* run, Py_ssize_t pair, int32_t next_state) noexcept nogil:
    """The entry for this outcome, added if it is new. `next_state` is complemented after termination."""
    cdef int32_t entry = run.pairs[pair].first_seen
    while entry:
        if run.seen[entry].next_state == next_state:
            return &run.seen[entry]
        entry = run.seen[entry].next_of_pair
    know_state(run, pair // run.n_actions)
    run.progress.n_seen += 1
    entry = run.progress.n_seen
    run.seen[entry] = Seen(pair, next_state, run.pairs[pair].first_seen, 0, 0, 0, 0, 0)
    run.pairs[pair].first_seen = entry
    if next_state >= 0:
        run.seen[entry].next_into_state = run.first_into[next_state]
        run.first_into[next_state] = entry
    return &run.seen[entry]


cdef inline void remember(Run* run, const Step* step) noexcept nogil:
    cdef PairModel* pair = &run.pairs[step.pair]
    cdef Seen* outcome = find_outcome(run, step.pair, ~step.next_state if step.terminated else step.next_state)
    if pair.count + 1 > run.settings.model_window:
        fade(run, pair, (run.settings.model_window - 1) / pair.count)
    pair.count += 1
    pair.last_tried = run.dice.first_step + step.tick
    outcome.count += 1
    if outcome.count < pair.count:
        notice_change(run, step.pair, outcome)
    cdef double surprise = step.reward - outcome.reward
    outcome.reward += surprise / outcome.count
    outcome.reward_variance += (surprise * (step.reward - outcome.reward) - outcome.reward_variance) / outcome.count


cdef inline void notice_change(Run* run, Py_ssize_t index, Seen* outcome) noexcept nogil:
    """A streak of one outcome that the model gave a chance in a billion means that the task has changed."""
    cdef PairModel* pair = &run.pairs[index]
    cdef bint goes_on = pair.streak_state == outcome.next_state
    pair.streak_state = outcome.next_state
    pair.streak_length = 1 + goes_on * pair.streak_length
    pair.streak_chance = (pair.streak_chance if pair.streak_length > 1 else 1) * outcome.count / pair.count
    if pair.streak_chance < 1e-9:
        fade(run, pair, 0)
        pair.count = outcome.count = run.visits[index] = pair.streak_length
        pair.streak_length = 0


cdef inline void fade(Run* run, PairModel* pair, double share) noexcept nogil:
    cdef int32_t entry = pair.first_seen
    pair.count *= share
    while entry:
        # Zero at last, because arithmetic on subnormal numbers is slow.
        run.seen[entry].count = run.seen[entry].count * share if run.seen[entry].count > 1e-12 else 0
        entry = run.seen[entry].next_of_pair
