"""Push a world as far as its limits allow, by a primal-dual barrier method, on lanes.

A *world* is a probability for each cell. An *event* is a weighted sum of cells. A *product* is one
of powers of events: the likelihood, an odds ratio, or a term of an estimand. The first products
have limits. Every step stays inside them, so wherever a search stops, its world is a real one.

Steps are relative: a step of -1 would empty a cell.
"""

from typing import NamedTuple

from simjury.core.tables import Array
from simjury.latent.kernel.algebra import add_sparse_outer, factorise, load, solve, triangle, zero
from simjury.latent.kernel.compilation import compiled, entry_point
from simjury.latent.kernel.lanes import (
    WIDTH,
    Buffer,
    Lanes,
    Pointer,
    anywhere,
    exp,
    full,
    log,
    maximum,
    minimum,
    where,
)

LIKELIHOOD = 0
"""The first product. A search that weights it raises its logarithm; any other, the product."""
EVERYTHING = 0
"""The first event."""
_CELL_BARRIER = 0.25
"""Cells far outnumber limits, so each pushes back less."""
_EASING = 0.15
_CENTRED = 2.0
"""The barrier is eased once a step promises less than so many times its strength."""
_KEPT = 0.02
"""No step leaves less than this share of a cell, a slack or a price."""
_PRICE_DRIFT = 100.0
"""How many times a price may differ from the one that its slack implies."""
_SUFFICIENT = 0.01
"""The share of its promised gain that a step must deliver."""
_MOST_HALVINGS = 30
_MOST_STEPS = 400
_TOTAL_STIFFNESS = 10.0
"""Curvature along the total, which no step changes, so that it cannot make a saddle."""
_LEAST_PIVOT = 1e-3
_LEAST_DAMPING = 0.1
"""These two are in units of the barrier's strength."""
_DAMPING_RISE = 8.0
_DAMPING_FALL = 0.3


class Rows(NamedTuple):
    """A sparse matrix: row r has `value` at `column`, from `start[r]` up to `start[r + 1]`."""

    size: int
    start: Pointer
    column: Pointer
    value: Pointer


class Problem(NamedTuple):
    events: Rows
    """Each event's weights on the cells."""
    products: Rows
    """Each product's powers of the events."""
    reach: Rows
    """The cells that each product depends on."""
    limited: int
    limits: Pointer
    """Of the logarithms of the limited products: the lower, then the upper, of each."""


class Searches(NamedTuple):
    worlds: Array
    """(searches, cells): where each starts, and afterwards where it ended."""
    weights: Array
    """(searches, products): each raises this sum of the products."""
    first_barrier: float
    last_barrier: float
    steps: Array
    """How many each took."""


class Work(NamedTuple):
    """The first five make it a `Matrix`."""

    parameters: int
    second_order: bool
    information: Pointer
    inverse_pivot: Pointer
    solution: Pointer
    # For each cell.
    world: Pointer
    trial: Pointer
    cell_price: Pointer
    gradient: Pointer
    step: Pointer
    bend: Pointer
    rescaling: Pointer
    scattered: Pointer
    gathered: Pointer
    # For each event.
    chance: Pointer
    log_chance: Pointer
    event_slope: Pointer
    event_bend: Pointer
    event_step: Pointer
    # For each product.
    weight: Pointer
    log_product: Pointer
    stiffness: Pointer
    # For each limit.
    slack: Pointer
    price: Pointer
    # For each lane.
    search: Pointer
    barrier: Pointer
    damping: Pointer
    is_running: Pointer


def workspace(cells: int, problem: Problem) -> Work:
    sizes = [
        cells * (cells + 1) // 2,
        *[cells] * 11,
        *[problem.events.size] * 5,
        *[problem.products.size] * 3,
        *[2 * problem.limited] * 2,
    ]
    by_lane = Buffer.indexes([-1] * WIDTH), *(Buffer.lanes(1) for _ in range(3))
    return Work(cells, True, *map(Buffer.lanes, sizes), *by_lane)


@compiled
def _row_sum(rows: Rows, row: int, vector: Pointer) -> Lanes:
    total = full(0.0)
    for entry in range(rows.start[row], rows.start[row + 1]):
        total += rows.value[entry] * vector[rows.column[entry]]
    return total


@compiled
def _side(limit: int) -> float:
    """How a limit's slack moves with its product: up for a lower limit, down for an upper."""
    return 1.0 - 2.0 * (limit % 2)


@compiled
def _slack(problem: Problem, limit: int, work: Work) -> Lanes:
    return _side(limit) * (work.log_product[limit // 2] - problem.limits[limit])


@compiled
def _merit(problem: Problem, world: Pointer, work: Work) -> Lanes:
    """The sum that is raised, with the barrier. Leaves the events and products in `work`."""
    for event in range(problem.events.size):
        work.chance[event] = _row_sum(problem.events, event, world)
        work.log_chance[event] = log(work.chance[event])
    for product in range(problem.products.size):
        work.log_product[product] = _row_sum(problem.products, product, work.log_chance)

    raised = work.weight[LIKELIHOOD] * work.log_product[LIKELIHOOD]
    for product in range(problem.limited, problem.products.size):
        if anywhere(work.weight[product]):
            raised += work.weight[product] * exp(work.log_product[product])
    room = full(0.0)
    for cell in range(work.parameters):
        room += _CELL_BARRIER * log(world[cell])
    for limit in range(2 * problem.limited):
        room += log(abs(_slack(problem, limit, work)))
    return raised + work.barrier[0] * room


@compiled
def _held_near(price: Lanes, implied: Lanes) -> Lanes:
    """A new search has prices of zero, which take the implied ones."""
    held = minimum(maximum(price, implied / _PRICE_DRIFT), implied * _PRICE_DRIFT)
    return where(price, held, implied)


@compiled
def _add_product(
    problem: Problem, product: int, slope: Lanes, priced: Lanes, bend: Lanes, work: Work
) -> None:
    """Add a function of one log product, given its slope and minus its curvature.

    `priced` is the slope that the prices imply, which stands for it in the second derivatives.
    """
    products, events, reach = problem.products, problem.events, problem.reach
    for factor in range(products.start[product], products.start[product + 1]):
        event = products.column[factor]
        power = products.value[factor]
        work.event_slope[event] += slope * power
        work.event_bend[event] += priced * power
        scale = power / work.chance[event]
        for entry in range(events.start[event], events.start[event + 1]):
            work.scattered[events.column[entry]] += scale * events.value[entry]

    cells = reach.column + reach.start[product]
    size = reach.start[product + 1] - reach.start[product]
    for place in range(size):
        work.gathered[place] = work.scattered[cells[place]] * work.world[cells[place]]
        work.scattered[cells[place]] = full(0.0)
    add_sparse_outer(work, bend, cells, work.gathered, size)


@compiled
def _add_event(events: Rows, event: int, work: Work) -> None:
    first = events.start[event]
    size = events.start[event + 1] - first
    cells = events.column + first
    inverse = 1.0 / work.chance[event]
    for place in range(size):
        portion = events.value[first + place] * work.world[cells[place]] * inverse
        work.gathered[place] = portion
        work.gradient[cells[place]] += work.event_slope[event] * portion
    add_sparse_outer(work, work.event_bend[event], cells, work.gathered, size)


@compiled
def _differentiate(problem: Problem, work: Work) -> None:
    """The merit's gradient, and minus its Hessian as the information."""
    barrier = work.barrier[0]
    zero(work.information, triangle(work.parameters))
    zero(work.event_slope, problem.events.size)
    zero(work.event_bend, problem.events.size)
    work.event_bend[EVERYTHING] = full(_TOTAL_STIFFNESS)
    for cell in range(work.parameters):
        push = _CELL_BARRIER * barrier
        work.cell_price[cell] = _held_near(work.cell_price[cell], push / work.world[cell])
        work.gradient[cell] = push
        bend = work.cell_price[cell] * work.world[cell] + work.damping[0]
        work.information[triangle(cell) + cell] = bend

    for product in range(problem.limited):
        slope = work.weight[product]
        priced = slope
        bend = full(0.0)
        for limit in range(2 * product, 2 * product + 2):
            work.slack[limit] = _slack(problem, limit, work)
            implied = barrier / work.slack[limit]
            work.price[limit] = _held_near(work.price[limit], implied)
            slope += _side(limit) * implied
            priced += _side(limit) * work.price[limit]
            bend += work.price[limit] / work.slack[limit]
        work.stiffness[product] = bend
        _add_product(problem, product, slope, priced, bend, work)
    for product in range(problem.limited, problem.products.size):
        if anywhere(work.weight[product]):
            term = work.weight[product] * exp(work.log_product[product])
            _add_product(problem, product, term, term, -term, work)

    for event in range(problem.events.size):
        if anywhere(work.event_bend[event]) or anywhere(work.event_slope[event]):
            _add_event(problem.events, event, work)


@compiled
def _solve_keeping_total(step: Pointer, work: Work) -> Lanes:
    """The Newton step for `work.gradient` that keeps the total at one, and the gain it promises."""
    along_total = full(0.0)
    for cell in range(work.parameters):
        along_total += work.gradient[cell]
    for cell in range(work.parameters):
        work.gradient[cell] -= along_total * work.world[cell]

    solve(work, work.gradient)
    growth = full(0.0)
    for cell in range(work.parameters):
        growth += work.solution[cell] * work.world[cell]
    promised = full(0.0)
    for cell in range(work.parameters):
        step[cell] = work.solution[cell] - growth * work.rescaling[cell]
        promised += step[cell] * work.gradient[cell]
    return promised


@compiled
def _newton_step(problem: Problem, work: Work) -> tuple[Lanes, Lanes]:
    """Its promised gain, and 1 where it starts from a saddle."""
    is_saddle = factorise(work, _LEAST_PIVOT * work.barrier[0])
    growth = solve(work, work.world)
    for cell in range(work.parameters):
        work.rescaling[cell] = work.solution[cell] / growth
    promised = _solve_keeping_total(work.step, work)

    for cell in range(work.parameters):
        work.trial[cell] = work.world[cell] * work.step[cell]
    for event in range(problem.events.size):
        work.event_step[event] = _row_sum(problem.events, event, work.trial) / work.chance[event]
    return promised, is_saddle


@compiled
def _bend_step(problem: Problem, work: Work) -> None:
    """The step's second-order part, which follows curved limits where a line would crawl."""
    products, events = problem.products, problem.events
    zero(work.event_slope, events.size)
    for product in range(problem.limited):
        factors = range(products.start[product], products.start[product + 1])
        sag = full(0.0)
        for factor in factors:
            change = work.event_step[products.column[factor]]
            sag += 0.5 * products.value[factor] * change * change
        for factor in factors:
            pull = work.stiffness[product] * sag * products.value[factor]
            work.event_slope[products.column[factor]] += pull

    zero(work.gradient, work.parameters)
    for event in range(events.size):
        pull = work.event_slope[event] / work.chance[event]
        for entry in range(events.start[event], events.start[event + 1]):
            cell = events.column[entry]
            work.gradient[cell] += pull * events.value[entry] * work.world[cell]
    _solve_keeping_total(work.bend, work)


@compiled
def _update_prices(problem: Problem, work: Work) -> None:
    """By Newton's method on price × slack = barrier."""
    barrier = work.barrier[0]
    for cell in range(work.parameters):
        price = work.cell_price[cell]
        wanted = _CELL_BARRIER * barrier / work.world[cell] - price * work.step[cell]
        work.cell_price[cell] = maximum(wanted, _KEPT * price)
    for limit in range(2 * problem.limited):
        change = _side(limit) * _row_sum(problem.products, limit // 2, work.event_step)
        wanted = (barrier - work.price[limit] * change) / work.slack[limit]
        work.price[limit] = maximum(wanted, _KEPT * work.price[limit])


@compiled
def _try_step(length: Lanes, work: Work) -> None:
    """Put the world that lies so far along the bent step in `work.trial`."""
    total = full(0.0)
    for cell in range(work.parameters):
        growth = 1.0 + length * (work.step[cell] + length * work.bend[cell])
        work.trial[cell] = work.world[cell] * maximum(growth, _KEPT)
        total += work.trial[cell]
    for cell in range(work.parameters):
        work.trial[cell] /= total


@compiled
def _advance(problem: Problem, merit: Lanes, promised: Lanes, work: Work) -> Lanes:
    """Take as much of the step as stays inside and gains. Returns that share of it."""
    steepest = full(1.0 - _KEPT)
    for cell in range(work.parameters):
        steepest = maximum(steepest, -work.step[cell])
    length = (1.0 - _KEPT) / steepest
    is_pending = work.is_running[0]
    for _ in range(_MOST_HALVINGS):
        _try_step(length, work)
        gain = _merit(problem, work.trial, work) - merit
        is_taken = is_pending * (gain >= _SUFFICIENT * length * promised)
        for limit in range(2 * problem.limited):
            is_taken *= _slack(problem, limit, work) > _KEPT * work.slack[limit]
        for cell in range(work.parameters):
            work.world[cell] = where(is_taken, work.trial[cell], work.world[cell])
        is_pending -= is_taken
        if not anywhere(is_pending):
            break
        length = where(is_pending, 0.5 * length, length)
    return where(is_pending, 0.0, length)


@compiled
def _iterate(problem: Problem, last_barrier: float, work: Work) -> None:
    merit = _merit(problem, work.world, work)
    _differentiate(problem, work)
    promised, is_saddle = _newton_step(problem, work)
    _bend_step(problem, work)
    _update_prices(problem, work)
    length = _advance(problem, merit, promised, work)

    barrier = work.barrier[0]
    more_damping = maximum(_DAMPING_RISE * work.damping[0], _LEAST_DAMPING * barrier)
    work.damping[0] = where(is_saddle, more_damping, _DAMPING_FALL * work.damping[0])
    is_stuck = (length == 0.0) * (1.0 - is_saddle)
    is_centred = maximum((promised < _CENTRED * barrier) * (1.0 - is_saddle), is_stuck)
    work.is_running[0] *= 1.0 - is_centred * (barrier == last_barrier)
    work.barrier[0] = where(is_centred, maximum(_EASING * barrier, last_barrier), barrier)


@compiled
def _begin(problem: Problem, searches: Searches, search: int, lane: int, work: Work) -> None:
    load(work.world, lane, searches.worlds, search)
    load(work.weight, lane, searches.weights, search)
    for cell in range(work.parameters):
        work.cell_price[cell, lane] = 0.0
    for limit in range(2 * problem.limited):
        work.price[limit, lane] = 0.0
    work.barrier[0, lane] = searches.first_barrier
    work.damping[0, lane] = 0.0


@entry_point
def push(problem: Problem, searches: Searches, work: Work) -> None:
    """Run every search. A lane takes the next as soon as it is done."""
    waiting = 0
    for lane in range(WIDTH):  # so that idle lanes hold a world too
        _begin(problem, searches, 0, lane, work)
    while True:
        for lane in range(WIDTH):
            search = work.search[lane]
            if search >= 0:
                searches.steps[search] += 1
                if work.is_running[0, lane] and searches.steps[search] < _MOST_STEPS:
                    continue
                for cell in range(work.parameters):
                    searches.worlds[search, cell] = work.world[cell, lane]
            has_work = waiting < len(searches.worlds)
            work.search[lane] = waiting if has_work else -1
            work.is_running[0, lane] = 1.0 if has_work else 0.0
            if has_work:
                _begin(problem, searches, waiting, lane, work)
                waiting += 1
        if not anywhere(work.is_running[0]):
            return
        _iterate(problem, searches.last_barrier, work)
