# The one-step rules: each moves Q(s, a) towards r + γ × (what the next state is worth).
# Sutton and Barto, Reinforcement Learning: An Introduction, sections 6.4 to 6.7.

from libc.stdint cimport uint32_t, uint64_t

from choice cimport best_future, expected_value, greedy_action, legal_in, nudge, set_value, step_size
from run cimport Form, Run, Step
from splitmix cimport next_word


cdef inline void learn_from(Run* run, Form form, const Step* step, double future) noexcept nogil:
    cdef double target = step.reward + run.settings.gamma * future
    nudge(run, form, step.state, step.action, step_size(run, step.pair, step.tick), target)


cdef inline double greedy_future(const Run* run, Form form, const Step* step) noexcept nogil:
    return best_future(run, form, step.next_state, step.terminated)


cdef inline double chosen_future(const Run* run, Form form, const Step* step) noexcept nogil:
    """Q(s', a')"""
    return 0 if step.terminated else run.q[step.next_state * form.width + step.next_action]


cdef inline void q_learning(Run* run, Form form, const Step* step) noexcept nogil:
    learn_from(run, form, step, greedy_future(run, form, step))


cdef inline void sarsa(Run* run, Form form, const Step* step) noexcept nogil:
    learn_from(run, form, step, chosen_future(run, form, step))


cdef inline void expected_sarsa(Run* run, Form form, const Step* step) noexcept nogil:
    cdef double future = 0 if step.terminated else expected_value(run, form, step.next_state, step.tick + 1)
    learn_from(run, form, step, future)


cdef inline void double_q(Run* run, Form form, const Step* step) noexcept nogil:
    """A coin picks the table that learns. It names the next action, and the other table values it."""
    cdef uint64_t word = next_word(&run.progress.rng)
    cdef Py_ssize_t size = run.n_states * form.width, row = step.next_state * form.width
    cdef double* learner = run.twins + size * (word >> 63)
    cdef const double* judge = run.twins + size * (1 - (word >> 63))
    cdef double target = step.reward
    if not step.terminated:
        row += greedy_action(learner + row, legal_in(run, form, step.next_state), form.width, <uint32_t>word)
        target += run.settings.gamma * judge[row]
    learner[step.pair] += step_size(run, step.pair, step.tick) * (target - learner[step.pair])
    set_value(run, form, step.state, step.action, (learner[step.pair] + judge[step.pair]) / 2)
