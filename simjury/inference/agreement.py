"""Agreement, chance agreement and kappa."""

import math

from simjury.core.tables import Counts


def agreement(counts: Counts) -> dict[str, float]:
    """Of the first table: Cohen's kappa for two raters, and Fleiss's for more."""
    counts = counts[:1].select(counts.layout.select(counts.layout.raters))
    yes, no = ((counts.patterns[:, 1:] == level).sum(axis=1) for level in (1, 0))
    paired = yes + no > 1
    if not paired.any():
        return dict.fromkeys(("agreement", "chance", "kappa"), math.nan)
    if len(counts.layout.raters) == 2:
        table = counts.table()[0]
        table = table / table.sum()
        observed, chance = table.trace(), table.sum(axis=0) @ table.sum(axis=1)
    else:
        yes, no, cases = yes[paired], no[paired], counts.values[0, paired]
        cases = cases / cases.sum()
        observed = cases @ (1 - 2 * yes * no / ((yes + no) * (yes + no - 1)))
        positive = cases @ (yes / (yes + no))
        chance = positive**2 + (1 - positive) ** 2
    kappa = (observed - chance) / (1 - chance) if chance < 1 - 1e-12 else math.nan
    return {"agreement": float(observed), "chance": float(chance), "kappa": float(kappa)}
