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
    cdef double surprise = step.reward - outcome.reward
    outcome.reward += surprise / outcome.count
    outcome.reward_variance += (surprise * (step.reward - outcome.reward) - outcome.reward_variance) / outcome.count


cdef inline void fade(Run* run, PairModel* pair, double share) noexcept nogil:
    cdef int32_t entry = pair.first_seen
    pair.count *= share
    while entry:
        # Zero at last, because arithmetic on subnormal numbers is slow.
        run.seen[entry].count = run.seen[entry].count * share if run.seen[entry].count > 1e-12 else 0
        entry = run.seen[entry].next_of_pair


cdef inline const Seen* recall(const Run* run, Py_ssize_t pair, double uniform) noexcept nogil:
    """An outcome of a tried pair, each as often as it was seen."""
    cdef const Seen* outcome = &run.seen[run.pairs[pair].first_seen]
    cdef double left = uniform * run.pairs[pair].count
    while outcome.next_of_pair and left >= outcome.count:
        left -= outcome.count
        outcome = &run.seen[outcome.next_of_pair]
    return outcome
