"""Consistency is only a note in `check`, since a baseline may lack it. The models may not."""

import pytest

import simjury
from simjury.plugins.discovery import registered

BASELINES = {"majority-vote", "reference-rater"}
QUICKLY = {"model-choice": {"models": ["3b", "3d"]}, "random-effects": {"starts": 1}}


@pytest.mark.parametrize("kind", list(registered("estimators")))
def test_every_built_in_but_the_baselines_is_consistent(kind):
    result = simjury.check(kind, interval="none", **QUICKLY.get(kind, {}))
    (consistency,) = (check for check in result.checks if check.name == "is consistent")
    assert consistency.outcome == ("note" if kind in BASELINES else "pass"), consistency.detail
