"""Loops over a model's outcomes. `Choices` in choices.py describes the arrays."""

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint8_t

import numpy as np


def continuing(mdp, double baseline, double gamma):
    """For each pair: where it goes on to, the chance that it ends, and its mean reward.

    Rewards are shifted so that values come out less `baseline / (1 - gamma)`, the worth of being paid
    `baseline` for ever.
    """
    cdef const int64_t[::1] offsets = mdp.offsets
    cdef const double[::1] probabilities = mdp.probabilities, paid = mdp.rewards
    cdef const int32_t[::1] next_states = mdp.next_states
    cdef const uint8_t[::1] terminated = mdp.terminated
    cdef Py_ssize_t n_pairs = offsets.shape[0] - 1, n = len(paid) - np.count_nonzero(mdp.terminated), pair, i
    arrays = np.empty(n), np.empty(n, np.int32), np.zeros(n_pairs + 1, np.int32), np.empty(n_pairs), np.empty(n_pairs)
    cdef double[::1] data = arrays[0], ends = arrays[3], rewards = arrays[4]
    cdef int32_t[::1] indices = arrays[1], indptr = arrays[2]
    cdef double for_ever = baseline / (1 - gamma) if baseline else 0, end, reward
    with nogil:
        n = 0
        for pair in range(n_pairs):
            end = reward = 0
            for i in range(offsets[pair], offsets[pair + 1]):
                if terminated[i]:
                    end += probabilities[i]
                    reward += probabilities[i] * (paid[i] - for_ever)
                else:
                    reward += probabilities[i] * (paid[i] - baseline)
                    data[n], indices[n] = probabilities[i], next_states[i]
                    n += 1
            indptr[pair + 1], ends[pair], rewards[pair] = n, end, reward
    return arrays


def backup(choices, const double[::1] values, double gamma):
    """The Bellman operator: each state's greatest r + γ Σ p V(s'), and the first choice that attains it."""
    cdef const int32_t[::1] first = choices.first, indptr = choices.indptr, indices = choices.indices
    cdef const double[::1] data = choices.data, rewards = choices.rewards
    arrays = np.empty(values.shape[0]), np.empty(values.shape[0], np.int32)
    cdef double[::1] best = arrays[0]
    cdef int32_t[::1] chosen = arrays[1]
    cdef double top, value
    cdef Py_ssize_t state, choice, winner, i
    with nogil:
        for state in range(values.shape[0]):
            top, winner = -INFINITY, first[state]
            for choice in range(first[state], first[state + 1]):
                value = 0
                for i in range(indptr[choice], indptr[choice + 1]):
                    value += data[i] * values[indices[i]]
                value = rewards[choice] + gamma * value
                winner += (choice - winner) * (value > top)
                top = value if value > top else top
            best[state], chosen[state] = top, winner
    return arrays


def search_back(choices, seeds):
    """Breadth first, against the arrows: the states found, in order, and each one's steps from a seed, or -1."""
    cdef const int32_t[::1] first = choices.first, indptr = choices.indptr, indices = choices.indices
    cdef Py_ssize_t n_states = first.shape[0] - 1, n_found = len(seeds), state, source, i, head = 0
    cdef int32_t[::1] end = np.zeros(n_states + 1, np.int32), sources = np.empty(indices.shape[0], np.int32)
    arrays = np.empty(n_states, np.int32), np.full(n_states, -1, np.int32)
    arrays[0][:n_found], arrays[1][seeds] = seeds, 0
    cdef int32_t[::1] order = arrays[0], depth = arrays[1]
    with nogil:
        for i in range(indices.shape[0]):
            end[indices[i]] += 1
        for state in range(n_states):
            end[state + 1] += end[state]
        for state in range(n_states):
            for i in range(indptr[first[state]], indptr[first[state + 1]]):
                end[indices[i]] -= 1
                sources[end[indices[i]]] = state
        while head < n_found:
            state = order[head]
            head += 1
            for i in range(end[state], end[state + 1]):
                source = sources[i]
                if depth[source] < 0:
                    depth[source] = depth[state] + 1
                    order[n_found] = source
                    n_found += 1
    return arrays[0][:n_found], arrays[1]


def prune(choices, uint8_t[::1] kept):
    """Unmark in `kept` each choice that may lead to a state with none marked, until there is no such choice."""
    cdef const int32_t[::1] first = choices.first, indptr = choices.indptr, indices = choices.indices
    cdef const int32_t[::1] owners = choices.owners
    cdef Py_ssize_t n_states = first.shape[0] - 1, n_stuck = 0, state, choice, i
    cdef int32_t[::1] end = np.zeros(n_states + 1, np.int32), ways_in = np.empty(indices.shape[0], np.int32)
    cdef int32_t[::1] n_left = np.zeros(n_states, np.int32), stuck = np.empty(n_states, np.int32)
    with nogil:
        for i in range(indices.shape[0]):
            end[indices[i]] += 1
        for state in range(n_states):
            end[state + 1] += end[state]
            for choice in range(first[state], first[state + 1]):
                n_left[state] += kept[choice]
            if not n_left[state]:
                stuck[n_stuck] = state
                n_stuck += 1
        for choice in range(kept.shape[0]):
            for i in range(indptr[choice], indptr[choice + 1]):
                end[indices[i]] -= 1
                ways_in[end[indices[i]]] = choice
        while n_stuck:
            n_stuck -= 1
            state = stuck[n_stuck]
            for i in range(end[state], end[state + 1]):
                choice = ways_in[i]
                if kept[choice]:
                    kept[choice] = False
                    n_left[owners[choice]] -= 1
                    if not n_left[owners[choice]]:
                        stuck[n_stuck] = owners[choice]
                        n_stuck += 1


def expected_return(mdp, const double[:, ::1] policy, int64_t horizon, double most_work):
    """The undiscounted return from the start, by following where the probability goes.

    Unlike a backward sweep it touches only the states that the policy is likely to be in. Each gets a place when it
    is met, and its outcomes under the policy are listed once, so that a step reads one short run of memory. It gives
    up, with None, once it has followed more than `most_work` outcomes.
    """
    cdef const int64_t[::1] offsets = mdp.offsets
    cdef const double[::1] probabilities = mdp.probabilities, rewards = mdp.rewards, start = mdp.start
    cdef const int32_t[::1] next_states = mdp.next_states
    cdef const uint8_t[::1] terminated = mdp.terminated
    cdef Py_ssize_t n_states = start.shape[0], n_actions = policy.shape[1], n_met = 0, n_flows = 0
    cdef int32_t[::1] places = np.full(n_states, -1, np.int32), states = np.empty(n_states, np.int32)
    cdef double[::1] masses = np.zeros(2 * n_states), paid = np.empty(n_states), chances = np.empty(len(rewards))
    cdef int64_t[:, ::1] spans = np.full((n_states, 2), -1)
    cdef int32_t[::1] targets = np.empty(len(rewards), np.int32)
    cdef Py_ssize_t low = 0, high, next_low, next_high, now = 0, then = n_states, place, state, action, target, i
    cdef double total = 0, mass, chance
    cdef int64_t _step, work = 0
    for state in range(n_states):
        if start[state] > 0:
            places[state], states[n_met], masses[n_met] = n_met, state, start[state]
            n_met += 1
    high = n_met - 1
    for _step in range(horizon):
        next_low, next_high = n_states, -1
        work += high - low
        for place in range(low, high + 1):
            mass, masses[now + place] = masses[now + place], 0
            if mass < 1e-24:
                continue
            if spans[place, 0] < 0:
                state, spans[place, 0], paid[place] = states[place], n_flows, 0
                for action in range(n_actions):
                    if policy[state, action] == 0:
                        continue
                    for i in range(offsets[state * n_actions + action], offsets[state * n_actions + action + 1]):
                        chance, target = policy[state, action] * probabilities[i], next_states[i]
                        paid[place] += chance * rewards[i]
                        if terminated[i]:
                            continue
                        if places[target] < 0:
                            places[target], states[n_met] = n_met, target
                            n_met += 1
                        chances[n_flows], targets[n_flows] = chance, places[target]
                        n_flows += 1
                spans[place, 1] = n_flows
            total += mass * paid[place]
            work += spans[place, 1] - spans[place, 0]
            for i in range(spans[place, 0], spans[place, 1]):
                target = targets[i]
                masses[then + target] += mass * chances[i]
                next_low, next_high = min(next_low, target), max(next_high, target)
        if next_high < 0:
            break
        if work > most_work:
            return None
        low, high, now, then = next_low, next_high, then, now
        PyErr_CheckSignals()
    return total
