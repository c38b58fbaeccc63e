"""Every built-in estimator passes `check`. Consistency is only a note there, since a baseline may
lack it; the models may not."""

import pytest

import simjury
from simjury.plugins.discovery import registered

BASELINES = {"majority-vote", "reference-rater"}
QUICKLY = {
    "model-choice": {"models": ["3b", "3d"]},
    "random-effects": {"starts": 1, "variables": "a,b,c,d,e", "interval": "none"},
}


@pytest.mark.parametrize("kind", list(registered("estimators")))
def test_every_built_in_conforms_and_all_but_the_baselines_are_consistent(kind):
    result = simjury.check(kind, **QUICKLY.get(kind, {}))
    assert result.passed, str(result)
    (consistency,) = (check for check in result.checks if check.name == "is consistent")
    assert consistency.outcome == ("note" if kind in BASELINES else "pass"), consistency.detail
