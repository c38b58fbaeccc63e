"""Worlds with more classes, abstentions and scales, for the tests and the benchmark."""

from dataclasses import replace

import numpy as np
from helpers import TRIAL, world

import simjury
from simjury.core.distributions import Joint
from simjury.core.world import World

SHARES = {"x": 0.5, "y": 0.3, "z": 0.2}
TOWNS = {"north": {"x": 0.7, "y": 0.2, "z": 0.1}, "south": {"x": 0.1, "y": 0.3, "z": 0.6}}


def graded(*areas, grades=5):
    return {f"s{k}": {"auc": auc, "grades": grades} for k, auc in enumerate(areas)}


def of_accuracy(raters, best=0.8, worst=0.65, **options):
    accuracies = np.linspace(best, worst, raters).tolist()
    return {f"r{k}": {"accuracy": own, **options} for k, own in enumerate(accuracies)}


def hung_juries(n):
    """Model 3b's nearest world to a trial in which a tenth of the juries hang."""
    trial = world(**TRIAL, evidence=True, hung=0.1)
    table, hangs = trial.joint.probabilities, trial.withheld[1]
    hung = (table * hangs).sum(axis=2, keepdims=True)
    judge, jury, *evidence = trial.layout.variables
    jury = replace(jury, levels=(*jury.levels, "hung"))
    layout = trial.layout.with_variables([judge, jury, *evidence])
    joint = Joint(layout, np.concatenate([table * (1 - hangs), hung], axis=2))
    return World(simjury.make_estimator("loglinear", model="3b").nearest(joint), n)
