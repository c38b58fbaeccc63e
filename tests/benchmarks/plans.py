"""Plan from pilots of 100 cases, and compare with a plan that is told the true world."""

import os
from dataclasses import replace
from functools import partial

import numpy as np

import simjury
from simjury.estimation.choice import choose_estimator
from simjury.estimation.verifying import CasesInHand, cases_to_verify
from simjury.planning import verification
from simjury.planning.alternatives import designs
from simjury.planning.pilot import from_pilot
from simjury.planning.premise import Premise, Truths
from simjury.planning.records import Basis
from simjury.planning.search import Search
from simjury.planning.target import PlanSettings, Target
from simjury.reading.reader import read

PILOTS = int(os.environ.get("PILOTS", "30"))
PILOT_CASES = 100
HAVE = 5000
GOOD = [(0.9, 0.95), (0.85, 0.9), (0.8, 0.85), (0.75, 0.9), (0.7, 0.8)]
PANELS = {
    "good": [(0.92, 0.95), (0.9, 0.9), (0.88, 0.93), (0.95, 0.85), (0.9, 0.92)] * 3,
    "weak": [(0.7, 0.7), (0.65, 0.75), (0.72, 0.62), (0.6, 0.7), (0.7, 0.65)] * 3,
    "near-perfect": [(0.985, 0.985)] * 12,
}


def panel(rates, **options):
    raters = {
        name: {"sensitivity": se, "specificity": sp}
        for name, (se, sp) in zip("abcdefghijkl", rates, strict=False)
    }
    if "groups" not in options:
        options.setdefault("prevalence", 0.3)
    return simjury.make_generator("panel", n=PILOT_CASES, raters=raters, **options).world()


def one_rater(**options):
    world = panel(GOOD[1:3], **options)
    return world.select(world.layout.select([1]))


def sized(premise, target, settings, design):
    """Just one design of a plan, by the start of its name."""
    if design == verification.NAME:
        found = verification.verification_search(premise, target, settings).run()
        return verification.verification_of(found, premise, target)
    if premise.world is None:
        return None
    compared = designs(premise, premise.world, settings.verify)
    (wanted,) = (each for each in compared if each.name.startswith(design))
    return Search(wanted, target, settings, premise.design_effect).run()


def truly_needed(world, design, options):
    settings = PlanSettings(replications=1000, **options)
    counts = world.expected(PILOT_CASES)
    choice = choose_estimator(None, {}, counts)
    target = Target.of(settings, choice.estimator, world.layout)
    truths = Truths(Basis.STATED, world.joint)
    premise = Premise(choice, {}, CasesInHand.of(counts, HAVE), truths, world)
    return sized(premise, target, settings, design).n, target


def from_a_pilot(world, seed, design, target, options):
    cases = world.cases(seed).drop(columns="U")
    roles = {role: role for role in ("truth", "group") if role in cases}
    ratings = read(
        cases, raters=[name for name in "abcde" if name in cases], fewest_raters=1, **roles
    )
    settings = PlanSettings(have=HAVE, seed=seed, **options).for_a_pilot()
    choice = choose_estimator(None, {}, ratings.counts)
    return sized(
        from_pilot(ratings, choice, {}, settings, target.estimand), target, settings, design
    )


def row(world, design="more cases", **options):
    """A pilot that gets no range, as when it rejects the model, counts as a miss."""
    needed, target = truly_needed(world, design, options)
    plans = [from_a_pilot(world, seed, design, target, options) for seed in range(PILOTS)]
    ranged = [plan for plan in plans if plan and plan.n_low]
    low, n, high = np.array([[p.n_low, p.n or np.inf, p.n_high] for p in ranged]).T / needed
    yield (
        f"needs {needed:,}; held by {np.sum((low <= 1) & (high >= 1))} of {PILOTS} "
        f"({np.sum(high < 1)} too low, {np.sum(low > 1)} too high, {PILOTS - len(ranged)} with no "
        f"range); medians over that: n {np.median(n):.2f}, range {np.median(low):.2f} to "
        f"{np.median(high):.1f}; {sum(plan.open_ended for plan in ranged)} open-ended"
    )


def obtained(world, name, verified):
    """The mean width with so many of the cases in hand verified."""
    share = replace(world.observation, verified=verified / HAVE)
    tables = replace(world, n=HAVE, observation=share).draw(np.random.default_rng(0), 40)
    found = simjury.make_estimator("verified", draws=600).estimate(tables, [name])
    return np.mean(found.upper - found.lower)


def widths_obtained(rates):
    """Over those wanted, on verifying what the formula says, and what a whole plan says."""
    world = panel(rates) if len(rates) > 1 else panel(rates * 2)
    world = world.select(world.layout.select(range(1, len(rates) + 1)))
    in_hand = CasesInHand.of(world.expected(HAVE))
    truths = Truths(Basis.STATED, world.joint)
    premise = Premise(choose_estimator("verified", {}, world.expected(1)), {}, in_hand, truths)
    names = ["accuracy[a]", "sensitivity[a]", "prevalence"]
    names += ["accuracy[a] - accuracy[b]"] if len(rates) > 1 else []

    def by_formula(name, width):
        return cases_to_verify(in_hand, [world.joint], [name], width / 2, 0.95)[name].n

    def by_plan(name, width):
        settings = PlanSettings(width=width, estimand=name)
        target = Target.of(settings, premise.choice.estimator, world.layout)
        return sized(premise, target, settings, verification.NAME).n

    for needed, widths in (by_formula, (0.1, 0.05)), (by_plan, (0.1,)):
        ratios = [obtained(world, n, needed(n, w)) / w for n in names for w in widths]
        yield f"{needed.__name__} {min(ratios):.2f} to {max(ratios):.2f}"


THREE = panel(GOOD[:3])
FIVE = panel(GOOD)
GROUPS = panel(GOOD[:2], groups={"low": 0.15, "high": 0.6})
VERIFIED = panel(GOOD[:3], odds_ratio=8, verified=0.3)
SENSITIVITY = {"estimand": "sensitivity[a]", "width": 0.1}
ACCURACY = {"estimand": "accuracy[a]", "width": 0.1}
verifying = partial(row, design=verification.NAME)

ROWS = {
    "three raters, width of a sensitivity": partial(row, THREE, **SENSITIVITY),
    "three raters, RMSE of the prevalence": partial(row, THREE, estimand="prevalence", rmse=0.02),
    "three raters, a claim": partial(row, THREE, claim="accuracy[a] > accuracy[c]"),
    "three raters, with another": partial(row, THREE, "another", **SENSITIVITY),
    "three raters, with a tenth verified": partial(row, THREE, "verify", **ACCURACY),
    "three weak raters, width": partial(row, panel([(0.75, 0.75)] * 3), **ACCURACY),
    "three near-perfect raters, width": partial(
        row, panel([(0.97, 0.98)] * 3), estimand="accuracy[a]", width=0.03
    ),
    "rare positives, width": partial(row, panel(GOOD[:3], prevalence=0.1), **SENSITIVITY),
    "stated odds ratio, width": partial(
        row, panel(GOOD[:3], odds_ratio=1.5), odds_ratio=1.5, **ACCURACY
    ),
    "five raters, width": partial(row, FIVE, estimand="specificity[c]", width=0.05),
    "five raters, a claim": partial(row, FIVE, claim="sensitivity[a] > 0.8"),
    "four raters with gaps, RMSE": partial(
        row, panel(GOOD[:4], missing=0.2), estimand="accuracy[b]", rmse=0.015
    ),
    "two groups, width": partial(row, GROUPS, **SENSITIVITY),
    "closed form, width": partial(row, panel([(0.85, 0.85)] * 2), width=0.04),
    "30 verified, width": partial(row, VERIFIED, **ACCURACY),
    "to verify, 30 so far": partial(verifying, VERIFIED, **SENSITIVITY),
    "to verify, none so far": partial(verifying, panel(GOOD[:3], odds_ratio=8), **ACCURACY),
    "to verify, one rater, 30 so far": partial(
        verifying, one_rater(verified=0.3), claim="accuracy[a] > 0.8"
    ),
    "to verify, one rater, none so far": partial(verifying, one_rater(), **SENSITIVITY),
}
ROWS |= {
    f"width obtained, {raters} {kind}": partial(widths_obtained, rates[:raters])
    for kind, rates in PANELS.items()
    for raters in (1, 3, 5, 12)
}
