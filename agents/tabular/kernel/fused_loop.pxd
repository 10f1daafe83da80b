# The loop over a finite model: choice, outcome and update with no Python between them.
#
# One step is a chain of loads, each waiting for the last, so a processor is mostly idle in it.
# Taking turns among independent agents fills those gaps.

from libc.stdint cimport int64_t

from choice cimport choose
from compiler cimport rarely
from dice cimport roll
from experience cimport count_visit, end_episode, update
from outcomes cimport Outcome, draw_outcome, draw_start, state_after
from run cimport BLOCK, Form, Run, Step, is_on_policy
from splitmix cimport word_at

cdef enum:
    LANES = 4

# The part of Progress that changes at every step, held where the compiler can keep it in registers.
cdef struct Cursor:
    Py_ssize_t state
    Py_ssize_t action
    int64_t last_tick  # when the time limit falls
    double episode_return


cdef inline Py_ssize_t next_start(const Run* run) noexcept nogil:
    if run.model.n_starts == 1:
        return run.model.starts.next_state
    return draw_start(&run.model, word_at(run.progress.start_key, run.progress.episodes) >> 32)


cdef inline bint take_step(Run* run, Form form, Cursor* at, int tick) noexcept nogil:
    """Returns whether the run has finished its last episode."""
    cdef Step step
    step.tick, step.state, step.action = tick, at.state, at.action
    if not is_on_policy(form.rule) or rarely(step.action < 0):
        step.action = choose(run, form, step.state, tick)
    step.pair = step.state * form.width + step.action

    cdef const Outcome* outcome = draw_outcome(&run.model, form.fan, step.pair, run.dice.luck[tick])
    step.reward, step.next_state = outcome.reward, state_after(outcome)
    step.terminated = rarely(outcome.next_state < 0)
    step.last = step.terminated or rarely(tick >= at.last_tick)
    step.next_action = -1
    if is_on_policy(form.rule) and not step.terminated:
        step.next_action = choose(run, form, step.next_state, tick + 1)

    count_visit(run, form, step.pair)
    update(run, form, &step)

    at.state, at.action = step.next_state, step.next_action
    at.episode_return += step.reward
    if not step.last:
        return False
    end_episode(run, at.episode_return, run.dice.first_step + tick + 1)
    at[0] = Cursor(next_start(run), -1, tick + run.step_limit, 0)
    return run.progress.episodes >= run.stop_episode


cdef inline Cursor open_block(Run* run, Form form, int n) noexcept nogil:
    roll(run, form, n)
    cdef int64_t last_tick = run.progress.episode_start + run.step_limit - run.progress.steps - 1
    return Cursor(run.progress.state, run.progress.action, last_tick, run.progress.episode_return)


cdef inline void close_block(Run* run, Cursor at, int n_taken) noexcept nogil:
    run.progress.steps += n_taken
    run.progress.state, run.progress.action = at.state, at.action
    run.progress.episode_return = at.episode_return


cdef inline void run_alone(Run* run, Form form, int64_t steps) noexcept nogil:
    cdef Cursor at
    cdef int tick, n
    cdef bint done = False
    while steps > 0 and not done:
        tick, n = 0, min(steps, BLOCK)
        at = open_block(run, form, n)
        while tick < n and not done:
            done = take_step(run, form, &at, tick)
            tick += 1
        close_block(run, at, tick)
        steps -= tick


cdef inline void run_interleaved(Run** runs, Form form, int64_t steps) noexcept nogil:
    """Advance LANES runs together, until one of them finishes its last episode."""
    cdef Cursor at[LANES]
    cdef int tick, n, lane
    cdef bint done = False
    while steps > 0 and not done:
        tick, n = 0, min(steps, BLOCK)
        for lane in range(LANES):
            at[lane] = open_block(runs[lane], form, n)
        while tick < n and not done:
            done |= take_step(runs[0], form, &at[0], tick)
            done |= take_step(runs[1], form, &at[1], tick)
            done |= take_step(runs[2], form, &at[2], tick)
            done |= take_step(runs[3], form, &at[3], tick)
            tick += 1
        for lane in range(LANES):
            close_block(runs[lane], at[lane], tick)
        steps -= tick
