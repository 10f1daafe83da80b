# The state of one agent, as its kernel sees it.

from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uint64_t

from outcomes cimport Dynamics

cdef enum:
    BLOCK = 128  # steps whose dice are rolled together
    CURVE_POINTS = 4096
    ROOM = 4096  # the fewest free entries that `make_room` leaves in a growing table

cdef enum:
    PYTHON_RULE
    Q_LEARNING
    SARSA
    EXPECTED_SARSA
    DOUBLE_Q
    N_STEP_SARSA
    MONTE_CARLO
    SARSA_LAMBDA
    Q_LAMBDA
    DYNA_Q
    PRIORITIZED_SWEEPING
    POSTERIOR_SAMPLING

cdef struct Step:
    Py_ssize_t state
    Py_ssize_t action
    Py_ssize_t pair  # state * n_actions + action
    double reward
    Py_ssize_t next_state
    Py_ssize_t next_action  # for on-policy rules; -1 after termination
    bint terminated
    bint last  # terminated or truncated
    Py_ssize_t tick  # the step's place in the block of dice

# What a loop knows in advance. Passed as constants, these specialise the inline functions.
cdef struct Form:
    int rule
    Py_ssize_t width  # the number of actions
    int fan  # as in Dynamics
    bint cached  # Run.greedy is kept up to date
    bint avx2

# At step t, start + (end - start) * t / steps, or its geometric twin, and then `end`.
# On the n-th visit it is at least scale / (offset + n).
cdef struct Schedule:
    double start
    double end
    int64_t steps
    bint geometric
    double scale
    double offset

cdef struct Settings:
    double gamma
    Schedule learning_rate
    Schedule exploration  # ε, or the temperature
    bint softmax
    int64_t n_steps
    double trace_decay
    int64_t planning_steps
    double bonus
    double model_window
    double threshold
    double prior_strength
    double reward_scale

cdef struct Progress:
    int64_t steps
    int64_t episodes
    int64_t state  # -1 if no episode is under way
    int64_t action  # already chosen by an on-policy rule, or -1
    int64_t episode_start
    double episode_return
    int64_t curve_shift  # a point of the curve sums 2**curve_shift episodes
    uint64_t dice_key
    uint64_t start_key
    uint64_t rng  # for a rule's own draws
    int64_t n_held
    int64_t n_seen
    int64_t n_known
    int64_t n_queued
    int64_t sample_age

# One more than a block, because an on-policy rule chooses the next step's action.
cdef struct Dice:
    int64_t first_step
    Py_ssize_t n_rolled
    uint32_t ticket[BLOCK + 1]
    uint32_t luck[BLOCK + 1]
    uint32_t choice[BLOCK + 1]
    int32_t odds[BLOCK + 1]  # of exploring
    double learning_rate[BLOCK + 1]
    double exploration[BLOCK + 1]
    bint settled  # both schedules have reached their end, so their arrays stand

cdef struct Greedy:
    double value
    uint64_t ties  # a bit for each action that has it

# A visit whose update isn't finished.
cdef struct Held:
    int64_t pair
    double step_size
    double weight  # its trace, or the discount since the visit
    double reward  # discounted rewards since the visit

# An outcome in the learned model. Links are indices, and entry 0 stands for none.
cdef struct Seen:
    int32_t pair
    int32_t next_state  # its complement if the episode terminated
    int32_t next_of_pair
    int32_t next_into_state
    double count
    double reward
    double reward_variance
    double sampled_chance

cdef struct PairModel:
    int32_t first_seen
    int32_t place_in_queue  # counted from 1; 0 if it isn't queued
    double count
    int64_t last_tried
    double priority
    int64_t streak_state  # the outcome of the latest visits, as Seen codes it
    double streak_length
    double streak_chance  # how likely the model found them

# A posterior draw for one pair: its mean reward, and the prior's share of what follows.
cdef struct Imagined:
    double reward
    double chance
    int64_t next_state
    double count  # the pair's, at the draw

cdef struct Run:
    double* q
    double* visits
    Greedy* greedy
    const uint8_t* tickets
    uint8_t* legal  # NULL without masks
    Py_ssize_t n_states
    Py_ssize_t n_actions
    Dynamics model
    Settings settings
    Progress progress
    int64_t step_limit
    int64_t last_tick  # the place among the dice at which that limit falls
    int64_t stop_step
    int64_t stop_episode
    double* curve
    double* twins
    Held* held
    uint8_t* is_held
    Seen* seen
    PairModel* pairs
    int32_t* first_into
    int32_t* known
    int32_t* queue
    Imagined* imagined
    double* sampled_values
    Dice dice


cdef inline bint is_on_policy(int rule) noexcept nogil:
    return rule == SARSA or rule == N_STEP_SARSA or rule == MONTE_CARLO or rule == SARSA_LAMBDA


cdef inline Form general_form(const Run* run, int rule) noexcept nogil:
    return Form(rule, run.n_actions, run.model.fan, False, False)
