"""The loop over `step()`, for any environment with finite spaces."""

from cpython.exc cimport PyErr_CheckSignals
from cpython.pycapsule cimport PyCapsule_GetPointer
from libc.math cimport isfinite
from libc.stdint cimport int64_t, uint8_t
from libc.string cimport memchr, memcpy

from choice cimport choose
from dice cimport tick_now
from experience cimport count_visit, end_episode, update
from run cimport ROOM, Form, Run, Step, general_form, is_on_policy
from splitmix cimport word_at

from operator import index

import numpy as np


cdef class Indexer:
    """Numbers the observations of a finite space, the last part counting fastest."""

    cdef readonly Py_ssize_t size
    cdef Py_ssize_t start
    cdef tuple parts, keys

    def __init__(self, Py_ssize_t size, Py_ssize_t start=0, tuple parts=None, tuple keys=None):
        self.size, self.start, self.parts, self.keys = size, start, parts, keys

    def __reduce__(self):
        return Indexer, (self.size, self.start, self.parts, self.keys)

    def __call__(self, observation):
        return self.find(observation)

    cdef Py_ssize_t find(self, observation) except -2:
        """The observation's number, or -1 if it isn't in the space."""
        try:
            return self.number(observation)
        except (TypeError, LookupError, OverflowError):
            return -1

    cdef Py_ssize_t number(self, observation) except -2:
        cdef Py_ssize_t total = 0, digit, i
        cdef Indexer part
        if self.parts is None:
            digit = observation if type(observation) is int else index(_plain(observation))
            return digit - self.start if self.start <= digit < self.start + self.size else -1
        if self.keys is not None:
            observation = [observation[key] for key in self.keys]
        elif isinstance(observation, np.ndarray):
            observation = observation.tolist() if observation.ndim == 1 else observation.ravel().tolist()
        if len(observation) != len(self.parts):
            return -1
        for i in range(len(self.parts)):
            part = <Indexer>self.parts[i]
            digit = part.number(observation[i])
            if digit < 0:
                return -1
            total = total * part.size + digit
        return total


cdef object BOOL = np.bool_


cdef inline _plain(value):
    return int(value) if type(value) is BOOL else value


cdef class Stepper:
    """Drives one environment for one call of `learn`. `own_act` and `own_update` are a subclass's, or None."""

    cdef Run* run
    cdef Form form
    cdef object learner, env, options, env_step, act, update
    cdef Indexer indexer
    cdef Py_ssize_t first_action
    cdef bint seeded

    def __init__(self, learner, env, options, Indexer indexer, Py_ssize_t first_action, own_act, own_update):
        self.run = <Run*>PyCapsule_GetPointer(learner.capsule, "gymloom.Run")
        self.form = general_form(self.run, learner.rule)
        self.learner, self.env, self.env_step, self.act, self.update = learner, env, env.step, own_act, own_update
        self.indexer, self.first_action, self.options = indexer, first_action, options

    cdef Py_ssize_t arrive(self, observation, info, bint terminated) except -1:
        cdef Py_ssize_t state = self.indexer.find(observation)
        if state < 0:
            raise ValueError(f"the environment gave {observation!r}, which is not in {self.env.observation_space}")
        if self.run.legal != NULL and not terminated:
            self.note_mask(state, info)
        return state

    cdef note_mask(self, Py_ssize_t state, info):
        if "action_mask" not in info:
            raise ValueError("masked=True needs info['action_mask'], which this environment doesn't give")
        cdef const uint8_t[::1] mask = np.ascontiguousarray(info["action_mask"], BOOL).ravel()
        if mask.shape[0] != self.form.width or memchr(&mask[0], 1, self.form.width) == NULL:
            raise ValueError(
                f"info['action_mask'] must allow one or more of {self.form.width} actions; "
                f"it is {info['action_mask']!r}"
            )
        memcpy(self.run.legal + state * self.form.width, &mask[0], self.form.width)

    cdef Py_ssize_t decide(self, Py_ssize_t state, int ahead) except -1:
        if self.act is None:
            return choose(self.run, self.form, state, tick_now(self.run, self.form) + ahead)
        cdef Py_ssize_t action = index(self.act(state))
        if not 0 <= action < self.form.width:
            raise ValueError(f"act() returned {action}, which is not between 0 and {self.form.width - 1}")
        return action

    cdef begin_episode(self):
        if self.seeded:
            observation, info = self.env.reset()
        else:
            seed = word_at(~self.run.progress.start_key, self.run.progress.steps) >> 33
            observation, info = self.env.reset(seed=seed, **({"options": self.options} if self.options else {}))
        self.seeded = True
        self.run.progress.state = self.arrive(observation, info, False)

    cdef take_step(self):
        cdef Run* run = self.run
        cdef Step step
        if run.progress.state < 0:
            self.begin_episode()
        step.state = run.progress.state
        step.action = run.progress.action if run.progress.action >= 0 else self.decide(step.state, 0)
        step.pair = step.state * self.form.width + step.action

        observation, reward, terminated, truncated, info = self.env_step(step.action + self.first_action)
        step.reward, step.terminated, step.last = reward, terminated, terminated or truncated
        if not isfinite(step.reward):
            raise ValueError(f"the environment gave the reward {reward}; rewards must be finite")
        step.next_state = self.arrive(observation, info, step.terminated)
        step.next_action = -1
        if is_on_policy(self.form.rule) and not step.terminated:
            step.next_action = self.decide(step.next_state, 1)
        run.progress.action = step.next_action

        count_visit(run, self.form, step.pair)
        if self.update is None:
            step.tick = tick_now(run, self.form)
            update(run, self.form, &step)
        else:
            self.learner.truncated = truncated
            self.update(step.state, step.action, step.reward, step.next_state, step.terminated)

        run.progress.steps += 1
        run.progress.state = step.next_state
        run.progress.episode_return += step.reward
        if step.last:
            end_episode(run, run.progress.steps)

    def advance(self, int64_t steps):
        # A user's code may call update() on the way, and that leaves room for only so many more steps.
        steps = self.learner.make_room(min(steps, ROOM - 1))
        self.learner.driven = True
        try:
            while steps > 0 and self.run.progress.episodes < self.run.stop_episode:
                self.take_step()
                PyErr_CheckSignals()
                steps -= 1
        finally:
            self.learner.driven = False
