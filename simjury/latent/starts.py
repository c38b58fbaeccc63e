"""Starting values. They depend on the model alone, so a fit is a function of its table.

A start is built from each variable's *trust*: its log odds ratio with the class.
"""

import numpy as np

from simjury.core.tables import TRUTH, Array
from simjury.core.votes import positivity
from simjury.latent.model import LARGEST_LOADING, Model
from simjury.latent.parametrisation import Component, Parametrisation

_SEED = 2007
_RATER_TRUST = 3.5
"""That of a rater who is right 85% of the time."""
_EVIDENCE_TRUST = 2.0
"""Between the ends of an evidence rating's scale, which says less than a verdict."""
_TRUST_SPREAD = 3.0
"""So wide that some starts distrust a rater altogether, as some maxima do."""
_TO_THE_DIAGONAL = 0.7
"""With more than two labels: a typical rater is then right 85% of the time among three."""
_NOISE = 1.25
"""The spread of every parameter, which gives the terms that trust leaves at zero a start."""
_SYMMETRY_BREAKING = 0.1
"""The share of its noise that the first start keeps, if it has classes that trust cannot part."""
_LOADING_LOG_ODDS, _LOADING_SPREAD = -1.3, 1.5
"""Of a loading's share of its limit. Zero has no gradient, and some maxima lie at the limit."""
_PROBITS_PER_LOGIT = 0.5


def _normals(model: Model, size: int, count: int) -> Array:
    """(size, count). They are drawn a start at a time, so that more starts only add columns."""
    normals = np.random.default_rng(_SEED).standard_normal((count, size)).T
    symmetric = model.other_latent or model.classes > 2
    normals[:, 0] *= _SYMMETRY_BREAKING if symmetric else 0.0
    return normals


def _trusts(model: Model, normals: Array) -> Array:
    """(axes, starts), from normals of that shape."""
    trust = _TRUST_SPREAD * normals
    trust[model.layout.raters, :] += _RATER_TRUST
    trust[model.layout.evidence, :] += _EVIDENCE_TRUST
    return trust


def _affinity(model: Model, axis: int) -> Array:
    """What one unit of a variable's trust adds to each logit: (classes, levels)."""
    layout, size = model.layout, model.shape[axis]
    if axis in layout.raters and len(layout.classes) > 2:
        return np.eye(model.classes, size) * _TO_THE_DIAGONAL
    own = positivity(layout[axis]) if axis in layout.raters else np.arange(size) / max(size - 1, 1)
    return np.outer(np.arange(model.classes) / (model.classes - 1) - 0.5, own - 0.5)


def _logits(model: Model, component: Component, trust: Array) -> Array:
    """The logits that give a component's variables their trust: (cells, starts)."""
    levels = component.levels
    axes = [axis for axis in component.axes if axis != TRUTH]
    by_axis = np.zeros((len(levels), len(axes)))
    for column, axis in enumerate(axes):
        by_axis[:, column] = _affinity(model, axis)[levels[:, TRUTH], levels[:, axis]]
    return by_axis @ trust[axes]


def _even_out_classes(parametrisation: Parametrisation, logits: Array) -> None:
    """Give each class the same share, since one that starts nearly empty tends to stay so."""
    class_of_cell = parametrisation.components[0].levels[:, TRUTH]
    for own_class in range(parametrisation.model.classes):
        cells = np.flatnonzero(class_of_cell == own_class)
        logits[cells] -= np.logaddexp.reduce(logits[cells])


def _set_loadings(parametrisation: Parametrisation, betas: Array, normals: Array) -> None:
    """Spread the loadings over their range, and stretch the raters' terms to keep their rates."""
    count, limit = len(normals), parametrisation.packed.loading_limit
    shares = 1 / (1 + np.exp(-_LOADING_LOG_ODDS - _LOADING_SPREAD * normals))
    betas[-count:] = limit * shares

    enters = parametrisation.matrix != 0
    for term, swayed_by in enumerate(enters[:, :-count].T @ enters[:, -count:]):
        if swayed_by.any():
            betas[term] *= np.hypot(1, LARGEST_LOADING * shares[swayed_by].mean(axis=0))


def starting_values(parametrisation: Parametrisation, count: int) -> Array:
    """(count, parameters). The first has the typical trust, and the rest are random about it."""
    model = parametrisation.model
    axes = len(model.shape)
    normals = _normals(model, axes + parametrisation.parameters, count)

    trust = _trusts(model, normals[:axes])
    logits = np.concatenate([_logits(model, each, trust) for each in parametrisation.components])
    logits += parametrisation.matrix @ (_NOISE * normals[axes:])
    _even_out_classes(parametrisation, logits)

    betas = parametrisation.parameters_for(logits)
    if parametrisation.packed.probit:
        betas *= _PROBITS_PER_LOGIT
    if loadings := len(parametrisation.loadings):
        _set_loadings(parametrisation, betas, normals[-loadings:])
    return np.ascontiguousarray(betas.T)
