"""Pseudo-cases that draw each rater towards the others, most of all one who has few ratings.

A rater's rates in each class are drawn to the typical rater's, moved to this one's own skill. That
skill is drawn to the typical one in turn.
"""

from typing import NamedTuple

import numpy as np

from simjury.core.tables import Array, Layout, Variable
from simjury.core.votes import votes_of

STRENGTH = 4.0
"""Pseudo-cases of each class, for each rater."""
_SKILL_STRENGTH = 16.0
"""Pseudo-cases of the typical skill, over all classes."""
_HUNCH_STRENGTH = 2.0
"""Pseudo-cases of each class, in all, behind the typical rater."""
_HUNCH_IS_RIGHT = 0.7
_JEFFREYS = 0.5
_CASES_FOR_A_RATER = 0.3
_MOST_OF_THE_CASES = 0.05
_LOST_BELOW = 0.25
"""Of how often a guess would name the class."""
_HELD = 10.0
"""Times all the cases: pseudo-cases that no rater's own can outweigh."""


def _hunch(rater: Variable, classes: int) -> Array:
    """(levels, classes): the chance of each rating, for a rater who is fairly good."""
    levels = len(rater.levels)
    if rater.is_scale:
        rising = np.arange(1, levels + 1) / (levels * (levels + 1) / 2)
        return np.column_stack([rising[::-1], rising])
    is_right = np.eye(levels, classes)
    return _HUNCH_IS_RIGHT * is_right + (1 - _HUNCH_IS_RIGHT) * (1 - is_right) / (levels - 1)


class Peers(NamedTuple):
    """Raters who have the same levels."""

    axes: Array
    codes: Array
    """(raters, levels)"""
    hunch: Array
    is_right: Array
    """(levels, classes): one where the rating speaks for the class, and otherwise zero."""

    @property
    def rows(self) -> slice | Array:
        """Its codes in one line. A slice, where they are all together, saves copying."""
        first, last = self.codes[0, 0], self.codes[-1, -1]
        return slice(first, last + 1) if last + 1 - first == self.codes.size else self.codes.ravel()

    def tables_in(self, margins: Array) -> Array:
        """(raters, levels, classes)"""
        return margins[self.rows].reshape(*self.codes.shape, -1)


def peers_in(layout: Layout) -> list[Peers]:
    classes = len(layout.classes)
    found = []
    for axes in layout.alike:
        example = layout[axes[0]]
        if example.role == "rater":
            codes = layout.first_codes[axes, None] + np.arange(len(example.levels))
            is_right = votes_of(example)[:, None] == np.arange(classes)
            found.append(
                Peers(np.array(axes), codes, _hunch(example, classes), is_right.astype(float))
            )
    return found


def _odds(chance: Array) -> Array:
    return chance / (1 - chance)


def _of_raters(tables: Array, peers: Peers, lost: Array, strength: Array) -> Array:
    """Each one's pseudo-cases, from their margins: (raters, levels, classes)."""
    cases = np.einsum("rlc->rc", tables)
    # However busy, a rater counts for no more than a few cases.
    pooled = np.einsum("rlc,rc->lc", tables, STRENGTH / (cases + STRENGTH))
    pooled += _HUNCH_STRENGTH * peers.hunch
    typical = np.where(lost, peers.hunch, pooled / pooled.sum(axis=0))

    is_right = peers.is_right
    typically_right = (typical * is_right).sum(axis=0)
    mix = cases + _JEFFREYS
    expected = np.einsum("rc,c->r", mix, typically_right) / np.einsum("rc->r", mix)
    right = np.einsum("rlc,lc->r", tables, is_right) + _SKILL_STRENGTH * expected
    skill = _odds(right / (np.einsum("rc->r", cases) + _SKILL_STRENGTH)) / _odds(expected)
    gain = np.where(lost, 0, skill[:, None] - 1)
    scale = strength / (1 + gain * typically_right)
    prior = typical * scale[:, None]
    level, true = np.nonzero(is_right)
    prior[:, level, true] *= 1 + gain[:, true]
    return prior


def lost_classes(margins: Array, all_peers: list[Peers]) -> Array:
    """Those that raters hardly ever name, even when the fit says that a case is of the class.

    EM has then put the class to another use, such as holding the cases that divide the raters.
    """
    classes = margins.shape[1]
    right, decided = np.zeros((2, classes))
    for peers in all_peers:
        pooled = np.einsum("rlc->lc", peers.tables_in(margins))
        right += (pooled * peers.is_right).sum(axis=0)
        decided += pooled[peers.is_right.max(axis=1) > 0].sum(axis=0)
    return right + _JEFFREYS < _LOST_BELOW * decided / classes


def class_pseudo_cases(votes: Array, raters: int) -> Array:
    """For the classes' sizes, given the `votes` that each has in all.

    Leaving cases out favours fewer classes, by a little for each rater. Where the ratings say next
    to nothing, that would sweep every case into one class.
    """
    strength = min(_CASES_FOR_A_RATER * raters, _MOST_OF_THE_CASES * votes.sum())
    return _JEFFREYS + strength * votes / votes.sum()


def pseudo_cases(
    margins: Array, all_peers: list[Peers], lost: Array, of_classes: Array, usual: float
) -> Array:
    """With `usual` for each rater and class. In a `lost` class, all are held to be fairly good."""
    prior = np.full_like(margins, _JEFFREYS)
    prior[0] = of_classes
    strength = np.where(lost, usual + _HELD * margins[0].sum(), usual)
    for peers in all_peers:
        own = _of_raters(peers.tables_in(margins), peers, lost, strength)
        prior[peers.rows] = own.reshape(-1, len(lost))
    return prior
