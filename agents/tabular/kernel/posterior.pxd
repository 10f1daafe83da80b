# Posterior sampling (Strens, 2000; Osband, Russo and Van Roy, 2013): draw an MDP, solve it, follow its policy.
#
# A pair's outcomes get Dirichlet weights from their counts. The prior is one imagined outcome, drawn afresh
# each time, with a weight of its own. So a draw costs as much as the outcomes seen, not states² × actions.

from libc.math cimport fabs, log, pow, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t

from choice cimport best_value, larger
from learned_model cimport remember
from run cimport Form, Imagined, Run, Seen, Step
from splitmix cimport next_below, next_normal, next_uniform


cdef inline double next_gamma(uint64_t* rng, double shape) noexcept nogil:
    """Marsaglia and Tsang's method."""
    cdef double boost = pow(1 - next_uniform(rng), 1 / shape) if shape < 1 else 1
    cdef double d = shape + (shape < 1) - 1.0 / 3, x, v, u
    while True:
        x = next_normal(rng)
        v = 1 + x / sqrt(9 * d)
        v = v * v * v
        u = 1 - next_uniform(rng)
        if v > 0 and (u < 1 - 0.0331 * x * x * x * x or log(u) < x * x / 2 + d * (1 - v + log(v))):
            return boost * d * v


cdef inline void draw_pair(Run* run, Py_ssize_t pair) noexcept nogil:
    cdef uint64_t* rng = &run.progress.rng
    cdef int32_t first = run.pairs[pair].first_seen
    cdef double prior = next_gamma(rng, run.settings.prior_strength) if first else 1, total = prior
    cdef double reward = prior * run.settings.reward_scale * next_normal(rng)
    cdef Seen* outcome = &run.seen[first]
    while outcome != run.seen:
        outcome.sampled_chance = next_gamma(rng, outcome.count) if outcome.count > 0 else 0
        total += outcome.sampled_chance
        reward += outcome.sampled_chance * outcome.reward
        if outcome.reward_variance > 0 and outcome.count > 0:
            reward += outcome.sampled_chance * sqrt(outcome.reward_variance / outcome.count) * next_normal(rng)
        outcome = &run.seen[outcome.next_of_pair]
    outcome = &run.seen[first]
    while outcome != run.seen:
        outcome.sampled_chance *= (outcome.next_state >= 0) * run.settings.gamma / total
        outcome = &run.seen[outcome.next_of_pair]
    # Half of the imagined outcomes end the episode, and half lead to any known state.
    cdef Py_ssize_t drawn = next_below(rng, 2 * run.progress.n_known)
    cdef double chance = (drawn & 1) * run.settings.gamma * prior / total
    run.imagined[pair] = Imagined(reward / total, chance, run.known[drawn >> 1], run.pairs[pair].count)


cdef inline double sweep_sample(Run* run, Form form) noexcept nogil:
    """One sweep of value iteration, latest states first. Returns the largest change."""
    cdef double* values = run.sampled_values
    cdef double largest = 0, value
    cdef const Seen* outcome
    cdef Py_ssize_t i, state, pair
    for i in reversed(range(run.progress.n_known)):
        state = run.known[i]
        for pair in range(state * form.width, (state + 1) * form.width):
            value = run.imagined[pair].reward + run.imagined[pair].chance * values[run.imagined[pair].next_state]
            outcome = &run.seen[run.pairs[pair].first_seen]
            while outcome != run.seen:
                value += outcome.sampled_chance * values[max(outcome.next_state, 0)]
                outcome = &run.seen[outcome.next_of_pair]
            run.q[pair] = value
        value = best_value(run, form, state)
        largest = larger(fabs(value - values[state]), largest)
        values[state] = value
    return largest


cdef inline void posterior_sampling(Run* run, Form form, const Step* step) noexcept nogil:
    remember(run, step)
    run.progress.sample_age += 1
    # A drawn policy may go round in circles. So it is also dropped after the discount's horizon, and once
    # the evidence on one pair has doubled since the draw (Ouyang, Gagrani, Nayyar and Jain, 2017).
    cdef double horizon = 1 / (1 - run.settings.gamma)
    cdef bint outdated = run.pairs[step.pair].count > 2 * run.imagined[step.pair].count + 1
    if not (step.last or outdated or run.progress.sample_age >= horizon):
        return
    run.progress.sample_age = 0
    cdef Py_ssize_t i, action
    for i in range(run.progress.n_known):
        for action in range(form.width):
            draw_pair(run, run.known[i] * form.width + action)
    cdef int64_t _sweep
    for _sweep in range(<int64_t>min(4 * horizon, 10000)):
        if sweep_sample(run, form) < 1e-3 * run.settings.reward_scale:
            break
