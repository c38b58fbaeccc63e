"""Check `validate` where the truth is known, and withheld from it in whole or in part.

Settings are the defaults, but for the fewest replications: a verdict can be `reliable` only if the
bounds allow it, so more samples could only take some away. A verdict is wrong if it says `reliable`
of an estimate that misses by more than the tolerance.
"""

import itertools
import os
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
from field import CROWDS, JUDGES, real_panel, world_of
from made_up_studies import FAULTS, independent, sample, study, true_values

import simjury
from simjury.core.estimands import family

STUDIES = int(os.environ.get("STUDIES", 336))
SEEDS = int(os.environ.get("SEEDS", 10))
TOLERANCE = 0.05
FAMILIES = ("prevalence", "accuracy", "sensitivity", "specificity", "false_discovery_rate")
CLEAR_MARGIN = 0.1


def validated(cases, verified, **options):
    """`cases` has every truth, and `verified` says which are shown."""
    if verified.any():
        cases, options["truth"] = cases.assign(truth=cases.truth.where(verified)), "truth"
    else:
        cases = cases.drop(columns="truth")
    return simjury.validate(cases, positive=1, replications=50, jobs=1, progress=False, **options)


def verdicts_of(found, values):
    """A row for each estimand, but for error rates, which repeat sensitivity and specificity."""
    rows = found.verdicts[found.verdicts.index.map(family).isin(FAMILIES)]
    estimates = [found.findings.estimated.estimates[name].estimate for name in rows.index]
    misses = ~(np.abs(estimates - rows.index.map(values)) <= TOLERANCE)
    is_reliable = rows.verdict == "reliable"
    return rows.assign(reliable=is_reliable, wrong=is_reliable & misses)


def claims_about(name, value):
    """Whether each is true. The false ones miss by next to nothing, which is the hardest case."""
    return {
        f"{name} > {value + 1e-4:.4f}": False,
        f"{name} < {value - 1e-4:.4f}": False,
        f"{name} > {value - CLEAR_MARGIN:.4f}": True,
    }


class Tally:
    def __init__(self):
        self.counts = Counter()

    def add(self, found, values, claims):
        rows = verdicts_of(found, values)
        self.counts.update(rows.verdict, sets=1, wrong=int(rows.wrong.sum()))
        for claim in found.findings.claims:
            kind = "true" if claims[claim.claim] else "false"
            self.counts.update({kind: 1, f"{kind} supported": int(claim.supported)})

    def __str__(self):
        count = self.counts
        return (
            f"{count['sets']} sets ({count['stopped']} more stopped by the reader); "
            f"{count['reliable']:,} reliable, of which {count['wrong']} wrong; "
            f"{count['conditional']:,} conditional; {count['unreliable']:,} unreliable; supported: "
            f"{count['false supported']} of {count['false']} false claims, "
            f"{count['true supported']} of {count['true']} true ones"
        )


def made_up():
    groups = ["all", "none verified", "some verified", *(f"fault {fault}" for fault in FAULTS)]
    tallies = {group: Tally() for group in groups}
    for made in map(study, range(STUDIES)):
        name = f"accuracy[{made.raters[-1]}]"
        claims = claims_about(name, made.values[name])
        options = {"raters": made.raters}
        if "group" in made.cases:
            claims |= {f"prevalence[east] {sign} prevalence[west]": False for sign in "<>"}
            options["group"] = "group"
        some = "some" if made.verified.any() else "none"
        own = [tallies[group] for group in ("all", f"{some} verified", f"fault {made.fault}")]
        try:
            found = validated(made.cases, made.verified, claim=list(claims), **options)
        except simjury.InputError:
            for tally in own:
                tally.counts["stopped"] += 1
            continue
        for tally in own:
            tally.add(found, made.values, claims)
    return [f"{group}: {tally}" for group, tally in tallies.items()]


def real_worlds():
    """Of each set: its whole panel and, if that has more, its first three raters."""
    for name in (*CROWDS, *JUDGES):
        panel = real_panel(name)
        yield world_of(panel.generator)
        if len(panel.raters) > 3:
            yield world_of(real_panel(name, most=3).generator)


def real_raters(verified_cases):
    """A real rater's truth is known only on the cases that it rated, so gaps count as designed."""
    tally = Tally()
    for world, seed in itertools.product(real_worlds(), range(4)):
        cases = world.cases(seed).rename(columns={"U": "truth"}).astype(float)
        values = simjury.truth(world.joint)
        last = f"accuracy[{world.layout.names[-1]}]"
        claims = claims_about(last, values[last])
        verified = np.arange(len(cases)) < verified_cases
        options = {"raters": list(world.layout.names), "gaps_by_design": True}
        try:
            tally.add(validated(cases, verified, claim=list(claims), **options), values, claims)
        except simjury.InputError:
            tally.counts["stopped"] += 1
    yield str(tally)


GOOD_PANELS = {
    "0.8 to 0.95": [np.linspace(0.2, 0.05, 5)] * 2,
    "uneven": [[0.05, 0.1, 0.15, 0.1, 0.2], [0.1, 0.15, 0.2, 0.25, 0.3]],
}
"""Chances of error among the negatives and among the positives."""


def share_reliable(rows):
    tips = rows.tipping_odds_ratio.dropna()
    others = f" (the others tip at {tips.mean():.1f})" if len(tips) else ""
    return f"{rows.reliable.mean():.0%}{others}"


def five_good_raters(verified_cases, **options):
    for label, errors in GOOD_PANELS.items():
        random = np.random.default_rng(0)
        population = independent(random, np.array(errors), 0.3)
        verified = np.arange(5000) < verified_cases
        samples = (sample(random, population, 5000) for _ in range(SEEDS))
        found = (validated(cases, verified, **options) for cases in samples)
        rows = pd.concat(verdicts_of(each, true_values(population)) for each in found)
        shares = (f"{name} {share_reliable(own)}" for name, own in rows.groupby(family))
        yield f"{label}: reliable: {', '.join(shares)}; {rows.wrong.sum()} wrong"


def following_advice():
    """Verify as many cases as one verdict asks for, and ask again."""
    outcomes = Counter()
    for seed in range(STUDIES // 2):
        made, random = study(seed), np.random.default_rng(seed)
        if len(made.cases) < 1000 or made.cases[made.raters].isna().any(axis=None):
            continue
        options = {"raters": made.raters} | ({"group": "group"} if "group" in made.cases else {})
        rows = verdicts_of(validated(made.cases, made.verified, **options), made.values)
        asked = rows.cases_to_verify.dropna().astype(int)
        asked = asked[asked <= len(made.cases)]
        for name in random.permutation(asked.index)[:2].tolist():
            verified = made.verified.copy()
            further = random.permutation(np.flatnonzero(~verified))
            verified[further[: asked[name] - verified.sum()]] = True
            again = validated(made.cases, verified, estimands=[name], **options)
            outcomes[again.verdicts.verdict[name]] += 1
    yield f"{outcomes['reliable']} of {outcomes.total()} became reliable"


def misled_panel(random, n, misleading):
    """Three raters with an accuracy of 0.9, but for the cases that mislead them all."""
    truth = random.random(n) < 0.4
    seeming = truth ^ (random.random(n) < misleading)
    ratings = seeming[:, None] ^ (random.random((n, 3)) < 0.1)
    return pd.DataFrame(ratings, columns=list("abc")).assign(truth=truth).astype(float)


def rounds_until_reliable(cases, most=5):
    asked = 0
    for rounds in range(most + 1):
        found = validated(cases, cases.index < asked, estimands=["accuracy[a]"])
        verdict = found.findings.verdicts["accuracy[a]"]
        if verdict.verdict == "reliable":
            return rounds
        asked = verdict.cases_to_verify
    return "more"


def rounds_of_advice():
    """A tenth of the cases mislead, which is twice what the first round allows for."""
    panels = (misled_panel(np.random.default_rng(seed), 5000, 0.1) for seed in range(2 * SEEDS))
    yield f"samples by the rounds that they took: {Counter(map(rounds_until_reliable, panels))}"


def whole_clusters():
    """What the interval alone would say. In a quarter of 40 clusters, 40% of cases mislead."""
    site, samples = np.arange(4000) // 100, 10 * SEEDS
    for verified in 4, 8, 20:
        random, wrong = np.random.default_rng(0), 0
        for _ in range(samples):
            misleading = random.choice([0, 0.4], 40, p=[0.75, 0.25])
            cases = misled_panel(random, len(site), misleading[site])
            shown = cases.assign(site=site, truth=cases.truth.where(site < verified))
            options = {"truth": "truth", "cluster": "site", "estimands": ["accuracy[a]"]}
            found = simjury.estimate(shown, **options).estimates.iloc[0]
            reach = max(found.upper - found.estimate, found.estimate - found.lower)
            wrong += reach < TOLERANCE < abs(found.estimate - (cases.a == cases.truth).mean())
        yield f"{verified} verified: {wrong} of {samples} are wrongly within the tolerance"


ROWS = {
    "made-up studies": made_up,
    **{f"real raters, {k} verified": partial(real_raters, k) for k in (0, 100, 500)},
    "five good raters at an odds ratio of 2": partial(five_good_raters, 0, max_odds_ratio=2),
    "five good raters, a tenth verified": partial(five_good_raters, 500),
    "following the advice": following_advice,
    "rounds of advice": rounds_of_advice,
    "whole clusters": whole_clusters,
}
