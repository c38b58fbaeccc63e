"""Replication r of a world is the same table whoever draws it, and whatever else is drawn."""

from collections.abc import Iterator

import numpy as np

from simjury.core.crowd_world import CrowdWorld, Drawn
from simjury.core.tables import Counts
from simjury.core.world import World


def _random(seed: int, stream: str, number: int) -> np.random.Generator:
    words = [int(stream[place : place + 8], 16) for place in (0, 8, 16)]
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(*words, number)))


def draw(world: World, seed: int, stream: str, start: int, stop: int) -> Counts:
    """Replications `start` to `stop`. Each run of tables has random numbers of its own.

    Crowds share no patterns, so they come one at a time.
    """
    if isinstance(world, CrowdWorld):
        return world.draw(_random(seed, stream, start), stop - start)
    run = 1 << max(15 - world.table_size.bit_length(), 0) if world.is_listed else 1
    parts = []
    for number in range(start // run, -(-stop // run)):
        first = number * run
        tables = world.draw(_random(seed, stream, number), min(stop - first, run))
        parts.append(tables[max(start - first, 0) :])
    counts = Counts.stacked(parts)
    return counts.keep(counts.values.any(axis=0)) if len(counts.patterns) > 100 else counts


def crowds(world: CrowdWorld, seed: int, stream: str, start: int, stop: int) -> Iterator[Drawn]:
    """The crowds that `draw` gives, each with the class of every case."""
    return (world.drawn(_random(seed, stream, number)) for number in range(start, stop))
