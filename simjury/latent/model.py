"""What a latent class model says, apart from any data."""

import itertools
import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from simjury.core.errors import InputError
from simjury.core.tables import TRUTH, Array, Layout

Margin = tuple[int, ...]

MOST_CLASSES = 6
LARGEST_LOADING = 5.0
"""On the probit scale: a correlation of 0.96 between raters. Far beyond it, the gaps between nodes
act as extra classes, and a fit will use them."""
_LOGITS_PER_PROBIT = 1.7
_NODES_FOR_ONE_RATER = 25
"""Times the root of the number of raters, since the integrand's peak narrows by that root."""
_FURTHEST_NODE = 6.0
_EVEN_WITHIN = 2.5
"""Nodes are about evenly spaced up to this far from zero. Beyond, few cases are, so they thin."""


def nodes_needed(raters: int) -> int:
    """Enough to integrate accurately at every loading up to the largest."""
    return math.ceil(_NODES_FOR_ONE_RATER * math.sqrt(raters))


@dataclass(frozen=True)
class Offset:
    """A fixed log-linear term: values for the cells of some axes, in C order."""

    axes: Margin
    values: tuple[float, ...]


@dataclass(frozen=True)
class Leaning:
    """A standard normal trait of each case that sways all raters the same way.

    `loading` fixes its effect on the log odds, or the probit, of a positive rating. Otherwise
    `shared_by` says which loadings are equal: those of `all`, of each `class`, or of each `rater`.
    A fit holds those within `limit`, and takes `nodes_needed` to be accurate that far.
    """

    nodes: int
    loading: float | None = None
    shared_by: str = "all"
    probit: bool = False

    @property
    def limit(self) -> float:
        return LARGEST_LOADING * (1.0 if self.probit else _LOGITS_PER_PROBIT)

    @cached_property
    def quadrature(self) -> tuple[Array, Array]:
        """Nodes and weights. The trapezoid rule beats Gauss-Hermite when loadings are large."""
        reach = min(math.sqrt(self.nodes), _FURTHEST_NODE)
        steps = np.linspace(-1, 1, self.nodes) * math.asinh(reach / _EVEN_WITHIN)
        nodes = _EVEN_WITHIN * np.sinh(steps)
        weights = np.exp(-(nodes**2) / 2) * np.cosh(steps)
        return nodes, weights / weights.sum()


@dataclass(frozen=True)
class Model:
    """A hierarchical log-linear model whose axis 0 is the latent class.

    The layout's axes follow, then further latent variables, then the leaning if there is one.
    """

    layout: Layout
    margins: tuple[Margin, ...]
    classes: int = 0
    """By default the truth's. A truth of two classes may be divided into more."""
    positive_classes: int = 1
    """How many of the classes, ordered by how often raters say positive, count as positive."""
    other_latent: tuple[int, ...] = ()
    offsets: tuple[Offset, ...] = ()
    leaning: Leaning | None = None

    def __post_init__(self) -> None:
        labels = len(self.layout.classes)
        object.__setattr__(self, "classes", self.classes or labels)
        if labels > MOST_CLASSES:
            raise InputError(
                f"this model takes up to {MOST_CLASSES} classes, and there are {labels}; use the "
                "estimator dawid-skene"
            )
        if labels > 2 and (self.classes, self.positive_classes) != (labels, 1):
            raise InputError(
                f"each of the {labels} labels is one class, so leave out classes and "
                "positive_classes"
            )
        if self.positive_classes >= self.classes:
            raise InputError("positive_classes must be less than classes")

    @cached_property
    def shape(self) -> tuple[int, ...]:
        nodes = (self.leaning.nodes,) if self.leaning else ()
        return (self.classes, *self.layout.shape[1:], *self.other_latent, *nodes)

    @cached_property
    def terms(self) -> frozenset[Margin]:
        """The margins with all their sub-margins, and every main effect."""
        variables = len(self.layout.shape) + len(self.other_latent)
        return frozenset(
            term
            for margin in (*self.margins, *((axis,) for axis in range(variables)))
            for size in range(1, len(margin) + 1)
            for term in itertools.combinations(sorted(margin), size)
        )

    @cached_property
    def truth_of_class(self) -> Array:
        if len(self.layout.classes) > 2:
            return np.arange(self.classes)
        return (np.arange(self.classes) >= self.classes - self.positive_classes).astype(int)


def independence(layout: Layout) -> tuple[Margin, ...]:
    """The margins that make all observed variables independent given the truth."""
    return tuple((TRUTH, axis) for axis in range(1, len(layout.shape)))


def fixed_dependence(pairs: list[Margin], odds_ratio: float) -> tuple[Offset, ...]:
    """Offsets that give pairs of raters this odds ratio, given everything else."""
    if odds_ratio == 1:
        return ()
    half = math.log(odds_ratio) / 4
    return tuple(Offset(pair, (half, -half, -half, half)) for pair in pairs)
