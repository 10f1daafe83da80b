# Rules that hold on to earlier visits. A truncated episode bootstraps from its next state, as one step does.
# Sutton and Barto, sections 5.4, 7.2, 12.7 and 12.10.

from libc.stdint cimport uint64_t

from choice cimport best_value, nudge, step_size
from one_step cimport chosen_future, greedy_future
from run cimport Form, Held, Run, Step


cdef inline void hold(Run* run, const Step* step, double weight) noexcept nogil:
    run.held[run.progress.n_held] = Held(step.pair, step_size(run, step.pair, step.tick), weight, 0)
    run.progress.n_held += 1


cdef inline void add_reward(Held* visit, double reward, double gamma) noexcept nogil:
    visit.reward += visit.weight * reward
    visit.weight *= gamma


cdef inline double settle(Run* run, Form form, const Held* visit, double future) noexcept nogil:
    """Move a held pair towards its return G, and give G."""
    cdef double target = visit.reward + visit.weight * future
    cdef Py_ssize_t state = <uint64_t>visit.pair // form.width
    nudge(run, form, state, visit.pair - state * form.width, visit.step_size, target)
    return target


cdef inline void n_step_sarsa(Run* run, Form form, const Step* step) noexcept nogil:
    """G = r₁ + γ r₂ + … + γⁿ⁻¹ rₙ + γⁿ Q(sₙ, aₙ)"""
    hold(run, step, 1)
    cdef Py_ssize_t n = run.progress.n_held, i
    cdef Py_ssize_t due = n if step.last else max(n - run.settings.n_steps + 1, 0)
    cdef double future = chosen_future(run, form, step)
    cdef Held visit
    for i in range(n):
        visit = run.held[i]
        add_reward(&visit, step.reward, run.settings.gamma)
        if i < due:
            settle(run, form, &visit, future)
        else:
            run.held[i - due] = visit
    run.progress.n_held = n - due


cdef inline void monte_carlo(Run* run, Form form, const Step* step) noexcept nogil:
    """At the episode's end, each pair moves towards the return that followed its first visit."""
    # An entry sums the rewards up to the next first visit, so memory doesn't grow with the episode.
    if not run.is_held[step.pair]:
        run.is_held[step.pair] = True
        hold(run, step, 1)
    add_reward(&run.held[run.progress.n_held - 1], step.reward, run.settings.gamma)
    if not step.last:
        return
    cdef double future = chosen_future(run, form, step)
    cdef Py_ssize_t i
    for i in reversed(range(run.progress.n_held)):
        future = settle(run, form, &run.held[i], future)
    drop_held(run)


cdef inline void drop_held(Run* run) noexcept nogil:
    cdef Py_ssize_t i
    if run.is_held != NULL:
        for i in range(run.progress.n_held):
            run.is_held[run.held[i].pair] = False
    run.progress.n_held = 0


cdef inline void follow_traces(Run* run, const Step* step, double future) noexcept nogil:
    """Q += α δ e for each live trace e, which then fades by γλ. A visit replaces its pair's trace with 1."""
    cdef double faintest = 1e-4, fading = run.settings.gamma * run.settings.trace_decay
    cdef double error = step.reward + run.settings.gamma * future - run.q[step.pair]
    cdef Py_ssize_t kept = 0, pair = step.pair, i
    cdef double* q = run.q
    cdef Held* traces = run.held
    cdef Held trace
    for i in range(run.progress.n_held):
        trace = traces[i]
        if trace.pair != pair:
            q[trace.pair] += trace.step_size * trace.weight * error
            trace.weight *= fading
            traces[kept] = trace
            kept += trace.weight >= faintest
    q[pair] += step_size(run, pair, step.tick) * error
    run.progress.n_held = 0 if step.last else kept
    if not step.last and fading >= faintest:
        hold(run, step, fading)


cdef inline void sarsa_lambda(Run* run, Form form, const Step* step) noexcept nogil:
    follow_traces(run, step, chosen_future(run, form, step))


cdef inline void q_lambda(Run* run, Form form, const Step* step) noexcept nogil:
    """Watkins's Q(λ): what follows an exploratory action says nothing about the greedy policy before it."""
    run.progress.n_held *= run.q[step.pair] >= best_value(run, form, step.state)
    follow_traces(run, step, greedy_future(run, form, step))
