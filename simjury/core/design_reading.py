"""Read a study's design off its table: which rule, if any, explains each variable's gaps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from simjury.core.observation import Cue, Observation, Rule, Sign
from simjury.core.pools import AgreementPool, Pool
from simjury.core.tables import MISSING, TRUTH, Array, Counts, Layout

_MOST_PATTERNS = 20_000
"""A design that so many patterns do not show makes no difference."""
_MOST_CUES = 4
_MOST_STATES = 2**16
_ARBITERS = 2
"""The raters to try in the last place."""
_PAIRED_RATERS = 6
"""Any two of the first so many raters may be the ones whose disagreement counts."""


@dataclass(frozen=True)
class _Split:
    """One variable's cases, divided by the states of some cues."""

    cues: tuple[Cue, ...]
    state: Array
    """Of each pattern, as a flat index into `chances`."""
    chances: Array
    score: float
    """Twice the log-likelihood, less BIC's penalty for each state that occurs."""


class SeenCases:
    """One table's patterns and their cases, asked what decides whether a variable is seen."""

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
        pairs = combinations(raters[:_PAIRED_RATERS], 2) if len(raters) > 2 else ()
        return found + [Cue(Sign.DISAGREEMENT, pair) for pair in pairs]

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

    def in_order(self, order: Sequence[int], earlier: Sequence[int]) -> dict[int, _Split]:
        return {axis: self.explain(axis, [*earlier, *order[:k]]) for k, axis in enumerate(order)}

    def best_order(self, raters: list[int], earlier: Sequence[int]) -> dict[int, _Split]:
        """Who sees more cases sees them earlier, unless an arbiter explains more by coming last."""
        orders = [raters]
        following = {axis: self.following(axis) for axis in raters}
        for arbiter in sorted(raters, key=following.__getitem__)[-_ARBITERS:]:
            if following[arbiter] and arbiter != raters[-1]:
                orders.append([*(axis for axis in raters if axis != arbiter), arbiter])
        return max((self.in_order(order, earlier) for order in orders), key=_score)

    def _pool_score(self, pool: Pool) -> float:
        chances = np.maximum(pool.chance_of(self.layout, self.patterns), 1e-300)
        states = np.unique(pool.states(self.layout, self.patterns), axis=1)
        return 2 * self.cases @ np.log(chances) - self._penalty * states.shape[1]

    def pool(self, raters: Sequence[int]) -> tuple[Pool, float]:
        """These raters as the kind of pool that suits them best, and its score."""
        names = tuple(self.layout[axis].name for axis in raters)
        kinds = [Pool] if len(self.layout.classes) == 2 else []
        kinds += [] if self.layout.is_binary_panel else [AgreementPool]
        pools = (kind.fitted(self.layout, names, self.patterns, self.cases) for kind in kinds)
        return max(((pool, self._pool_score(pool)) for pool in pools), key=lambda pair: pair[1])


def _score(splits: dict[int, _Split]) -> float:
    return sum(split.score for split in splits.values())


def design_of(counts: Counts, table: int = 0) -> Observation:
    """How one table's cases came to be observed, with its groups' sizes taken as fixed."""
    layout, seen = counts.layout, np.flatnonzero(counts.values[table])
    everything = SeenCases(layout, counts.patterns[seen], counts.values[table, seen])
    observed = [float(everything.whole(axis).chances) for axis in range(len(layout.shape))]
    if len(seen) > _MOST_PATTERNS:
        seen = np.random.default_rng(0).choice(seen, _MOST_PATTERNS, replace=False)
    sample = SeenCases(layout, counts.patterns[seen], counts.values[table, seen])

    # The group comes first, then the raters, their evidence ratings, and the truth.
    by_share = sorted(range(1, len(layout.shape)), key=lambda axis: -observed[axis])
    always = [axis for axis in by_share if observed[axis] == 1]
    groups, raters, evidence = (
        [axis for axis in by_share if axis in role and axis not in always]
        for role in (layout.groups, layout.raters, layout.evidence)
    )
    splits, pool = sample.in_order(groups, always), None
    in_sequence = sample.best_order(raters, always + groups)
    if len(raters) > 2 and (pooled := sample.pool(raters))[1] > _score(in_sequence):
        pool = pooled[0]
    else:
        splits |= in_sequence
    splits |= sample.in_order([*evidence, TRUTH], always + groups + raters)

    names = {TRUTH: None} | dict(enumerate(layout.names, 1))
    at_random = [axis for axis, split in splits.items() if not split.cues]
    return Observation(
        missing={layout[axis].name: 1 - observed[axis] for axis in at_random if axis != TRUTH},
        verified=observed[TRUTH] if TRUTH in at_random else 0.0,
        pool=pool,
        rules=tuple(Rule(names[a], s.cues, s.chances) for a, s in splits.items() if s.cues),
        fixed_groups=bool(layout.groups) and not groups,
    )
