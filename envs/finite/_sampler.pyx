"""Draws starts and steps from a finite MDP, for one copy or for many."""

from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from outcomes cimport Dynamics, Outcome, draw_outcome, draw_start, state_after
from splitmix cimport next_word

from operator import index

import numpy as np

cdef extern from "numpy/random/bitgen.h":
    ctypedef struct bitgen_t:
        void* state
        uint64_t (*next_uint64)(void* state) noexcept nogil

OUTCOME = np.dtype([("reward", "f8"), ("next_state", "i4"), ("threshold", "u4")])
cdef double TWO_TO_32 = 4294967296.0


cdef uint64_t word_from(rng) except? 0:
    # Looked up at each draw: a seeded reset replaces the generator, and a kept pointer would dangle.
    bit_generator = rng.bit_generator
    cdef bitgen_t* bits = <bitgen_t*>PyCapsule_GetPointer(bit_generator.capsule, "BitGenerator")
    return bits.next_uint64(bits.state)


cdef inline void set_thresholds(Outcome* slots, const double* probabilities, Py_ssize_t n) noexcept nogil:
    cdef double total = 0
    cdef Py_ssize_t i
    for i in range(n - 1):
        total += probabilities[i]
        slots[i].threshold = <uint32_t><int64_t>min(max(total * TWO_TO_32 - 1, 0), TWO_TO_32 - 1)
    slots[n - 1].threshold = 0xFFFFFFFFU


cdef class Sampler:
    cdef Dynamics model
    cdef Outcome[::1] outcomes, starts
    cdef const int64_t[::1] offsets

    def __cinit__(self, mdp):
        self.offsets = mdp.offsets
        self.model.offsets = &self.offsets[0]
        self.model.n_states, self.model.n_actions = mdp.n_states, mdp.n_actions
        self.model.fan = 1 if mdp.max_outcomes == 1 else 3 if mdp.max_outcomes <= 3 else 0
        self.pack_outcomes(mdp.probabilities, mdp.next_states, mdp.rewards, mdp.terminated.view(np.uint8))
        self.pack_starts(mdp.start)

    cdef pack_outcomes(
        self,
        const double[::1] probabilities,
        const int32_t[::1] next_states,
        const double[::1] rewards,
        const uint8_t[::1] terminated,
    ):
        cdef Py_ssize_t n_pairs = self.offsets.shape[0] - 1, fan = self.model.fan, pair, first, n, i
        cdef Outcome* slots
        self.outcomes = np.empty(fan * n_pairs if fan else rewards.shape[0], OUTCOME)
        self.model.outcomes = &self.outcomes[0]
        with nogil:
            for pair in range(n_pairs):
                first = self.offsets[pair]
                n = self.offsets[pair + 1] - first
                slots = &self.outcomes[fan * pair if fan else first]
                for i in range(n):
                    slots[i].reward = rewards[first + i]
                    slots[i].next_state = next_states[first + i] ^ -<int32_t>terminated[first + i]
                set_thresholds(slots, &probabilities[first], n)
                for i in range(n, fan):
                    slots[i] = slots[n - 1]

    cdef pack_starts(self, distribution):
        states = np.flatnonzero(distribution)
        cdef const double[::1] probabilities = distribution[states]
        starts = np.zeros(len(states), OUTCOME)
        starts["next_state"] = states
        self.starts = starts
        self.model.starts, self.model.n_starts = &self.starts[0], len(states)
        self.model.even_starts = np.ptp(probabilities) == 0
        set_thresholds(&self.starts[0], &probabilities[0], len(states))

    @property
    def capsule(self):
        """The Dynamics struct, for another kernel. It lives as long as this sampler."""
        return PyCapsule_New(&self.model, "gymloom.Dynamics", NULL)

    cdef refuse(self, action):
        raise ValueError(f"action {action!r} is not a whole number from 0 to {self.model.n_actions - 1}")

    def start(self, rng):
        return draw_start(&self.model, word_from(rng) >> 32 if self.model.n_starts > 1 else 0)

    def step(self, Py_ssize_t state, action, rng):
        """Return the next state, the reward and whether the episode terminates."""
        cdef Py_ssize_t chosen = -1
        try:
            chosen = action if type(action) is int else index(action)
        except (TypeError, OverflowError):
            pass
        if not 0 <= chosen < self.model.n_actions:
            self.refuse(action)
        if not 0 <= state < self.model.n_states:
            raise ValueError(f"state {state} is not between 0 and {self.model.n_states - 1}")
        cdef uint32_t luck = 0 if self.model.fan == 1 else word_from(rng) >> 32
        cdef const Outcome* outcome = draw_outcome(
            &self.model, self.model.fan, state * self.model.n_actions + chosen, luck
        )
        return state_after(outcome), outcome.reward, outcome.next_state < 0

    def start_many(self, int64_t[:, ::1] copies, const uint8_t[::1] which, rng):
        """Begin a new episode in the copies that `which` marks. A copy is a row of (state, elapsed)."""
        cdef uint64_t words = word_from(rng)
        cdef Py_ssize_t i
        for i in range(copies.shape[0]):
            if which[i]:
                copies[i, 0] = draw_start(&self.model, next_word(&words) >> 32)
                copies[i, 1] = 0

    def step_many(self, int64_t[:, ::1] copies, const int64_t[::1] actions, int64_t limit, rng):
        """Step each copy, or restart one whose episode ended at the last call, which elapsed < 0 marks."""
        cdef Py_ssize_t n = copies.shape[0], i
        cdef Dynamics model = self.model
        arrays = np.empty(n, np.int64), np.zeros(n), np.zeros(n, np.bool_), np.zeros(n, np.bool_)
        cdef int64_t[::1] states = arrays[0]
        cdef double[::1] rewards = arrays[1]
        cdef uint8_t[::1] terminated = arrays[2], truncated = arrays[3]
        # After the allocations, which can let another thread step these copies.
        for i in range(n):
            if <uint64_t>actions[i] >= <uint64_t>model.n_actions and copies[i, 1] >= 0:
                self.refuse(actions[i])
        cdef uint64_t words = word_from(rng)
        cdef uint32_t luck
        cdef int64_t* copy
        cdef const Outcome* outcome
        for i in range(n):
            copy = &copies[i, 0]
            luck = next_word(&words) >> 32
            if copy[1] < 0:
                copy[0], copy[1] = draw_start(&model, luck), 0
            else:
                outcome = draw_outcome(&model, model.fan, copy[0] * model.n_actions + actions[i], luck)
                copy[0], copy[1] = state_after(outcome), copy[1] + 1
                rewards[i] = outcome.reward
                terminated[i], truncated[i] = outcome.next_state < 0, copy[1] >= limit
                if outcome.next_state < 0 or copy[1] >= limit:
                    copy[1] = -1
            states[i] = copy[0]
        return arrays
