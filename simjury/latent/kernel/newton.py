"""Damped Newton climbs. Each lane takes the next task as soon as it finishes its own."""

from typing import NamedTuple

from simjury.latent.kernel.algebra import add_outer, factorise, solve
from simjury.latent.kernel.arrays import Design, Goals, Patterns, Work
from simjury.latent.kernel.compilation import compiled, entry_point
from simjury.latent.kernel.goals import absorb_goal, goal_value, load
from simjury.latent.kernel.lanes import WIDTH, Lanes, anywhere, full, maximum, minimum, where
from simjury.latent.kernel.likelihood import absorb_data, absorb_prior, begin, finish
from simjury.tables import Array

_LONGEST_STEP = 3.0
_LEAST_DAMPING = 1e-9
_LEAP = 6.0

# Rows of `work.state`.
_OBJECTIVE, _LOGLIK, _VALUE, _LENGTH, _DAMPING, _ITERATIONS = range(6)
_GOAL, _TARGET, _STIFFNESS, _FLOOR, _CONVERGED, _PROMISED = range(6, 12)


class Tasks(NamedTuple):
    """Climbs to make. One that has a goal pays `stiffness / 2 * (estimand - target)²`."""

    table: Array
    goal: Array
    target: Array
    stiffness: Array
    floor: Array
    """A climb that will end well below this log-likelihood need only be roughly placed."""


class Peaks(NamedTuple):
    """Where climbs ended. `beta` holds the starts on the way in."""

    beta: Array
    objective: Array
    loglik: Array
    value: Array
    """Of the pinned estimand."""
    converged: Array


@compiled
def _absorb_pins(design: Design, goals: Goals, work: Work) -> Lanes:
    """Absorb the penalties, and return each lane's pinned estimand."""
    state, values = work.state, full(0.0)
    for goal in range(goals.size):
        pinned = state[_GOAL] == goal
        if anywhere(pinned):
            value, stiffness = goal_value(goals, goal, work), pinned * state[_STIFFNESS]
            absorb_goal(design, goals, goal, stiffness * (state[_TARGET] - value), work)
            add_outer(work, stiffness, work.goal_gradient)
            values = where(pinned, value, values)
    return values


@compiled
def _iterate(
    design: Design, data: Patterns, goals: Goals, pseudo_cases: float, tolerance: float, work: Work
) -> None:
    """Try `work.beta`. Keep it and turn if it is no worse; otherwise try a shorter step."""
    state, damping = work.state, work.state[_DAMPING]
    begin(design, work)
    loglik, value = absorb_data(design, data, work), _absorb_pins(design, goals, work)
    penalty = 0.5 * state[_STIFFNESS] * (value - state[_TARGET]) * (value - state[_TARGET])
    objective = loglik + absorb_prior(design, pseudo_cases, work) - penalty
    rounding = 1e-14 * (1.0 + abs(objective))
    finish(design, damping, work)
    indefinite = factorise(work, rounding)
    promised = solve(work, work.gradient)

    kept = objective >= state[_OBJECTIVE] - rounding
    longest = full(0.0)
    for j in range(design.parameters):
        longest = maximum(abs(work.solution[j]), longest)
    # On the way to the boundary, each full step gains a factor of e and no more: leap instead.
    ratio = promised / state[_PROMISED]
    creeping = (ratio > 0.3) * (ratio < 0.45) * (promised < 0.1) * (state[_LENGTH] == 1.0)
    stride = where(creeping * (1.0 - indefinite), _LEAP, 1.0)
    length = where(kept, stride * minimum(_LONGEST_STEP / longest, 1.0), 0.25 * state[_LENGTH])
    for j in range(design.parameters):
        work.kept_beta[j] = where(kept, work.beta[j], work.kept_beta[j])
        work.direction[j] = where(kept, work.solution[j], work.direction[j])
        work.beta[j] = work.kept_beta[j] + length * work.direction[j]

    settled = kept * (promised < tolerance + rounding + 1e-3 * maximum(state[_FLOOR] - loglik, 0.0))
    state[_CONVERGED] = settled * (1.0 - indefinite) * (damping < 1e-4)
    eased = maximum(where(settled, 0.01, 0.25) * damping, _LEAST_DAMPING)
    raised = minimum(maximum(4.0 * damping, 1e-3), 10.0)
    state[_DAMPING] = where(kept, where(indefinite, damping, eased), raised)
    state[_OBJECTIVE] = where(kept, objective, state[_OBJECTIVE])
    state[_LOGLIK] = where(kept, loglik, state[_LOGLIK])
    state[_VALUE] = where(kept, value, state[_VALUE])
    state[_LENGTH], state[_PROMISED] = length, promised
    state[_ITERATIONS] += 1.0


@entry_point
def climb(
    design: Design,
    data: Patterns,
    goals: Goals,
    counts: Array,
    tasks: Tasks,
    pseudo_cases: float,
    tolerance: float,
    first_damping: float,
    iterations: int,
    work: Work,
    peaks: Peaks,
) -> None:
    """Climb until Newton's step promises less than `tolerance` and the curvature is a maximum's."""
    state, started, running = work.state, 0, 0
    work.task[0], state[_GOAL] = full(-1.0), full(-1.0)
    while True:
        for lane in range(WIDTH):
            task = int(work.task[0, lane])
            if task >= 0:
                if not state[_CONVERGED, lane] and state[_ITERATIONS, lane] < iterations:
                    continue
                for j in range(design.parameters):
                    peaks.beta[task, j] = work.kept_beta[j, lane]
                peaks.objective[task] = state[_OBJECTIVE, lane]
                peaks.loglik[task], peaks.value[task] = state[_LOGLIK, lane], state[_VALUE, lane]
                peaks.converged[task] = state[_CONVERGED, lane] > 0
                work.task[0, lane], state[_GOAL, lane] = -1, -1
                running -= 1
            if started < len(tasks.table):
                load(work.beta, lane, peaks.beta, started)
                load(work.counts, lane, counts, tasks.table[started])
                state[_OBJECTIVE, lane], state[_ITERATIONS, lane] = -1e300, 0
                state[_DAMPING, lane], state[_GOAL, lane] = first_damping, tasks.goal[started]
                state[_LENGTH, lane], state[_TARGET, lane] = 0, tasks.target[started]
                state[_STIFFNESS, lane], state[_FLOOR, lane] = (
                    tasks.stiffness[started],
                    tasks.floor[started],
                )
                work.task[0, lane] = started
                started, running = started + 1, running + 1
        if not running:
            return
        _iterate(design, data, goals, pseudo_cases, tolerance, work)
