"""The compiled core. Each .pxd is a header of inline functions, and `_learner.pyx` joins them.

run         the state of one agent
dice        random numbers and schedules, a block of steps at a time
choice      reading and writing the table, and choosing an action
one_step, multi_step, learned_model, model_rules, posterior    the update rules
experience  what an agent does with one step, whatever its source
fused_loop  the loop over a finite model
"""
