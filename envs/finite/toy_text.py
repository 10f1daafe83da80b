"""Reading the `P[state][action]` table of Gymnasium's toy-text environments."""

from typing import Any

import numpy as np


def outcomes_from_table(table: Any, first_state: int = 0, first_action: int = 0) -> tuple[np.ndarray, ...]:
    state, action = first_state, first_action
    lengths, outcomes = [], []
    try:
        n_states, n_actions = len(table), len(table[state])
        for state in range(first_state, first_state + n_states):
            for action in range(first_action, first_action + max(n_actions, len(table[state]))):
                lengths.append(len(table[state][action]))
                outcomes.extend(table[state][action])
    except KeyError, IndexError, TypeError:
        raise ValueError(f"the table has no list of outcomes for state {state}, action {action}") from None
    if len(lengths) != n_states * n_actions:
        raise ValueError("every state of the table must have the same number of actions")
    try:
        probabilities, next_states, rewards, ends = np.array(outcomes, np.float64).reshape(len(outcomes), 4).T
    except TypeError, ValueError:
        raise ValueError("each outcome must be (probability, next state, reward, terminated)") from None
    return np.reshape(lengths, (n_states, n_actions)), probabilities, next_states - first_state, rewards, ends
