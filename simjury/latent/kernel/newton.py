"""Damped Newton climbs. Each lane takes the next task as soon as it finishes its own.

A climb stands at `work.kept_beta`, the best point so far, and tries `work.beta`. If that is no
worse it moves there and turns to Newton's direction; otherwise it tries a shorter step. Damping
blends the direction towards EM's, which is slow but safe. The lanes cannot branch apart, so a
condition is 1 or 0 in each lane: `*` is "and", and `where` chooses.
"""

from typing import NamedTuple

from simjury.core.tables import Array
from simjury.latent.kernel.algebra import add_outer, factorise, load, solve
from simjury.latent.kernel.arrays import PackedModel, Patterns, Quantities, Work
from simjury.latent.kernel.compilation import compiled, entry_point
from simjury.latent.kernel.lanes import (
    LOWEST,
    WIDTH,
    Buffer,
    Lanes,
    Pointer,
    anywhere,
    full,
    maximum,
    minimum,
    where,
)
from simjury.latent.kernel.likelihood import ROUNDING, absorb_data, absorb_prior, begin, finish
from simjury.latent.kernel.quantities import absorb_quantity, quantity_value

NONE = -1
"""In place of a task, for an idle lane, or of a quantity, for a climb with no pin."""

# The length of a step.
_LONGEST_STEP = 3.0
"""In any one parameter. The quadratic model says little about log odds further off."""
_BACKTRACK = 0.25
"""What is left of a step that made things worse."""
_CREEP_LOW, _CREEP_HIGH = 0.3, 0.45
"""On the way to the boundary, each full step promises 1/e = 0.37 of what the last one did."""
_CREEP_PROMISE = 0.1
"""A climb that is promised more than this is not yet in its last approach."""
_LEAP = 6.0
"""How many steps a creeping climb takes at once."""

# Damping.
_LEAST_DAMPING = 1e-9
"""Keeps the step finite along a ridge, where the information is singular."""
_MOST_DAMPING = 10.0
"""The direction is EM's by then, and more would only shorten the step."""
_EASING, _RAISING = 0.25, 4.0
"""The factors after a good step and after a bad one."""
_LEAST_RAISED = 1e-3
"""After a bad step, damping jumps to where it has some effect."""
_FINAL_EASING = 0.01
"""The factor once nothing is left to gain, when only the test of the curvature remains."""
_UNDAMPED = 1e-4
"""More damping than this could make a saddle look like a maximum."""

_ROUGHNESS = 1e-3
"""The share of its distance below its floor that a climb may leave unclimbed."""


class Tasks(NamedTuple):
    """Climbs to make, each (tasks,). A pinned one pays `stiffness / 2 * (quantity - target)²`."""

    table: Array
    quantity: Array
    target: Array
    stiffness: Array
    floor: Array
    """A climb that will end well below this log-likelihood need only be roughly placed."""
    guard: Array
    """The stiffness of a wall that keeps the last quantity from falling below zero; 0 for none."""


class Peaks(NamedTuple):
    """Where climbs ended, each (tasks,) but for `beta`."""

    beta: Array
    """(tasks, parameters). It holds the starts on the way in."""
    objective: Array
    """The log-likelihood, plus the log prior, less the pin's and the guard's penalties."""
    loglik: Array
    value: Array
    """Of the pinned quantity."""
    converged: Array


class Climbs(NamedTuple):
    """The climbs in progress. `field[0]` is all of them, and `field[0, lane]` is one."""

    task: Pointer

    # As in `Tasks`.
    quantity: Pointer
    target: Pointer
    stiffness: Pointer
    floor: Pointer
    guard: Pointer

    # As in `Peaks`, at the best point so far.
    objective: Pointer
    loglik: Pointer
    value: Pointer
    converged: Pointer

    length: Pointer
    """The step being tried, as a multiple of `work.direction`."""
    promised: Pointer
    """At the point tried last."""
    damping: Pointer
    iterations: Pointer


def new_climbs() -> Climbs:
    return Climbs._make(Buffer.lanes(1) for _ in Climbs._fields)


class _Trial(NamedTuple):
    """What was found at `work.beta`. Newton's step from there is in `work.solution`."""

    objective: Lanes
    loglik: Lanes
    value: Lanes
    rounding: Lanes
    """Changes in the objective that are smaller than this mean nothing."""
    indefinite: Lanes
    """Whether the curvature is not a maximum's."""
    promised: Lanes
    """Twice the gain that a full step would make if the objective were quadratic."""


@compiled
def _absorb_pins(model: PackedModel, quantities: Quantities, climbs: Climbs, work: Work) -> Lanes:
    """Absorb the penalties, and return the value of each lane's pinned quantity."""
    values = full(0.0)
    for quantity in range(quantities.size):
        pinned = climbs.quantity[0] == quantity
        if not anywhere(pinned):
            continue
        value = quantity_value(quantities, quantity, work)
        stiffness = pinned * climbs.stiffness[0]
        pull = stiffness * (climbs.target[0] - value)
        absorb_quantity(model, quantities, quantity, pull, work)
        add_outer(work, stiffness, work.quantity_gradient)
        values = where(pinned, value, values)
    return values


@compiled
def _absorb_guards(model: PackedModel, quantities: Quantities, climbs: Climbs, work: Work) -> Lanes:
    """Absorb the penalties of lanes that are past their wall, and return them."""
    if not anywhere(climbs.guard[0]):
        return full(0.0)
    last = quantities.size - 1
    past = maximum(-quantity_value(quantities, last, work), 0.0)
    stiffness = where(past > 0.0, climbs.guard[0], 0.0)
    if anywhere(stiffness):
        absorb_quantity(model, quantities, last, stiffness * past, work)
        add_outer(work, stiffness, work.quantity_gradient)
    return 0.5 * stiffness * past * past


@compiled
def _evaluate(
    model: PackedModel,
    data: Patterns,
    quantities: Quantities,
    pseudo_cases: float,
    climbs: Climbs,
    work: Work,
) -> _Trial:
    begin(model, work)
    loglik = absorb_data(model, data, work)
    value = _absorb_pins(model, quantities, climbs, work)
    off_target = value - climbs.target[0]
    penalty = 0.5 * climbs.stiffness[0] * off_target * off_target
    penalty += _absorb_guards(model, quantities, climbs, work)
    objective = loglik + absorb_prior(model, pseudo_cases, work) - penalty
    rounding = ROUNDING * (1.0 + abs(objective))
    finish(model, climbs.damping[0], work)
    indefinite = factorise(work, rounding)
    promised = solve(work, work.gradient)
    return _Trial(objective, loglik, value, rounding, indefinite, promised)


@compiled
def _is_creeping(trial: _Trial, climbs: Climbs) -> Lanes:
    """Whether full steps are only closing in on the boundary, by a factor of e at a time."""
    ratio = trial.promised / climbs.promised[0]
    steady = (ratio > _CREEP_LOW) * (ratio < _CREEP_HIGH)
    nearly_there = trial.promised < _CREEP_PROMISE
    after_a_full_step = climbs.length[0] == 1.0
    return steady * nearly_there * after_a_full_step * (1.0 - trial.indefinite)


@compiled
def _step(trial: _Trial, kept: Lanes, climbs: Climbs, work: Work) -> None:
    """Set the next point to try: onward from a trial that is kept, and otherwise short of it."""
    longest = full(0.0)
    for j in range(work.parameters):
        longest = maximum(abs(work.solution[j]), longest)
    stride = where(_is_creeping(trial, climbs), _LEAP, 1.0)
    onward = stride * minimum(_LONGEST_STEP / longest, 1.0)
    length = where(kept, onward, _BACKTRACK * climbs.length[0])

    for j in range(work.parameters):
        work.kept_beta[j] = where(kept, work.beta[j], work.kept_beta[j])
        work.direction[j] = where(kept, work.solution[j], work.direction[j])
        work.beta[j] = work.kept_beta[j] + length * work.direction[j]
    climbs.length[0] = length
    climbs.promised[0] = trial.promised


@compiled
def _next_damping(damping: Lanes, kept: Lanes, settled: Lanes, indefinite: Lanes) -> Lanes:
    eased = maximum(where(settled, _FINAL_EASING, _EASING) * damping, _LEAST_DAMPING)
    raised = minimum(maximum(_RAISING * damping, _LEAST_RAISED), _MOST_DAMPING)
    after_a_good_step = where(indefinite, damping, eased)
    return where(kept, after_a_good_step, raised)


@compiled
def _advance(trial: _Trial, tolerance: float, climbs: Climbs, work: Work) -> None:
    """Keep the trial if it is no worse, step, and see whether the climb is over."""
    kept = trial.objective >= climbs.objective[0] - trial.rounding
    _step(trial, kept, climbs, work)
    climbs.objective[0] = where(kept, trial.objective, climbs.objective[0])
    climbs.loglik[0] = where(kept, trial.loglik, climbs.loglik[0])
    climbs.value[0] = where(kept, trial.value, climbs.value[0])

    below_floor = maximum(climbs.floor[0] - trial.loglik, 0.0)
    negligible = tolerance + trial.rounding + _ROUGHNESS * below_floor
    settled = kept * (trial.promised < negligible)
    damping = climbs.damping[0]
    climbs.converged[0] = settled * (1.0 - trial.indefinite) * (damping < _UNDAMPED)
    climbs.damping[0] = _next_damping(damping, kept, settled, trial.indefinite)
    climbs.iterations[0] += 1.0


@compiled
def _start(lane: int, task: int, tasks: Tasks, damping: float, climbs: Climbs) -> None:
    climbs.task[0, lane] = task
    climbs.quantity[0, lane] = tasks.quantity[task]
    climbs.target[0, lane] = tasks.target[task]
    climbs.stiffness[0, lane] = tasks.stiffness[task]
    climbs.floor[0, lane] = tasks.floor[task]
    climbs.guard[0, lane] = tasks.guard[task]
    climbs.objective[0, lane] = LOWEST  # so that the start is kept
    climbs.length[0, lane] = 0
    climbs.damping[0, lane] = damping
    climbs.iterations[0, lane] = 0


@compiled
def _retire(lane: int, climbs: Climbs, work: Work, peaks: Peaks) -> None:
    """Record where a lane's climb ended, and leave the lane idle."""
    task = int(climbs.task[0, lane])
    for j in range(work.parameters):
        peaks.beta[task, j] = work.kept_beta[j, lane]
    peaks.objective[task] = climbs.objective[0, lane]
    peaks.loglik[task] = climbs.loglik[0, lane]
    peaks.value[task] = climbs.value[0, lane]
    peaks.converged[task] = climbs.converged[0, lane] > 0
    climbs.task[0, lane] = NONE
    climbs.quantity[0, lane] = NONE
    climbs.guard[0, lane] = 0


@entry_point
def climb(
    model: PackedModel,
    data: Patterns,
    quantities: Quantities,
    counts: Array,
    tasks: Tasks,
    pseudo_cases: float,
    tolerance: float,
    first_damping: float,
    iterations: int,
    climbs: Climbs,
    work: Work,
    peaks: Peaks,
) -> None:
    """Climb until Newton's step promises less than `tolerance` and the curvature is a maximum's.

    `counts` is (tables, patterns). A climb that is not over after `iterations` has not converged.
    """
    climbs.task[0] = full(NONE)
    climbs.quantity[0] = full(NONE)
    climbs.guard[0] = full(0.0)
    started = 0
    finished = 0
    while True:
        for lane in range(WIDTH):
            if climbs.task[0, lane] != NONE:
                if not climbs.converged[0, lane] and climbs.iterations[0, lane] < iterations:
                    continue
                _retire(lane, climbs, work, peaks)
                finished += 1
            if started < len(tasks.table):
                load(work.beta, lane, peaks.beta, started)
                load(work.counts, lane, counts, tasks.table[started])
                _start(lane, started, tasks, first_damping, climbs)
                started += 1
        if finished == started:
            return
        trial = _evaluate(model, data, quantities, pseudo_cases, climbs, work)
        _advance(trial, tolerance, climbs, work)
