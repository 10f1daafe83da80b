# What an agent does with one step, whether a model or an environment gave it.

from libc.stdint cimport int64_t
from libc.string cimport memset

from compiler cimport rarely
from model_rules cimport dyna_q, prioritized_sweeping
from multi_step cimport monte_carlo, n_step_sarsa, q_lambda, sarsa_lambda
from one_step cimport double_q, expected_sarsa, q_learning, sarsa
from posterior cimport posterior_sampling
from run cimport (
    CURVE_POINTS,
    DOUBLE_Q,
    DYNA_Q,
    EXPECTED_SARSA,
    MONTE_CARLO,
    N_STEP_SARSA,
    POSTERIOR_SAMPLING,
    PRIORITIZED_SWEEPING,
    Q_LAMBDA,
    Q_LEARNING,
    SARSA,
    SARSA_LAMBDA,
    Form,
    Run,
    Step,
)


cdef inline void count_visit(Run* run, Form form, Py_ssize_t pair) noexcept nogil:
    if form.rule != MONTE_CARLO or not run.is_held[pair]:  # Monte Carlo learns from first visits alone
        run.visits[pair] += 1


cdef inline void update(Run* run, Form form, const Step* step) noexcept nogil:
    if form.rule == Q_LEARNING:
        q_learning(run, form, step)
    elif form.rule == SARSA:
        sarsa(run, form, step)
    elif form.rule == EXPECTED_SARSA:
        expected_sarsa(run, form, step)
    elif form.rule == DOUBLE_Q:
        double_q(run, form, step)
    elif form.rule == N_STEP_SARSA:
        n_step_sarsa(run, form, step)
    elif form.rule == MONTE_CARLO:
        monte_carlo(run, form, step)
    elif form.rule == SARSA_LAMBDA:
        sarsa_lambda(run, form, step)
    elif form.rule == Q_LAMBDA:
        q_lambda(run, form, step)
    elif form.rule == DYNA_Q:
        dyna_q(run, form, step)
    elif form.rule == PRIORITIZED_SWEEPING:
        prioritized_sweeping(run, form, step)
    elif form.rule == POSTERIOR_SAMPLING:
        posterior_sampling(run, form, step)


cdef inline void end_episode(Run* run, int64_t now) noexcept nogil:
    """Add the episode to the curve, whose points are sums of (return, length). A full curve is halved."""
    cdef Py_ssize_t point = run.progress.episodes >> run.progress.curve_shift, i
    if rarely(point == CURVE_POINTS):
        for i in range(CURVE_POINTS):
            run.curve[i] = run.curve[2 * i - (i & 1)] + run.curve[2 * i - (i & 1) + 2]
        memset(run.curve + CURVE_POINTS, 0, CURVE_POINTS * sizeof(double))
        run.progress.curve_shift += 1
        point >>= 1
    run.curve[2 * point] += run.progress.episode_return
    run.curve[2 * point + 1] += now - run.progress.episode_start
    run.progress.episodes += 1
    run.progress.episode_start, run.progress.episode_return = now, 0
    run.progress.state = run.progress.action = -1
