"""A model's compiled operations, on NumPy arrays."""

import math
import threading
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from simjury.core.distributions import Distribution, Joint
from simjury.core.expressions import Event, Expression
from simjury.core.tables import MISSING, TRUTH, Array, Counts, all_cells
from simjury.core.world import ALWAYS_LISTED
from simjury.latent.kernel import newton, quantities
from simjury.latent.kernel.arrays import Patterns, Quantities, Work, workspace
from simjury.latent.kernel.lanes import LOWEST, Buffer
from simjury.latent.kernel.newton import NONE, Climbs, Peaks, Tasks
from simjury.latent.labelling import Labelling
from simjury.latent.mixtures import Mixtures, mixtures_of
from simjury.latent.model import Model
from simjury.latent.parametrisation import Parametrisation, run_starts
from simjury.latent.starts import starting_values

TOLERANCE = 1e-9
"""A climb ends when the log-likelihood can rise by less than about this."""


class Pins(NamedTuple):
    """Expressions, then what the kernel's `Tasks` needs for each climb, or one value for all."""

    expressions: Sequence[Expression] = ()
    quantity: Array | int = NONE
    target: Array | float = 0.0
    stiffness: Array | float = 0.0
    floor: Array | float = LOWEST
    guard: Array | float = 0.0


class Engine:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.parametrisation = Parametrisation(model)
        self.parameters = self.parametrisation.parameters
        self.starts = lru_cache(4)(lambda count: starting_values(self.parametrisation, count))
        self.quantities = lru_cache(16)(self._quantities)
        self._workspace = lru_cache(4)(
            lambda *key: workspace(self.parametrisation.packed, *key[:2])
        )
        self._relabelling = lru_cache(120)(self.parametrisation.relabelling)
        self.labelling = Labelling(model.layout)
        self._class_rates = self.parametrisation.patterns(self._class_rate_levels())

    def workspace(self, patterns: int = 0, second_order: bool = True) -> Work:
        return self._workspace(patterns, second_order, threading.get_ident())

    def patterns(self, levels: Array, owner: Array | None = None) -> Patterns:
        """The kernel's patterns for outcomes whose column 0 is the truth, not the class."""
        owner = np.arange(len(levels)) if owner is None else owner
        truth = levels[:, [TRUTH]]
        matches = np.column_stack([truth == MISSING, truth == self.model.truth_of_class])
        source, choice = np.nonzero(matches)
        by_class = levels[source]
        by_class[:, TRUTH] = choice - 1
        return self.parametrisation.patterns(by_class, owner[source])

    def _quantities(
        self, expressions: tuple[Expression, ...]
    ) -> tuple[Quantities, dict[Event, int]]:
        terms = [term for expression in expressions for term in expression.terms]
        factors = [factor for _, powers in terms for factor in powers]
        events = {event: k for k, event in enumerate(dict.fromkeys(e for e, _ in factors))}
        cells = [(number, cell) for event, number in events.items() for cell in event]
        levels = np.full((len(cells), len(self.model.layout.shape)), MISSING, np.int16)
        for row, (_, cell) in enumerate(cells):
            for axis, level in cell:
                levels[row, axis] = level
        return Quantities(
            len(expressions),
            self.patterns(levels, np.array([number for number, _ in cells], int)),
            run_starts([len(expression.terms) for expression in expressions]),
            Buffer.reals([coefficient for coefficient, _ in terms]),
            run_starts([len(powers) for _, powers in terms]),
            Buffer.indexes([events[event] for event, _ in factors]),
            Buffer.indexes([power for _, power in factors]),
        ), events

    def probabilities(self, patterns: Patterns, betas: Array) -> Array:
        """Shaped (patterns, fits)."""
        out = np.empty((patterns.size, len(betas)))
        betas = np.ascontiguousarray(betas, float)
        quantities.probabilities(
            self.parametrisation.packed, patterns, betas, self.workspace(), out
        )
        return out

    def values(self, expressions: Sequence[Expression], betas: Array) -> Array:
        """Shaped (fits, expressions)."""
        compiled, events = self.quantities(tuple(expressions))
        chances = self.probabilities(compiled.events, betas)
        return np.array([e.evaluate(lambda event: chances[events[event]]) for e in expressions]).T

    @cached_property
    def _every_cell(self) -> Patterns:
        return self.patterns(all_cells(self.model.layout.shape))

    def joint(self, beta: Array) -> Distribution:
        """The fitted distribution: as a table if that is small."""
        layout = self.model.layout
        if math.prod(layout.shape) > ALWAYS_LISTED:
            return self.mixtures(beta[None])[0]
        return Joint(layout, self.probabilities(self._every_cell, beta[None]).reshape(layout.shape))

    def mixtures(self, betas: Array) -> Mixtures:
        cells = self.probabilities(self.parametrisation.single_cells, betas)
        return mixtures_of(self.parametrisation, cells.T)

    def _class_rate_levels(self) -> Array:
        axes, rated = self.labelling.axes, self.labelling.levels
        classes, variables = self.model.classes, len(self.model.layout.shape)
        levels = np.full((classes, 1 + len(axes), variables), MISSING, np.int16)
        levels[..., TRUTH] = np.arange(classes)[:, None]
        levels[:, np.arange(1, levels.shape[1]), axes] = rated
        return levels.reshape(-1, variables)

    def class_rates(self, betas: Array) -> Array:
        """Each class's share, then the rate of each rating that `labelling` lists.

        They are shaped (classes, 1 + ratings, fits). Binary raters each have one, of positives.
        """
        shape = (self.model.classes, 1 + len(self.labelling.axes), len(betas))
        rates = self.probabilities(self._class_rates, betas).reshape(shape)
        rates[:, 1:] /= rates[:, :1]
        return rates

    def relabelled(self, betas: Array, orders: Array) -> Array:
        betas, left = betas.copy(), (orders != np.arange(self.model.classes)).any(axis=1)
        while left.any():
            order = orders[left.argmax()]
            chosen = left & (orders == order).all(axis=1)
            # Not `@`: BLAS rounds a row differently according to its place in the batch.
            matrix = self._relabelling(tuple(order))
            betas[chosen] = np.einsum("fi,ij->fj", betas[chosen], matrix)
            left &= ~chosen
        return betas


engine_for = lru_cache(64)(Engine)


@lru_cache(64)
def _climbs_of(thread: int) -> Climbs:
    """The kernel runs without the interpreter's lock, so no two threads may share its memory."""
    return newton.new_climbs()


class Likelihood:
    """A model's likelihood on each table of a batch.

    `pseudo_cases` adds that many evenly spread cases to each class. `anchored` tables fix which
    class is which, by verified cases or a prior, so their fits are never relabelled.
    """

    def __init__(
        self, model: Model, counts: Counts, pseudo_cases: float = 0.0, anchored: Array | None = None
    ) -> None:
        self.engine, self.counts, self.pseudo_cases = engine_for(model), counts, float(pseudo_cases)
        self.anchored = counts.has_verified_cases if anchored is None else anchored
        self.data = self.engine.patterns(counts.patterns)
        self.values = np.ascontiguousarray(counts.values, float)

    def climb(
        self,
        tables: Array,
        starts: Array,
        *,
        pins: Pins | None = None,
        barrier: float = 0.0,
        tolerance: float = TOLERANCE,
        damping: float = 2.0,
        iterations: int = 1000,
    ) -> Peaks:
        """Climb on table `tables[i]` from `starts[i]`.

        `barrier` is further pseudo-cases, few enough only to hold the climb just off the boundary.
        """
        size = len(tables)
        expressions, *pinned = pins or Pins()
        tasks = Tasks(np.array(tables, np.int64), *(np.full(size, part, float) for part in pinned))
        objective, loglik, value = np.empty((3, size))
        betas = np.array(starts, float, order="C")
        peaks = Peaks(betas, objective, loglik, value, np.empty(size, bool))
        engine = self.engine
        newton.climb(
            engine.parametrisation.packed,
            self.data,
            engine.quantities(tuple(expressions))[0],
            self.values,
            tasks,
            self.pseudo_cases + barrier,
            float(tolerance),
            float(damping),
            iterations,
            _climbs_of(threading.get_ident()),
            engine.workspace(self.data.size),
            peaks,
        )
        return peaks

    @cached_property
    def _fixed_classes(self) -> Array:
        """(tables, classes). With more than two labels, verified cases fix only their own."""
        classes = self.engine.model.classes
        if len(self.counts.layout.classes) == 2:
            return np.repeat(self.anchored[:, None], classes, axis=1)
        return self.anchored[:, None] & (self.counts.crosstab([TRUTH]) > 0)

    def class_order(self, tables: Array, betas: Array) -> Array:
        """Which class of each fit should come first, second and so on: (fits, classes)."""
        rates = self.engine.class_rates(betas)
        return self.engine.labelling.order(rates, self._fixed_classes[tables])

    def oriented(self, tables: Array, betas: Array) -> Array:
        """With the classes in that order."""
        return self.engine.relabelled(betas, self.class_order(tables, betas))

    def standard_errors(self, expressions: Sequence[Expression], betas: Array) -> Array:
        """From the observed information at one fit for each table: (tables, expressions)."""
        return self._standard_errors(self.engine.quantities(tuple(expressions))[0], betas)

    def leverages(self, betas: Array) -> Array:
        """How much one more case of each pattern would raise its own log probability."""
        steps, ones = Buffer.indexes(np.arange(self.data.size + 1)), np.ones(self.data.size)
        each = Quantities(
            len(ones), self.data, steps, Buffer.reals(ones), steps, steps, Buffer.indexes(ones)
        )
        return (
            self._standard_errors(each, betas) / self.engine.probabilities(self.data, betas).T
        ) ** 2

    def _standard_errors(self, compiled: Quantities, betas: Array) -> Array:
        engine, out = self.engine, np.empty((len(betas), compiled.size))
        quantities.standard_errors(
            engine.parametrisation.packed,
            self.data,
            compiled,
            self.values,
            np.ascontiguousarray(betas, float),
            self.pseudo_cases,
            engine.workspace(self.data.size),
            out,
        )
        return out
