"""Degrees of freedom, which count what the study's design could have shown."""

import math
from typing import NamedTuple

import numpy as np

from simjury.core.design_reading import design_of
from simjury.core.tables import MISSING, TRUTH, Array, Counts, Layout, distinct_rows, expand
from simjury.inference.identification import rank
from simjury.latent.fit import Fit

_MOST_PATTERNS = 2**18
_MOST_IN_A_MATRIX = 2048


class Freedom(NamedTuple):
    parameters: int
    """Those that the design can identify."""
    df: float
    """NaN where there are too many patterns to count."""


def _possible_patterns(counts: Counts) -> Array | None:
    """Every way to fill in the sets of variables that were observed together in some group."""
    shape, groups = counts.layout.shape, counts.layout.groups
    blank = np.minimum(counts.patterns, 0)
    blank[:, groups] = counts.patterns[:, groups]
    forms = distinct_rows(blank, shape)[0]
    copies = np.where(forms == MISSING, 1, shape)
    copies[:, groups] = 1
    if copies.prod(axis=1, dtype=float).sum() > _MOST_PATTERNS:
        return None
    source, filled = expand(forms, copies)
    return np.where(forms[source] == MISSING, MISSING, filled)


def _by_group(layout: Layout, patterns: Array) -> list[Array]:
    """A case with no group says nothing that those with one do not."""
    if not layout.groups:
        return [patterns]
    own = patterns[:, layout.groups[0]]
    return [patterns[own == level] for level in np.unique(own[own != MISSING])]


def _interactions(layout: Layout, patterns: Array) -> int:
    """Tables of all levels of some variables fix just the interactions among those variables."""
    return len(distinct_rows(np.maximum(patterns, 0), layout.shape)[0])


def _independent_sums(layout: Layout, patterns: Array) -> float:
    """A pattern's probability is a sum of cells: how many such sums do not follow from others."""
    if len(patterns) > _MOST_IN_A_MATRIX:
        return math.nan
    overlap = np.ones((len(patterns), len(patterns)))
    for levels, size in zip(patterns.T, layout.shape, strict=True):
        vectors = np.vstack([np.eye(size), np.full(size, size**-0.5)])[levels]
        overlap *= vectors @ vectors.T
    return int(np.linalg.matrix_rank(overlap, tol=1e-9, hermitian=True))


def _free_cells(counts: Counts) -> tuple[float, Array]:
    """How many probabilities the design shows, and patterns that show them."""
    layout = counts.layout
    first_axis = TRUTH if counts.has_verified_cases[0] else TRUTH + 1
    cells = math.prod(layout.shape[first_axis:])

    def complete(patterns: Array) -> int:
        return int((patterns[:, first_axis:] != MISSING).all(axis=1).sum())

    if (possible := _possible_patterns(counts)) is None:
        shows_all = all(map(complete, _by_group(layout, counts.patterns)))
        return cells if shows_all else math.nan, counts.patterns
    allowed = possible[design_of(counts).chance_of(layout, possible) > 0]
    if complete(allowed) == cells:
        return cells, allowed
    count = _interactions if len(allowed) == len(possible) else _independent_sums
    return sum(count(layout, own) for own in _by_group(layout, allowed)), allowed


def degrees_of_freedom(fit: Fit, table: int = 0) -> Freedom:
    """The parameters that one table's design can identify, and the probabilities left over."""
    counts = fit.likelihood.counts[[table]]
    counts = counts.keep(counts.values[0] > 0)
    if (counts.patterns[:, 1:] != MISSING).all() and not counts.has_verified_cases[0]:
        parameters = rank(fit.engine)
        return Freedom(parameters, math.prod(counts.layout.shape[1:]) - 1 - parameters)
    cells, patterns = _free_cells(counts)
    parameters = rank(fit.engine, patterns)
    return Freedom(parameters, cells - 1 - parameters)
