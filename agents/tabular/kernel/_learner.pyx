"""One agent's tables and progress, and the single operations on them that Python may call."""

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_New
from cpython.pythread cimport PyThread_get_thread_ident
from libc.math cimport isfinite
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t

from choice cimport choose_by, exploration_in, find_ties, larger, legal_in
from dice cimport GREEDY_TICKETS, TICKETED_ACTIONS, TIE_SETS, on_visit, tick_now
from experience cimport count_visit, update
from fused_loop cimport next_start
from learned_model cimport find_outcome
from model_rules cimport raise_priority
from multi_step cimport drop_held
from outcomes cimport Dynamics
from run cimport (
    POSTERIOR_SAMPLING,
    Q_LAMBDA,
    ROOM,
    SARSA_LAMBDA,
    Form,
    Greedy,
    Held,
    Imagined,
    PairModel,
    Run,
    Seen,
    Step,
    general_form,
    is_on_policy,
)
from splitmix cimport next_word, word_at

import numpy as np

from gymloom.agents.tabular.kernel.tables import copied, grown

cdef uint8_t[(GREEDY_TICKETS + TICKETED_ACTIONS) * TIE_SETS] TICKETS


cdef fill_tickets():
    for ties in range(TIE_SETS):
        tied = [action for action in range(TICKETED_ACTIONS) if ties >> action & 1] or [0]
        for ticket in range(GREEDY_TICKETS):
            TICKETS[ticket * TIE_SETS + ties] = tied[ticket * len(tied) // GREEDY_TICKETS]
        for action in range(TICKETED_ACTIONS):
            TICKETS[(GREEDY_TICKETS + action) * TIE_SETS + ties] = action


fill_tickets()


cdef void* address(dict tables, str name) except? NULL:
    cdef Py_buffer view
    if name not in tables:
        return NULL
    PyObject_GetBuffer(tables[name], &view, PyBUF_WRITABLE)
    cdef void* first = view.buf
    PyBuffer_Release(&view)
    return first


def rebuild(rule, tables, progress, settings):
    # Unpickled arrays may be read-only or shared: joblib maps large ones from a file.
    return Learner(rule, {name: copied(table, len(table)) for name, table in tables.items()}, progress, settings)


cdef class Learner:
    """The kernels write without the GIL, so whatever else writes must first `claim`, or `check_thread`."""

    cdef Run run
    cdef readonly int rule
    cdef readonly dict tables
    cdef readonly bint cached
    cdef public bint driven  # a loop over step() is under way, and counts the visits itself
    cdef public bint truncated  # that loop's present step is cut off by a time limit
    cdef object sampler, holder
    cdef unsigned long holding_thread

    def __init__(self, int rule, dict tables, dict progress, dict settings):
        """`tables` come from `tables.allocate`."""
        self.rule, self.tables = rule, tables
        self.run.n_states, self.run.n_actions = tables["q"].shape
        self.run.progress, self.run.tickets = progress, TICKETS
        self.bind()
        self.configure(settings)

    def __reduce__(self):
        self.check_thread()
        return rebuild, (self.rule, self.tables, self.run.progress, self.run.settings)

    cpdef check_thread(self):
        if self.holder is not None and self.holding_thread != PyThread_get_thread_ident():
            raise RuntimeError("this agent is learning in another thread; use it from a callback, or afterwards")

    cpdef claim(self, holder):
        """Keep other threads out until `release(holder)`. The first of a thread's nested claims stands."""
        self.check_thread()
        if self.holder is None:
            self.holder, self.holding_thread = holder, PyThread_get_thread_ident()
        return self.holder is holder

    cpdef release(self, holder):
        if self.holder is holder:
            self.holder = None

    cdef bind(self):
        cdef Run* run = &self.run
        cdef dict tables = self.tables
        run.q, run.visits = <double*>address(tables, "q"), <double*>address(tables, "visits")
        run.curve, run.twins = <double*>address(tables, "curve"), <double*>address(tables, "twins")
        run.greedy, run.legal = <Greedy*>address(tables, "greedy") + 1, <uint8_t*>address(tables, "legal")
        run.held, run.is_held = <Held*>address(tables, "held"), <uint8_t*>address(tables, "is_held")
        run.seen, run.pairs = <Seen*>address(tables, "seen"), <PairModel*>address(tables, "pairs")
        run.first_into, run.known = <int32_t*>address(tables, "first_into"), <int32_t*>address(tables, "known")
        run.queue, run.imagined = <int32_t*>address(tables, "queue"), <Imagined*>address(tables, "imagined")
        run.sampled_values = <double*>address(tables, "sampled_values")

    def configure(self, dict settings):
        self.check_thread()
        self.run.settings = settings
        self.run.dice.n_rolled, self.run.dice.settled = 0, False

    @property
    def capsule(self):
        """The Run struct, for the two loops. It lives as long as this learner."""
        return PyCapsule_New(&self.run, "gymloom.Run", NULL)

    @property
    def progress(self):
        return self.run.progress

    @property
    def steps(self):
        return self.run.progress.steps

    @property
    def episodes(self):
        return self.run.progress.episodes

    @property
    def finished(self):
        return self.run.progress.steps >= self.run.stop_step or self.run.progress.episodes >= self.run.stop_episode

    def aim(self, int64_t stop_step, int64_t stop_episode):
        self.run.stop_step, self.run.stop_episode = stop_step, stop_episode

    def abandon_episode(self):
        drop_held(&self.run)
        self.run.progress.state = self.run.progress.action = -1
        self.run.progress.episode_start, self.run.progress.episode_return = self.run.progress.steps, 0

    def attach(self, sampler, int64_t step_limit):
        """Get ready for the fused loop over this model, up to the aim. The table may have been edited."""
        cdef Run* run = &self.run
        cdef Dynamics* model = <Dynamics*>PyCapsule_GetPointer(sampler.capsule, "gymloom.Dynamics")
        if (model.n_states, model.n_actions) != (run.n_states, run.n_actions):
            raise ValueError("the environment's model no longer has the shape of this agent's table")
        self.sampler, run.model, run.step_limit = sampler, model[0], step_limit
        if run.progress.state < 0:
            run.progress.state = next_start(run)
        self.cached = (
            run.n_actions <= 64  # the bits of Greedy.ties
            and run.legal == NULL
            and not run.settings.softmax
            and run.settings.exploration.scale == 0
            and self.rule not in (SARSA_LAMBDA, Q_LAMBDA, POSTERIOR_SAMPLING)  # these write too many values
            and run.stop_step - run.progress.steps >= run.n_states  # long enough to repay filling the cache
        )
        cdef Py_ssize_t state
        if self.cached:
            for state in range(run.n_states):
                run.greedy[state].ties = find_ties(
                    run.q + state * run.n_actions, run.n_actions, &run.greedy[state].value
                )

    @property
    def shape_of_task(self):
        return self.run.n_actions, self.run.model.fan

    cpdef int64_t make_room(self, int64_t steps) except -1:
        """How many of `steps` may be taken now. A step can add one entry to each growing table."""
        steps = min(steps, self.run.stop_step - self.run.progress.steps)
        return self.room_in("seen", self.run.progress.n_seen + 1, self.room_in("held", self.run.progress.n_held, steps))

    cdef int64_t room_in(self, str name, int64_t used, int64_t steps) except -1:
        if name not in self.tables:
            return max(steps, 0)
        if len(self.tables[name]) - used < ROOM:
            self.tables[name] = grown(self.tables[name], 2 * (used + ROOM))
            self.bind()  # it runs no Python code, so Ctrl-C can't leave a stale pointer
        return max(min(steps, len(self.tables[name]) - used), 0)

    cdef check(self, Py_ssize_t state, Py_ssize_t action):
        self.check_thread()
        if not 0 <= state < self.run.n_states:
            raise ValueError(f"state {state} is not between 0 and {self.run.n_states - 1}")
        if not 0 <= action < self.run.n_actions:
            raise ValueError(f"action {action} is not between 0 and {self.run.n_actions - 1}")

    def act(self, Py_ssize_t state):
        self.check(state, 0)
        cdef Form form = general_form(&self.run, self.rule)
        cdef double exploration = exploration_in(&self.run, form, state, tick_now(&self.run, form))
        cdef const double* row = self.run.q + state * form.width
        cdef uint64_t word = next_word(&self.run.progress.rng)
        return choose_by(&self.run, row, legal_in(&self.run, form, state), form.width, exploration, word >> 32)

    def sample(self, const int64_t[::1] states, const double[:, ::1] rows, uint64_t n_calls):
        """Exploring choices from rows in which -inf rules an action out. Learning's generators are left alone."""
        if (rows.shape[0], rows.shape[1]) != (states.shape[0], self.run.n_actions):
            raise ValueError(f"q_table must have the shape {self.run.n_states, self.run.n_actions}")
        cdef const uint8_t[:, ::1] legal = np.not_equal(rows, -np.inf)
        actions = np.empty(len(states), np.int64)
        self.check_thread()
        cdef Form form = general_form(&self.run, self.rule)
        cdef int tick = tick_now(&self.run, form)
        cdef uint64_t rng = word_at(~self.run.progress.dice_key, n_calls)
        cdef double exploration
        cdef Py_ssize_t i
        for i in range(len(states)):
            exploration = exploration_in(&self.run, form, states[i], tick)
            actions[i] = choose_by(
                &self.run, &rows[i, 0], &legal[i, 0], form.width, exploration, next_word(&rng) >> 32
            )
        return actions

    def step_size(self, Py_ssize_t state, Py_ssize_t action):
        self.check(state, action)
        cdef int tick = tick_now(&self.run, general_form(&self.run, self.rule))
        cdef double visits = larger(self.run.visits[state * self.run.n_actions + action], 1)
        return on_visit(&self.run.settings.learning_rate, self.run.dice.learning_rate[tick], visits)

    def update(
        self, Py_ssize_t state, Py_ssize_t action, double reward, Py_ssize_t next_state, bint terminated, next_action
    ):
        self.check(state, action)
        self.check(next_state, 0)
        if not isfinite(reward):
            raise ValueError(f"the reward must be finite, not {reward}")
        cdef Run* run = &self.run
        cdef Form form = general_form(run, self.rule)
        cdef Py_ssize_t pair = state * form.width + action
        cdef Step step = Step(state, action, pair, reward, next_state, -1, terminated, terminated, 0)
        if is_on_policy(self.rule) and not terminated:
            if next_action is None:
                next_action = run.progress.action if self.driven else self.act(next_state)
            self.check(next_state, next_action)
            step.next_action = next_action
        holder = object()
        try:
            self.claim(holder)  # growing a table runs Python code, which lets other threads in
            self.make_room(0)
        finally:
            self.release(holder)
        step.tick = tick_now(run, form)
        if self.driven:
            step.last = terminated or self.truncated
        if not self.driven or run.visits[step.pair] == 0:
            count_visit(run, form, step.pair)
        update(run, form, &step)

    def restore_model(self, const Seen[::1] outcomes, const double[::1] priorities):
        """Rebuild the links from saved outcomes, whose pairs and next states the caller has checked."""
        cdef Seen* entry
        cdef Py_ssize_t i
        for i in range(outcomes.shape[0]):
            self.make_room(0)
            entry = find_outcome(&self.run, outcomes[i].pair, outcomes[i].next_state)
            entry.count, entry.reward = outcomes[i].count, outcomes[i].reward
            entry.reward_variance = outcomes[i].reward_variance
            self.run.pairs[entry.pair].count += entry.count
        if self.run.queue != NULL:
            for i in range(priorities.shape[0]):
                if self.run.pairs[i].first_seen:
                    raise_priority(&self.run, i, priorities[i])
