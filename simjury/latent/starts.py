"""Starting values. They depend on the model alone, so a fit is a function of its table."""

import numpy as np

from simjury.latent.design import Block, Design
from simjury.tables import TRUTH, Array

_SEED = 2007
_RATER_TRUST, _EVIDENCE_TRUST, _TRUST_SPREAD, _NOISE = 3.5, 2.0, 3.0, 1.25


def _guess(design: Design, block: Block, trust: Array) -> Array:
    """Cell logits in which variable i has a log odds ratio of `trust[i]` with the class."""
    position = block.levels / np.maximum(np.array(design.model.shape) - 1, 1) - 0.5
    axes = [axis for axis in block.axes if axis != TRUTH]
    return (position[:, [TRUTH]] * position[:, axes]) @ trust[axes]


def starting_values(design: Design, count: int) -> Array:
    """The first start has raters of 85% accuracy; the rest are random. More only adds rows."""
    model, axes = design.model, len(design.model.shape)
    random = np.random.default_rng(_SEED).standard_normal((count, axes + design.parameters)).T
    # Further classes and latent variables need some noise even then, to break their symmetry.
    random[:, 0] *= 0.1 if model.other_latent or model.classes > 2 else 0.0
    trust = _TRUST_SPREAD * random[:axes]
    trust[model.layout.raters, :] += _RATER_TRUST
    trust[model.layout.evidence, :] += _EVIDENCE_TRUST
    logits = np.concatenate([_guess(design, block, trust) for block in design.blocks])
    logits += design.matrix @ (_NOISE * random[axes:])

    # A class that starts nearly empty tends to stay so.
    classes = design.blocks[0].levels[:, TRUTH]
    for k in range(model.classes):
        cells = np.flatnonzero(classes == k)
        logits[cells] -= np.logaddexp.reduce(logits[cells])

    betas = design.parameters_for(logits)
    if design.loadings:
        betas[-len(design.loadings) :] = 1.0 + 0.5 * random[-len(design.loadings) :]
    return np.ascontiguousarray(betas.T * (0.5 if design.packed.probit else 1.0))
