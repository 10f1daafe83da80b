"""The peers: each tabular agent as a Numba loop over dense tables, with an inlined generator.

They do the same work as gymloom's at its default settings: ε-greedy with random ties, a step size that falls
with the visits, a time limit, and models that count outcomes.
"""

# ruff: noqa: NPY002  (Numba compiles the global generator)
import heapq

import gymnasium as gym
import numba
import numpy as np

from gymloom.agents import make_agent
from gymloom.envs import FiniteMDP

GAMMA, EPSILON = 0.99, 0.2
compiled = numba.njit(error_model="numpy")
inlined = numba.njit(inline="always", error_model="numpy")


def dense_task(mdp: FiniteMDP) -> tuple:
    slots = np.minimum(mdp.offsets[:-1, None] + np.arange(mdp.max_outcomes), mdp.offsets[1:, None] - 1)
    slots = slots.reshape(mdp.n_states, mdp.n_actions, -1)
    outcomes = mdp.probabilities[slots].cumsum(axis=2), mdp.next_states[slots], mdp.rewards[slots]
    return *outcomes, mdp.terminated[slots], np.flatnonzero(mdp.start), mdp.max_steps or 2**60


@inlined
def xorshift(x):
    x ^= x << np.uint64(13)
    x ^= x >> np.uint64(7)
    return x ^ (x << np.uint64(17))


@inlined
def uniform(x):
    return np.int64(x >> np.uint64(11)) * 2.0**-53


@inlined
def below(x, n):
    return np.int64(((x & np.uint64(0xFFFFFFFF)) * np.uint64(n)) >> np.uint64(32))


@inlined
def top(q, s):
    best = q[s, 0]
    for a in range(1, q.shape[1]):
        best = max(best, q[s, a])
    return best


@inlined
def greedy(q, s, x):
    action, best, ties = 0, q[s, 0], 1
    for a in range(1, q.shape[1]):
        value = q[s, a]
        if value > best:
            action, best, ties = a, value, 1
        elif value == best:
            ties, x = ties + 1, xorshift(x)
            if below(x, ties) == 0:
                action = a
    return action, x


@inlined
def choose(q, s, x):
    x = xorshift(x)
    if uniform(x) < EPSILON:
        return below(x, q.shape[1]), x
    return greedy(q, s, x)


@inlined
def slot(cumulative, s, a, x):
    k = 0
    if cumulative.shape[2] > 1:
        x = xorshift(x)
        u = uniform(x)
        for j in range(cumulative.shape[2] - 1):
            k += u >= cumulative[s, a, j]
    return k, x


@compiled
def q_learning(cumulative, next_states, rewards, ends, starts, limit, steps, seed):
    """Written out by hand, as the one to beat."""
    q, visits = np.zeros(rewards.shape[:2]), np.zeros(rewards.shape[:2])
    x, s, t = xorshift(np.uint64(88172645463325252 + seed)), starts[0], 0
    for _ in range(steps):
        a, x = choose(q, s, x)
        k, x = slot(cumulative, s, a, x)
        after, target, ended = next_states[s, a, k], rewards[s, a, k], ends[s, a, k]
        if not ended:
            target += GAMMA * top(q, after)
        visits[s, a] += 1
        q[s, a] += 21 / (20 + visits[s, a]) * (target - q[s, a])
        s, t = after, t + 1
        if ended or t >= limit:
            x = xorshift(x)
            s, t = starts[below(x, len(starts))], 0
    return q


def agent_loop(name: str, offset: float):
    """The loop of one other agent. `name` is a constant to Numba, which drops the other branches."""
    on_policy = name in ("sarsa", "n-step-sarsa", "monte-carlo", "sarsa-lambda")
    sarsa, expected, double = (name == other for other in ("sarsa", "expected-sarsa", "double-q"))
    n_step, monte_carlo, watkins = (name == other for other in ("n-step-sarsa", "monte-carlo", "q-lambda"))
    traces, dyna, sweeping = name.endswith("lambda"), name == "dyna-q", name == "prioritized-sweeping"

    @compiled
    def loop(cumulative, next_states, rewards, ends, starts, limit, steps, seed):
        n_states, n_actions, fan = rewards.shape
        q, visits = np.zeros((n_states, n_actions)), np.zeros((n_states, n_actions))
        first, second, counts = np.zeros_like(q), np.zeros_like(q), np.zeros(rewards.shape)
        held, amounts, n_held = np.zeros((q.size + 3, 2), np.int64), np.zeros((q.size + 3, 2)), 0
        is_held, priority, queue = np.zeros(q.shape, np.bool_), np.zeros_like(q), [(0.0, 0, 0)]
        last_way_in, way_in_before = np.full(n_states, -1), np.zeros(rewards.size, np.int64)
        x, s, t, a = xorshift(np.uint64(88172645463325252 + seed)), starts[0], 0, -1
        for _ in range(steps):
            if a < 0:
                a, x = choose(q, s, x)
            k, x = slot(cumulative, s, a, x)
            after, reward, ended = next_states[s, a, k], rewards[s, a, k], ends[s, a, k]
            last, next_action, future = ended or t + 1 >= limit, -1, 0.0
            if not ended and on_policy:
                next_action, x = choose(q, after, x)
                future = q[after, next_action]
            elif not ended and not double and not sweeping:
                future = top(q, after)
            visits[s, a] += not (monte_carlo and is_held[s, a])
            rate = (offset + 1) / (offset + visits[s, a])

            if expected and not ended:
                total = 0.0
                for b in range(n_actions):
                    total += q[after, b]
                future += EPSILON * (total / n_actions - future)
            if sarsa or expected or dyna:
                q[s, a] += rate * (reward + GAMMA * future - q[s, a])
            if double:
                x = xorshift(x)
                if uniform(x) < 0.5:
                    b, x = greedy(first, after, x)
                    first[s, a] += rate * (reward + GAMMA * (not ended) * second[after, b] - first[s, a])
                else:
                    b, x = greedy(second, after, x)
                    second[s, a] += rate * (reward + GAMMA * (not ended) * first[after, b] - second[s, a])
                q[s, a] = (first[s, a] + second[s, a]) / 2
            if n_step:
                held[t % 3, 0], held[t % 3, 1], amounts[t % 3, 0], amounts[t % 3, 1] = s, a, reward, rate
                for back in range(min(t + 1, 3) if last or t >= 2 else 0):
                    i = (t - back) % 3
                    future = amounts[i, 0] + GAMMA * future
                    if last or back == 2:
                        q[held[i, 0], held[i, 1]] += amounts[i, 1] * (future - q[held[i, 0], held[i, 1]])
            if monte_carlo:
                if not is_held[s, a]:
                    held[n_held, 0], held[n_held, 1], amounts[n_held, 0], amounts[n_held, 1] = s, a, 0.0, 1.0
                    is_held[s, a], n_held = True, n_held + 1
                amounts[n_held - 1, 0] += amounts[n_held - 1, 1] * reward
                amounts[n_held - 1, 1] *= GAMMA
                while last and n_held:
                    n_held -= 1
                    i, j, future = (
                        held[n_held, 0],
                        held[n_held, 1],
                        amounts[n_held, 0] + amounts[n_held, 1] * future,
                    )
                    q[i, j] += (offset + 1) / (offset + visits[i, j]) * (future - q[i, j])
                    is_held[i, j] = False
            if traces:
                if watkins and q[s, a] < top(q, s):
                    n_held = 0
                error, kept = reward + GAMMA * future - q[s, a], 0
                for n in range(n_held):
                    i, j, trace, own_rate = held[n, 0], held[n, 1], amounts[n, 0], amounts[n, 1]
                    if i != s or j != a:
                        q[i, j] += own_rate * trace * error
                        held[kept, 0], held[kept, 1] = i, j
                        amounts[kept, 0], amounts[kept, 1] = trace * GAMMA * 0.6, own_rate
                        kept += amounts[kept, 0] >= 1e-4
                q[s, a] += rate * error
                held[kept, 0], held[kept, 1], amounts[kept, 0], amounts[kept, 1] = s, a, GAMMA * 0.6, rate
                n_held = 0 if last else kept + 1
            if dyna:
                counts[s, a, k] += 1
                if visits[s, a] == 1:
                    held[n_held, 0], held[n_held, 1], n_held = s, a, n_held + 1
                for _planned in range(10):
                    x = xorshift(x)
                    n = below(x, n_held)
                    i, j, target = held[n, 0], held[n, 1], 0.0
                    for k in range(fan):
                        future = 0.0 if ends[i, j, k] else top(q, next_states[i, j, k])
                        target += counts[i, j, k] * (rewards[i, j, k] + GAMMA * future)
                    q[i, j] = target / visits[i, j]
            if sweeping:
                counts[s, a, k] += 1
                if counts[s, a, k] == 1 and not ended:
                    way = (s * n_actions + a) * fan + k
                    way_in_before[way], last_way_in[after] = last_way_in[after], way
                i, j, planned = np.int64(s), np.int64(a), -1
                while True:
                    target = 0.0
                    for k in range(fan):
                        future = 0.0 if ends[i, j, k] else top(q, next_states[i, j, k])
                        target += counts[i, j, k] / visits[i, j] * (rewards[i, j, k] + GAMMA * future)
                    if planned < 0 and abs(target - q[i, j]) > max(priority[i, j], 1e-6):
                        priority[i, j] = abs(target - q[i, j])
                        heapq.heappush(queue, (-priority[i, j], i, j))
                    elif planned >= 0:
                        before, q[i, j], priority[i, j] = top(q, i), target, 0.0
                        change, way = GAMMA * abs(top(q, i) - before), last_way_in[i]
                        while change > 0 and way >= 0:
                            i, j = divmod(way // fan, n_actions)
                            priority[i, j] += change * counts[i, j, way % fan] / visits[i, j]
                            if priority[i, j] > 1e-6:
                                heapq.heappush(queue, (-priority[i, j], i, j))
                            way = way_in_before[way]
                    planned += 1
                    while queue[0][0] and -queue[0][0] != priority[queue[0][1], queue[0][2]]:
                        heapq.heappop(queue)
                    if planned == 10 or not queue[0][0]:
                        break
                    _, i, j = heapq.heappop(queue)

            s, a, t = after, next_action, t + 1
            if last:
                x = xorshift(x)
                s, a, t = starts[below(x, len(starts))], -1, 0
        return q

    return loop


@compiled
def posterior_sampling(cumulative, next_states, rewards, ends, starts, limit, steps, seed):
    np.random.seed(seed)
    n_states, n_actions, fan = rewards.shape
    q, values, counts = np.zeros((n_states, n_actions)), np.zeros(n_states), np.zeros(rewards.shape)
    visits, at_draw, paid, chance = np.zeros_like(q), np.zeros_like(q), np.zeros_like(q), np.zeros_like(q)
    weights, jump, known, n_known = (
        np.zeros_like(counts),
        np.zeros(q.shape, np.int64),
        np.zeros(n_states, np.int64),
        0,
    )
    x, s, t, age = xorshift(np.uint64(88172645463325252 + seed)), starts[0], 0, 0
    for _ in range(steps):
        a, x = greedy(q, s, x)
        k, x = slot(cumulative, s, a, x)
        if not visits[s].any():
            known[n_known], n_known = s, n_known + 1
        counts[s, a, k] += 1
        visits[s, a] += 1
        t, age, last = t + 1, age + 1, ends[s, a, k] or t + 1 >= limit
        if last or age >= 100 or visits[s, a] > 2 * at_draw[s, a] + 1:
            age = 0
            for i in known[:n_known]:
                for j in range(n_actions):
                    prior = np.random.gamma(0.05) if visits[i, j] else 1.0
                    total, reward = prior, prior * np.random.normal()
                    for m in range(fan):
                        weights[i, j, m] = np.random.gamma(counts[i, j, m]) if counts[i, j, m] else 0.0
                        total, reward = total + weights[i, j, m], reward + weights[i, j, m] * rewards[i, j, m]
                    for m in range(fan):
                        weights[i, j, m] *= GAMMA * (not ends[i, j, m]) / total
                    x = xorshift(x)
                    paid[i, j], chance[i, j] = reward / total, (uniform(x) < 0.5) * GAMMA * prior / total
                    jump[i, j], at_draw[i, j] = known[below(x, n_known)], visits[i, j]
            for _sweep in range(400):
                change = 0.0
                for i in known[:n_known][::-1]:
                    for j in range(n_actions):
                        value = paid[i, j] + chance[i, j] * values[jump[i, j]]
                        for m in range(fan):
                            value += weights[i, j, m] * values[next_states[i, j, m]]
                        q[i, j] = value
                    change, values[i] = max(change, abs(top(q, i) - values[i])), top(q, i)
                if change < 1e-3:
                    break
        s = next_states[s, a, k]
        if last:
            x = xorshift(x)
            s, t = starts[below(x, len(starts))], 0
    return q


def loop_of(name: str):
    """The peer of the agent with this name."""
    own = {"q-learning": q_learning, "posterior-sampling": posterior_sampling}
    return own.get(name) or agent_loop(name, make_agent(name, gym.make("Taxi-v4")).learning_rate.offset)
