"""Read a study's design off its table: which rule, if any, explains each variable's gaps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simjury.core.observation import Cue, Observation, Rule, Sign
from simjury.core.tables import MISSING, TRUTH, Array, Counts, Layout

_MOST_PATTERNS = 20_000
"""A design that so many patterns do not show makes no difference."""
_MOST_CUES = 4
_MOST_STATES = 2**16


@dataclass(frozen=True)
class _Split:
    """One variable's cases, divided by the states of some cues."""

    cues: tuple[Cue, ...]
    state: Array
    """Of each pattern, as a flat index into `chances`."""
    chances: Array
    score: float
    """Twice the log-likelihood, less BIC's penalty for each state that occurs."""


class _Table:
    def __init__(self, layout: Layout, patterns: Array, cases: Array) -> None:
        self.layout, self.patterns, self.cases = layout, np.asfortranarray(patterns), cases
        self._penalty = math.log(max(cases.sum(), 2))
        self._states: dict[Cue, Array] = {}

    def whole(self, axis: int) -> _Split:
        return self._split(axis, (), np.zeros(len(self.cases), np.intp), np.zeros(()))

    def divided(self, axis: int, split: _Split, cue: Cue) -> _Split:
        size = cue.size(self.layout)
        if cue not in self._states:
            self._states[cue] = cue.states(self.layout, self.patterns)
        before = np.repeat(split.chances[..., None], size, axis=-1)
        return self._split(axis, (*split.cues, cue), split.state * size + self._states[cue], before)

    def _split(self, axis: int, cues: tuple[Cue, ...], state: Array, before: Array) -> _Split:
        """A state that no case has keeps the chance that it had `before` the last cue."""
        observed = self.patterns[:, axis] != MISSING
        counts = np.bincount(2 * state + observed, self.cases, 2 * before.size).reshape(-1, 2)
        occurs = counts.any(axis=1)
        shares = counts[occurs] / counts[occurs].sum(axis=1, keepdims=True)
        loglik = (counts[occurs] * np.log(np.where(shares > 0, shares, 1))).sum()
        chances = before.flatten()
        chances[occurs] = shares[:, 1]
        score = 2 * loglik - self._penalty * occurs.sum()
        return _Split(cues, state, chances.reshape(before.shape), score)

    def cues(self, earlier: Sequence[int]) -> list[Cue]:
        """All that could be known from these variables."""
        names = [self.layout[axis].name for axis in earlier]
        raters = tuple(self.layout[axis].name for axis in earlier if axis in self.layout.raters)
        found = [Cue(sign, (name,)) for sign in (Sign.RATED, Sign.LEVEL) for name in names]
        if len(raters) > 1:
            found += [Cue(sign, raters) for sign in (Sign.DISAGREEMENT, Sign.RATED, Sign.POSITIVES)]
        return found

    def explain(self, axis: int, earlier: Sequence[int]) -> _Split:
        """Add the best cue for as long as one gains more than the best of so many would by luck."""
        best, cues = self.whole(axis), self.cues(earlier)
        while len(best.cues) < _MOST_CUES and (best.chances % 1).any():
            usable = [c for c in cues if best.chances.size * c.size(self.layout) <= _MOST_STATES]
            trials = (self.divided(axis, best, cue) for cue in usable)
            better = max(trials, key=lambda split: split.score, default=best)
            if better.score - best.score <= 2 * math.log(len(cues) + 1):
                break
            best = better
        return best

    def following(self, axis: int) -> float:
        """How far what the other raters said, beyond how many did, explains this one's gaps."""
        others = tuple(self.layout[other].name for other in self.layout.raters if other != axis)
        if not others:
            return 0.0
        by_number = self.divided(axis, self.whole(axis), Cue(Sign.RATED, others))
        cues = Cue(Sign.DISAGREEMENT, others), Cue(Sign.POSITIVES, others)
        best = max(self.divided(axis, by_number, cue).score for cue in cues)
        return max(best - by_number.score, 0.0)


def design_of(counts: Counts, table: int = 0) -> Observation:
    """How one table's cases came to be observed, with its groups' sizes taken as fixed."""
    layout, seen = counts.layout, np.flatnonzero(counts.values[table])
    everything = _Table(layout, counts.patterns[seen], counts.values[table, seen])
    observed = np.array([everything.whole(axis).chances for axis in range(len(layout.shape))])
    if len(seen) > _MOST_PATTERNS:
        seen = np.random.default_rng(0).choice(seen, _MOST_PATTERNS, replace=False)
    sample = _Table(layout, counts.patterns[seen], counts.values[table, seen])

    variables = range(1, len(layout.shape))
    earlier = [axis for axis in variables if observed[axis] == 1]
    # The group comes first and an arbiter last. Otherwise, who sees more cases sees them earlier.
    gappy = sorted(
        (axis for axis in variables if observed[axis] < 1),
        key=lambda axis: (
            axis not in layout.groups,
            sample.following(axis),
            -observed[axis],
        ),
    )
    missing, rules, verified = {}, [], 0.0
    for axis in [*gappy, TRUTH]:
        split = sample.explain(axis, earlier)
        name = None if axis == TRUTH else layout[axis].name
        if split.cues:
            rules.append(Rule(name, split.cues, split.chances))
        elif name is None:
            verified = float(observed[axis])
        else:
            missing[name] = 1 - float(observed[axis])
        earlier.append(axis)
    fixed_groups = bool(layout.groups) and all(observed[axis] == 1 for axis in layout.groups)
    return Observation(missing, verified, tuple(rules), fixed_groups)
