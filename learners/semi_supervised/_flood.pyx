"""A synchronous majority flood over a graph."""

import numpy as np


def flood(
    const Py_ssize_t[::1] starts not None, const Py_ssize_t[::1] neighbours not None,
    Py_ssize_t[::1] labels not None, Py_ssize_t n_classes,
):
    """Fill in the labels of -1, in place, and return the round that reached each node (-1 for none).

    It is a breadth-first search from the labelled nodes. A node counts only the neighbours that
    earlier rounds reached, so the order within a round has no effect.
    """
    cdef Py_ssize_t[::1] rounds = np.where(labels.base >= 0, 0, -1).astype(np.intp)
    cdef Py_ssize_t[::1] queue = np.argsort(-rounds.base, kind="stable"), votes = np.zeros(n_classes, np.intp)
    cdef Py_ssize_t head = 0, tail = np.count_nonzero(rounds.base == 0)
    cdef Py_ssize_t node, edge, other, label, best, lead
    with nogil:
        while head < tail:
            node = queue[head]
            head += 1
            best = -1
            for edge in range(starts[node], starts[node + 1]):
                other = neighbours[edge]
                if rounds[other] < 0:
                    rounds[other], queue[tail] = rounds[node] + 1, other
                    tail += 1
                elif rounds[other] < rounds[node]:
                    label = labels[other]
                    votes[label] += 1
                    lead = 1 if best < 0 else votes[label] - votes[best]
                    if lead > 0 or (lead == 0 and label < best):
                        best = label
            if best >= 0:
                labels[node] = best
                for edge in range(starts[node], starts[node + 1]):
                    votes[max(labels[neighbours[edge]], 0)] = 0
    return rounds.base
