"""Class-balanced reservoir sampling."""

from libc.stdint cimport uint64_t
from libc.string cimport memcpy
from splitmix cimport next_below, next_uniform


cdef inline Py_ssize_t random_slot_of(
    Py_ssize_t code, const Py_ssize_t* slots, Py_ssize_t n, uint64_t* rng
) noexcept nogil:
    cdef Py_ssize_t slot = next_below(rng, n)
    while slots[slot] != code:
        slot = next_below(rng, n)
    return slot


def admit(
    const Py_ssize_t[::1] codes, Py_ssize_t[::1] slots, Py_ssize_t[::1] held, Py_ssize_t[::1] seen,
    uint64_t[::1] state, const unsigned char[:, ::1] rows, unsigned char[:, ::1] kept,
):
    """Copy into `kept` the rows that win a slot, as bytes.

    `slots` has each slot's class; `held` and `seen` count each class's rows in the memory, and ever offered.
    `state` is the number of slots filled, and the generator. All of it changes under the GIL, in one go:
    were a thread or Ctrl-C to part the counts from the slots, a search for a slot might never end.
    """
    cdef Py_ssize_t i, k, code, largest, slot, capacity = slots.shape[0]
    cdef uint64_t* rng = &state[1]
    if rows.shape[0] != codes.shape[0] or rows.shape[1] != kept.shape[1]:
        raise ValueError("the rows must be as wide as those in the memory, and have a class each")
    for i in range(codes.shape[0]):
        if not 0 <= codes[i] < held.shape[0]:
            raise ValueError(f"the memory takes class numbers from 0 to {held.shape[0] - 1}, not {codes[i]}")
    for i in range(codes.shape[0]):
        code, largest, slot = codes[i], 0, -1
        seen[code] += 1
        for k in range(held.shape[0]):
            if held[k] > held[largest]:
                largest = k
        if state[0] < <uint64_t>capacity:
            slot = state[0]
            state[0] += 1
            held[code] += 1
        elif held[code] + 1 < held[largest]:
            slot = random_slot_of(largest, &slots[0], capacity, rng)
            held[largest] -= 1
            held[code] += 1
        elif next_uniform(rng) * seen[code] < held[code]:
            slot = random_slot_of(code, &slots[0], capacity, rng)
        if slot >= 0:
            slots[slot] = code
            memcpy(&kept[slot, 0], &rows[i, 0], kept.shape[1])
