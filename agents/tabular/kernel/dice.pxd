# Random numbers and schedules for a block of steps, in loops that the compiler vectorises.
# Both are functions of the step's number alone, so it doesn't matter where a run pauses.

from libc.math cimport exp, log
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t
from libc.string cimport memcpy

from run cimport BLOCK, Dice, Form, Run, Schedule
from splitmix cimport scramble, word_at

cdef enum:
    # Any number of ties up to 6 divides 60, so 60 tickets break them all evenly.
    TICKETED_ACTIONS = 6
    GREEDY_TICKETS = 60
    TIE_SETS = 64


cdef inline int32_t odds_of(double epsilon) noexcept nogil:
    return <int32_t>(min(epsilon, 1) * 1073741824.0)


cdef inline bint explores(uint32_t choice, int32_t odds) noexcept nogil:
    return <int32_t>(choice >> 2) < odds


cdef inline uint32_t spread(uint32_t choice) noexcept nogil:
    """24 bits that are uniform whatever `explores` said: any range of inputs lands evenly."""
    return (choice * 0x9E3779B9U) >> 8


cdef inline Py_ssize_t pick(uint32_t choice, Py_ssize_t n) noexcept nogil:
    return <Py_ssize_t>((<uint64_t>spread(choice) * n) >> 24)


cdef inline double at_step(const Schedule* schedule, int64_t step) noexcept nogil:
    if step >= schedule.steps:
        return schedule.end
    cdef double share = <double>step / schedule.steps
    if schedule.geometric:
        return schedule.start * exp(share * log(schedule.end / schedule.start))
    return schedule.start + share * (schedule.end - schedule.start)


cdef inline double on_visit(const Schedule* schedule, double scheduled, double n) noexcept nogil:
    cdef double by_visits = schedule.scale / (schedule.offset + n)
    return by_visits if by_visits > scheduled else scheduled


cdef inline void fill(uint32_t* bits, uint64_t key, int64_t now, Py_ssize_t n) noexcept nogil:
    """Half a word for each of n steps."""
    cdef uint64_t words[BLOCK]
    cdef Py_ssize_t i
    for i in range(n // 2 + 1):
        words[i] = word_at(key, (now >> 1) + i)
    memcpy(bits, <char*>words + 4 * (now & 1), 4 * n)


cdef inline void roll(Run* run, Form form, Py_ssize_t n) noexcept nogil:
    """Roll for the next n steps and the one after."""
    cdef Dice* dice = &run.dice
    cdef int64_t now = run.progress.steps
    cdef uint64_t key = run.progress.dice_key
    cdef uint32_t width = form.width, bits, exploring
    cdef Py_ssize_t i
    dice.first_step, dice.n_rolled = now, n
    if not dice.settled:
        dice.settled = now >= max(run.settings.learning_rate.steps, run.settings.exploration.steps)
        for i in range(BLOCK + 1 if dice.settled else n + 1):
            dice.learning_rate[i] = at_step(&run.settings.learning_rate, now + i)
            dice.exploration[i] = at_step(&run.settings.exploration, now + i)
            dice.odds[i] = odds_of(dice.exploration[i])
    fill(dice.choice, key, now, n + 1)
    if form.fan != 1:
        fill(dice.luck, scramble(key), now, n + 1)
    if form.cached and form.width <= TICKETED_ACTIONS:
        # A ticket is the row of Run.tickets that maps a set of tied actions to the one to take.
        for i in range(n + 1):
            bits, exploring = spread(dice.choice[i]), -<uint32_t>explores(dice.choice[i], dice.odds[i])
            dice.ticket[i] = TIE_SETS * (
                exploring & (GREEDY_TICKETS + (bits * width >> 24))
                | ~exploring & (bits * <uint32_t>GREEDY_TICKETS >> 24)
            )


cdef inline int tick_now(Run* run, Form form) noexcept nogil:
    """The present step's place among the dice, for callers that go a step at a time."""
    if run.progress.steps - run.dice.first_step >= run.dice.n_rolled:
        roll(run, form, BLOCK)
    return run.progress.steps - run.dice.first_step
