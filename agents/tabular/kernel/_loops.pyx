"""The fused loop, compiled once for each rule and each common shape of task."""

from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.stdint cimport int64_t

from compiler cimport avx2_void, cloned_void, has_avx2
from fused_loop cimport LANES, run_lanes
from run cimport EXPECTED_SARSA, Q_LEARNING, SARSA, Form, Run, general_form

N_LANES = LANES

cdef enum:
    FITS_IN_CACHE = 200_000  # states; past this it is memory that a step waits for, and the other loops prefetch


cdef inline void by_lanes(Run** runs, int n_runs, Form form, int64_t steps) noexcept nogil:
    if n_runs == 1:
        run_lanes(runs, 1, form, steps)
    else:
        run_lanes(runs, LANES, form, steps)


cdef inline void by_rule(Run** runs, int n_runs, Form f, int64_t steps) noexcept nogil:
    if f.rule == Q_LEARNING:
        by_lanes(runs, n_runs, Form(Q_LEARNING, f.width, f.fan, f.cached, f.avx2), steps)
    elif f.rule == SARSA:
        by_lanes(runs, n_runs, Form(SARSA, f.width, f.fan, f.cached, f.avx2), steps)
    elif f.rule == EXPECTED_SARSA:
        by_lanes(runs, n_runs, Form(EXPECTED_SARSA, f.width, f.fan, f.cached, f.avx2), steps)
    else:
        run_lanes(runs, 1, f, steps)


cdef avx2_void run_cached_avx2(Run** runs, int n_runs, int rule, int64_t steps) noexcept nogil:
    cdef int fan = runs[0].model.fan
    if runs[0].n_actions == 6 and fan == 1:
        by_rule(runs, n_runs, Form(rule, 6, 1, True, True), steps)
    elif runs[0].n_actions == 6:
        by_rule(runs, n_runs, Form(rule, 6, fan, True, True), steps)
    elif fan == 1:
        by_rule(runs, n_runs, Form(rule, 4, 1, True, True), steps)
    elif fan == 3:
        by_rule(runs, n_runs, Form(rule, 4, 3, True, True), steps)
    else:
        by_rule(runs, n_runs, Form(rule, 4, 0, True, True), steps)


cdef cloned_void run_cached(Run** runs, int n_runs, int rule, int64_t steps) noexcept nogil:
    by_rule(runs, n_runs, Form(rule, runs[0].n_actions, runs[0].model.fan, True, False), steps)


cdef cloned_void run_general(Run* run, int rule, int64_t steps) noexcept nogil:
    if run.n_actions == 4:
        run_lanes(&run, 1, Form(rule, 4, run.model.fan, False, False), steps)
    elif run.n_actions == 6:
        run_lanes(&run, 1, Form(rule, 6, run.model.fan, False, False), steps)
    else:
        run_lanes(&run, 1, general_form(run, rule), steps)


def interleaves(int rule, bint cached):
    return cached and rule in (Q_LEARNING, SARSA, EXPECTED_SARSA)


def advance(list learners, int64_t steps):
    """Take up to `steps` steps with one learner, or with N_LANES that have one rule and one `shape_of_task`."""
    cdef Run* runs[LANES]
    cdef int n_runs = len(learners), rule = learners[0].rule, lane
    cdef bint cached = learners[0].cached
    for lane in range(n_runs):
        steps = learners[lane].make_room(steps)
        runs[lane] = <Run*>PyCapsule_GetPointer(learners[lane].capsule, "gymloom.Run")
    with nogil:
        if not cached:
            run_general(runs[0], rule, steps)
        elif has_avx2() and runs[0].n_actions in (4, 6) and runs[0].n_states <= FITS_IN_CACHE:
            run_cached_avx2(runs, n_runs, rule, steps)
        else:
            run_cached(runs, n_runs, rule, steps)
