# A finite MDP laid out for sampling. Environments and the agents' compiled loop draw from it alike.

from libc.stdint cimport int32_t, int64_t, uint32_t

from splitmix cimport scale_bits

cdef struct Outcome:
    double reward
    int32_t next_state  # its bitwise complement, which is negative, if the episode terminates
    uint32_t threshold  # cumulative probability, in units of 2**-32, less one

cdef struct Dynamics:
    const Outcome* outcomes
    const int64_t* offsets
    const Outcome* starts
    Py_ssize_t n_starts
    bint even_starts
    Py_ssize_t n_states
    Py_ssize_t n_actions
    int fan  # 1 or 3 if every pair has that many slots, so that `offsets` isn't needed; otherwise 0


cdef inline const Outcome* search(const Outcome* first, Py_ssize_t n, uint32_t luck) noexcept nogil:
    """The first of n outcomes whose threshold reaches `luck`."""
    cdef Py_ssize_t half
    while n > 1:
        half = n >> 1
        first += half * (luck > first[half - 1].threshold)
        n -= half
    return first


cdef inline const Outcome* draw_outcome(
    const Dynamics* model, int fan, Py_ssize_t pair, uint32_t luck
) noexcept nogil:
    """What follows a state-action pair. `fan` is the model's, passed so that it can be a constant."""
    cdef const Outcome* first
    if fan == 1:
        return model.outcomes + pair
    if fan == 3:
        first = model.outcomes + 3 * pair
        return first + (luck > first[0].threshold) + (luck > first[1].threshold)
    return search(model.outcomes + model.offsets[pair], model.offsets[pair + 1] - model.offsets[pair], luck)


cdef inline Py_ssize_t draw_start(const Dynamics* model, uint32_t luck) noexcept nogil:
    if model.even_starts:
        return model.starts[scale_bits(luck, model.n_starts)].next_state
    return search(model.starts, model.n_starts, luck).next_state


cdef inline Py_ssize_t state_after(const Outcome* outcome) noexcept nogil:
    cdef Py_ssize_t coded = outcome.next_state
    return coded ^ -<Py_ssize_t>(coded < 0)
