"""The fused loop, compiled once for each rule and each common shape of task."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int64_t

from compiler cimport avx2_void, flat_void, has_avx2
from fused_loop cimport LANES, run_alone, run_interleaved
from run cimport EXPECTED_SARSA, Q_LEARNING, SARSA, Form, Run, general_form

N_LANES = LANES


cdef inline void by_lanes(Run** runs, int n_runs, Form form, int64_t steps) noexcept nogil:
    if n_runs == 1:
        run_alone(runs[0], form, steps)
    else:
        run_interleaved(runs, form, steps)


cdef inline void by_rule(Run** runs, int n_runs, Form f, int64_t steps) noexcept nogil:
    if f.rule == Q_LEARNING:
        by_lanes(runs, n_runs, Form(Q_LEARNING, f.width, f.fan, f.cached, f.avx2), steps)
    elif f.rule == SARSA:
        by_lanes(runs, n_runs, Form(SARSA, f.width, f.fan, f.cached, f.avx2), steps)
    elif f.rule == EXPECTED_SARSA:
        by_lanes(runs, n_runs, Form(EXPECTED_SARSA, f.width, f.fan, f.cached, f.avx2), steps)
    else:
        run_alone(runs[0], f, steps)


cdef avx2_void run_cached_avx2(Run** runs, int n_runs, int rule, int64_t steps) noexcept nogil:
    cdef int fan = runs[0].model.fan
    if runs[0].n_actions == 6:
        by_rule(runs, n_runs, Form(rule, 6, fan, True, True), steps)
    elif fan == 1:
        by_rule(runs, n_runs, Form(rule, 4, 1, True, True), steps)
    else:
        by_rule(runs, n_runs, Form(rule, 4, fan, True, True), steps)


cdef flat_void run_cached(Run** runs, int n_runs, int rule, int64_t steps) noexcept nogil:
    by_rule(runs, n_runs, Form(rule, runs[0].n_actions, runs[0].model.fan, True, False), steps)


cdef flat_void run_general(Run* run, int rule, int64_t steps) noexcept nogil:
    if run.n_actions == 4:
        run_alone(run, Form(rule, 4, run.model.fan, False, False), steps)
    else:
        run_alone(run, general_form(run, rule), steps)


def interleaves(int rule, bint cached):
    return cached and rule in (Q_LEARNING, SARSA, EXPECTED_SARSA)


def advance(list learners, int64_t steps):
    """Take up to `steps` steps with one learner, or with N_LANES whose `lane_kind` is the same."""
    cdef Run* runs[LANES]
    cdef int n_runs = len(learners), rule = learners[0].rule, lane
    cdef bint cached = learners[0].cached
    for lane in range(n_runs):
        steps = learners[lane].make_room(steps)
        runs[lane] = <Run*>PyCapsule_GetPointer(learners[lane].capsule, "gymloom.Run")
    with nogil:
        if not cached:
            run_general(runs[0], rule, steps)
        elif has_avx2() and runs[0].n_actions in (4, 6):
            run_cached_avx2(runs, n_runs, rule, steps)
        else:
            run_cached(runs, n_runs, rule, steps)
