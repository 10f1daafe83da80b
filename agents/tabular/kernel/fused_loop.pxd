# The loop over a finite model: choice, outcome and update with no Python between them.
#
# One step is a chain of loads, each waiting for the last, so a processor is mostly idle in it.
# Taking turns among independent agents fills those gaps.

from libc.stdint cimport int64_t

from choice cimport choose
from compiler cimport prefetch, rarely
from dice cimport roll
from experience cimport count_visit, end_episode, update
from outcomes cimport Outcome, draw_outcome, draw_start, state_after
from run cimport BLOCK, Form, Progress, Run, Step, is_on_policy
from splitmix cimport word_at

cdef enum:
    LANES = 4


cdef inline Py_ssize_t next_start(const Run* run) noexcept nogil:
    if run.model.n_starts == 1:
        return run.model.starts.next_state
    return draw_start(&run.model, word_at(run.progress.start_key, run.progress.episodes) >> 32)


cdef inline void fetch_state(const Run* run, Form form, Py_ssize_t state) noexcept nogil:
    """Ask memory for all that the next step needs at once, rather than as each need is found."""
    prefetch(run.q + state * form.width)
    prefetch(run.visits + state * form.width)
    prefetch(run.model.outcomes + state * form.width * form.fan)


cdef inline void take_step(Run* run, Form form, Py_ssize_t tick, Py_ssize_t* n_ticks) noexcept nogil:
    """If this ends the run's last episode, `n_ticks` is cut so that the block ends here."""
    cdef Progress* at = &run.progress
    cdef Step step
    step.tick, step.state, step.action, step.next_action = tick, at.state, at.action, -1
    if not is_on_policy(form.rule) or rarely(step.action < 0):
        step.action = choose(run, form, step.state, tick)
    step.pair = step.state * form.width + step.action

    cdef const Outcome* outcome = draw_outcome(&run.model, form.fan, step.pair, run.dice.luck[tick])
    step.reward, step.next_state = outcome.reward, state_after(outcome)
    cdef Py_ssize_t coded = outcome.next_state
    step.terminated = coded < 0
    step.last = step.terminated | (tick >= run.last_tick)
    if not form.avx2:
        fetch_state(run, form, step.next_state)
    if is_on_policy(form.rule):
        at.action = step.next_action = -1 if step.terminated else choose(run, form, step.next_state, tick + 1)

    count_visit(run, form, step.pair)
    update(run, form, &step)

    at.state = coded
    at.episode_return += step.reward
    if rarely(coded < 0 or tick >= run.last_tick):
        end_episode(run, run.dice.first_step + tick + 1)
        at.state, run.last_tick = next_start(run), tick + run.step_limit
        if at.episodes >= run.stop_episode:
            n_ticks[0] = tick + 1


cdef inline void run_lanes(Run** runs, int n_lanes, Form form, int64_t steps) noexcept nogil:
    """Advance one run or LANES of them, until `steps` are taken or one finishes its last episode."""
    # Copies on the stack: their fields are then at fixed addresses, which no write to a table can change.
    cdef Run lanes[LANES]
    cdef Py_ssize_t tick, n_ticks, lane
    for lane in range(n_lanes):
        lanes[lane] = runs[lane][0]
    while steps > 0:
        tick, n_ticks = 0, min(steps, BLOCK)
        for lane in range(n_lanes):
            roll(&lanes[lane], form, n_ticks)
            lanes[lane].last_tick = (
                lanes[lane].progress.episode_start + lanes[lane].step_limit - lanes[lane].progress.steps - 1
            )
        while tick < n_ticks:
            take_step(&lanes[0], form, tick, &n_ticks)
            if n_lanes == LANES:
                take_step(&lanes[1], form, tick, &n_ticks)
                take_step(&lanes[2], form, tick, &n_ticks)
                take_step(&lanes[3], form, tick, &n_ticks)
            tick += 1
        steps -= n_ticks
        for lane in range(n_lanes):
            lanes[lane].progress.steps += n_ticks
            if lanes[lane].progress.episodes >= lanes[lane].stop_episode:
                steps = 0
    for lane in range(n_lanes):
        runs[lane].progress = lanes[lane].progress
